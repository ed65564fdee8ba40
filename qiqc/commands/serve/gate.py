"""What a request must pass before the API sees it: the host, the token, and the limits on requests and bodies."""

import asyncio
import traceback
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qiqc.commands.serve.access import Access
from qiqc.commands.serve.limits import Limits
from qiqc.core.progress import log

# They never reach the model. A probe or a browser can ask for them with no token, however busy the server is.
OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")
HEADERS_OF_STATUS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.REQUEST_TIMEOUT: {"Connection": "close"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}


class Refusal(Exception):
    """A request that gets an error. Its `detail` goes to the client, and never to the log."""

    def __init__(self, status: HTTPStatus, detail: str) -> None:
        self.status = status
        self.detail = detail

    def response(self) -> JSONResponse:
        return JSONResponse({"detail": self.detail}, self.status, HEADERS_OF_STATUS.get(self.status))


def busy(limit: str) -> Refusal:
    return Refusal(HTTPStatus.SERVICE_UNAVAILABLE, f"The server is at its limit of {limit}. Try again shortly.")


class Gate:
    """ASGI middleware that lets through to `app` what `access` and `limits` allow."""

    def __init__(self, app: ASGIApp, access: Access, limits: Limits) -> None:
        self._app = app
        self._access = access
        self._limits = limits
        self._requests_in_hand = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._admit(scope, receive, send)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send)
        except Exception as error:
            # The app has answered 500. The error's message may quote a text, so only its type and place are logged.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A request failed with %s at:\n%s", type(error).__name__, frames)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if not self._access.accepts_host(headers.get("host")):
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                "The Host header is not localhost. Behind a proxy, start the server with a token or with --no-token.",
            )
        if scope["path"] in OPEN_PATHS:
            await self._app(scope, receive, send)
            return
        if not self._access.accepts_credentials(headers.get("authorization", "")):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "Send the server's token in the header Authorization: Bearer TOKEN.")
        self._check_size(int(headers.get("content-length", 0)))
        if self._requests_in_hand >= self._limits.requests:
            raise busy(f"{self._limits.requests:,} requests")

        self._requests_in_hand += 1
        try:
            body = await self._whole_body(receive)
            if body is not None:
                await self._app(scope, _replaying(body, receive), send)
        finally:
            self._requests_in_hand -= 1

    async def _whole_body(self, receive: Receive) -> bytes | None:
        """None if the client has gone. A chunked body declares no length, so it is counted as it comes."""
        body = bytearray()
        try:
            async with asyncio.timeout(self._limits.body_seconds):
                while (message := await receive())["type"] == "http.request":
                    body += message.get("body", b"")
                    self._check_size(len(body))
                    if not message.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            detail = f"The body did not arrive within {self._limits.body_seconds:g} seconds."
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, detail) from None
        return None

    def _check_size(self, size: int) -> None:
        if size > self._limits.body_bytes:
            detail = f"The body is over {self._limits.body_bytes:,} bytes. Send fewer texts, or raise --max-body."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Like `receive`, but it first gives the `body` that has already been read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
