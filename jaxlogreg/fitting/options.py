"""`fit`'s options: their defaults, which of them each other interface takes, and what they make of the rows."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..data.columns import Level
from ..data.complete import PER_ROW, Setup
from ..data.frames import ByRow, Groups
from ..data.orders import Order, checked_order
from ..data.policies import checked_policies
from ..data.problem import Problem
from ..model.model import Model
from ..runtime.checks import check_number
from ..runtime.devices import DeviceChoice
from ..runtime.errors import warn
from .regularisation import Regularisation, checked_regularisation, standardised, terms_with_a_reference

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


type ClassWeight = str | Mapping[Any, float] | None
type PerColumn = ArrayLike | Mapping[str, float] | None
type Bounds = Sequence[PerColumn] | Mapping[str, Sequence[float | None]] | None


class Options(NamedTuple):
    """As the user gave them. `fit` says what they mean, and `keywords.py` shows them to editors."""

    alpha: float | Literal["cv"] = 0.0
    l1_ratio: float = 0.0
    link: str = "logit"
    intercept: bool = True
    reference: Level = None
    ordinal: Order = False
    proportions: bool = False
    firth: bool = False
    conditional: Groups = None
    absorb: Groups = None
    random: Groups = None
    quadrature: int | None = None
    weights: ByRow = None
    survey_weights: ByRow = None
    class_weight: ClassWeight = None
    offset: ByRow = None
    trials: ByRow = None
    standardize: bool = False
    penalty_factors: PerColumn = None
    bounds: Bounds = None
    folds: int | None = None
    seed: int = 0
    cov: str | None = "model"
    cluster: Groups = None
    strata: ByRow = None
    intervals: str | None = None
    level: float = 0.95
    term_tests: bool = False
    missing: str = "drop"
    min_count: float | None = None
    unseen: str = "error"
    init: Model | None = None
    device: DeviceChoice = None
    distributed: bool = False

    @property
    def is_searched(self) -> bool:
        return isinstance(self.alpha, str) and self.alpha == "cv"

    def checked_alpha(self) -> float:
        """Where it is not searched for."""
        if isinstance(self.alpha, str):
            raise ValueError(f'alpha must be a number that is not negative, or "cv"; got {self.alpha!r:.80}.')
        if self.folds is not None:
            raise ValueError('folds has no effect without alpha="cv". Give that too, or leave folds out.')
        return check_number(self.alpha, "alpha")

    def setup(self, penalised: bool, group_factors: Mapping[str, object] | None = None, fits: int = 1) -> Setup:
        factors = dict(group_factors or {})
        return Setup(
            per_row={role: getattr(self, role) for role in PER_ROW} | factors,
            group_roles=list(factors),
            intercept=self.intercept,
            class_weight=self.class_weight,
            reference=self.reference,
            device=self.device,
            fits=fits,
            distributed=self.distributed,
            penalised=penalised,
            keep_reference=terms_with_a_reference(self.penalty_factors, self.bounds),
            link=self.link,
            proportions=bool(self.proportions),
            ordinal=checked_order(self.ordinal),
            policies=checked_policies(self.missing, self.min_count, self.unseen),
        )

    def regularisation(self, problem: Problem, penalised: bool) -> Regularisation:
        """All of the penalty but its strength."""
        plain = checked_regularisation(problem.encoding, self.l1_ratio, self.penalty_factors, self.bounds)
        if not penalised and (self.l1_ratio or self.penalty_factors is not None or self.standardize):
            unused = "l1_ratio and penalty_factors have no effect while alpha is 0, nor has standardize."
            warn(f"{unused} Set alpha to penalise.", UserWarning)
        return standardised(plain, problem) if self.standardize and penalised else plain


class Refusal(NamedTuple):
    options: Sequence[str]
    interfaces: Sequence[str]
    remedy: str


RESAMPLING = ("bootstrap", "validate")
MANY_FITS = ("fit_path", "fit_many", *RESAMPLING)
CHOOSE_ALPHA_FIRST = 'Choose the penalty with fit(alpha="cv"), and pass on the alpha of its model.'
ERRORS_FROM_FIT = "Its fits have no standard errors or tests. For those, call fit."

# An interface takes every option that is not refused here. Those that cannot go together are in `conflicts.py`.
REFUSALS = (
    Refusal(
        ["conditional", "absorb", "random", "quadrature"],
        MANY_FITS,
        "Make the factor a term of the model, or call fit for each set of rows.",
    ),
    Refusal(["distributed"], MANY_FITS, "It needs all rows in one process's memory. Pass them all, or a sample."),
    Refusal(["init"], MANY_FITS, "Its fits find their own starts. Leave init out."),
    Refusal(["cov", "intervals", "term_tests"], MANY_FITS, ERRORS_FROM_FIT),
    Refusal(["cluster", "strata", "level"], ["fit_path", "fit_many"], ERRORS_FROM_FIT),
    Refusal(["strata"], RESAMPLING, "It draws from all strata at once. Leave strata out, or call fit for its errors."),
    Refusal(["folds"], MANY_FITS, CHOOSE_ALPHA_FIRST),
    Refusal(["seed"], ["fit_path", "fit_many"], "Nothing in it is random. Leave seed out."),
    Refusal(["alpha"], ["fit_path"], "Give a list, or a count, as alphas."),
    Refusal(["firth"], ["fit_path"], "Firth's correction is a penalty of its own. For that, call fit."),
    Refusal(["survey_weights"], ["fit_many"], "Give them as weights, which lead to the same coefficients."),
    Refusal(["trials", "proportions"], ["fit_many"], "Give each class a row, with its count or share as the weight."),
    Refusal(["reference"], ["fit_many"], "The first class is the reference. Recode y so that yours sorts first."),
    Refusal(["ordinal"], ["fit_many"], "Call fit for each, or bootstrap for resamples."),
)


def refused_by(interface: str) -> dict[str, str]:
    """Each option that it does not take, with the remedy."""
    return {option: remedy for options, interfaces, remedy in REFUSALS if interface in interfaces for option in options}


def checked_options(interface: str, given: Mapping[str, Any], **own: Any) -> Options:
    """From its `**options`, and those that it names itself. A refused option may be given at its default."""
    defaults, refused = Options._field_defaults, refused_by(interface)
    for name, value in given.items():
        if name not in defaults:
            from difflib import get_close_matches

            similar = get_close_matches(name, [each for each in defaults if each not in refused], 1)
            remedy = f"Did you mean {similar[0]}?" if similar else f"help(jaxlogreg.{interface}) lists them."
            raise TypeError(f"{interface} has no option {name!r}. {remedy}")
        if name in refused and not (type(value) is type(defaults[name]) and value == defaults[name]):
            raise ValueError(f"{interface} does not take {name}. {refused[name]}")
    options = Options(**given, **own)
    if options.is_searched and "folds" in refused:
        raise ValueError(f'{interface} does not take alpha="cv". {CHOOSE_ALPHA_FIRST}')
    return options


def showing_options[Function: Callable[..., object]](interface: Function) -> Function:
    """In place of `**options`, its signature in `help` lists each that it takes, with its default."""
    signature = inspect.signature(interface)
    *own, _ = signature.parameters.values()
    left_out = {*signature.parameters, *refused_by(interface.__name__)}
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in Options._field_defaults.items()
        if name not in left_out
    ]
    interface.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    return interface
