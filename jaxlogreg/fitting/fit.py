"""`fit`, `fit_formula` and `fit_stream`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..data.complete import Setup
from ..data.files.options import FIRST_INDEX
from ..data.problem import Problem, problem_in_memory
from ..display.separation import separation_message
from ..model.model import Model
from ..runtime.checks import check_number
from ..runtime.errors import ConvergenceWarning, SeparationWarning, warn
from .estimate import Estimate, estimate, solving
from .penalty import checked_penalty, terms_with_a_reference
from .report import Request, check_request, statistics


class Source(NamedTuple):
    """Stands in for `x` where the rows need a formula or names, or come in chunks."""

    data: Any
    formula: Any = None
    streamed: bool = False
    names: Any = None
    outcome: str | None = None
    first_index: int | None = None  # of the columns in a LIBSVM file


def fit(
    x: Any,
    y: Any,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    *,
    intercept: bool = True,
    weights: Any = None,
    survey_weights: Any = None,
    class_weight: Any = None,
    offset: Any = None,
    trials: Any = None,
    penalty_factors: Any = None,
    bounds: Any = None,
    firth: bool = False,
    cov: str | None = "model",
    cluster: Any = None,
    intervals: str | None = None,
    level: float = 0.95,
    term_tests: bool = False,
    reference: Any = None,
    init: Model | None = None,
    device: Any = None,
    distributed: bool = False,
) -> Model:
    """The exact minimum of `sum(weights * log_loss) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)`.

    Args:
        x: an array, sparse matrix or data frame. A frame may hold text and missing values.
        y: labels of any type. With a frame, this and every per-row option may be a column's name.
        weights: frequency weights; 2 means the row twice.
        survey_weights: sampling weights, which bring sandwich errors.
        class_weight: "balanced", or a dict from class to factor.
        offset: added to each row's logit.
        trials: each row's number of trials; `y` then counts successes.
        penalty_factors: each column's multiple of alpha, as an array or a dict by name.
        bounds: (lower, upper) for the coefficients, or a dict from name to such a pair.
        firth: Firth's bias correction, which stays finite on separated data.
        cov: "model", "HC0" to "HC3", or None to skip standard errors. Penalised fits have none.
        cluster: each row's cluster, for clustered errors; or several columns, for errors clustered in each way.
        intervals: "wald" or "profile", at the confidence `level`. By default Wald, but profile for `firth` with up
            to 20 columns.
        term_tests: add a likelihood-ratio test of each whole term to the summary.
        reference: the class that the others are compared with; it comes first in `model.classes`.
        init: an earlier model to start from. It changes the time, not the answer.
        device: "cpu", "gpu", a JAX device or a list of them; by default the fastest for the size.
        distributed: each process of a `jax.distributed` job brings its own rows.
    """
    alpha = check_number(alpha, "alpha")
    per_row = {
        "weights": weights,
        "survey_weights": survey_weights,
        "offset": offset,
        "trials": trials,
        "cluster": cluster,
    }
    setup = Setup(per_row, intercept, class_weight, reference, device, distributed, penalised=alpha > 0)
    problem = make_problem(x, y, setup._replace(keep_reference=terms_with_a_reference(penalty_factors, bounds)))
    penalty = checked_penalty(problem.encoding, l1_ratio, penalty_factors, bounds)
    if not alpha and (l1_ratio or penalty_factors is not None):
        warn("l1_ratio and penalty_factors have no effect while alpha is 0. Set alpha to penalise.", UserWarning)
    request = Request(alpha, penalty, firth, cov, intervals, level, term_tests)
    return fit_problem(problem, request, None if init is None else _starting_point(init, problem))


def fit_formula(formula: str, frame: Any, *, context: dict[str, Any] | None = None, **options: Any) -> Model:
    """`fit` from an R-style formula such as "admit ~ gre + C(rank)". `context` names functions that it may call."""
    from ..data.formulas.formula import Formula

    return fit(Source(frame, Formula(formula, context)), None, **options)


def fit_stream(chunks: Callable[[], Any], *, y: str | None = None, formula: str | None = None, **options: Any) -> Model:
    """`fit` to rows that do not fit in memory, in a few passes.

    Each call of `chunks()` returns a fresh iterator over the same rows. A chunk is `(x, y)`, or
    `(x, y, {"weights": ..., ...})` with per-row options, or a frame whose label `y` or `formula` names.
    """
    if formula is None:
        return fit(Source(chunks, streamed=True), y, **options)
    from ..data.formulas.formula import Formula

    return fit(Source(chunks, Formula(formula), streamed=True), None, **options)


def make_problem(x: Any, y: Any, setup: Setup) -> Problem:
    source = x if isinstance(x, Source) else Source(x)
    name = y if isinstance(y, str) else getattr(y, "name", None)
    outcome = source.outcome or (name if isinstance(name, str) and name else None)
    setup = setup._replace(
        formula=source.formula,
        names=source.names,
        first_index=getattr(x, FIRST_INDEX, source.first_index),
        outcome=outcome,
        intercept=bool(setup.intercept),
    )
    if not source.streamed:
        return problem_in_memory(source.data, y, setup)
    from ..data.streaming import problem_in_chunks

    return problem_in_chunks(source.data, y, setup)


def fit_problem(problem: Problem, request: Request, start: np.ndarray | None = None) -> Model:
    check_request(request, problem)
    objective = request.penalty.objective(problem, request.alpha)
    with solving(problem):
        first = problem.start() if start is None else start
        fitted = estimate(objective, first, start is None, request.firth, problem.encoding)
        found = statistics(problem, fitted, request)
    coef, intercept = problem.coefficients(fitted.theta[0])
    per_row = {role: source for role, source in problem.given.items() if role not in ("cluster", "class_weight")}
    model = Model(
        coef,
        intercept,
        problem.classes,
        bool(fitted.solution.converged[0]),
        problem.encoding,
        found,
        per_row,
        problem.outcome,
    )
    _warn_about(model, fitted)
    return model


def _starting_point(init: Model, problem: Problem) -> np.ndarray | None:
    if not isinstance(init, Model):
        raise ValueError(f"init must be a Model from an earlier fit; got {type(init).__name__}.")
    same_inputs = init.encoding.width == problem.encoding.width or list(init.encoding.variables) == list(
        problem.encoding.variables
    )
    if not same_inputs or init.classes.tolist() != problem.classes.tolist():
        raise ValueError("init has other columns or classes than this data. Leave it out.")
    if init.separated or init.encoding.width != problem.encoding.width:  # a penalty changes how categories are coded
        return None
    return problem.parameters(
        init.coef if problem.logits == 1 else init.coef - init.coef.mean(0), np.asarray(init.intercept)
    )


def _warn_about(model: Model, fitted: Estimate) -> None:
    if fitted.separation is not None:
        warn(separation_message(model), SeparationWarning)
    elif not model.converged:
        warn(
            f"The fit stopped short of the optimum after {fitted.solution.sweeps:,} sweeps. "
            "Look for nearly identical columns or extreme values, or raise alpha.",
            ConvergenceWarning,
        )
