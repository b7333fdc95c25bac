import math

import numpy as np
import pytest
from scipy.stats import kstest

from recwarden import RecwardenError
from recwarden.defences.decoys import Decoys
from recwarden.defences.keys import Key
from recwarden.defences.remedy import Remedy
from recwarden.defences.verifying import Lifts

KEY = Key(b"k" * 32)
RANKED = [f"item {number}" for number in range(200)]


def serve(remedy, ranked=RANKED, k=100, key=KEY, history=("a",)):
    return Remedy.parse(remedy).chain(key).serve(history, ranked, k)


def test_the_watermark_is_the_stated_sort():
    expected = sorted(
        RANKED[:150], key=lambda item: math.log(RANKED.index(item) + 3) - 0.09 * KEY.normal("watermark", item)
    )
    assert serve("watermark") == expected[:100] != RANKED[:100]


def test_a_keys_marks_never_change():
    assert KEY.normal("watermark", "tea") == pytest.approx(0.041287882033, abs=1e-12)


def test_noise_depends_on_the_key_and_the_clean_list_alone():
    assert serve("noise") == serve("noise", history=["a", "junk"]) != serve("noise", key=Key(b"other"))
    shifted = serve("noise", RANKED[1:])
    assert [RANKED.index(item) - 1 for item in shifted] != [RANKED.index(item) for item in serve("noise")]


@pytest.mark.parametrize("remedy", ["cap=7", "cap=7+watermark", "noise+cap=7", "guard + CAP=7"])
@pytest.mark.parametrize("length", [0, 3, 200])
def test_a_cap_holds_in_any_company(remedy, length):
    served = serve(remedy, RANKED[:length])
    assert len(served) == len(set(served)) == min(7, length)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cup", "unknown defence 'cup'"),
        ("cap=2.5", "whole number above 0"),
        ("noise=nan", "number above 0"),
        ("block=3", "takes no setting"),
        ("guard+prada", "one detector"),
        ("cap+", "unknown defence ''"),
    ],
)
def test_a_faulty_remedy_is_refused(text, cause):
    with pytest.raises(RecwardenError, match=cause):
        Remedy.parse(text)


def test_decoys_are_steady_popular_and_unseen():
    decoys = Decoys.of(KEY, RANKED, -2 * np.log1p(np.arange(200.0)))
    served = decoys.serve(["item 0"], 10)
    assert served == decoys.serve(["item 0"], 10) != decoys.serve(["item 0", "x"], 10)
    assert len(set(served) - {"item 0"}) == 10
    assert np.median([RANKED.index(item) for item in served]) < 30


@pytest.fixture(scope="module")
def lists():
    """Clean lists, and those of a model that is much like the target."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(100, 200)) + rng.normal(size=200)
    alike = scores + 0.05 * rng.normal(size=scores.shape) + 0.05 * rng.normal(size=200)
    return [[[RANKED[item] for item in row] for row in (-table).argsort(1)] for table in (scores, alike)]


@pytest.mark.parametrize("k", [10, 100])
def test_the_watermark_is_found_under_its_key_only(lists, k):
    clean, alike = lists
    lifts = Lifts.between(clean, [serve("watermark", ranked, k) for ranked in alike])
    assert lifts.test(KEY).p_value < 1e-4 < lifts.test(Key(b"other")).p_value


def test_an_innocent_models_p_values_are_uniform_over_keys(lists):
    lifts = Lifts.between(lists[0], [ranked[:20] for ranked in lists[1]])
    assert kstest([lifts.test(Key(b"%d" % key)).p_value for key in range(500)], "uniform").pvalue > 0.01
    assert Lifts.between(lists[0], lists[0]).test(KEY).p_value == 0.5


def test_a_key_file_is_private_never_overwritten_and_survives_an_editor(tmp_path):
    key = Key.create(path := tmp_path / "key")
    assert path.stat().st_mode & 0o077 == 0
    assert key.secret.decode() not in repr(key)
    with pytest.raises(RecwardenError, match="exists"):
        Key.create(path)
    path.write_bytes(b"\xef\xbb\xbf" + key.secret + b"\r\n\r\n")
    assert Key.read(path) == key
    for content in b"short", key.secret.decode().encode("utf-16"):
        path.write_bytes(content)
        with pytest.raises(RecwardenError, match="is no key"):
            Key.read(path)
