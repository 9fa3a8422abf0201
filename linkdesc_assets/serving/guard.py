"""What every request passes before it is parsed: the key, the host's name, and the limit on size."""

import json
import secrets
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linkdesc_assets.serving.contract import MOST_BYTES


def refusal(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    """Return a reply that names why a request is refused."""
    return Response(json.dumps({"detail": cause}), status, headers, "application/json")


class Guard:
    """With a key, every POST needs it. With none, only `hosts` are served, which keeps out other sites' pages."""

    def __init__(self, app: ASGIApp, key: str, hosts: Collection[str]) -> None:
        self.app, self.key, self.hosts = app, key.encode(), hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if refused := self._refusal(scope["method"], Headers(scope=scope)):
            return await refused(scope, receive, send)
        body = bytearray()
        more = True
        while more:
            if (message := await receive())["type"] != "http.request":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MOST_BYTES:
                return await _too_large()(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        if not self.key and (host if host.endswith("]") else host.rsplit(":", 1)[0]) not in self.hosts:
            return refusal(403, "with no key, the service answers only to a loopback name, such as 127.0.0.1")
        if method != "POST":
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.key and not (scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), self.key)):
            return refusal(401, "send the service's key as `Authorization: Bearer KEY`", {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return _too_large()
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return refusal(415, "send JSON, with `Content-Type: application/json`")
        return None


def _too_large() -> Response:
    return refusal(413, f"the request is larger than the limit of {MOST_BYTES:,} bytes: split it")
