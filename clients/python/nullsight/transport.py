"""HTTP, with every failure turned into a `RequestError`."""

import secrets
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from nullsight.errors import RequestError
from nullsight_core.schemas import InputError, explain
from nullsight_core.schemas.jobs import Problem

Model = TypeVar("Model", bound=BaseModel)

TIMEOUT = httpx.Timeout(300, connect=10)  # of silence; the server checks a large upload before it answers
PATIENT = httpx.Timeout(6 * 3600, connect=10)  # and reads the whole of a collection


def route(*segments: str) -> str:
    """A path under /v1 in which every segment stays text, even "../x" or ".."."""
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


class Transport:
    def __init__(self, url: str, key: str | None) -> None:
        self.url = url
        address = _parse_url(url)
        if key and not (key.isascii() and key.isprintable()):
            raise InputError("key: holds characters that no key has")
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=TIMEOUT,
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),  # a proxy cannot reach those
        )
        weakref.finalize(self, self._http.close)  # most scripts never close their client

    def send(self, method: str, path: str, **options: Any) -> bytes:
        with self._reply(method, path, **options) as reply:
            return reply.read()

    def ask(self, model: type[Model], method: str, path: str, **options: Any) -> Model:
        try:
            return model.model_validate_json(self.send(method, path, **options))
        except ValidationError as error:
            raise RequestError(f"{self.url} gave an unexpected reply: {explain(error.errors())}") from None

    def download(self, path: str, target: Path, **options: Any) -> None:
        """`target` is replaced only by a whole file."""
        partial = target.with_name(f".{secrets.token_hex(8)}.partial")
        try:
            with self._reply("GET", path, **options) as reply, partial.open("xb") as stream:
                stream.writelines(reply.iter_bytes())
            partial.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from None  # not the partial file's name
        finally:
            partial.unlink(missing_ok=True)

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _reply(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as reply:
                if not reply.is_success:
                    raise RequestError(_detail(reply), reply.status_code)
                yield reply
        except httpx.RequestError as error:
            raise RequestError(f"cannot reach {self.url}: {error or type(error).__name__}") from error


def _parse_url(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InputError(f"url: {error}") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError(f"url: {url!r} must start with http:// or https://, then a host")
    return address


def _detail(reply: httpx.Response) -> str:
    try:
        return Problem.model_validate_json(reply.read()).detail
    except ValidationError:  # a proxy's own page
        return f"{reply.url} answered {reply.status_code} {reply.reason_phrase}"
