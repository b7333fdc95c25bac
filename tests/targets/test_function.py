import numpy as np
import pytest

from recwarden import RecwardenError
from recwarden.data.catalogue import Catalogue
from recwarden.targets.function import FunctionTarget

CATALOGUE = Catalogue(("007", "7", "8"))


def ask(function):
    target = FunctionTarget(function, CATALOGUE)
    return target, CATALOGUE.decode(target.top_k(CATALOGUE.encode([["007", "8"], ["7"]]), 2))


def test_the_function_gets_and_gives_the_owners_ids():
    target, lists = ask(lambda histories, k: [history[::-1][:k] for history in histories])
    assert lists == [["8", "007"], ["7"]]
    assert target.remarks() == ["1 of the target's 2 answers were shorter than asked for."]
    assert not target.exposes_scores


def test_whole_numbers_are_read_as_their_text():
    assert ask(lambda histories, k: np.array([[8, 7], [7, 8]]))[1] == [["8", "7"], ["7", "8"]]


def test_pairs_give_their_ids_and_count_as_exposed_scores():
    target, lists = ask(lambda histories, k: [[("8", 0.9), ("7", 0.1)]] * 2)
    assert lists == [["8", "7"]] * 2
    assert target.exposes_scores


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda histories, k: ["7", "8"], "a list for each history, not str"),
        (lambda histories, k: [{"7", "8"}] * 2, "not set"),
        (lambda histories, k: np.ones((2, 3)), "not float"),
        (lambda histories, k: [["7"]], "1 lists for 2 histories"),
        (lambda histories, k: None, "NoneType"),
        (lambda histories: [], "takes 1 positional argument"),
        (lambda histories, k: {}["gone"], r"at test_function.py:\d+ with KeyError: 'gone'"),
    ],
)
def test_a_function_that_breaks_the_contract_gets_a_line_that_says_how(function, cause):
    with pytest.raises(RecwardenError, match=cause):
        ask(function)
