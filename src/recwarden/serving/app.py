"""The routes: plain JSON at `/recommend`, and the Open Inference Protocol under `/v2`."""

from functools import partial
from importlib.metadata import version
from typing import Any

from recwarden.asgi import App, Receive, RefusalError, Scope, Send, header, lifespan, read_body, respond
from recwarden.data.catalogue import Catalogue
from recwarden.errors import RecwardenError
from recwarden.serving.batcher import Batcher, OverloadedError, TopK
from recwarden.wire.base import Format, Request
from recwarden.wire.documents import dump, load
from recwarden.wire.presets import make_format

MAX_BODY_BYTES = 4 << 20
MAX_HISTORIES = 1024
MAX_K = 1000
DEFAULT_K = 10

_PLATFORM = "recwarden"


def make_app(catalogue: Catalogue, top_k: TopK, name: str = "recommender") -> App:
    """Serve `top_k`. V2 clients know the model as `name`."""
    batcher = Batcher(top_k)
    plain, v2 = make_format("json"), make_format("v2", {"model_name": name})

    async def answer(wire: Format, request: Request) -> bytes:
        question = wire.read_request(request)
        k = DEFAULT_K if question.k is None else question.k
        if not 1 <= len(question.histories) <= MAX_HISTORIES:
            raise RecwardenError(f"a request holds 1 to {MAX_HISTORIES} histories")
        if not 1 <= k <= MAX_K:
            raise RecwardenError(f"k runs from 1 to {MAX_K}")
        if not all(question.histories):
            raise RecwardenError("each history needs at least one item")
        # Whatever a client can get wrong is checked before its histories join those of others.
        histories = catalogue.encode(question.histories)
        return wire.write_answer(catalogue.decode(await batcher.top_k(histories, min(k, len(catalogue)))))

    async def infer(request: Request) -> bytes:
        lists = await answer(v2, request)
        request_id = request.document.get("id")
        return dump({"id": request_id, **load(lists)}) if isinstance(request_id, str) else lists

    models = f"/v2/models/{name}", f"/v2/models/{name}/versions/1"
    posts = {"/recommend": partial(answer, plain)} | {f"{model}/infer": infer for model in models}
    gets: dict[str, dict[str, Any]] = {
        "/v2": {"name": _PLATFORM, "version": version("recwarden"), "extensions": []},
        "/v2/health/live": {"live": True},
        "/v2/health/ready": {"ready": True},
        **{model: _metadata(name) for model in models},
        **{f"{model}/ready": {"name": name, "ready": True} for model in models},
    }

    async def reply(scope: Scope, receive: Receive) -> bytes:
        path, method = scope["path"], scope["method"]
        if path in gets and method in ("GET", "HEAD"):
            return dump(gets[path])
        if path not in gets and path not in posts:
            raise RefusalError(404, "Not Found")
        if path in gets or method != "POST":
            raise RefusalError(405, "Method Not Allowed", [(b"allow", b"GET, HEAD" if path in gets else b"POST")])
        if header(scope["headers"], b"inference-header-content-length"):
            raise RefusalError(400, "binary tensors are not supported: send JSON data (binary_data=False)")
        try:
            return await posts[path](Request(await read_body(scope, receive, MAX_BODY_BYTES)))
        except RecwardenError as error:
            raise RefusalError(400, str(error)) from None
        except OverloadedError:
            raise RefusalError(503, "too many requests are waiting", [(b"retry-after", b"1")]) from None

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await lifespan(receive, send)
        try:
            await respond(send, 200, await reply(scope, receive))
        except RefusalError as refusal:
            await refusal.send(send)

    return app


def _metadata(name: str) -> dict[str, Any]:
    ids = {"datatype": "BYTES", "shape": [-1, -1]}
    return {
        "name": name,
        "versions": ["1"],
        "platform": _PLATFORM,
        "inputs": [{"name": "history", **ids}, {"name": "k", "datatype": "INT64", "shape": [-1, 1]}],
        "outputs": [{"name": "items", **ids}],
    }
