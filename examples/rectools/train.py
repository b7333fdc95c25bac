"""Train a SASRec with RecTools, in RecTools' own environment, and describe it for recwarden.

python train.py u.data FOLDER [--epochs N]
"""

import argparse
import json
import os
import sys
from pathlib import Path

import pandas as pd
from pytorch_lightning import seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("log", type=Path, help="MovieLens 100K's u.data: user, item, rating and time, between tabs")
parser.add_argument("folder", type=Path)
parser.add_argument("--epochs", type=int, default=40)
arguments = parser.parse_args()

events = pd.read_csv(arguments.log, sep="\t", names=[Columns.User, Columns.Item, Columns.Weight, Columns.Datetime])
events[Columns.Weight] = 1
events[Columns.Datetime] = pd.to_datetime(events[Columns.Datetime], unit="s")
events = events.sort_values(Columns.Datetime, kind="stable")
# An audit scores the model on each user's last event, so the model must not train on it.
events = events[events.duplicated(Columns.User, keep="last")]

arguments.folder.mkdir(parents=True, exist_ok=True)
os.chdir(arguments.folder)
seed_everything(0)
model = SASRecModel(
    n_factors=64, n_blocks=2, n_heads=2, session_max_len=50, lr=0.005, batch_size=64, epochs=arguments.epochs
)
model.fit(Dataset.construct(events))
model.save("sasrec.pkl")

Path("target.toml").write_text(f'kind = "rectools"\nfile = "sasrec.pkl"\npython = {json.dumps(sys.executable)}\n')
