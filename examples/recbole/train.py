"""Train a SASRec with RecBole, in RecBole's own environment, and describe it for recwarden.

python train.py ml-100k.inter FOLDER [--epochs N]
"""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.sequential_recommender import SASRec
from recbole.trainer import Trainer
from recbole.utils import init_seed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("log", type=Path, help="a RecBole atomic file with user_id, item_id and timestamp")
parser.add_argument("folder", type=Path)
parser.add_argument("--epochs", type=int, default=4)
arguments = parser.parse_args()
del sys.argv[1:]  # RecBole reads the command line too.

# Under the name ml-100k, RecBole would ignore this file for a copy of its own.
data = arguments.folder / "dataset" / "events"
data.mkdir(parents=True, exist_ok=True)
shutil.copyfile(arguments.log, data / "events.inter")
os.chdir(arguments.folder)

config = Config(
    model="SASRec",
    dataset="events",
    config_dict={
        "data_path": "dataset",
        "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
        "train_neg_sample_args": None,
        "MAX_ITEM_LIST_LENGTH": 20,
        "n_layers": 1,
        "inner_size": 64,
        "hidden_dropout_prob": 0.2,
        "attn_dropout_prob": 0.0,
        "learning_rate": 0.003,
        "train_batch_size": 512,
        "epochs": arguments.epochs,
    },
)
init_seed(config["seed"], config["reproducibility"])
training, validation, _ = data_preparation(config, create_dataset(config))
trainer = Trainer(config, SASRec(config, training.dataset).to(config["device"]))
trainer.saved_model_file = "sasrec.pth"
print(dict(trainer.fit(training, validation)[1]))

Path("target.toml").write_text(f'kind = "recbole"\nfile = "sasrec.pth"\npython = {json.dumps(sys.executable)}\n')
