import gzip

import numpy as np
import pytest

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import MISSING
from recwarden.serving.app import make_app

from ..clients import send

INFER = "/v2/models/shop/infer"


def later_letters(histories, k):
    lists = histories.final_items[:, None] + np.arange(1, k + 1)
    return np.where(lists < 5, lists, MISSING)


@pytest.fixture
def call(serve_asgi):
    port = serve_asgi(make_app(Catalogue(tuple("abcde")), later_letters, "shop"))

    def exchange(path, body=None, headers=None):
        reply = send(port, path, body, headers, "POST" if body else "GET")
        return reply.status, reply.json

    return exchange


def test_plain_json(call):
    assert call("/recommend", {"histories": [["c", "a"], ["d"]], "k": 2}) == (200, {"items": [["b", "c"], ["e"]]})
    assert call("/recommend", {"histories": [["a"]]}) == (200, {"items": [["b", "c", "d", "e"]]})


@pytest.mark.parametrize("path", [INFER, "/v2/models/shop/versions/1/infer"])
def test_v2_pads_with_empty_text_and_echoes_the_request_id(call, path):
    inputs = [
        {"name": "history", "shape": [2, 2], "datatype": "BYTES", "data": [["c", "a"], ["", "d"]]},
        {"name": "k", "shape": [1], "datatype": "INT64", "data": [2]},
    ]
    items = {"name": "items", "datatype": "BYTES", "shape": [2, 2], "data": ["b", "c", "e", ""]}
    assert call(path, {"id": "r7", "inputs": inputs}) == (200, {"id": "r7", "model_name": "shop", "outputs": [items]})


def test_v2_health_and_metadata(call):
    assert call("/v2/health/ready")[0] == call("/v2/health/live")[0] == call("/v2/models/shop/ready")[0] == 200
    assert [tensor["name"] for tensor in call("/v2/models/shop")[1]["inputs"]] == ["history", "k"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "cause"),
    [
        ("/recommend", b"{", None, 400, "not JSON"),
        ("/recommend", {"history": ["a"]}, None, 400, "expects the key 'histories'"),
        ("/recommend", {"histories": [["z"]]}, None, 400, "'z' is not in the catalogue"),
        ("/recommend", {"histories": [[]]}, None, 400, "at least one item"),
        ("/recommend", {"histories": [["a"]], "k": 0}, None, 400, "k runs from 1"),
        ("/recommend", {"histories": [["a"]], "k": "ten"}, None, 400, "whole number"),
        ("/recommend", {"histories": [["a"]] * 1025}, None, 400, "1 to 1024 histories"),
        pytest.param("/recommend", b" " * (5 << 20), None, 413, "4 MiB", id="large"),
        pytest.param(
            "/recommend", gzip.compress(b" " * (5 << 20)), {"Content-Encoding": "gzip"}, 413, "4 MiB", id="gz"
        ),
        ("/recommend", b"not gzip", {"Content-Encoding": "gzip"}, 400, "Content-Encoding"),
        (INFER, b"{}\x00", {"Inference-Header-Content-Length": "2"}, 400, "binary tensors"),
        ("/v2/models/other/infer", {"inputs": []}, None, 404, "Not Found"),
    ],
)
def test_a_bad_request_gets_its_cause(call, path, body, headers, status, cause):
    found, answer = call(path, body, headers)
    assert found == status
    assert cause in answer["error"]
