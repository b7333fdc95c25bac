"""The expected bodies follow each server's published API."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recwarden.errors import RecwardenError
from recwarden.wire.base import Question, Request
from recwarden.wire.documents import WireError
from recwarden.wire.presets import make_format


def body(document):
    return json.dumps(document).encode()


def tensor(name, shape, datatype, data):
    return {"name": name, "shape": shape, "datatype": datatype, "data": data}


@pytest.mark.parametrize(
    ("preset", "changes", "expected"),
    [
        ("json", {}, {"histories": [["1", "2", "3"], ["4"]], "k": 5}),
        ("bentoml", {"history": "sessions[][]", "k": "n"}, {"sessions": [["1", "2", "3"], ["4"]], "n": 5}),
        ("json", {"newest_first": True, "max_length": 2, "k": ""}, {"histories": [["3", "2"], ["4"]]}),
        ("tf-serving", {"id_type": "integer", "pad_id": 0}, {"instances": [[1, 2, 3], [0, 0, 4]]}),
        (
            "tf-serving",
            {"history": "instances[].clicks[]", "pad_id": "", "pad_side": "right", "max_length": 4},
            {"instances": [{"clicks": ["1", "2", "3", ""]}, {"clicks": ["4", "", "", ""]}]},
        ),
        (
            "json",
            {"history": "q.rows[].seen[]", "k": "q.rows[].n", "fixed": {"q": {"page": "home"}, "q.rows[].age": 3}},
            {
                "q": {
                    "page": "home",
                    "rows": [{"seen": ["1", "2", "3"], "n": 5, "age": 3}, {"seen": ["4"], "n": 5, "age": 3}],
                }
            },
        ),
        (
            "v2",
            {"id_type": "integer", "integer_type": "INT32", "pad_id": 0},
            {"inputs": [tensor("history", [2, 3], "INT32", [1, 2, 3, 0, 0, 4]), tensor("k", [2, 1], "INT32", [5, 5])]},
        ),
        (
            "v2",
            {"pad_id": "", "k": "parameters.top_k"},
            {"inputs": [tensor("history", [2, 3], "BYTES", ["1", "2", "3", "", "", "4"])], "parameters": {"top_k": 5}},
        ),
    ],
)
def test_requests_are_spelt_as_the_server_expects(preset, changes, expected):
    assert json.loads(make_format(preset, changes).write_request([["1", "2", "3"], ["4"]], 5).body) == expected


def test_gorse_gets_one_session_with_rising_times_and_n_in_the_query():
    request = make_format("gorse", {"fixed": {"[].FeedbackType": "star"}}).write_request([["a", "b", "c"]], 7)
    events = json.loads(request.body)
    assert [(event["ItemId"], event["FeedbackType"]) for event in events] == [(item, "star") for item in "abc"]
    assert events[0]["Timestamp"] < events[1]["Timestamp"] < events[2]["Timestamp"]
    assert request.query == (("n", "7"),)


def test_a_gorse_request_is_read_in_time_order_and_rewritten_without_its_offset():
    events = [
        {"ItemId": "late", "Timestamp": "2026-01-01T11:00:00Z"},
        {"ItemId": "early", "Timestamp": "2026-01-01T12:00:00+03:00"},
    ]
    gorse, request = make_format("gorse"), Request(body(events), (("n", "10"), ("offset", "90"), ("x", "y")))
    assert gorse.read_request(request) == Question([["early", "late"]], k=10, offset=90)
    longer = gorse.rewrite_request(request, 150)
    assert sorted(longer.query) == [("n", "150"), ("offset", "0"), ("x", "y")]
    assert json.loads(longer.body) == events


@pytest.mark.parametrize(
    ("preset", "changes", "answer", "expected"),
    [
        ("bentoml", {}, [["007", "7"], []], [["007", "7"], []]),
        ("json", {}, {"items": [[356.0, 2], [None, 3]]}, [["356", "2"], ["3"]]),
        ("gorse", {}, [{"Id": "a", "Score": 0.5}], [["a"]]),
        ("gorse", {}, None, [[]]),
        (
            "tf-serving",
            {"answer": "predictions[].ids[]"},
            {"predictions": [{"ids": [4, 5], "output_1": [float("nan"), 1.0]}]},
            [["4", "5"]],
        ),
        ("v2", {"pad_id": -1}, {"outputs": [tensor("items", [2, 2], "INT64", [1, 2, 3, -1])]}, [["1", "2"], ["3"]]),
        ("v2", {}, {"outputs": [tensor("items", [2, 2], "INT64", [[1, 2], [3, 4]])]}, [["1", "2"], ["3", "4"]]),
        ("v2", {}, {"outputs": [tensor("items", [2, 1], "BYTES", ["a", "b"])]}, [["a", "b"]]),
        ("v2", {}, {"outputs": [tensor("items", [2, 1], "BYTES", ["a", "b"])]}, [["a"], ["b"]]),
    ],
)
def test_answers_are_read(preset, changes, answer, expected):
    assert make_format(preset, changes).read_answer(body(answer), len(expected)) == expected


@pytest.mark.parametrize(
    ("preset", "answer", "cause"),
    [
        ("json", {"items": [["a"]]}, "1 lists for 2 histories"),
        ("json", {"items": [[{"id": "a"}], []]}, "is the path complete"),
        ("json", {"items": [[0.93], [0.2]]}, "lead to ids"),
        ("json", {"items": ["ab", "cd"]}, "expects an array where the body has text"),
        ("v2", {"outputs": [tensor("output-0", [2, 1], "INT64", [1, 2])]}, "only .'output-0'"),
        ("v2", {"outputs": [tensor("items", [2, 2], "INT64", [1, 2, 3])]}, "does not fit its 3 values"),
        ("v2", {"outputs": [tensor("items", [10**12, 0], "INT64", [])]}, "at most 4096 rows"),
        ("v2", {"outputs": [{"name": "items", "shape": [2, 1]}]}, "binary tensors"),
    ],
)
def test_an_answer_that_does_not_fit_is_never_guessed_at(preset, answer, cause):
    with pytest.raises(WireError, match=cause):
        make_format(preset).read_answer(body(answer), 2)


def test_a_later_page_shows_nothing_of_the_top():
    assert [Question([["a"]], 1, offset).tops_in([["b"]]) for offset in (0, 1)] == [[["b"]], [[]]]


def test_a_rewritten_request_keeps_every_other_field():
    request = Request(body({"histories": [["a"]], "k": 3, "market": "de"}))
    rewritten = make_format("json").rewrite_request(request, 9)
    assert json.loads(rewritten.body) == {"histories": [["a"]], "k": 9, "market": "de"}


def test_rewriting_moves_an_items_fields_with_it_and_leaves_scores_by_rank():
    shop = make_format(
        "json", {"history": "seen[]", "answer": "recs[].id", "scores": "recs[].p", "beside": ["prices[]"]}
    )
    answer = {
        "trace": "t1",
        "recs": [{"id": "a", "p": 0.9, "title": "A"}, {"id": "b", "p": 0.5, "title": "B"}, {"id": "c", "p": 0.1}],
        "prices": [10, 20, 30],
    }
    assert json.loads(shop.rewrite_answer(answer, [["b", "new"]])) == {
        "trace": "t1",
        "recs": [{"id": "b", "p": 0.9, "title": "B"}, {"id": "new", "p": 0.5}],
        "prices": [20, None],
    }


def test_rewriting_a_v2_answer_reshapes_every_parallel_tensor():
    outputs = [
        tensor("items", [2, 3], "BYTES", list("abcdef")),
        tensor("score", [2, 3], "FP32", [0.9, 0.8, 0.7, 0.3, 0.2, 0.1]),
        tensor("stock", [2, 3], "INT32", [1, 2, 3, 4, 5, 6]),
        tensor("took", [1], "FP32", [0.5]),
    ]
    rewritten = make_format("v2").rewrite_answer({"id": "r", "outputs": outputs}, [["c", "a"], ["e"]])
    assert json.loads(rewritten) == {
        "id": "r",
        "outputs": [
            tensor("items", [2, 2], "BYTES", ["c", "a", "e", ""]),
            tensor("score", [2, 2], "FP32", [0.9, 0.8, 0.3, 0.2]),
            tensor("stock", [2, 2], "INT32", [3, 1, 5, 0]),
            outputs[3],
        ],
    }


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ({}, False),
        ({"scores": [[5, 4, 3, 2, 1]]}, True),
        ({"output_1": [[2.5, 1.5, 0.4, 0.3, -1.0]]}, True),
        ({"ranks": [[1, 2, 3, 4, 5]]}, False),
        ({"prices": [[9.5, 20.0, 3.5, 7.0, 1.5]]}, False),
        ({"confidence": 0.5}, False),
    ],
)
def test_scores_are_noticed_without_being_declared(extra, expected):
    assert make_format("json").shows_scores(body({"items": [list("abcde")], **extra}), 1) is expected
    outputs = [tensor(name, [1, 5], "FP32", data) for name, data in {"items": list("abcde"), **extra}.items()]
    assert make_format("v2").shows_scores(body({"outputs": outputs}), 1) is expected


@pytest.mark.parametrize(
    ("preset", "changes", "cause"),
    [
        ("grpc", {}, "unknown preset"),
        ("json", {"history": "items"}, "needs one"),
        ("json", {"history": "items[]"}, "as many"),
        ("json", {"histroy": "items[]"}, "histroy"),
        ("gorse", {"k": "n"}, "contradict"),
        ("v2", {"id_type": "integer", "pad_id": "PAD"}, "whole number"),
    ],
)
def test_a_faulty_format_is_refused_with_its_cause(preset, changes, cause):
    with pytest.raises(RecwardenError, match=cause):
        make_format(preset, changes)


def test_ids_that_would_be_confused_on_the_wire_are_refused():
    with pytest.raises(RecwardenError, match="'007' is not a plain whole number"):
        make_format("json", {"id_type": "integer"}).check_ids(["7", "007"])
    with pytest.raises(RecwardenError, match="pad_id 0 is also the id of an item"):
        make_format("v2", {"pad_id": 0}).check_ids(["0", "1"])


FORMATS = st.sampled_from(
    [
        make_format("json"),
        make_format("json", {"newest_first": True, "history": "s[].e[].id", "time": "s[].e[].t", "k": "s[].k"}),
        make_format("json", {"answer": "items[][].id", "scores": "items[][].p", "beside": ["data[][]"]}),
        make_format("bentoml", {"id_type": "integer"}),
        make_format("tf-serving", {"id_type": "integer", "pad_id": 0, "k": "?k"}),
        make_format("v2", {"pad_id": "<pad>"}),
        make_format("v2", {"id_type": "integer", "pad_id": 0, "pad_side": "right"}),
        make_format("gorse"),
    ]
)
IDS = st.lists(st.integers(1, 99).map(str), max_size=5, unique=True)
quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@quick
@given(FORMATS, st.lists(st.tuples(IDS.filter(bool), IDS, IDS), min_size=1, max_size=3), st.integers(1, 99))
def test_what_is_written_or_rewritten_reads_back(wire, rows, k):
    histories, lists, changed = map(list, zip(*(rows if wire.batches else rows[:1]), strict=True))
    request = wire.write_request(histories, k)
    assert wire.read_request(request) == Question(histories, k)
    assert wire.read_request(wire.rewrite_request(request, k + 50)) == Question(histories, k + 50)
    answer = wire.write_answer(lists)
    assert wire.read_answer(answer, len(lists)) == lists
    assert wire.read_answer(wire.rewrite_answer(json.loads(answer), changed), len(lists)) == changed


JUNK = st.sampled_from([None, True, -1, 0, 2, 10**30, 0.5, float("nan"), "", "x", [], [[]], [1, [2]], {}, {"name": 1}])


def damaged(node, data):
    """`node` with one part, at any depth, replaced or removed."""
    if not isinstance(node, list | dict) or not node or data.draw(st.integers(0, 5)) == 0:
        return data.draw(JUNK)
    key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    if data.draw(st.integers(0, 5)) == 0:
        del node[key]
    else:
        node[key] = damaged(node[key], data)
    return node


@quick
@given(FORMATS, st.data())
def test_a_damaged_body_gives_text_ids_or_a_wire_error(wire, data):
    rows = [["1", "2"], ["3", "4"]][: 1 + wire.batches]
    request = Request(body(damaged(json.loads(wire.write_request(rows, 5).body), data)))
    answer = body(damaged(json.loads(wire.write_answer(rows)), data))
    read = []
    with contextlib.suppress(WireError):
        read += wire.read_request(request).histories
        wire.rewrite_request(request, 9)
    with contextlib.suppress(WireError):
        read += wire.read_answer(answer, len(rows))
        wire.shows_scores(answer, len(rows))
        wire.rewrite_answer(json.loads(answer), rows)
    assert all(isinstance(item, str) for row in read for item in row)
