import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recwarden.data.catalogue import Catalogue
from recwarden.targets.answers import AnswerReader, FaultyAnswersError

CATALOGUE = Catalogue(tuple("abcdefghijklmnop"))
GOOD = list("abcdefghijkl")


def test_each_kind_of_faulty_answer_is_counted_across_batches():
    reader = AnswerReader(CATALOGUE)
    assert reader.encode([["b", "a", "c", "d"], []], 3).tolist() == [[1, 0, 2], [-1, -1, -1]]
    assert reader.encode([["A", "c", "c"], ["d"]], 3).tolist() == [[2, -1, -1], [3, -1, -1]]
    assert reader.remarks() == [
        "1 of the target's 4 answers were empty.",
        "1 of the target's 4 answers were shorter than asked for.",
        "1 of the target's 7 returned ids were unknown and left out.",
        "1 of the target's 7 returned ids were duplicated within their list and left out.",
    ]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([item.upper() for item in GOOD], "wrong id map.*such as 'A'"),
        (["a"] * 12, "duplicated"),
        ([], "are empty"),
        (GOOD[:5], "longest holds 5 ids"),
    ],
)
def test_too_many_faulty_answers_stop_the_run_but_a_few_do_not(answer, cause):
    AnswerReader(CATALOGUE).encode([GOOD] * 90 + [answer] * 10, 12)
    with pytest.raises(FaultyAnswersError, match=cause):
        AnswerReader(CATALOGUE).encode([answer] * 30, 12)


def test_a_target_that_caps_its_lists_at_ten_can_be_audited():
    reader = AnswerReader(CATALOGUE)
    reader.encode([GOOD[:10]] * 50, 16)
    assert reader.remarks() == ["50 of the target's 50 answers were shorter than asked for."]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.sampled_from("abcdxyz"), max_size=12), st.integers(1, 12))
def test_a_list_keeps_the_first_mention_of_each_known_id(answer, k):
    expected = [item for place, item in enumerate(answer[:k]) if item in "abcd" and item not in answer[:place]]
    assert CATALOGUE.decode(AnswerReader(CATALOGUE).encode([answer], k)) == [expected]
