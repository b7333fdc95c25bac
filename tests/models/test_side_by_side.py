import threading
from itertools import count

import pytest
import torch

from recwarden.models.side_by_side import side_by_side, stop_if_cancelled


@pytest.fixture(autouse=True)
def four_cores():
    cores = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    assert torch.get_num_threads() == 4
    torch.set_num_threads(cores)


def test_jobs_run_at_once_on_their_share_of_the_cores_and_keep_their_order():
    both = threading.Barrier(2, timeout=30)

    def job(name):
        both.wait()
        return name, torch.get_num_threads()

    assert side_by_side([lambda: job("a"), lambda: job("b")]) == [("a", 2), ("b", 2)]


def test_one_failure_stops_the_others_and_is_raised():
    def endless():
        for _ in count():
            stop_if_cancelled()

    with pytest.raises(ZeroDivisionError):
        side_by_side([endless, lambda: 1 / 0])
