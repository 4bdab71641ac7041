"""Residuals, leverage and Cook's distance, as R's glm defines them, and their extension to many classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.frames import ByRow
from ..likelihoods import Likelihood
from ..likelihoods.ordinal import Ordinal
from ..runtime.errors import warn
from .delta import header
from .fitted import Fitted
from .outcomes import Outcomes, observed
from .sample import Block, Sample, rows_and_labels
from .scores import SMALLEST_PROBABILITY
from .statistics import Statistics

FULL_LEVERAGE = 1 - 1e-10  # a row past this is fitted exactly, and without it there is no fit to compare with
DEVIANCE_PRECISION = 1e-5  # enough for float32 rows


def diagnostics(model: Fitted, x: object, y: object, weights: ByRow, trials: ByRow, offset: ByRow) -> pd.DataFrame:
    x, y = rows_and_labels(model, x, y)
    likelihood, (sample, outcomes) = model.likelihood, observed(model, x, y, weights, trials, offset)
    outcomes = outcomes._replace(weights=np.ones(len(sample))) if outcomes.weights is None else outcomes
    result = np.full((4, len(sample)), np.nan)
    plain = _with_model_covariance(sample, outcomes)
    # The scale of survey weights means nothing, so they average 1, as in R's svyglm.
    is_survey = "survey_weights" in model.per_row
    scale = model.statistics.observations / sum(model.statistics.class_totals) if is_survey else 1.0
    for block in sample.blocks(0 if plain is None else 4 * likelihood.logits * likelihood.classes):
        found, own = result[:, block.rows], outcomes.take(block.rows)
        found[:2] = _residuals(likelihood, block.z, own)
        if plain is not None:
            found[2:] = _influence(likelihood, plain, block, own)
        found[:, model.statistics.is_undetermined(block.x)] = np.nan
    result[:2] *= np.sqrt(scale)
    result[3] *= scale / _dispersion(model.statistics) / max(model.statistics.parameters, 1)
    names = header("pearson", "deviance", "leverage", "cooks_distance").view()
    return pd.DataFrame(sample.spread_out(result.T), _index_of(x), names, copy=False)


def _dispersion(found: Statistics) -> float:
    """Shares vary far less than single trials do, so on the binomial's scale none would seem to have any influence."""
    return found.dispersion if found.proportions and found.dispersion else found.variance_scale


def _index_of(x: Any) -> pd.Index | None:
    x = next(iter(x.values()), None) if isinstance(x, Mapping) else x
    return x.index if isinstance(x, pd.DataFrame | pd.Series) else None


def _shares(likelihood: Likelihood, outcomes: Outcomes) -> np.ndarray:
    """(classes, rows)."""
    return outcomes.y.T if outcomes.are_shares else 1.0 * np.equal.outer(np.arange(likelihood.classes), outcomes.y)


