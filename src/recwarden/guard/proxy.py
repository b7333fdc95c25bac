"""A reverse proxy to one upstream, as an ASGI app for the guard to wrap."""

from collections.abc import AsyncIterator
from urllib.parse import quote

import aiohttp
from yarl import URL

from recwarden.asgi import Headers, Receive, RefusalError, Scope, Send, header, lifespan
from recwarden.errors import RecwardenError

_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}
_IDLE_SECONDS = 1.5
"""Less than any common server keeps an idle connection, so that a request is not sent down one that is closing."""


class Proxy:
    def __init__(self, upstream: str, seconds: float) -> None:
        try:
            url = URL(upstream)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host or url.raw_path != "/" or url.query or url.user:
            raise RecwardenError("the upstream is a scheme, host and port, such as http://127.0.0.1:8080, and no more")
        self._origin = url.origin()
        self._timeout = aiohttp.ClientTimeout(total=None, sock_connect=min(seconds, 5), sock_read=seconds)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await lifespan(receive, send, self._open, self._close)
        try:
            answer = await self._forward(scope, receive)
        except RefusalError as refusal:
            return await refusal.send(send)
        async with answer:
            await send(
                {"type": "http.response.start", "status": answer.status, "headers": _end_to_end(answer.raw_headers)}
            )
            try:
                while chunk := await answer.content.readany():
                    if answer.content.at_eof():
                        break
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            except aiohttp.ClientError, TimeoutError:
                return None  # The server closes an unfinished answer's connection, so the client sees the break.
            return await send({"type": "http.response.body", "body": chunk})

    async def _open(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=self._timeout,
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        )

    async def _close(self) -> None:
        await self._session.close()

    async def _forward(self, scope: Scope, receive: Receive) -> aiohttp.ClientResponse:
        path = scope.get("raw_path", b"").decode("latin-1") or quote(scope["path"])
        if not path.startswith("/"):
            raise RefusalError(400, "the request's target must be a path")
        if (first := await receive())["type"] != "http.request":
            # Sent on, its Content-Length would leave the upstream waiting for a body.
            raise RefusalError(400, "the body was cut short")

        async def rest() -> AsyncIterator[bytes]:
            message = first
            while message.get("more_body"):
                yield message.get("body", b"")
                message = await receive()
            if message["type"] != "http.request":
                raise ConnectionResetError
            yield message.get("body", b"")

        hops = [header(scope["headers"], b"x-forwarded-for"), (scope.get("client") or [""])[0].encode()]
        # The guard has named the account by these headers, so the client's `Connection` header may remove none.
        kept = [pair for pair in scope["headers"] if pair[0] not in _HOP_BY_HOP | {b"expect", b"x-forwarded-for"}]
        kept.append((b"x-forwarded-for", b", ".join(filter(None, hops))))
        try:
            origin, query = self._origin, scope["query_string"].decode("latin-1")
            return await self._session.request(
                scope["method"],
                URL.build(
                    scheme=origin.scheme, authority=origin.raw_authority, path=path, query_string=query, encoded=True
                ),
                headers=[(name.decode(), value.decode(errors="replace")) for name, value in kept],
                data=rest() if first.get("more_body") else first.get("body") or None,
                allow_redirects=False,
            )
        except TimeoutError:
            raise RefusalError(504, "the upstream did not answer in time") from None
        except aiohttp.ClientError:
            raise RefusalError(502, "the upstream cannot be reached") from None
        except ValueError:
            raise RefusalError(400, "the request's headers cannot be passed on") from None


def _end_to_end(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.lower(), value) for name, value in headers if name.lower() not in _HOP_BY_HOP]
