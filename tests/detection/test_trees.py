import numpy as np
import pytest

from recwarden.detection.trees import Forest, new_model


@pytest.mark.parametrize("kind", ["random-forest", "xgboost", "lightgbm"])
@pytest.mark.parametrize("rows", [12, 600])
def test_the_arrays_give_the_librarys_answers(kind, rows):
    rng = np.random.default_rng(0)
    # Rounding puts many rows exactly on a threshold.
    inputs = rng.normal(size=(rows + 500, 5)).round(1).astype(np.float32)
    labels = (inputs[:, 0] * inputs[:, 1] + 0.5 * rng.normal(size=len(inputs)) > 0.2).astype(int)
    model = new_model(kind).fit(inputs[:rows], labels[:rows])
    assert Forest.of(model).probability(inputs) == pytest.approx(model.predict_proba(inputs)[:, 1], abs=1e-5)
