"""`fit`, `fit_formula` and `fit_stream`."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Literal, Unpack

from ..data.frames import ByRow, Data
from ..data.problem import Problem
from ..model.model import Model
from ..runtime.checks import check_count
from ..runtime.errors import ConvergenceWarning, SeparationWarning, warn
from .conflicts import Feature, refuse_conflicts
from .estimate import Estimate, estimate, solving
from .options import Options, checked_options, showing_options
from .report import statistics
from .request import GROUP_FEATURES, Request, check_request, features_of
from .sources import Source, make_problem, problem_of_one_fit

if TYPE_CHECKING:
    from .in_groups import GroupChoice
    from .keywords import FitKeywords, FormulaKeywords

DEFAULT_FOLDS = 5


@showing_options
def fit(
    x: Data, y: ByRow, alpha: float | Literal["cv"] = 0.0, l1_ratio: float = 0.0, **options: "Unpack[FitKeywords]"
) -> Model:
    """The exact minimum of `sum(weights * log_loss) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)`.

    Args:
        x: an array, sparse matrix or data frame. A frame may hold text and missing values.
        y: labels of any type. With a frame, this and every per-row option may be a column's name.

    The model:
        link: "logit"; or for two classes or ordered ones, "probit" or "cloglog".
        intercept: whether the model has one. It is never penalised.
        reference: the class that the others are compared with; it comes first in `model.classes`.
        ordinal: the classes are ordered, and P(y <= k) = F(thresholds[k] - x @ coef). True takes their order from
            numbers or an ordered categorical; a list gives it, from lowest to highest.
        proportions: `y` holds shares from 0 to 1; or soft labels, as (rows, classes) or a list of columns' names.
            The errors are then sandwich errors (HC0), unless `cov` says otherwise.
        firth: Firth's bias correction, which stays finite on separated data.
        conditional: each row's stratum, for the exact conditional likelihood of matched sets, panels and choices.
        absorb: one or more factors with a fixed effect for each level, which is estimated but not listed.
        random: one or more factors with a random intercept for each level, nested or crossed.
        quadrature: the number of points for `random`; 1 is Laplace's approximation. By default, as many as one factor
            needs, and 1 for several.

    The rows:
        weights: frequency weights; 2 means the row twice.
        survey_weights: sampling weights, which bring sandwich errors.
        class_weight: "balanced", or a dict from class to factor.
        offset: added to each row's logit.
        trials: each row's number of trials; `y` then counts successes.

    The penalty:
        alpha: its strength; 0 is maximum likelihood. "cv" chooses it by the log-loss on held-out rows.
        l1_ratio: the lasso's share of it, from 0 (ridge) to 1.
        standardize: penalise as if each column had a standard deviation of 1. `coef` stays in the columns' own units.
        penalty_factors: each column's multiple of alpha, as an array or a dict by name.
        bounds: (lower, upper) for the coefficients, or a dict from name to such a pair.
        folds, seed: for `alpha="cv"`: how many folds, by default 5, and which shuffle. A `cluster` stays whole.

    Errors and tests:
        cov: "model"; "quasi" to scale that by Pearson's dispersion; "HC0" to "HC3"; or None to skip standard errors.
            Penalised fits have none.
        cluster: each row's cluster, for clustered errors; or several columns, for errors clustered in each way.
        strata: each row's stratum in a survey. Tests are then t tests, on the design's degrees of freedom.
        intervals: "wald" or "profile", at the confidence `level`. By default Wald, but profile for `firth` with up
            to 20 columns.
        term_tests: add a likelihood-ratio test of each whole term to the summary.

    Gaps and levels:
        missing: "drop" a frame's rows that have gaps, or "impute": a number gets its training median and an
            indicator, and a category a level of its own.
        min_count: the levels of a category that have fewer observations share one level.
        unseen: what prediction gives for a level that training never saw: an "error", the "average" of the logits
            over the training rows' levels, or a "blank".

    The machine:
        init: an earlier model to start from, whose columns are matched by name. It changes the time, not the answer.
        device: "cpu", "gpu", a JAX device or a list of them; by default the fastest for the size.
        distributed: each process of a `jax.distributed` job brings its own rows.

    Example:
        >>> model = jl.fit([[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"])
        >>> np.exp(model.coef).round(6).tolist()  # the odds ratio
        [4.0]
    """
    return fit_source(Source(x, y), checked_options("fit", options, alpha=alpha, l1_ratio=l1_ratio))


@showing_options
def fit_formula(
    formula: str,
    frame: "Data | None" = None,
    *,
    data: "Data | None" = None,
    context: Mapping[str, object] | None = None,
    **options: "Unpack[FormulaKeywords]",
) -> Model:
    """`fit` from an R-style formula.

    Args:
        formula: such as "admit ~ gre + C(rank)".
        frame: has the columns that it names.
        data: another name for `frame`, as in R and statsmodels.
        context: functions and values that it may use, by name.
        **options: those of `fit`.

    Example:
        >>> frame = jl.read_table("data/generated_police.txt")
        >>> jl.fit_formula("Police ~ np.log1p(Reservations) + Tourists", frame, alpha=1).names
        ['np.log1p(Reservations)', 'Tourists']
    """
    return fit_source(Source.of_formula(formula, frame, data, context), checked_options("fit_formula", options))


@showing_options
def fit_stream(
    chunks: Callable[[], Iterable[object]],
    *,
    y: str | None = None,
    formula: str | None = None,
    context: Mapping[str, object] | None = None,
    **options: "Unpack[FormulaKeywords]",
) -> Model:
    """`fit` to rows that do not fit in memory, in a few passes.

    Args:
        chunks: each call returns a fresh iterator over the same rows. A chunk is `(x, y)`, or
            `(x, y, {"weights": ..., ...})` with per-row options, or a frame.
        y: the name of the frames' label.
        formula: for the frames, in place of `y`.
        context: values that the formula may use, by name. Whatever has a value for each row must be in the chunks.
        **options: those of `fit`.

    Example:
        >>> chunks = [([[0], [0], [0]], [0, 0, 1]), ([[1], [1], [1]], [0, 1, 1])]
        >>> np.exp(jl.fit_stream(lambda: chunks).coef).round(6).tolist()
        [4.0]
    """
    return fit_source(Source.of_chunks(chunks, y, formula, context), checked_options("fit_stream", options))


def fit_source(source: Source, options: Options) -> Model:
    """What every interface calls for one fit."""
    groups = _groups(source, options)
    _check_can_read(source, options, groups)
    problem, request = _searched(source, options) if options.is_searched else _prepared(source, options, groups)
    warm_start = None
    if options.init is not None:
        from .warm_starts import starting_point

        warm_start = starting_point(options.init, problem)
    check_request(request, problem)

    objective = request.regularisation.objective(problem, request.alpha)
    with solving(problem):
        if groups is None:
            start = problem.start() if warm_start is None else warm_start
            fitted = estimate(objective, start, cold=warm_start is None, firth=request.firth, encoding=problem.encoding)
            found, grouping = statistics(problem, fitted, request), None
        else:
            from .in_groups import fit_in_groups

            problem, fitted, found, grouping = fit_in_groups(problem, objective, request, groups)
    converged = bool(fitted.solution.converged[0])
    model = Model(**problem.model_parts(fitted.theta), converged=converged, statistics=found, grouping=grouping)
    _warn_about(model, fitted)
    return model


def _check_can_read(source: Source, options: Options, groups: "GroupChoice | None") -> None:
    """These conflicts cannot wait until the rows have been read."""
    asked = {Feature.SEARCH: options.is_searched, Feature.IMPUTATION: options.missing == "impute"}
    if any(asked.values()):
        asked |= {Feature.STREAM: source.streamed, Feature.PROCESSES: options.distributed}
        asked |= {} if groups is None else {GROUP_FEATURES[groups.kind]: True}
        refuse_conflicts([feature for feature, is_asked_for in asked.items() if is_asked_for])


def _prepared(source: Source, options: Options, groups: "GroupChoice | None") -> tuple[Problem, Request]:
    alpha = options.checked_alpha()
    problem = problem_of_one_fit(source, options.setup(alpha > 0, None if groups is None else groups.per_row))
    return problem, Request.of(options, problem, alpha)._replace(groups=groups and groups.kind)


def _searched(source: Source, options: Options) -> tuple[Problem, Request]:
    """Class weights are worked out within each fold. Clusters serve the folds alone: a penalised fit has no errors."""
    from .cross_validation import FITS_IN_A_SEARCH, choose_alpha

    folds = DEFAULT_FOLDS if options.folds is None else check_count(options.folds, "folds", 2)
    seed = check_count(options.seed, "seed", 0)
    problem = make_problem(source, options._replace(class_weight=None).setup(penalised=True, fits=FITS_IN_A_SEARCH))
    request = Request.of(options, problem, alpha=1.0)  # which conflicts with what any other penalty would
    refuse_conflicts(features_of(request, problem) - {Feature.CLUSTERS} | {Feature.SEARCH})
    search = choose_alpha(problem, request.regularisation, folds, seed, options.class_weight)
    if options.class_weight is not None or options.cluster is not None:
        problem = make_problem(source, options.setup(penalised=True).without("cluster"))
        request = Request.of(options, problem, search.alpha)
    return problem, request._replace(alpha=search.alpha, search=search)


def _groups(source: Source, options: Options) -> "GroupChoice | None":
    given = {option: choice for option in GROUP_FEATURES if (choice := getattr(options, option)) is not None}
    if not (given or getattr(source.formula, "groupings", None) or options.quadrature is not None):
        return None
    from .in_groups import chosen_groups

    return chosen_groups(source, given, options.quadrature, options.device, options.distributed)


def _warn_about(model: Model, fitted: Estimate) -> None:
    factors = () if model.grouping is None else model.grouping.factors
    has_infinite_variance = any(each.is_unbounded for each in factors)  # of which the fit has already warned
    if fitted.separation is not None:
        from ..display.separation import separation_message

        warn(separation_message(model), SeparationWarning)
        if factors:  # a grouped fit may stop on its way to limits that are found apart from it
            return
    if not (model.converged or has_infinite_variance):
        warn(
            f"The fit stopped short of the optimum after {fitted.solution.sweeps:,} sweeps. "
            "Look for nearly identical columns or extreme values, or raise alpha.",
            ConvergenceWarning,
        )
