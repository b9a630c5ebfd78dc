"""HTTP with retries, and every failure turned into a `RequestError`."""

import math
import secrets
import ssl
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from nullsight.errors import RequestError
from nullsight.retries import Retries
from nullsight_core.schemas import InputError, explain
from nullsight_core.schemas.jobs import Problem

Model = TypeVar("Model", bound=BaseModel)

TIMEOUT = httpx.Timeout(300, connect=10)  # of silence; the server checks a large upload before it answers
PATIENT = httpx.Timeout(6 * 3600, connect=10)  # and reads the whole of a collection
FIRST_CONTACT = 10.0  # seconds of retries for a server that has never answered, whose URL may just be wrong


def route(*segments: str) -> str:
    """A path under /v1 in which every segment stays text, even "../x" or ".."."""
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


class Transport:
    """Every request that the SDK makes is safe to repeat. `patience` cuts one request's retries short."""

    def __init__(self, url: str, key: str | None, retry_seconds: float) -> None:
        self.url = url
        address = _parse_url(url)
        if key and not (key.isascii() and key.isprintable()):
            raise InputError("key: holds characters that no key has")
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=TIMEOUT,
            # Root certificates are slow to load, and plain HTTP needs none. An empty context trusts no one.
            verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=address.host not in ("127.0.0.1", "::1", "localhost"),  # a proxy cannot reach those
        )
        weakref.finalize(self, self._http.close)  # most scripts never close their client

    def send(self, method: str, path: str, **options: Any) -> bytes:
        return self._persist(httpx.Response.read, method, path, **options)

    def ask(self, model: type[Model], method: str, path: str, **options: Any) -> Model:
        return self._parse(model, self.send(method, path, **options))

    def download(self, path: str, target: Path, **options: Any) -> None:
        """`target` is replaced only by a whole file."""
        partial = target.with_name(f".{secrets.token_hex(8)}.partial")

        def save(reply: httpx.Response) -> bytes:
            with partial.open("wb") as stream:
                stream.writelines(reply.iter_bytes())
            return b""

        try:
            self._persist(save, "GET", path, **options)
            partial.replace(target)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from None  # not the partial file's name
        finally:
            partial.unlink(missing_ok=True)

    def events(self, model: type[Model], path: str, patience: float = math.inf, **options: Any) -> Iterator[Model]:
        """The data of server-sent events, until the server ends them. A stream that breaks is opened again."""
        retries = self._retries(patience)
        while True:
            try:
                with self._reply("GET", path, **options) as reply:
                    for line in _lines(reply):
                        if line.startswith(b"data: "):
                            yield self._parse(model, line.removeprefix(b"data: "))
                return
            except RequestError as error:
                retries.pause_after(error)

    def close(self) -> None:
        self._http.close()

    def _retries(self, patience: float) -> Retries:
        return Retries(min(patience, self._retry_seconds, math.inf if self._has_answered else FIRST_CONTACT))

    def _persist(
        self,
        take: Callable[[httpx.Response], bytes],
        method: str,
        path: str,
        patience: float = math.inf,
        **options: Any,
    ) -> bytes:
        retries = self._retries(patience)
        while True:
            try:
                with self._reply(method, path, **options) as reply:
                    return take(reply)
            except RequestError as error:
                if method == "DELETE" and error.status == 404 and retries.began:
                    return b""  # an earlier try went through
                retries.pause_after(error)
            if stream := options.get("content"):  # httpx rewinds a form's files itself
                stream.seek(0)

    def _parse(self, model: type[Model], document: bytes) -> Model:
        try:
            return model.model_validate_json(document)
        except ValidationError as error:
            raise RequestError(f"{self.url} gave an unexpected reply: {explain(error.errors())}") from None

    @contextmanager
    def _reply(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as reply:
                self._has_answered = True
                if not reply.is_success:
                    wait = reply.headers.get("Retry-After", "")
                    raise RequestError(_detail(reply), reply.status_code, float(wait) if wait.isdecimal() else None)
                yield reply
        except httpx.RequestError as error:
            raise RequestError(f"cannot reach {self.url}: {str(error) or type(error).__name__}") from error


def once(idempotency_key: str | None = None) -> dict[str, bytes]:
    """The header by which the server knows a retry from a new request."""
    return {"Idempotency-Key": (idempotency_key or secrets.token_hex(16)).encode()}


def _lines(reply: httpx.Response) -> Iterator[bytes]:
    """httpx's own would also break a line at Unicode's separators, which a name may hold."""
    rest = b""
    for chunk in reply.iter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines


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
