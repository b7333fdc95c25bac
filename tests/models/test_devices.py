import pytest
import torch
from torch import get_deterministic_debug_mode as mode

from recwarden.models.devices import repeatable
from recwarden.models.layers import plain_attention

GPU = torch.device("cuda")


def test_torchs_switch_is_put_back_when_the_last_of_overlapping_trainings_ends():
    first, second = repeatable(GPU), repeatable(GPU)
    with repeatable(torch.device("cpu")):
        assert mode() == 0
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert mode() == 1
    assert mode() == 0


def test_a_stricter_mode_of_the_callers_is_kept():
    torch.set_deterministic_debug_mode("error")
    try:
        with repeatable(GPU):
            assert mode() == 2
        assert mode() == 2
    finally:
        torch.set_deterministic_debug_mode("default")


@pytest.mark.parametrize(("masked", "causal"), [(False, False), (False, True), (True, False)])
def test_the_attention_that_a_gpu_trains_with_is_torchs(masked, causal):
    parts = torch.randn(3, 4, 2, 9, 8, generator=torch.Generator().manual_seed(0))
    visible = (torch.arange(9) < torch.tensor([[1], [4], [8], [9]]))[:, None, None] if masked else None
    expected = torch.nn.functional.scaled_dot_product_attention(*parts, visible, is_causal=causal)
    torch.testing.assert_close(plain_attention(*parts, visible, causal), expected)
