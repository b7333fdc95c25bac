"""A generated log with the structure of a real one, for trying recwarden without data."""

import numpy as np

from recwarden.data.catalogue import Catalogue
from recwarden.data.histories import Histories
from recwarden.data.log import Log
from recwarden.seeds import stream

_GENRES = "Jazz", "Folk", "Techno", "Opera", "Blues", "Punk", "Ambient", "Reggae", "Soul", "Metal", "Salsa", "Choral"
_TASTE_DIMENSIONS = 8
_SEQUELS = 0.2


def demo_log(users: int = 1500, items: int = 480, seed: int = 0) -> Log:
    """Listeners of made-up albums. Each has a taste that drifts towards what they play. None plays an album twice.

    Albums cluster by genre, their appeal has a long tail, and one play in five is the next album of the same genre.
    """
    rng = stream(seed, "demo")
    genres = np.arange(items) % len(_GENRES)
    centres = rng.normal(size=(len(_GENRES), _TASTE_DIMENSIONS))
    sounds = _unit(centres[genres] + 0.6 * rng.normal(size=(items, _TASTE_DIMENSIONS)))
    appeal = -0.9 * np.log(rng.permutation(items) + 3)
    first, second = rng.integers(len(_GENRES), size=(2, users))
    tastes = _unit(centres[first] + centres[second])
    lengths = np.clip(rng.lognormal(2.9, 0.5, users), 5, min(items // 2, 100)).astype(int)

    everyone = np.arange(users)
    played = np.zeros((users, items), bool)
    plays = np.zeros((users, lengths.max()), int)
    for step in range(lengths.max()):
        liking = 7 * tastes @ sounds.T + appeal + rng.gumbel(size=played.shape)
        if step:
            liking[everyone, (plays[:, step - 1] + len(_GENRES)) % items] += 100 * (rng.random(users) < _SEQUELS)
        plays[:, step] = np.where(played, -np.inf, liking).argmax(1)
        played[everyone, plays[:, step]] = True
        tastes = _unit(tastes + 0.3 * sounds[plays[:, step]] + 0.08 * rng.normal(size=tastes.shape))

    ids = tuple(f"album-{item:0{len(str(items))}}" for item in range(items))
    return Log(
        name="demo",
        users=[f"listener-{user:0{len(str(users))}}" for user in range(users)],
        catalogue=Catalogue(ids),
        histories=Histories.from_padded(plays, lengths),
        titles={ids[item]: f"{_GENRES[genres[item]]}, vol. {item // len(_GENRES) + 1}" for item in range(items)},
        generated=True,
    )


def _unit(vectors: np.typing.NDArray[np.float64]) -> np.typing.NDArray[np.float64]:
    scaled: np.typing.NDArray[np.float64] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled
