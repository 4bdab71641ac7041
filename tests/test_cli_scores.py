"""The command line's scores, added up chunk by chunk, against scikit-learn's on all rows at once."""

import numpy as np
import pytest
from sklearn import metrics

from jaxlogreg.cli import scores


@pytest.mark.parametrize("kept_values, auc_error", [(10**6, 1e-12), (10**4, 0.03)])
def test_only_the_auc_comes_from_a_sample(kept_values, auc_error, monkeypatch):
    monkeypatch.setattr(scores, "KEPT_VALUES", kept_values)
    rng = np.random.default_rng(0)
    p = np.sort(rng.random(50_000))  # so that a sample which favoured early or late chunks would be far off
    y, weights = (rng.random(len(p)) < p).astype(int), rng.integers(1, 4, len(p))
    added = scores.Scores()
    for rows in np.array_split(np.arange(len(p)), 20):
        added.add(np.column_stack([1 - p[rows], p[rows]]), y[rows], weights[rows])

    found = added.result()
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, p > 0.5, sample_weight=weights))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, p, sample_weight=weights))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weights), abs=auc_error)
    assert added.kept.p.size <= kept_values
    assert ("from a sample" in str(added)) == (kept_values < 2 * len(p))
