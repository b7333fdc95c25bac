"""The guard around any ASGI app."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from recwarden.asgi import App, Message, Receive, Scope, Send
from recwarden.errors import RecwardenError
from recwarden.guard.core import Guard
from recwarden.guard.events import logger
from recwarden.guard.exchange import Exchange
from recwarden.guard.routes import Routes
from recwarden.guard.settings import read_settings
from recwarden.guard.workers import TakenError, alone_among_workers

_START_ATTEMPTS = 10
"""When a server reloads, the old worker holds the admin port and the lock for a moment."""


class GuardMiddleware:
    """Guards `app` with the guard folder `folder`. Keywords override `config`, or else the folder's `guard.toml`."""

    def __init__(
        self, app: App, folder: str | os.PathLike[str], *, config: str | os.PathLike[str] | None = None, **settings: Any
    ) -> None:
        self.app, self._folder = app, Path(folder)
        self.guard = Guard(
            self._folder, read_settings(self._folder, None if config is None else Path(config), **settings)
        )
        self.admin_url: str | None = None
        self._routes = Routes(self.guard.settings.routes)
        self._running: AsyncExitStack | None = None
        self._ticking: asyncio.Task[None] | None = None
        if not logger.hasHandlers():
            logger.addHandler(logging.StreamHandler())
            logger.setLevel(logging.INFO)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(scope, receive, send)
        guard = self.guard
        if self._ticking is None or self._ticking.done():
            await self._start_late()
        if (route := self._routes.find(scope)) is None:
            return await self.app(scope, receive, send)
        if _is_preflight(scope):
            return await self.app(scope, _no_body if guard.settings.enforce else receive, send)
        if scope["type"] != "http":
            guard.events.requests["unread"] += 1
            return await (
                send({"type": "websocket.close"}) if guard.settings.enforce else self.app(scope, receive, send)
            )
        if guard.accounts.forwarded_in_vain(scope):
            guard.events.warn_seldom(
                "untrusted_proxy", advice="all its clients count as one: see accounts.trusted_proxies"
            )
        exchange = Exchange(guard, *route, self.app, scope)
        outcome = await (exchange.enforce if guard.settings.enforce else exchange.observe)(receive, send)
        guard.events.requests[outcome] += 1
        await guard.catch_up()
        return None

    async def start(self) -> None:
        guard, settings = self.guard, self.guard.settings
        self._running = stack = AsyncExitStack()
        self._tick()
        stack.push_async_callback(guard.store.close)
        stack.push_async_callback(guard.examine)
        if settings.redis is None:
            stack.enter_context(alone_among_workers(self._folder))
        await guard.store.sync()
        if settings.admin.enabled:
            from recwarden.guard.admin import admin_server

            self.admin_url = await stack.enter_async_context(admin_server(guard, self._folder))
        guard.events.note("started", enforce=settings.enforce, admin=self.admin_url)

    async def stop(self) -> None:
        """Examines what still waits, so that no flag is lost."""
        if self._ticking:
            self._ticking.cancel()
        if self._running:
            await self._running.aclose()
        self._running = self._ticking = None

    def _tick(self) -> None:
        self._ticking = asyncio.create_task(self.guard.keep_up())

    async def _start_late(self) -> None:
        """For a server that sends no lifespan events. It is serving already, so a fault must not stop it."""
        if self._running:
            return self._tick()
        try:
            await self.start()
        except (RecwardenError, OSError) as error:
            self.guard.events.warn("start_error", cause=str(error))
        return None

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The app's own events pass through. For an app that has none, the guard answers them."""
        first = await receive()
        for left in reversed(range(_START_ATTEMPTS)):
            try:
                await self.start()
                break
            except (RecwardenError, OSError) as error:
                await self.stop()
                if not (left and isinstance(error, TakenError)):
                    return await send({"type": "lifespan.startup.failed", "message": str(error)})
                await asyncio.sleep(0.5)
        unsent, answered = [first], []

        async def receive_again() -> Message:
            message = unsent.pop() if unsent else await receive()
            if message["type"] == "lifespan.shutdown":
                await self.stop()
            return message

        async def note_and_send(message: Message) -> None:
            answered.append(message)
            await send(message)

        await _unless_unsupported(lambda: self.app(scope, receive_again, note_and_send), answered)
        if not answered:
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await self.stop()
            await send({"type": "lifespan.shutdown.complete"})
        return None


async def _unless_unsupported(run: Callable[[], Awaitable[None]], answered: list[Message]) -> None:
    """By the ASGI specification, an app that raises before it answers has no lifespan."""
    try:
        await run()
    except Exception:
        if answered:
            raise


async def _no_body() -> Message:
    await asyncio.sleep(0)
    return {"type": "http.request"}


def _is_preflight(scope: Scope) -> bool:
    """A browser's question before a request from another origin. It has no body."""
    if scope.get("method") != "OPTIONS":
        return False
    headers = dict(scope["headers"])
    return b"transfer-encoding" not in headers and headers.get(b"content-length", b"0") == b"0"
