import json
import sys

import numpy as np
import pytest

from recwarden import RecwardenError
from recwarden.data.catalogue import Catalogue
from recwarden.targets.spec import open_target

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

IDS = ["m", "007", "z", "7", "b", "k", "a"]
HISTORIES = [["z"], ["m", "a"], ["7", "007", "b"], ["a", "b", "k", "m"], ["k", "z", "7", "a", "m", "b"]]
PULL = np.random.default_rng(0).normal(size=(7, 7)).astype(np.float32)

# Each graph scores by the sum of the squares of the running sums of its tokens' rows, so order and padding matter.
SQUARES = "zero = Constant <value_int = 0> () one = Constant <value_int = 1> () axis = Constant <value_ints = [1]> () "
SQUARES += "{rows} sums = CumSum(rows, one) squares = Mul(sums, sums) "
PLAIN = SQUARES.format(rows="rows = Gather(table, tokens)")
MASKED = "all = Gather(table, tokens) keep = Cast <to = 1> (real) two = Constant <value_ints = [2]> () "
MASKED = SQUARES.format(rows=MASKED + "keeps = Unsqueeze(keep, two) rows = Mul(all, keeps)")
TOTAL = "scores = ReduceSum <keepdims = 0> (squares, axis)"
EVERY_STEP = "scores = CumSum(squares, one)"
AT_LENGTH = "steps = CumSum(squares, one) last = Sub(count, one) scores = GatherND <batch_dims = 1> (steps, last)"

ZERO_FIRST = np.pad(PULL, ((1, 0), (1, 0)))
JUNK_LAST = np.pad(PULL, ((0, 1), (0, 0)), constant_values=9)


def expected(history, k, skip=()):
    rows = [PULL[IDS.index(item)] for item in history[-4:]]
    scores = sum(sum(rows[:end]) ** 2 for end in range(1, len(rows) + 1))
    return [item for item in sorted(IDS, key=lambda item: -scores[IDS.index(item)]) if item not in skip][:k]


def opened(folder, *, inputs="int64[B, 4] tokens", body=PLAIN + TOTAL, table=ZERO_FIRST, ids=IDS, kind="float", **keys):
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    model = onnx.parser.parse_model(f"{header} model ({inputs}) => ({kind}[] scores) {{ {body} }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    onnx.save(model, folder / "model.onnx")
    (folder / "items.txt").write_text("\n".join(ids))
    usual = {"file": "model.onnx", "items": "items.txt", "first_index": 1, "pad_id": 0, "pad_side": "left"}
    lines = [f"{key} = {json.dumps(value)}" for key, value in (usual | keys).items() if value is not None]
    (folder / "target.toml").write_text("\n".join(['kind = "onnx"', *lines]))
    return open_target(folder / "target.toml", Catalogue(tuple(sorted(IDS))))


def lists(target, k, histories=HISTORIES):
    return target.catalogue.decode(target.top_k(target.catalogue.encode(histories), k))


WITH_MASK = {"inputs": "bool[B, 4] real, int64[B, 4] tokens", "body": MASKED + TOTAL, "mask_input": "real"}
LAYOUTS = {
    "padded on the left with 0": {},
    "the padding is in the item list": {"ids": ["[PAD]", *IDS], "first_index": 0},
    "a placeholder in the item list": {"ids": [*IDS, "[MASK]"], "placeholders": ["[MASK]"]},
    "a fixed batch of int32": {"inputs": "int32[3, 4] tokens"},
    "any length": {"inputs": "int64[B, L] tokens", "max_length": 4},
    "every step, left": {"body": PLAIN + EVERY_STEP},
    "every step, right": {"body": PLAIN + EVERY_STEP, "pad_side": "right"},
    "as RePlay": WITH_MASK | {"table": JUNK_LAST, "first_index": 0, "pad_id": 7},
    "a masked real item pads": WITH_MASK | {"table": PULL, "first_index": 0},
    "the mask marks padding": WITH_MASK
    | {
        "inputs": "int64[B, 4] tokens, bool[B, 4] empty",
        "body": "real = Not(empty) " + MASKED + TOTAL,
        "mask_input": "empty",
        "mask_marks": "padding",
    },
    "as RecBole": {
        "inputs": "int64[B, 4] tokens, int64[B] length",
        "body": PLAIN + "count = Unsqueeze(length, axis) " + AT_LENGTH,
        "length_input": "length",
        "pad_side": "right",
    },
    "lengths as a column": {
        "inputs": "int64[B, 4] tokens, int64[B, 1] count",
        "body": PLAIN + AT_LENGTH,
        "length_input": "count",
        "pad_side": "right",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_models_lists(tmp_path, layout):
    target = opened(tmp_path, **LAYOUTS[layout])
    assert target.catalogue.ids == tuple(sorted(IDS))
    for k in (3, 7):
        assert lists(target, k) == [expected(history, k) for history in HISTORIES]


def test_the_filter_covers_items_that_are_too_old_for_the_model(tmp_path):
    target = opened(tmp_path, filter_seen=True)
    assert lists(target, 5) == [expected(history, 5, skip=history) for history in HISTORIES]
    assert target.identity != opened(tmp_path).identity


def test_a_mask_token_follows_each_history(tmp_path):
    target = opened(tmp_path, ids=[*IDS[:-1], "[MASK]"], append_id=7)
    histories = [["z"], ["k", "z", "7", "m", "b"]]
    assert lists(target, 6, histories) == [expected([*history, "a"], 6, skip="a") for history in histories]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"first_index": 0}, "wrong padding: pad_id is 0, which is the index of the real item 'm'"),
        (WITH_MASK | {"first_index": 0}, "wrong padding"),
        ({"ids": ["item_id", *IDS]}, "wrong id map.*ends at index 8, but the model gives 8 scores"),
        ({"pad_id": 99}, "Check pad_id"),
        ({"pad_side": None}, "pad_side: Field required"),
        ({"padside": "left"}, "padside"),
        (WITH_MASK | {"mask_input": None}, "has the inputs real, tokens"),
        ({"output": "logits"}, "has the outputs scores"),
        ({"max_length": 50}, "takes 4 items"),
        ({"inputs": "int64[B, L] tokens"}, "set max_length"),
        ({"body": "scores = Identity(tokens)", "kind": "int64"}, "must hold scores"),
        ({"table": ZERO_FIRST * np.float32("nan")}, "NaN"),
        ({"file": "items.txt"}, "cannot load"),
        ({"file": "gone.onnx"}, "cannot read"),
    ],
)
def test_a_wrong_description_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(RecwardenError, match=cause):
        lists(opened(tmp_path, **changes), 3)


def test_a_missing_runtime_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(RecwardenError, match="pip install onnxruntime"):
        opened(tmp_path)
