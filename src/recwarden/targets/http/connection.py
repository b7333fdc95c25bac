"""Posting requests from ordinary code. The event loop has a thread of its own, so a notebook's loop is no obstacle."""

import asyncio
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from importlib.metadata import version

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from recwarden.wire.base import Request

MAX_ANSWER_BYTES = 64 << 20

_MAX_REDIRECTS = 3


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes


class NoReplyError(Exception):
    """The attempt ended without a whole reply. The message says how, in a few words that hold no secret."""


class Connection:
    def __init__(self, url: URL, headers: Mapping[str, str], timeout_seconds: float) -> None:
        self._url = url
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="recwarden-http", daemon=True)
        self._thread.start()
        self._session = asyncio.run_coroutine_threadsafe(self._open(headers, timeout_seconds), self._loop).result()

    def post(self, request: Request) -> Future[Reply]:
        return asyncio.run_coroutine_threadsafe(self._post(request), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _open(self, headers: Mapping[str, str], timeout_seconds: float) -> aiohttp.ClientSession:
        all_headers = CIMultiDict({"Content-Type": "application/json", "Accept": "application/json"})
        all_headers.update({**headers, "User-Agent": f"recwarden/{version('recwarden')} (model extraction audit)"})
        return aiohttp.ClientSession(
            headers=all_headers,
            timeout=aiohttp.ClientTimeout(total=timeout_seconds),
            connector=aiohttp.TCPConnector(limit=0),
            # A session cookie would let one call's history colour the next call's list.
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def _close(self) -> None:
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        await self._session.close()

    async def _post(self, request: Request) -> Reply:
        url = self._url.update_query(request.query) if request.query else self._url
        for _ in range(_MAX_REDIRECTS + 1):
            reply = await self._exchange(url, request.body)
            if (destination := _redirect_on_same_server(url, reply)) is None:
                break
            url = destination
        return reply

    async def _exchange(self, url: URL, body: bytes) -> Reply:
        try:
            async with self._session.post(url, data=body, allow_redirects=False) as response:
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > MAX_ANSWER_BYTES:
                        raise NoReplyError(f"an answer above {MAX_ANSWER_BYTES >> 20} MiB")
                return Reply(response.status, response.headers, bytes(content))
        # aiohttp's own messages can hold the address with its query, and so a secret.
        except TimeoutError:
            raise NoReplyError("a time-out") from None
        except aiohttp.ClientConnectorCertificateError:
            raise NoReplyError("an untrusted certificate (SSL_CERT_FILE names your own authority)") from None
        except aiohttp.ClientSSLError:
            raise NoReplyError("a failed TLS handshake") from None
        except aiohttp.ClientConnectorError:
            raise NoReplyError("no connection") from None
        except aiohttp.ClientError, OSError:
            raise NoReplyError("a broken connection") from None


def _redirect_on_same_server(url: URL, reply: Reply) -> URL | None:
    """Only 307 and 308 keep the body. Another scheme, host or port would be handed the secrets and the histories."""
    if reply.status not in (307, 308) or "Location" not in reply.headers:
        return None
    try:
        to = url.join(URL(reply.headers["Location"]))
        return to.with_user(None) if (to.scheme, to.host, to.port) == (url.scheme, url.host, url.port) else None
    except ValueError:
        return None
