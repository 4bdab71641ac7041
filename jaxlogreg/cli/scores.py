"""A file's rows handed to `Model.evaluate`'s scorer chunk by chunk, and the scores that the command line shows."""

import numpy as np

from ..data.columns import as_values, missing, take_rows
from ..data.files.dataset import Chunk, Dataset
from ..display.evaluation import Evaluation
from ..inference.outcomes import outcomes_of
from ..inference.scores import Scorer
from ..model.model import Model, logits_of
from ..runtime.devices import DeviceChoice
from .datasets import WEIGHT_ROLES, labels_of

KEPT_VALUES = 2**24  # logits kept for the AUC and the figures: few enough for a stream's memory
ROWS_AT_ONCE = 2**18
SHOWN_SCORES = ("accuracy", "log_loss", "auc")


def has_scores(model: Model) -> bool:
    """A conditional model's probabilities suppose one event in each stratum, which a file need not have."""
    return model.grouping is None or model.grouping.kind != "conditional"


def evaluated(model: Model, dataset: Dataset, device: DeviceChoice) -> Evaluation:
    scorer = Scorer(model.likelihood, KEPT_VALUES)
    for chunk in dataset.chunks():
        per_row = chunk.per_row
        trials = as_values(per_row["trials"]) if "trials" in per_row else None
        outcomes = outcomes_of(model, labels_of(chunk, dataset), weights_of(model, chunk), trials)
        scorer.add(_logits(model, chunk, len(outcomes.y), device), outcomes)
    if not scorer.rows:
        raise ValueError("No row is left to score. Use a larger --holdout.")
    return Evaluation(model, scorer)


def weights_of(model: Model, chunk: Chunk) -> np.ndarray | None:
    """How much each row counted in the fit, apart from its trials."""
    per_row = chunk.per_row
    factors = [as_values(per_row[role]) for role in WEIGHT_ROLES if role in per_row]
    if model.statistics.covariance_kind is not None:  # the fit dropped the rows that have no cluster or stratum
        factors += [~missing(per_row[role]) for role in ("cluster", "strata") if role in per_row]
    return np.prod(factors, axis=0, dtype=float) if factors else None


def _logits(model: Model, chunk: Chunk, rows: int, device: DeviceChoice) -> np.ndarray:
    """A frame's columns are built a part at a time, which reuses their memory."""
    x, offset = chunk.x, chunk.per_row.get("offset")
    if not isinstance(x, dict) or not x:
        return logits_of(model, x, offset, device, lenient=True)
    z = np.empty((rows, model.likelihood.logits))
    for start in range(0, rows, ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        z[part] = logits_of(model, take_rows(x, part), None if offset is None else offset[part], device, lenient=True)
    return z


def scores_line(scores: Evaluation) -> str:
    text = f"accuracy {scores.accuracy:.4f}, log-loss {scores.log_loss:.4f}"
    if np.isnan(scores.auc):  # the rows have only one class
        return text
    text += f", AUC {scores.auc:.4f}"
    if len(scores.model.classes) > 2:
        text += " (mean of one against the rest)"
    if scores.scorer.is_sampled:
        text += " (from a sample)"
    return text
