"""A small recommender in numpy alone, which stands in for your own model in the example servers."""

from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("neighbours.npz")
WINDOW = 5


class Neighbours:
    """Scores an item by how often it followed each of the last few items, with the newest counting most."""

    def __init__(self) -> None:
        with np.load(FILE) as saved:
            self.ids, self.follows = saved["ids"], saved["follows"]
        self.index = {item: position for position, item in enumerate(self.ids.tolist())}

    def recommend(self, histories: list[list[str]], k: int) -> list[list[str]]:
        lists = []
        for history in histories:
            newest_first = [self.index[item] for item in reversed(history[-WINDOW:])]
            scores = 0.6 ** np.arange(len(newest_first)) @ self.follows[newest_first]
            lists.append(self.ids[np.argsort(-scores, kind="stable")[:k]].tolist())
        return lists
