"""One request on a guarded route: watched as it passes, or read, checked and rewritten."""

import asyncio
import math
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode

from recwarden.asgi import JSON, App, Message, Receive, RefusalError, Scope, Send, decoded, header, read_body, respond
from recwarden.errors import RecwardenError
from recwarden.guard.accounts import Account
from recwarden.guard.core import Guard
from recwarden.guard.store import Allowance
from recwarden.wire.base import Format, Question, Request
from recwarden.wire.documents import load

_LARGEST_ANSWER = 64 << 20
_OF_THE_OLD_BODY = {
    b"content-length",
    b"content-encoding",
    b"transfer-encoding",
    b"etag",
    b"content-md5",
    b"content-digest",
}
_OF_THE_OLD_REQUEST = _OF_THE_OLD_BODY | {b"content-type", b"accept", b"accept-encoding", b"range", b"expect"}
_OF_THE_OLD_REQUEST.add(b"inference-header-content-length")


class _Tape:
    """A copy of the body in the messages that pass, as far as a limit."""

    def __init__(self, limit: int) -> None:
        self.start: Message = {"status": 500}
        self.whole = False
        self._limit, self._body = limit, bytearray()

    def add(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            # Outer middleware may change the headers in place, as when it compresses.
            self.start = {**message, "headers": list(message.get("headers", ()))}
        elif message["type"] in ("http.request", "http.response.body") and len(self._body) <= self._limit:
            self._body += message.get("body", b"")
            self.whole = not message.get("more_body") and len(self._body) <= self._limit

    @property
    def succeeded(self) -> bool:
        return bool(200 <= self.start["status"] < 300)

    @property
    def raw(self) -> bytes:
        return bytes(self._body)

    def body(self, message: Message) -> bytes:
        """Decoded as the headers of `message` say."""
        if not self.whole:
            raise RecwardenError("the body is too large, or was cut short")
        return decoded(self.raw, message.get("headers", ()), self._limit)


@dataclass(slots=True)
class Exchange:
    guard: Guard
    wire: Format
    default_k: int | None
    app: App
    scope: Scope

    async def observe(self, receive: Receive, send: Send) -> str:
        """Every byte passes as it is. The guard reads its copy once the client has the answer. Returns the outcome."""
        guard = self.guard
        request, answer = _Tape(guard.settings.limits.body_bytes), _Tape(_LARGEST_ANSWER)

        async def receive_and_copy() -> Message:
            request.add(message := await receive())
            return message

        async def copy_and_send(message: Message) -> None:
            answer.add(message)
            await send(message)

        scope = dict(self.scope)  # The app may change its own.
        await self.app(self.scope, receive_and_copy, copy_and_send)
        if not answer.succeeded:
            return "failed"
        try:
            self.scope = scope
            account, question = guard.accounts.of(scope), self._read(self._request(request.body(scope)))
            lists = self.wire.read_answer(answer.body(answer.start), len(question.histories))
        except Exception:
            guard.events.warn_seldom("unread")
            return "unread"
        wait = guard.blocked_for(account) or await guard.charge(guard.allowance_of(account), len(lists))
        guard.record(account, question, question.tops_in(lists))
        return "would_refuse" if wait else "served"

    async def enforce(self, receive: Receive, send: Send) -> str:
        """Nothing reaches the app or the client unread. Returns the outcome."""
        guard = self.guard
        try:
            account = guard.accounts.of(self.scope)
            _refuse_for(guard.blocked_for(account))
            question, request = await self._question(receive)
            allowances, calls = guard.allowance_of(account), len(question.histories)
            if any(calls > allowance.limit for allowance in allowances):
                raise RefusalError(429, "too many requests", [(b"retry-after", b"1")])
            _refuse_for(await guard.charge(allowances, calls))
        except RefusalError as refusal:
            return await _refused(refusal, send)
        answer, outcome = _Tape(_LARGEST_ANSWER), None
        unsent: list[Message] = [{"type": "http.request", "body": request.body}]

        async def receive_rewritten() -> Message:
            return unsent.pop() if unsent else await receive()

        async def keep(message: Message) -> None:
            """The client is answered as soon as the app has answered, whatever the app goes on to do."""
            nonlocal outcome
            answer.add(message)
            if answer.whole and outcome is None:
                try:
                    outcome = await self._answer(account, allowances, question, answer, send)
                except RefusalError as refusal:
                    outcome = await _refused(refusal, send)

        try:
            await self.app(self._scope_of(request), receive_rewritten, keep)
        finally:
            if not (answer.whole and answer.succeeded):
                # Or whoever fails to log in as an account could drain it.
                await guard.charge(allowances, -calls)
        return outcome or await _refused(RefusalError(502, "the model's answer broke off"), send)

    async def _answer(
        self, account: Account, charged: list[Allowance], question: Question, answer: _Tape, send: Send
    ) -> str:
        guard, status = self.guard, answer.start["status"]
        if not answer.succeeded:
            await respond(send, status, answer.raw, _without(answer.start, {b"content-length", b"transfer-encoding"}))
            return "failed"
        try:
            body = answer.body(answer.start)
            lists = self.wire.lists_in(document := load(body), len(question.histories))
            await guard.make_room()
            guard.record(account, question, lists)
            if guard.is_ahead(account):
                await guard.examine()
            if (served := self._served(account, question, lists)) != lists:
                body = self.wire.rewrite_answer(document, served)
        except Exception as error:
            guard.events.warn_seldom("unread", cause=type(error).__name__)
            raise RefusalError(406, "the answer to this request is not in a form that can be served") from None
        # The account may have been flagged meanwhile.
        if flagged := guard.flag_of(account):
            _refuse_for(guard.blocked_for(account))
            due = [allowance for allowance in guard.allowance_of(account) if allowance not in charged]
            _refuse_for(await guard.charge(due, len(lists)))
        await respond(send, status, body, _without(answer.start, _OF_THE_OLD_BODY))
        return "decoyed" if flagged and guard.remedy.response == "decoy" else "served"

    async def _question(self, receive: Receive) -> tuple[Question, Request]:
        """What the client asks, and the request to put to the app in its place."""
        guard, wire, limits = self.guard, self.wire, self.guard.settings.limits
        try:
            async with asyncio.timeout(limits.seconds):
                request = self._request(await read_body(self.scope, receive, limits.body_bytes))
            wire.refuse_other_cases(request)
            question = self._read(request)
            if question.k is None and self.default_k and wire.k:
                question = replace(question, k=self.default_k)
            if wire.id_type == "integer":
                # The server would read "007" as an item that the detector does not know.
                known = guard.catalogue.index
                wire.check_ids(item for history in question.histories for item in history if item not in known)
            if question.k is None and question.offset:
                raise RecwardenError(f"with {wire.offset}, give {wire.k or 'no offset'} too")
            if question.k == 0:
                raise RecwardenError(f"{wire.k} must be 1 or more")
            # The detector gets its whole list whatever the client asks for, and a page is cut from the top of it.
            wanted = question.k and max(
                guard.chain.depths(question.offset + question.k)[0], guard.fitted.screen.features.depth
            )
            return question, wire.rewrite_request(request, wanted and min(wanted, limits.k))
        except TimeoutError:
            raise RefusalError(408, "the body took too long to arrive") from None
        except RecwardenError as error:
            raise RefusalError(400, str(error)) from None

    def _request(self, body: bytes) -> Request:
        if header(self.scope["headers"], b"inference-header-content-length") not in (b"", b"%d" % len(body)):
            raise RefusalError(415, "binary tensors are not supported: send JSON data (binary_data=False)")
        query = self.scope.get("query_string")
        return Request(body, tuple(parse_qsl(query.decode("latin-1"), True, encoding="latin-1")) if query else ())

    def _read(self, request: Request) -> Question:
        question, limits = self.wire.read_request(request), self.guard.settings.limits
        if not 1 <= len(question.histories) <= limits.rows:
            raise RefusalError(413 if question.histories else 400, f"a request holds 1 to {limits.rows:,} histories")
        if max(map(len, question.histories)) > limits.history:
            raise RefusalError(413, f"a history holds at most {limits.history:,} items")
        if (question.k or 0) + question.offset > limits.k:
            raise RefusalError(400, f"a list ends at item {limits.k:,} at the latest")
        return question

    def _scope_of(self, request: Request) -> Scope:
        headers = [*_without(self.scope, _OF_THE_OLD_REQUEST), JSON]
        headers += (b"accept", JSON[1]), (b"content-length", b"%d" % len(request.body))
        query = urlencode(request.query, encoding="latin-1").encode() if request.query else b""
        return {**self.scope, "headers": headers, "query_string": query, "extensions": {}}

    def _served(self, account: Account, question: Question, lists: list[list[str]]) -> list[list[str]]:
        start, k = question.offset, question.k
        return [
            self.guard.serve(account, history, ranked, start + (k or len(ranked)))[start:]
            for history, ranked in zip(question.histories, lists, strict=True)
        ]


def _without(message: Message, names: set[bytes]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in message.get("headers", ()) if name.lower() not in names]


async def _refused(refusal: RefusalError, send: Send) -> str:
    await refusal.send(send)
    return {429: "refused", 406: "unread", 502: "failed"}.get(refusal.status, "invalid")


def _refuse_for(seconds: float) -> None:
    """A flag and a quota look the same, and neither says why."""
    if seconds > 0:
        raise RefusalError(429, "too many requests", [(b"retry-after", b"%d" % math.ceil(seconds))])
