"""The far end of a bridge: `python worker.py KIND FILE`, run by the owner's interpreter.

That interpreter may be old and has no recwarden, so this file stands alone. It speaks JSON, one line a message: first
`{"items", "model"}`, then `{"lists"}` for each `{"histories", "k", "filter_seen"}`, or `{"error"}` as its last word.
"""

from __future__ import annotations

import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


class RecBole:
    def __init__(self, file: str) -> None:
        torch = import_module("torch")
        utils = import_module("recbole.utils")
        checkpoint = torch.load(file, map_location="cpu", weights_only=False)
        config = checkpoint["config"]
        if config["MODEL_TYPE"] != utils.ModelType.SEQUENTIAL:
            raise ValueError(f"{config['model']} is not a sequential model")
        # The checkpoint holds no vocabulary. Left to itself, RecBole would download a data set of the same name.
        if not Path(config["data_path"]).is_dir():
            raise ValueError(
                f"RecBole rebuilds its item ids from the training data, but {Path(config['data_path']).resolve()} "
                "does not exist. Set folder to where training ran"
            )
        config["device"] = torch.device("cpu")
        config["save_dataset"] = False
        utils.init_seed(config["seed"], config["reproducibility"])
        dataset = import_module("recbole.data").create_dataset(config)
        self.model = utils.get_model(config["model"])(config, dataset)
        self.model.load_state_dict(checkpoint["state_dict"])
        self.model.load_other_parameter(checkpoint.get("other_parameter"))
        self.model.eval()
        self.name = config["model"]
        # Token 0 is padding.
        self.items = [str(item) for item in dataset.field2id_token[dataset.iid_field][1:]]
        self.tokens = {item: token for token, item in enumerate(self.items, 1)}

    def recommend(self, histories: list[list[str]], k: int, filter_seen: bool) -> list[list[str]]:
        torch, model = import_module("torch"), self.model
        rows = [[self.tokens[item] for item in history] for history in histories]
        recent = [row[-model.max_seq_length :] for row in rows]
        inputs = {
            model.ITEM_SEQ: torch.tensor([row + [0] * (model.max_seq_length - len(row)) for row in recent]),
            model.ITEM_SEQ_LEN: torch.tensor([len(row) for row in recent]),
        }
        with torch.no_grad():
            try:
                scores = model.full_sort_predict(import_module("recbole.data.interaction").Interaction(inputs))
            except KeyError as error:
                raise ValueError(f"{self.name} needs {error} as well as a history, which is not supported") from None
        scores = scores.reshape(len(rows), -1)[:, : len(self.items) + 1].clone()
        if scores.isnan().any():
            raise ValueError("the model's scores hold NaN")
        for row_scores, row in zip(scores, rows):
            row_scores[[0, *row] if filter_seen else [0]] = -torch.inf
        best = scores.topk(min(k, len(self.items)))
        return [
            [self.items[token - 1] for token in tokens[values > -torch.inf].tolist()]
            for values, tokens in zip(best.values, best.indices)
        ]


class RecTools:
    def __init__(self, file: str) -> None:
        self.model = import_module("rectools.models").load_model(file)
        self.name = type(self.model).__name__
        if not hasattr(self.model, "data_preparator"):
            raise ValueError(f"{self.name} is not one of RecTools' sequential models, such as SASRecModel")
        # The model's ids may be numbers, and it silently drops any that come back as text.
        self.own_ids = {str(item): item for item in self.model.data_preparator.get_known_item_ids()}
        self.items = list(self.own_ids)

    def recommend(self, histories: list[list[str]], k: int, filter_seen: bool) -> list[list[str]]:
        pandas, columns = import_module("pandas"), import_module("rectools").Columns
        # RecTools recommends to users, so each history is a throwaway user with rising times.
        events = pandas.DataFrame(
            [
                (user, self.own_ids[item], 1.0, second)
                for user, history in enumerate(histories)
                for second, item in enumerate(history)
            ],
            columns=[columns.User, columns.Item, columns.Weight, columns.Datetime],
        )
        events[columns.Datetime] = pandas.to_datetime(events[columns.Datetime], unit="s")
        dataset = import_module("rectools.dataset").Dataset.construct(events)
        table = self.model.recommend(list(range(len(histories))), dataset, k, filter_viewed=filter_seen)
        lists = table.sort_values(columns.Rank).groupby(columns.User)[columns.Item].agg(list)
        return [[str(item) for item in lists.get(user, [])] for user in range(len(histories))]


def main(kind: str, file: str) -> None:
    # Whatever the libraries print must stay out of the conversation.
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    # A pickle can name classes from the owner's own files.
    sys.path.insert(0, str(Path.cwd()))

    def reply(**message: Any) -> None:
        print(json.dumps(message), file=replies, flush=True)

    try:
        model = RecBole(file) if kind == "recbole" else RecTools(file)
        reply(items=model.items, model=model.name)
        for line in sys.stdin:
            reply(lists=model.recommend(**json.loads(line)))
    except Exception as error:
        reply(error=f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
