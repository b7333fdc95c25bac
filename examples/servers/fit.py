"""`python fit.py LOG` fits the example model. It needs recwarden, and suits catalogues of a few thousand items."""

import sys

import numpy as np
from neighbours import FILE, WINDOW

import recwarden

log = recwarden.read_log(sys.argv[1])
counts = np.zeros((len(log.catalogue), len(log.catalogue)), np.float32)
# The audit scores the target on each user's last event, so the model does not see it.
for history in log.histories.drop_last():
    for gap in range(1, WINDOW + 1):
        np.add.at(counts, (history[:-gap], history[gap:]), 1 / gap)
left, strengths, right = np.linalg.svd(np.log1p(counts))
np.savez(FILE, ids=log.catalogue.ids, follows=left[:, :32] * strengths[:32] @ right[:32])
