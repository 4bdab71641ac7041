"""Joint Wald tests of whole terms, or of linear constraints, under the fit's own covariance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.errors import listed
from .constraints import parse_constraints
from .fitted import Fitted
from .statistics import Statistics

DEPENDENT = 1e-10  # of a constraint's length: what earlier ones leave of one that they imply
SINGULAR = 1e-13  # the least eigenvalue of a correlation matrix, or singular value of its root, that is not rounding


class WaldTest(NamedTuple):
    statistic: float  # chi-squared; where the fit has t tests, the p-value is that of statistic / df as an F
    df: int
    p_value: float


def wald_test(model: Fitted, hypothesis: str | Sequence[str]) -> WaldTest:
    found = model.statistics
    if found.centred_covariance is None:
        raise ValueError("A Wald test needs a covariance. This fit is penalised or bounded, or was made with cov=None.")
    texts = [hypothesis] if isinstance(hypothesis, str) or not np.iterable(hypothesis) else list(hypothesis)
    if not texts or not all(isinstance(each, str) for each in texts):
        raise ValueError(f"Give a term, a list of terms, or constraints such as 'a = b'; got {hypothesis!r:.80}.")
    multiples, targets = map(np.concatenate, zip(*(_constraints(model, text) for text in texts)))
    _check_estimated(model, multiples)
    multiples, targets = _independent(multiples, targets)
    estimates = found.for_table(model.contrasts, np.array(model.likelihood.thresholds))
    statistic = _statistic(found, multiples, np.tensordot(multiples, estimates) - targets)
    return WaldTest(statistic, len(targets), float(found.distribution.joint_p_value(statistic, len(targets))))


def _constraints(model: Fitted, text: str) -> tuple[np.ndarray, np.ndarray]:
    """A term's are that each of its estimated coefficients is 0, in every class."""
    terms, free, others = model.encoding.terms, model.statistics.is_estimated[0], model.likelihood.contrast_count
    term = text if text in terms else next((name for name in terms if _factors(name) == _factors(text)), None)
    if term is None and text in model.encoding.variables:
        own = list(model.encoding.as_terms.involving(text)[0].terms)
        raise ValueError(f"{text!r} is a variable, not a term. Test one of its terms, or all of them: {own}.")
    if term is None:
        try:
            return parse_constraints(text, model.table_names, model.contrast_classes)
        except ValueError as error:
            hint = "" if "=" in text or list(terms) == model.names else f" The terms are {listed(terms, 20)}."
            raise ValueError(f"{error}{hint}") from None
    first = len(free) - model.encoding.width
    places = [first + place for place in terms[term] if free[first + place]]
    if not places:
        raise ValueError(f"The term {term!r} is aliased: earlier terms explain it, so there is nothing to test.")
    multiples = np.zeros((others, len(places), others, len(free)))
    for code in range(others):
        multiples[code, range(len(places)), code, places] = 1
    return multiples.reshape(-1, others, len(free)), np.zeros(others * len(places))


def _factors(term: str) -> list[str]:
    """So that neither their order, nor spaces, nor the kind of quotes matters."""
    return sorted("".join(term.replace('"', "'").split()).split(":"))


def _check_estimated(model: Fitted, multiples: np.ndarray) -> None:
    found, names, used = model.statistics, np.array(model.table_names, object), multiples.any(0)
    if (absent := used.any(0) & ~found.is_estimated[0]).any():
        raise ValueError(f"{listed(names[absent])} is aliased or absent, so has no estimate to test.")
    if (unbounded := (used & found.is_unbounded).any(0)).any():
        raise ValueError(
            f"{listed(names[unbounded])} is separated, so has no Wald test. Fit with term_tests=True"
            + (", or firth=True." if len(model.classes) == 2 and not model.likelihood.is_ordinal else ".")
        )


def _independent(multiples: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Without the constraints that others imply."""
    flat = multiples.reshape(len(multiples), -1)
    if np.count_nonzero(flat, axis=0).max() == 1:  # no two share a coefficient
        return multiples, targets
    from scipy.linalg import qr

    lengths = np.linalg.norm(flat, axis=1)
    flat, wanted = flat / lengths[:, None], targets / lengths
    triangle, order = qr(flat.T, mode="r", pivoting=True)
    kept = np.sort(order[: np.count_nonzero(abs(triangle.diagonal()) > DEPENDENT)])
    implied = flat @ np.linalg.lstsq(flat[kept], wanted[kept])[0]
    if not np.allclose(implied, wanted, 0, np.sqrt(DEPENDENT) * abs(wanted).max()):
        raise ValueError("These constraints contradict each other. Take one out.")
    return multiples[kept], targets[kept]


def _statistic(found: Statistics, multiples: np.ndarray, distances: np.ndarray) -> float:
    covariance = found.covariance_of(multiples)
    variances, count = covariance.diagonal(), len(distances)
    if (variances > 0).all() and count < min(found.cluster_counts, default=np.inf):
        errors = np.sqrt(variances)
        if found.covariance_root is None:
            sizes, axes = np.linalg.eigh(covariance / errors / errors[:, None])
            spreads = np.sqrt(sizes.clip(0))
        else:  # nearly dependent columns keep their digits only in the root
            root = multiples.reshape(count, -1) @ found.uncentred(found.covariance_root.T).T
            axes, sizes, _ = np.linalg.svd(root / errors[:, None], full_matrices=False)
            spreads = sizes
        if sizes.min() > SINGULAR:
            return float((((distances / errors) @ axes / spreads) ** 2).sum())
    raise ValueError(
        f"The covariance of these {count} constraint(s) is singular, as with too few clusters. Test fewer at once."
    )
