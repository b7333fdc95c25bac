"""The little of ASGI that the server and the guard need."""

import signal
import socket
import zlib
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from pydantic_core import to_json

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Iterable[tuple[bytes, bytes]]

JSON = b"content-type", b"application/json"
_GRACE_SECONDS = 20


class RefusalError(Exception):
    """An answer with an error status, and a message that the client may read."""

    def __init__(self, status: int, message: str, headers: Headers = ()) -> None:
        super().__init__(message[:500])
        self.status, self.headers = status, headers

    async def send(self, send: Send) -> None:
        await respond(send, self.status, to_json({"error": str(self)}), [JSON, *self.headers])


async def respond(send: Send, status: int, body: bytes, headers: Headers = (JSON,)) -> None:
    await send(
        {"type": "http.response.start", "status": status, "headers": [*headers, (b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})


def header(headers: Headers, name: bytes) -> bytes:
    """All its values, joined by commas. `name` is in lower case."""
    found = b""
    for key, value in headers:
        if len(key) == len(name) and key.lower() == name:
            found += b"," + value if found else value
    return found


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    """The whole body, decoded."""
    declared = header(scope["headers"], b"content-length")
    if declared.isdigit() and (len(declared) > 18 or int(declared) > limit):
        raise _too_large(limit)
    parts, size = [], 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise RefusalError(400, "the body was cut short")
        parts.append(message.get("body", b""))
        if (size := size + len(parts[-1])) > limit:
            raise _too_large(limit)
        if not message.get("more_body"):
            return decoded(b"".join(parts), scope["headers"], limit)


def decoded(body: bytes, headers: Headers, limit: int) -> bytes:
    """`body` without its Content-Encoding."""
    encoding = header(headers, b"content-encoding").strip().lower()
    if encoding in (b"", b"identity"):
        return body
    if encoding not in (b"gzip", b"x-gzip", b"deflate"):
        raise RefusalError(415, "the Content-Encoding must be gzip, deflate or none")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header.
    try:
        body = inflater.decompress(body, limit + 1)
    except zlib.error:
        body = b""
    if len(body) > limit:
        raise _too_large(limit)
    if not inflater.eof or inflater.unused_data:
        raise RefusalError(400, "the body does not match its Content-Encoding")
    return body


def _too_large(limit: int) -> RefusalError:
    return RefusalError(413, f"a body holds at most {limit / 2**20:g} MiB")


async def lifespan(
    receive: Receive,
    send: Send,
    start: Callable[[], Awaitable[None]] | None = None,
    stop: Callable[[], Awaitable[None]] | None = None,
) -> None:
    for phase, work in (("startup", start), ("shutdown", stop)):
        await receive()
        if work:
            await work()
        await send({"type": f"lifespan.{phase}.complete"})


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and its address as a URL."""
    listener = socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
    )
    # Accepted sockets inherit this. Without it, an answer's body waits for the acknowledgement of its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def run(app: App, listener: socket.socket) -> bool:
    """Serve until SIGINT or SIGTERM, then finish the requests under way. Returns whether `app` started."""
    import uvicorn

    # uvicorn raises the signal again once it has shut down.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: None)
    quiet: dict[str, Any] = {"access_log": False, "log_level": "warning", "server_header": False, "date_header": False}
    config = uvicorn.Config(
        app, lifespan="on", ws="none", proxy_headers=False, timeout_graceful_shutdown=_GRACE_SECONDS, **quiet
    )
    server = uvicorn.Server(config)
    server.run([listener])
    return server.started
