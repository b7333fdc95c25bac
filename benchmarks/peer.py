"""One peer's side of `peers.py`, run by that peer's own interpreter.

    python peer.py LIBRARY MODEL SECONDS SETTINGS_AS_JSON

It reads `events/events.inter` in the working folder, and prints `point SECONDS NDCG` from time to time. The clock runs
only while it trains.
"""

import json
import sys
import time

import numpy as np

LOOKS = 5


def rectools(name, seconds, settings):
    import pandas as pd
    from pytorch_lightning import seed_everything
    from rectools import Columns, models
    from rectools.dataset import Dataset

    events = pd.read_csv("events/events.inter", sep="\t", header=0, names=[Columns.User, Columns.Item, "place"])
    events[Columns.Weight], events[Columns.Datetime] = 1, pd.to_datetime(events.pop("place"), unit="s")
    age = events.groupby(Columns.User).cumcount(ascending=False)
    training, known, truths = Dataset.construct(events[age >= 2]), Dataset.construct(events[age >= 1]), events[age == 0]
    seed_everything(0)
    model = getattr(models, f"{name}Model")(n_factors=64, n_blocks=2, n_heads=2, **settings)
    spent = looked = 0
    while spent < seconds:
        started = time.perf_counter()
        model.fit_partial(training, min_epochs=1, max_epochs=1)
        spent += time.perf_counter() - started
        if spent >= min(looked + seconds / LOOKS, seconds):
            hits = model.recommend(truths[Columns.User], known, 10, filter_viewed=False).merge(truths)
            print("point", looked := spent, (1 / np.log2(hits[Columns.Rank] + 1)).sum() / len(truths), flush=True)


def recbole(name, seconds, settings):
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.trainer import Trainer
    from recbole.utils import get_model, init_seed

    reading = {"data_path": ".", "load_col": {"inter": ["user_id", "item_id", "timestamp"]}}
    size = {"hidden_size": 64, "n_layers": 2, "n_heads": 2, "train_neg_sample_args": None, "eval_batch_size": 256}
    config = Config(model=name, dataset="events", config_dict=reading | size | settings)
    init_seed(config["seed"], config["reproducibility"])
    training, _, test = data_preparation(config, create_dataset(config))
    trainer = Trainer(config, get_model(name)(config, training.dataset))

    def batches(until):
        """An epoch takes far longer than the time allowed, so the trainer gets slices of one."""
        while time.perf_counter() < until:
            yield next(endless)

    endless, spent = (batch for _ in range(config["epochs"]) for batch in training), 0
    while spent < seconds:
        started = time.perf_counter()
        trainer._train_epoch(batches(started + seconds / LOOKS), 0)
        spent += time.perf_counter() - started
        print("point", spent, trainer.evaluate(test, load_best_model=False)["ndcg@10"], flush=True)


if __name__ == "__main__":
    library, name, seconds, settings = sys.argv[1:]
    del sys.argv[1:]  # RecBole reads the command line too.
    {"rectools": rectools, "recbole": recbole}[library](name, float(seconds), json.loads(settings))
