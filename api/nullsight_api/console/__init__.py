"""The web console: files that are served as they are. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_ROOT = Path(__file__).with_name("static")
# Stated here, since the system's own table can call JavaScript plain text, and a browser would refuse that.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {path.relative_to(_ROOT).as_posix(): path for path in _ROOT.rglob("*") if path.suffix in _TYPES}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"  # no string can become markup
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.api_route("/", methods=["GET", "HEAD"])
async def get_console() -> Response:
    return await get_console_file("index.html")


@router.get("/console/{name:path}")
async def get_console_file(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404, "the console has no such file")
    return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=_TYPES[_FILES[name].suffix])
