import numpy as np
import pytest
import torch

from recwarden.data.examples import Examples
from recwarden.data.histories import MISSING, Histories
from recwarden.models.architectures import ARCHITECTURES, build
from recwarden.models.layers import Dropout
from recwarden.models.narm import _CausalWeights
from recwarden.models.network import Shape

SHAPE = Shape(items=40, max_length=24, width=16, dropout=0.3)
CAUSAL = [name for name in ARCHITECTURES if name != "bert4rec"]


def shaken(name):
    """A network with no weight left at zero, so that every path counts."""
    network = build(name, SHAPE, np.random.default_rng(0))
    generator = torch.Generator().manual_seed(0)
    for weight in network.requires_grad_(False).parameters():
        weight += 0.2 * torch.randn(weight.shape, generator=generator)
    return network


def random_histories(seed, count=12, longest=SHAPE.max_length):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, count)
    return Histories.from_lengths(rng.integers(SHAPE.items, size=lengths.sum()), lengths)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("seed", range(3))
def test_a_state_depends_on_neither_padding_nor_batch_mates(name, seed):
    network, histories = shaken(name), random_histories(seed, longest=40)
    alone = [network.final_states(histories.take(slice(row, row + 1))) for row in range(len(histories))]
    torch.testing.assert_close(network.final_states(histories), torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_state_depends_on_the_order_of_the_window_and_on_nothing_before_it(name):
    window = list(range(SHAPE.max_length))
    swapped = [*window[:-3], window[-2], window[-3], window[-1]]
    plain, longer, other = shaken(name).final_states(Histories.from_lists([window, [33, 34, *window], swapped]))
    torch.testing.assert_close(plain, longer)
    assert not torch.allclose(plain, other, atol=1e-3)


@pytest.mark.parametrize("name", CAUSAL)
def test_later_items_cannot_change_earlier_states(name):
    network = shaken(name)
    tokens = torch.arange(20)[None]
    changed = torch.cat([tokens[:, :11], tokens[:, 11:] + 20], dim=1)
    before, after = (network(row, torch.tensor([20]), None)[0] for row in (tokens, changed))
    torch.testing.assert_close(before[:11], after[:11])
    assert not torch.allclose(before[11], after[11])


@pytest.mark.parametrize("name", ["sasrec", "narm"])
def test_cached_stepping_equals_a_full_pass_as_histories_end(name):
    network = shaken(name)
    tokens = np.random.default_rng(1).integers(SHAPE.items, size=(6, SHAPE.max_length))
    step = network.stepper(*tokens.shape)
    for length in range(1, SHAPE.max_length + 1):
        active = tokens[: 6 - length // 5, :length]
        expected = network.final_states(Histories.from_rows(active))
        torch.testing.assert_close(step(torch.tensor(active[:, -1])), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_epoch_shows_each_labelled_prefix_once_with_the_state_that_it_has_alone(name):
    network, sequences = shaken(name), random_histories(2)
    labels = np.arange(len(sequences.items))
    labels[::3] = MISSING
    examples = Examples(sequences, labels, np.zeros((len(labels), 1), int))
    shown = []
    for batch in network.example_batches(examples, 60, np.random.default_rng(0)):
        places = batch.labels[batch.labels != MISSING]
        expected = network.final_states(examples.prefixes(places))
        torch.testing.assert_close(network.labelled_states(batch), expected, atol=1e-4, rtol=1e-4)
        shown += places.tolist()
    assert sorted(shown) == [place for place in range(len(labels)) if place % 3]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_small_batches_that_a_short_transcript_asks_for_give_it_several_steps(name):
    examples = Examples.of_next_items(Histories.from_rows(np.random.default_rng(0).integers(20, size=(40, 8))))
    assert len(list(shaken(name).example_batches(examples, 64, np.random.default_rng(0)))) >= 5


def test_cloze_hides_exactly_what_it_asks_for_and_always_the_last_item():
    histories = Histories.from_lists([list(range(start, start + 5 + start)) for start in range(15)])
    batches = list(shaken("bert4rec").next_item_batches(histories, 50, np.random.default_rng(0)))
    assert batches
    for batch in batches:
        for tokens, length, places, labels in zip(batch.tokens, batch.lengths, batch.places, batch.labels, strict=True):
            asked = places[labels != MISSING]
            assert set(asked) == set(np.flatnonzero(tokens[:length] < 0))
            assert length - 1 in asked
            restored = tokens[:length].copy()
            restored[asked] = batch.lists[labels[labels != MISSING], 0]
            assert (np.diff(restored) == 1).all()


def test_narm_attention_and_its_gradients_equal_the_papers_formula():
    generator = torch.Generator().manual_seed(0)
    sizes = (3, 37, 8), (3, 37, 8), (8,)
    queries, keys, mix = inputs = [torch.randn(size, generator=generator, requires_grad=True) for size in sizes]
    probe = torch.randn(3, 37, 37, generator=generator)
    plain = ((queries[:, :, None] + keys[:, None]).sigmoid() @ mix).tril()
    tiled = _CausalWeights.apply(*inputs)
    torch.testing.assert_close(tiled, plain)
    expected, found = (torch.autograd.grad(weights, inputs, probe) for weights in (plain, tiled))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_dropout_drops_its_share_afresh_each_time_and_keeps_the_mean():
    dropout, ones = Dropout(0.25), torch.ones(100_000)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert not torch.equal(first, second)
    assert torch.equal(dropout.eval()(ones), ones)
