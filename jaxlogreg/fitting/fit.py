"""`fit`, `fit_formula` and `fit_stream`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..data.complete import PER_ROW, Setup
from ..data.orders import checked_order
from ..data.policies import checked_policies
from ..data.problem import Problem
from ..display.separation import separation_message
from ..model.model import Model
from ..runtime.checks import check_count, check_number
from ..runtime.devices import DeviceChoice
from ..runtime.errors import ConvergenceWarning, SeparationWarning, warn
from .conflicts import Feature, refuse_conflicts
from .estimate import Estimate, estimate, solving
from .regularisation import Regularisation, checked_regularisation, standardised, terms_with_a_reference
from .report import statistics
from .request import GROUP_FEATURES, Request, check_request
from .sources import Source, make_problem, problem_of_one_fit
from .warm_starts import starting_point

if TYPE_CHECKING:
    from .cross_validation import Search
    from .in_groups import GroupChoice

DEFAULT_FOLDS = 5


class Options(NamedTuple):
    """`fit`'s, as the user gave them. A test keeps the defaults equal to those in its signature."""

    alpha: float | Literal["cv"] = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    folds: int | None = None
    seed: int = 0
    missing: str = "drop"
    min_count: float | None = None
    unseen: str = "error"
    link: str = "logit"
    proportions: bool = False
    ordinal: Any = False
    conditional: Any = None
    absorb: Any = None
    random: Any = None
    quadrature: int | None = None
    intercept: bool = True
    weights: Any = None
    survey_weights: Any = None
    class_weight: Any = None
    offset: Any = None
    trials: Any = None
    penalty_factors: Any = None
    bounds: Any = None
    firth: bool = False
    cov: str | None = "model"
    cluster: Any = None
    strata: Any = None
    intervals: str | None = None
    level: float = 0.95
    term_tests: bool = False
    reference: Any = None
    init: Model | None = None
    device: DeviceChoice = None
    distributed: bool = False


def fit(
    x: Any,
    y: Any,
    alpha: float | Literal["cv"] = 0.0,
    l1_ratio: float = 0.0,
    *,
    standardize: bool = False,
    folds: int | None = None,
    seed: int = 0,
    missing: str = "drop",
    min_count: float | None = None,
    unseen: str = "error",
    link: str = "logit",
    proportions: bool = False,
    ordinal: Any = False,
    conditional: Any = None,
    absorb: Any = None,
    random: Any = None,
    quadrature: int | None = None,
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
    strata: Any = None,
    intervals: str | None = None,
    level: float = 0.95,
    term_tests: bool = False,
    reference: Any = None,
    init: Model | None = None,
    device: DeviceChoice = None,
    distributed: bool = False,
) -> Model:
    """The exact minimum of `sum(weights * log_loss) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)`.

    Args:
        x: an array, sparse matrix or data frame. A frame may hold text and missing values.
        y: labels of any type. With a frame, this and every per-row option may be a column's name.
        alpha: the penalty's strength; 0 is maximum likelihood. "cv" chooses it by the log-loss on held-out rows.
        l1_ratio: the lasso's share of the penalty, from 0 (ridge) to 1.
        standardize: penalise as if each column had a standard deviation of 1. `coef` stays in the columns' own units.
        folds, seed: for `alpha="cv"`: how many folds, by default 5, and which shuffle. A `cluster` stays whole.
        missing: "drop" a frame's rows that have gaps, or "impute": a number gets its training median and an
            indicator, and a category a level of its own.
        min_count: the levels of a category that have fewer observations share one level.
        unseen: what prediction gives for a level that training never saw: an "error", the "average" of the logits
            over the training rows' levels, or a "blank".
        link: "logit"; or for two classes or ordered ones, "probit" or "cloglog".
        proportions: `y` holds shares from 0 to 1; or soft labels, as (rows, classes) or a list of columns' names.
            The errors are then sandwich errors (HC0), unless `cov` says otherwise.
        ordinal: the classes are ordered, and P(y <= k) = F(thresholds[k] - x @ coef). True takes their order from
            numbers or an ordered categorical; a list gives it, from lowest to highest.
        conditional: each row's stratum, for the exact conditional likelihood of matched sets, panels and choices.
        absorb: one or more factors with a fixed effect for each level, which is estimated but not listed.
        random: one or more factors with a random intercept for each level, nested or crossed.
        quadrature: the number of points for `random`; 1 is Laplace's approximation. By default, as many as one factor
            needs, and 1 for several.
        intercept: whether the model has one. It is never penalised.
        weights: frequency weights; 2 means the row twice.
        survey_weights: sampling weights, which bring sandwich errors.
        class_weight: "balanced", or a dict from class to factor.
        offset: added to each row's logit.
        trials: each row's number of trials; `y` then counts successes.
        penalty_factors: each column's multiple of alpha, as an array or a dict by name.
        bounds: (lower, upper) for the coefficients, or a dict from name to such a pair.
        firth: Firth's bias correction, which stays finite on separated data.
        cov: "model"; "quasi" to scale that by Pearson's dispersion; "HC0" to "HC3"; or None to skip standard errors.
            Penalised fits have none.
        cluster: each row's cluster, for clustered errors; or several columns, for errors clustered in each way.
        strata: each row's stratum in a survey. Tests are then t tests, on the design's degrees of freedom.
        intervals: "wald" or "profile", at the confidence `level`. By default Wald, but profile for `firth` with up
            to 20 columns.
        term_tests: add a likelihood-ratio test of each whole term to the summary.
        reference: the class that the others are compared with; it comes first in `model.classes`.
        init: an earlier model to start from, whose columns are matched by name. It changes the time, not the answer.
        device: "cpu", "gpu", a JAX device or a list of them; by default the fastest for the size.
        distributed: each process of a `jax.distributed` job brings its own rows.

    Example:
        >>> model = jl.fit([[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"])
        >>> np.exp(model.coef).round(6).tolist()  # the odds ratio
        [4.0]
    """
    arguments = locals()
    return fit_source(Source(x, y), Options(**{name: arguments[name] for name in Options._fields}))


