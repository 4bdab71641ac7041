"""`validate`: a model's scores, less the optimism that the bootstrap finds in them."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Unpack

import numpy as np

from ..data.frames import ByRow, Data
from ..data.problem import Problem
from ..display.evaluation import SCORE_NAMES
from ..display.validation import Validation
from ..inference.calibration import calibration_intercept, calibration_slope
from ..inference.discrimination import auc, auc_error
from ..inference.distributions import normal_quantile
from ..inference.outcomes import Outcomes
from ..inference.sample import unpaired
from ..inference.scores import Scorer, null_scores
from ..likelihoods import Likelihood
from ..model.prediction import predict_rows
from ..runtime.arrays import Array
from ..runtime.checks import check_count
from ..runtime.errors import SeparationWarning, warn
from ..runtime.progress import Progress
from .balancing import without_class_weights
from .batches import Batch, fit_all
from .estimate import estimate, solving
from .options import ClassWeight, checked_options, showing_options
from .paths import warn_of_failures
from .request import Request, request_of_batch
from .resampling import resampler
from .sources import Source, make_problem

if TYPE_CHECKING:
    from .keywords import ResamplingKeywords

UNBOUNDED = ("log_loss", "calibration_slope", "calibration_intercept")  # they grow with a separated coefficient


@showing_options
def validate(
    x: "Data | str",
    y: "Data | ByRow" = None,
    draws: int = 200,
    seed: int = 0,
    *,
    data: "Data | None" = None,
    context: Mapping[str, object] | None = None,
    **options: "Unpack[ResamplingKeywords]",
) -> Validation:
    """The scores that a model should get on new rows like these, by Harrell's bootstrap.

    The model is refitted to each resample. Its optimism is how much better it scores there than on all the rows.

    Args:
        x, y: a formula and its frame; or as for `fit`. A formula's transforms, such as a spline's knots and
            boundaries, are learned once from all rows.
        draws: how many resamples.
        seed: the same one gives the same resamples.
        cluster: each row's cluster, to resample those.
        level: of the AUC's interval.
        data: another name for a formula's frame.
        context: functions and values that a formula may use, by name.
        **options: others of `fit`, but for groups and standard errors. Class weights shape the fits, not the scores.

    Example:
        >>> scores = jl.validate(*jl.read_xy("data/generated_boundary.csv"), draws=50, alpha=1)
        >>> scores.log_loss > scores.apparent["log_loss"]
        True
    """
    chosen, draws = checked_options("validate", options), check_count(draws, "draws", 1)
    source = Source.of_either(*unpaired(x, y), data, context)
    problem = make_problem(source, chosen.setup(penalised=chosen.checked_alpha() > 0, fits=draws))
    request = request_of_batch(chosen, problem)
    batch, resamples = _refitted(problem, request, draws, seed, chosen.class_weight)
    with solving(problem):
        objective = request.regularisation.objective(problem, request.alpha)
        whole = estimate(objective, problem.start(), firth=request.firth)
    separated = batch.signs.any(1) | (whole.separation is not None)
    warn_of_failures(batch.converged | separated)

    rows, optimism = _Rows(problem), []
    with Progress("score", "fits", draws) as progress:
        for theta, resample, is_separated in zip(batch.theta, resamples, separated):
            z, likelihood = rows.logits(theta), problem.fitted_likelihood(theta[None])
            own, everywhere = (_scores(rows.scorer(likelihood, z, each), is_separated) for each in (resample, None))
            optimism.append({name: own[name] - everywhere[name] for name in SCORE_NAMES})
            progress.advance(1)
    if separated.any():
        warn(
            f"{separated.sum():,} of {draws:,} resamples are separated. The log-loss and calibration leave them out, "
            "so are still too hopeful. Merge rare levels, or use a penalty such as alpha=1.",
            SeparationWarning,
        )
    scorer = rows.scorer(problem.fitted_likelihood(whole.theta), rows.logits(whole.theta), None)
    are_independent = chosen.cluster is None and chosen.survey_weights is None and not chosen.proportions
    quantile = normal_quantile(request.level)
    return Validation(
        apparent=_scores(scorer, False),
        optimism={name: _mean_of_finite([each[name] for each in optimism]) for name in SCORE_NAMES},
        null=null_scores(scorer.class_totals, scorer.class_totals),
        auc_margin=quantile * auc_error(scorer.likelihood, scorer.kept) if are_independent else math.nan,
        level=request.level,
        rows=scorer.rows,
        draws=draws,
        separated=int(separated.sum()),
    )


def _refitted(
    problem: Problem, request: Request, draws: int, seed: int, class_weight: ClassWeight
) -> tuple[Batch, Iterator[Array]]:
    """The fits, and each one's weights. Those are drawn a second time, since keeping them would take draws x rows."""
    first, again, batches = resampler(problem, seed, class_weight), resampler(problem, seed), []

    def noted(start: int, stop: int) -> dict[str, Array]:
        batches.append((start, stop))
        return first(start, stop)

    batch = fit_all(problem, request, draws, noted, warm=True)
    return batch, (each for start, stop in batches for each in np.asarray(again(start, stop)["weights"]))


class _Rows:
    """A problem's, to be scored under any parameters and weights."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._table = problem, problem.rows_in_memory.table
        y, weights = np.asarray(self._table.y), self._table.weights
        if y.dtype.kind == "f":  # the share of events, or of each class
            labels = np.column_stack([1 - y[0], y[0]]) if len(y) == 1 else y.T
        else:
            labels = y[0].astype(np.int16)
        self._outcomes = Outcomes(labels, None if weights is None else self._unweighted_classes(weights[0]))

    def _unweighted_classes(self, weights: Array) -> Array:
        return without_class_weights(self._problem, np.asarray(weights, float))

    def logits(self, theta: Array) -> Array:
        x, offset = self._table.x, self._table.offset
        (coef,), (intercept,) = self._problem.coefficients(theta.reshape(1, -1))
        by_logit = np.column_stack([np.atleast_1d(intercept), np.atleast_2d(coef)])
        z = predict_rows(x, by_logit, None if offset is None else offset.T, lambda z: z, None)
        return np.full((x.shape[0], len(by_logit)), np.nan) if z is None else z

    def scorer(self, likelihood: Likelihood, z: Array, weights: Array | None) -> Scorer:
        scorer, outcomes = Scorer(likelihood), self._outcomes
        scorer.add(z, outcomes if weights is None else outcomes._replace(weights=self._unweighted_classes(weights)))
        return scorer


def _scores(scorer: Scorer, is_separated: bool) -> dict[str, float]:
    found = dict.fromkeys(SCORE_NAMES, math.nan)
    if not scorer.rows:
        return found
    likelihood, kept = scorer.likelihood, scorer.kept
    found |= scorer.means._asdict() | {"auc": auc(likelihood, kept)}
    if is_separated:
        return found | dict.fromkeys(UNBOUNDED, math.nan)
    found["calibration_slope"] = calibration_slope(likelihood, kept)
    found["calibration_intercept"] = calibration_intercept(likelihood, kept)
    return found


def _mean_of_finite(values: list[float]) -> float:
    finite = [each for each in values if math.isfinite(each)]
    return sum(finite) / len(finite) if finite else math.nan