def _residuals(likelihood: Likelihood, z: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """(2, rows): Pearson's and the deviance's. With many classes they have no sign."""
    shares, p = _shares(likelihood, outcomes), np.ascontiguousarray(likelihood.probabilities(z).T)
    logs = likelihood.log_probabilities(z).T if p.min() < SMALLEST_PROBABILITY else np.log(p)
    pearson = ((shares - p) ** 2 / np.maximum(p, SMALLEST_PROBABILITY)).sum(0)
    deviance = 2 * (shares * ((np.log(shares + (shares == 0)) if outcomes.are_shares else 0) - logs)).sum(0)
    sign = np.sign(shares[1] * p[0] - shares[0] * p[1]) if likelihood.classes == 2 else 1
    return sign * np.sqrt(np.array([pearson, deviance.clip(0)]) * outcomes.weights)


def _between_cuts(likelihood: Ordinal, plain: Statistics, block: Block, outcomes: Outcomes) -> tuple[np.ndarray, ...]:
    """As `_of_contrasts`, for the logits at each row's two cuts. The information is the observed one."""
    assert outcomes.weights is not None
    scores, information = likelihood.scores_and_information(block.z, outcomes.y)
    by_cut = np.pad(plain.logit_covariances(block.x), ((0, 0), (0, 0), (1, 1)))
    rows, codes, weights = np.arange(len(scores)), outcomes.y, outcomes.weights[:, None, None]
    lower, both, upper = by_cut[rows, 0, codes], by_cut[rows, 1, codes], by_cut[rows, 0, codes + 1]
    return scores[..., None] * weights, information * weights, np.array([[lower, both], [both, upper]]).T


def _of_contrasts(
    likelihood: Likelihood, plain: Statistics, block: Block, outcomes: Outcomes
) -> tuple[np.ndarray, ...]:
    """Each row's scores (rows, k, 1), its information (rows, k, k), and the covariance of its k logits."""
    z, (rows, _), first = block.z.T[None], block.z.shape, likelihood.redundant_logits
    assert outcomes.weights is not None

    def scores_of(codes: np.ndarray) -> np.ndarray:
        return likelihood.row_terms(z, likelihood.labels(codes)[None, None]).loss_and_residual()[1][0, first:]

    if outcomes.are_shares:
        scores = sum(share * scores_of(np.full(rows, code)) for code, share in enumerate(outcomes.y.T))
    else:
        scores = scores_of(outcomes.y)
    scores = (scores * outcomes.weights).T[..., None]
    (pairs,) = likelihood.row_terms(z, likelihood.labels(np.zeros((1, 1, rows), int))).pair_information()
    information = likelihood.hessians((pairs * outcomes.weights).T[..., None, None])[:, first:, first:]
    return scores, information, plain.logit_covariances(block.x) / plain.variance_scale


def _influence(likelihood: Likelihood, plain: Statistics, block: Block, outcomes: Outcomes) -> np.ndarray:
    """(2, rows): leverage, and the squared length in the information of one Newton step on leaving the row out."""
    if isinstance(likelihood, Ordinal):
        scores, information, covariances = _between_cuts(likelihood, plain, block, outcomes)
    else:
        scores, information, covariances = _of_contrasts(likelihood, plain, block, outcomes)
    if covariances.shape[1] == 1:  # many times quicker than as matrices
        leverage = (information * covariances)[:, 0, 0]
        slack = np.where(leverage < FULL_LEVERAGE, 1 - leverage, np.nan)
        return np.array([leverage, (scores**2 * covariances)[:, 0, 0] / slack**2])
    hat = information @ covariances
    slack = np.eye(hat.shape[1]) - hat
    leverage = np.einsum("rkk->r", hat)
    doubtful = np.flatnonzero(leverage >= FULL_LEVERAGE)  # the largest eigenvalue is at most the trace
    exact = doubtful[np.linalg.eigvals(hat[doubtful]).real.max(1) >= FULL_LEVERAGE]
    slack[exact], scores[exact] = np.eye(hat.shape[1]), np.nan
    steps = np.linalg.solve(slack, scores)
    return np.array([leverage, (steps.mT @ covariances @ steps)[:, 0, 0]])


def _with_model_covariance(sample: Sample, outcomes: Outcomes) -> Statistics | None:
    """Statistics whose covariance is the inverse of the information, times `variance_scale`; or None, and a warning."""
    found = sample.model.statistics
    if sample.model.is_shrunk:
        reason = "A penalised or bounded fit has no leverage or Cook's distance"
    elif found.covariance_kind is not None and not found.has_sandwich:
        return found
    elif sample.model.likelihood.is_ordinal:
        reason = "An ordinal fit has leverage and Cook's distance only with model-based errors"
    elif _are_training_rows(sample, outcomes):
        return _from_the_rows(sample, outcomes)
    else:
        reason = (
            "With robust errors or none, leverage and Cook's distance need exactly the fit's rows and weights, and "
            "no class_weight. These differ"
        )
    warn(f"{reason}, so those two columns are NaN. The residuals hold.", UserWarning)
    return None


def _are_training_rows(sample: Sample, outcomes: Outcomes) -> bool:
    found, likelihood = sample.model.statistics, sample.model.likelihood
    if len(sample) != found.rows:
        return False
    deviance = sum((_residuals(likelihood, each.z, outcomes.take(each.rows))[1] ** 2).sum() for each in sample.blocks())
    return bool(np.isclose(deviance, found.deviance, DEVIANCE_PRECISION))


def _from_the_rows(sample: Sample, outcomes: Outcomes) -> Statistics:
    """A sandwich does not keep its bread, so the information is summed again."""
    from ..rows.blocks import StoredBlock
    from ..rows.centring import centred
    from ..rows.memory import MemoryRows
    from ..runtime.limits import MOST_COVARIANCE_SIDE, check_limit
    from ..solvers.aliasing import find_aliasing
    from ..solvers.objective import Objective
    from ..solvers.penalties import Ridge
    from .covariance import against_first, inverse_information, plain_root

    model, found, likelihood = sample.model, sample.model.statistics, sample.model.likelihood
    check_limit(model.by_logit.size, MOST_COVARIANCE_SIDE, "parameters for leverage", "Use fewer columns.")
    assert outcomes.weights is not None
    x = model.encoding.as_terms.stored_matrix(sample.inputs, len(sample), True) if sample.is_frame else sample.inputs
    any_labels = likelihood.labels(np.zeros((1, len(sample)), int))  # the expected information is the same for all
    offset = None if sample.offset is None else sample.offset.T
    rows = MemoryRows(StoredBlock(x, any_labels, outcomes.weights[None], offset), found.center)
    basis = find_aliasing(rows, found.free).basis
    theta = basis.from_plain(centred(model.by_logit, found.center).reshape(1, -1))
    objective = Objective(basis.applied_to(rows), likelihood, Ridge.zero(theta.size), found.free[None])
    among, first = likelihood.identified(found.free), likelihood.redundant_logits * len(found.free)
    if found.signs is not None and found.centred_covariance is not None:
        among[first:] &= found.centred_covariance.diagonal() != 0  # what separation made the fit hold still
    inverse = against_first(likelihood, inverse_information(objective, theta, None, among))
    covariance = found.variance_scale * inverse[first:, first:]
    root = None if basis.is_plain else plain_root(covariance, basis)
    return replace(found, centred_covariance=covariance, covariance_root=root)