def fit_formula(
    formula: str, frame: Any = None, *, data: Any = None, context: dict[str, Any] | None = None, **options: Any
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
    from ..data.formulas.formula import Formula

    if (frame is None) == (data is None):
        raise ValueError("fit_formula needs one data frame: pass it second, or as data=, but not both.")
    return fit_source(Source(data if frame is None else frame, formula=Formula(formula, context)), Options(**options))


def fit_stream(chunks: Callable[[], Any], *, y: str | None = None, formula: str | None = None, **options: Any) -> Model:
    """`fit` to rows that do not fit in memory, in a few passes.

    Args:
        chunks: each call returns a fresh iterator over the same rows. A chunk is `(x, y)`, or
            `(x, y, {"weights": ..., ...})` with per-row options, or a frame.
        y: the name of the frames' label.
        formula: for the frames, in place of `y`.
        **options: those of `fit`.

    Example:
        >>> chunks = [([[0], [0], [0]], [0, 0, 1]), ([[1], [1], [1]], [0, 1, 1])]
        >>> np.exp(jl.fit_stream(lambda: chunks).coef).round(6).tolist()
        [4.0]
    """
    if formula is None:
        return fit_source(Source(chunks, y, streamed=True), Options(**options))
    from ..data.formulas.formula import Formula

    return fit_source(Source(chunks, formula=Formula(formula), streamed=True), Options(**options))


def fit_source(source: Source, options: Options) -> Model:
    """What every interface calls for one fit."""
    groups = _groups(source, options)
    alpha, search, problem, regularisation = _prepared(source, options, groups)
    request = Request(
        alpha,
        regularisation,
        options.firth,
        options.cov,
        options.intervals,
        options.level,
        options.term_tests,
        groups and groups.kind,
        search,
    )
    warm_start = None if options.init is None else starting_point(options.init, problem)
    check_request(request, problem)

    objective = regularisation.objective(problem, alpha)
    with solving(problem, one_fit=not request.needs_refits and groups is None):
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


def _prepared(
    source: Source, options: Options, groups: "GroupChoice | None"
) -> tuple[float, "Search | None", Problem, Regularisation]:
    """The penalty's strength, the search that chose it if one did, the rows, and the rest of the penalty."""
    is_searched = isinstance(options.alpha, str) and options.alpha == "cv"
    if is_searched or options.missing != "drop":
        asked = {Feature.SEARCH: is_searched, Feature.IMPUTATION: options.missing == "impute"}
        asked |= {Feature.STREAM: source.streamed, Feature.PROCESSES: options.distributed}
        asked |= {} if groups is None else {GROUP_FEATURES[groups.kind]: True}
        refuse_conflicts([feature for feature, is_asked_for in asked.items() if is_asked_for])
    if is_searched:
        return _searched(source, options)
    if isinstance(options.alpha, str):
        raise ValueError(f'alpha must be a number that is not negative, or "cv"; got {options.alpha!r:.80}.')
    if options.folds is not None:
        raise ValueError('folds has no effect without alpha="cv". Give that too, or leave folds out.')
    alpha = check_number(options.alpha, "alpha")
    problem = problem_of_one_fit(source, _setup(options, alpha > 0, groups))
    regularisation = _regularisation(problem, options, alpha > 0)
    if not alpha and (options.l1_ratio or options.penalty_factors is not None or options.standardize):
        unused = "l1_ratio and penalty_factors have no effect while alpha is 0, nor has standardize."
        warn(f"{unused} Set alpha to penalise.", UserWarning)
    return alpha, None, problem, regularisation


def _searched(source: Source, options: Options) -> tuple[float, "Search", Problem, Regularisation]:
    """Class weights are worked out within each fold. Clusters serve the folds alone: a penalised fit has no errors."""
    from .cross_validation import choose_alpha

    folds = DEFAULT_FOLDS if options.folds is None else check_count(options.folds, "folds", 2)
    seed = check_count(options.seed, "seed", 0)
    problem = make_problem(source, _setup(options._replace(class_weight=None), True, None))
    regularisation = _regularisation(problem, options, True)
    search = choose_alpha(problem, regularisation, folds, seed, options.class_weight)
    if options.class_weight is not None or options.cluster is not None:
        problem = make_problem(source, _setup(options, True, None).without("cluster"))
        regularisation = _regularisation(problem, options, True)
    return search.alpha, search, problem, regularisation


def _regularisation(problem: Problem, options: Options, penalised: bool) -> Regularisation:
    plain = checked_regularisation(problem.encoding, options.l1_ratio, options.penalty_factors, options.bounds)
    return standardised(plain, problem) if options.standardize and penalised else plain


def _groups(source: Source, options: Options) -> "GroupChoice | None":
    given = {option: choice for option in GROUP_FEATURES if (choice := getattr(options, option)) is not None}
    if not (given or getattr(source.formula, "groupings", None) or options.quadrature is not None):
        return None
    from .in_groups import chosen_groups

    return chosen_groups(source, given, options.quadrature, options.device, options.distributed)


def _setup(options: Options, penalised: bool, groups: "GroupChoice | None") -> Setup:
    factors = {} if groups is None else groups.per_row
    return Setup(
        per_row={role: getattr(options, role) for role in PER_ROW} | factors,
        group_roles=list(factors),
        intercept=options.intercept,
        class_weight=options.class_weight,
        reference=options.reference,
        device=options.device,
        distributed=options.distributed,
        penalised=penalised,
        keep_reference=terms_with_a_reference(options.penalty_factors, options.bounds),
        link=options.link,
        proportions=bool(options.proportions),
        ordinal=checked_order(options.ordinal),
        policies=checked_policies(options.missing, options.min_count, options.unseen),
    )


def _warn_about(model: Model, fitted: Estimate) -> None:
    factors = () if model.grouping is None else model.grouping.factors
    has_infinite_variance = any(each.is_unbounded for each in factors)  # of which the fit has already warned
    if fitted.separation is not None:
        warn(separation_message(model), SeparationWarning)
    elif not (model.converged or has_infinite_variance):
        warn(
            f"The fit stopped short of the optimum after {fitted.solution.sweeps:,} sweeps. "
            "Look for nearly identical columns or extreme values, or raise alpha.",
            ConvergenceWarning,
        )
