"""A model's scores on some rows, beside the null model's."""

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..inference import discrimination
from ..inference.distributions import normal_quantile
from ..inference.fitted import Fitted
from ..inference.scores import NullScores, Scorer, null_scores
from .rendering import Page, Table, as_html, as_text

if TYPE_CHECKING:
    from ..inference.calibration import HosmerLemeshow

SCORE_NAMES = {
    "auc": "AUC",
    "brier": "Brier score",
    "log_loss": "Log-loss",
    "accuracy": "Accuracy",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}


def figure(value: float) -> str:
    """Blank where there is none, and never -0.0000."""
    return "" if math.isnan(value) else f"{value:z.4f}"


class Evaluation:
    """What `Model.evaluate` returns. Costly scores are computed when first read; one with no meaning is NaN.

    Attributes:
        model, scorer: the fit, and what was added up from the rows.
        level: of the AUC's interval.
        rows: how many were scored.
        accuracy, log_loss, brier: means over the rows.
        null: the `auc`, `brier`, `log_loss` and `accuracy` of always predicting the classes' shares in training.

    Example:
        >>> x, y = [[0], [0], [0], [0], [1], [1], [1], [1]], [0, 0, 0, 1, 0, 1, 1, 1]
        >>> scores = jl.fit(x, y).evaluate(x, y)
        >>> scores.auc, round(scores.brier, 4), scores.null.brier
        (0.75, 0.1875, 0.25)
    """

    def __init__(self, model: Fitted, scorer: Scorer, level: float = 0.95) -> None:
        if not scorer.rows:
            raise ValueError("No row has both a label and a prediction, so there is nothing to score.")
        self._quantile = normal_quantile(level)
        self.model, self.scorer, self.level, self.rows = model, scorer, level, scorer.rows
        self.accuracy, self.log_loss, self.brier = scorer.means
        self.null = null_scores(np.array(model.statistics.class_totals), scorer.class_totals)

    @cached_property
    def auc(self) -> float:
        """The chance that an event outranks a non-event; with many classes, the mean of each against the rest."""
        return discrimination.auc(self.model.likelihood, self.scorer.kept)

    @cached_property
    def auc_interval(self) -> tuple[float, float]:
        """DeLong's."""
        if self.doubt:
            return math.nan, math.nan
        margin = self._quantile * discrimination.auc_error(self.model.likelihood, self.scorer.kept)
        low, high = np.clip([self.auc - margin, self.auc + margin], 0, 1).tolist()
        return low, high

    @cached_property
    def calibration_slope(self) -> float:
        """Of the labels on the logits. Under 1, predictions are too extreme."""
        from ..inference.calibration import calibration_slope

        return calibration_slope(self.model.likelihood, self.scorer.kept)

    @cached_property
    def calibration_intercept(self) -> float:
        """With the slope held at 1. Over 0, predictions are too low."""
        from ..inference.calibration import calibration_intercept

        return calibration_intercept(self.model.likelihood, self.scorer.kept)

    @cached_property
    def hosmer_lemeshow(self) -> "HosmerLemeshow":
        """The `statistic`, `df` and `p_value` of the test over tenths of risk."""
        from ..inference.calibration import HosmerLemeshow, hosmer_lemeshow

        return HosmerLemeshow() if self.doubt else hosmer_lemeshow(self.model.likelihood, self.scorer.kept)

    @property
    def predictions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The labels, probabilities and weights that were scored. Counts and shares have a row for each class."""
        z, codes, weights = self.scorer.kept
        return self.model.classes[codes], self.model.likelihood.probabilities(z), weights

    @property
    def doubt(self) -> str | None:
        """What makes the rows other than independent trials, which the interval and the test assume."""
        found = self.model.statistics
        doubts = {
            "clusters": bool(found.cluster_counts),
            "groups": self.model.grouping is not None,
            "survey weights": "survey_weights" in self.model.per_row,
            "strata": bool(found.strata),
            "proportions": found.proportions,
            "overdispersion": found.variance_scale != 1,
        }
        return next((name for name, holds in doubts.items() if holds), None)

    def page(self) -> Page:
        has_two = len(self.model.classes) == 2
        rows = [
            [label, figure(getattr(self, name)), figure(getattr(self.null, name, math.nan))]
            for name, label in SCORE_NAMES.items()
            if has_two or name in NullScores._fields
        ]
        (low, high), (statistic, degrees, p_value) = self.auc_interval, self.hosmer_lemeshow
        notes = []
        if not math.isnan(low):
            notes.append(f"AUC's {100 * self.level:g}% interval (DeLong): {low:.4f} to {high:.4f}")
        if degrees:
            notes.append(f"Hosmer-Lemeshow: {statistic:.4g} on {degrees} degrees of freedom, p = {p_value:.3g}")
        if self.doubt:
            notes.append(f"DeLong's interval and the Hosmer-Lemeshow test do not hold with {self.doubt}.")
        if not has_two:
            notes += ["The AUC is the mean of each class against the rest.", "Calibration needs two classes."]
        if self.scorer.is_sampled:
            notes.append("The AUC and calibration come from an even sample of the rows.")
        notes.append("The null model always predicts the classes' shares in training.")
        return Page([f"Scores on {self.rows:,} rows"], [Table("", ["", "model", "null model"], rows)], notes)

    def __repr__(self) -> str:
        return as_text(self.page())

    def _repr_html_(self) -> str:
        return as_html(self.page())
