"""The routes: plain JSON at `/recommend`, and the Open Inference Protocol under `/v2`."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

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


def make_app(catalogue: Catalogue, top_k: TopK, name: str = "recommender") -> web.Application:
    """Serve `top_k`. V2 clients know the model as `name`."""
    batcher = Batcher(top_k)
    plain, v2 = make_format("json"), make_format("v2", {"model_name": name})

    async def answer(wire: Format, body: bytes) -> bytes:
        question = wire.read_request(Request(body))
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

    async def recommend(request: web.Request) -> web.Response:
        return _json(await answer(plain, await request.read()))

    async def infer(request: web.Request) -> web.Response:
        if "Inference-Header-Content-Length" in request.headers:
            raise RecwardenError("binary tensors are not supported: send JSON data (binary_data=False)")
        body = await request.read()
        lists = await answer(v2, body)
        request_id = load(body).get("id")
        return _json(dump({"id": request_id, **load(lists)}) if isinstance(request_id, str) else lists)

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[_errors_as_json])
    app.router.add_post("/recommend", recommend)
    app.router.add_get("/v2", _constant({"name": _PLATFORM, "version": version("recwarden"), "extensions": []}))
    app.router.add_get("/v2/health/live", _constant({"live": True}))
    app.router.add_get("/v2/health/ready", _constant({"ready": True}))
    for model in (f"/v2/models/{name}", f"/v2/models/{name}/versions/1"):
        app.router.add_get(model, _constant(_metadata(name)))
        app.router.add_get(f"{model}/ready", _constant({"name": name, "ready": True}))
        app.router.add_post(f"{model}/infer", infer)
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


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def _constant(document: dict[str, Any]) -> Callable[[web.Request], Awaitable[web.Response]]:
    async def handler(request: web.Request) -> web.Response:
        return _json(dump(document))

    return handler


def _error(status: int, message: str) -> web.Response:
    return _json(dump({"error": message[:500]}), status)


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RecwardenError as error:
        return _error(400, str(error))
    except web.RequestPayloadError:
        return _error(400, "the body does not match its Content-Encoding or its length")
    except web.HTTPRequestEntityTooLarge:
        return _error(413, f"a body holds at most {MAX_BODY_BYTES >> 20} MiB")
    except web.HTTPClientError as error:
        response = _error(error.status, error.reason)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
        return response
    except OverloadedError:
        response = _error(503, "too many requests are waiting")
        response.headers["Retry-After"] = "1"
        return response
