"""The operator's port: health, metrics, flags and the status page. Only health needs no token."""

import base64
import errno
import hmac
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiohttp import web
from aiohttp.typedefs import Handler

from recwarden.asgi import listen
from recwarden.defences.keys import Key
from recwarden.errors import RecwardenError
from recwarden.guard import drift
from recwarden.guard.accounts import identifier
from recwarden.guard.core import Guard
from recwarden.guard.events import OUTCOMES, moment
from recwarden.guard.flags import Flag
from recwarden.guard.folder import TOKEN
from recwarden.guard.settings import TOKEN_VARIABLE
from recwarden.guard.workers import TakenError

# Jinja and the Prometheus client load when a page first needs them, so that the guard starts sooner.
if TYPE_CHECKING:
    from jinja2 import Template

_MOST_WORKERS = 64
_SHOWN = 200
_SHORTEST_TOKEN = 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@asynccontextmanager
async def admin_server(guard: Guard, folder: Path) -> AsyncIterator[str]:
    """Yields its address."""
    runner = web.AppRunner(_make_app(guard, _token(folder)), access_log=None, shutdown_timeout=1)
    listener, address = _listen(guard)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield address
    finally:
        await runner.cleanup()


def _token(folder: Path) -> bytes:
    if (token := os.environ.get(TOKEN_VARIABLE)) is None:
        if not (folder / TOKEN).exists():
            raise RecwardenError(f"the admin port needs a token: set {TOKEN_VARIABLE}, or put one in {folder / TOKEN}")
        return Key.read(folder / TOKEN).secret
    if len(token := token.strip()) < _SHORTEST_TOKEN:
        raise RecwardenError(f"{TOKEN_VARIABLE} must have {_SHORTEST_TOKEN} characters or more")
    return token.encode()


def _listen(guard: Guard) -> tuple[socket.socket, str]:
    """Workers that share a store each take the next free port."""
    admin = guard.settings.admin
    for port in range(admin.port, min(admin.port + (_MOST_WORKERS if guard.settings.redis else 1), 2**16)):
        try:
            return listen(admin.host, port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise TakenError(f"the admin port {admin.port} is taken: set admin.port, or set redis if another worker has it")


def _make_app(guard: Guard, token: bytes) -> web.Application:
    @web.middleware
    async def authenticated(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path != "/health" and not hmac.compare_digest(_offered(request), token):
            return web.json_response(
                {"error": "give the admin token"}, status=401, headers={"WWW-Authenticate": 'Basic realm="recwarden"'}
            )
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    async def active() -> list[dict[str, Any]]:
        await guard.examine()
        return [
            _described(flag) for flag in sorted(guard.store.flags.all_active(guard.clock()), key=lambda f: -f.changed)
        ]

    async def named(request: web.Request) -> Flag:
        """By its id, or by the account's own name."""
        await guard.examine()
        text = request.match_info["account"]
        tags = [guard.accounts.meant_by(text).tag]
        with suppress(ValueError):
            tags.append(int(text, 16) if len(text) == 16 else tags[0])
        for tag in tags:
            if flag := guard.store.flags.active(tag, guard.clock()):
                return flag
        raise web.HTTPNotFound(text='{"error": "this account is not flagged"}', content_type="application/json")

    async def health(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok" if guard.store.up else "degraded"})

    async def metrics(request: web.Request) -> web.Response:
        from recwarden.guard.metrics import exposition

        body, kind = exposition(guard)
        return web.Response(body=body, headers={"Content-Type": kind})

    async def flags(request: web.Request) -> web.Response:
        return web.json_response({"flags": await active()})

    async def explain(request: web.Request) -> web.Response:
        return web.json_response(_described(await named(request)))

    async def clear(request: web.Request) -> web.Response:
        await guard.clear(flag := await named(request))
        return web.json_response({"cleared": _described(flag)})

    async def status(request: web.Request) -> web.Response:
        found, (shift, words) = await active(), guard.drift.worst()
        page = _status_page().render(
            guard=guard,
            outcomes=OUTCOMES,
            flags=found[:_SHOWN],
            flagged=len(found),
            drift=shift > drift.LIMIT and words,
            moment=moment,
        )
        return web.Response(text=page, content_type="text/html")

    app = web.Application(middlewares=[authenticated])
    app.add_routes(
        [web.get("/", status), web.get("/health", health), web.get("/metrics", metrics), web.get("/flags", flags)]
    )
    app.add_routes([web.get("/flags/{account:.+}", explain), web.delete("/flags/{account:.+}", clear)])
    return app


@cache
def _status_page() -> Template:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(loader=PackageLoader("recwarden.guard"), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("status.html")


def _offered(request: web.Request) -> bytes:
    """A bearer token, or the password that a browser sends."""
    value = request.headers.get("Authorization", "")
    scheme, _, credentials = value.partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip().encode(errors="replace")
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _described(flag: Flag) -> dict[str, Any]:
    times = {"since": moment(flag.changed), "expires": moment(flag.expires)}
    return {"id": identifier(flag.tag), "account": flag.account, "reason": flag.reason, "calls": flag.calls, **times}
