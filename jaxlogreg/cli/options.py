"""The options of `jaxlogreg fit`: checked, with their defaults filled in."""

from argparse import Namespace
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from ..data.complete import MOST_CLUSTERINGS, PER_ROW
from ..data.files.dataset import Choices
from ..data.formulas.groupings import split_groupings
from ..data.groups import Columns
from ..data.orders import Order
from ..fitting.options import Options
from ..fitting.request import GROUP_FEATURES
from ..runtime.checks import check_count, check_number
from .common import check_destination

DEFAULT_LEVEL = 0.95


@dataclass(frozen=True)
class FitOptions:
    """Named as in `arguments.py`, which describes them."""

    alpha: float | Literal["cv"]
    l1_ratio: float
    link: str
    proportions: bool
    ordinal: Order | str  # the list is text until the file's labels are known
    folds: int | None
    standardize: bool
    impute: bool
    min_count: float | None
    unseen: str
    firth: bool
    no_intercept: bool
    balanced: bool
    reference: str | None
    cov: str
    intervals: str | None
    level: float
    term_tests: bool
    holdout: float | None
    seed: int
    save: Path | None
    plot: Path | None
    report: Path | None
    odds_ratios: bool
    json: bool
    device: str | None
    quadrature: int | None
    groups: dict[str, list[Columns]]  # by option, from those options or from the formula

    @property
    def intercept(self) -> bool:
        return not self.no_intercept

    @property
    def class_weight(self) -> str | None:
        return "balanced" if self.balanced else None

    @property
    def of_any_fit(self) -> Options:
        """Those that the fit and the path in its report share."""
        return Options(
            l1_ratio=self.l1_ratio,
            link=self.link,
            intercept=self.intercept,
            ordinal=self.ordinal,
            proportions=self.proportions,
            class_weight=self.class_weight,
            standardize=self.standardize,
            missing="impute" if self.impute else "drop",
            min_count=self.min_count,
            unseen=self.unseen,
            device=self.device,
        )


def fit_options(args: Namespace) -> FitOptions:
    """Refuses what cannot work, and every option that would have no effect."""
    check_destination(args.save, args.file)
    check_destination(args.report, args.file)
    if args.report and args.report.resolve() in [each.resolve() for each in (args.save, args.plot) if each]:
        raise ValueError(f"{args.report} is named for two results, and one would be lost. Choose another name.")
    check_count(args.seed, "--seed", 0)
    if args.folds is not None and args.alpha != "cv":
        raise ValueError("--folds has no effect without --alpha cv.")
    if args.folds is not None:
        check_count(args.folds, "--folds", 2)
    if args.min_count is not None:
        check_number(args.min_count, "--min-count")
    if args.holdout is not None:
        check_number(args.holdout, "--holdout", 0.001, 0.9)
    alpha = _alpha(args.alpha)
    _check_combinations(args, penalised=alpha != 0)
    level = DEFAULT_LEVEL if args.level is None else args.level
    given: dict[str, Any] = vars(args) | {"alpha": alpha, "level": level, "groups": _groups(args)}
    return FitOptions(**{each.name: given[each.name] for each in fields(FitOptions)})


def _groups(args: Namespace) -> dict[str, list[Columns]]:
    groups = {} if args.formula is None else split_groupings(args.formula)[1]
    for option in GROUP_FEATURES:
        if names := getattr(args, option):
            if option in groups:
                raise ValueError(f"The formula has groups of its own, so leave --{option} out.")
            groups[option] = [Columns(name.split(":")) for name in names]
    if groups and args.alpha == "cv":
        raise ValueError("--alpha cv is not for conditional, absorbed or random-intercept models. Give alpha a value.")
    if "conditional" in groups and args.holdout:
        raise ValueError("A conditional model has no scores to hold rows out for. Drop --holdout.")
    return groups


def _alpha(text: str) -> float | Literal["cv"]:
    if text == "cv":
        return "cv"
    try:
        return check_number(float(text), "--alpha")
    except ValueError:
        raise ValueError(f"--alpha must be a number that is not negative, or cv; got {text!r}.") from None


def _check_combinations(args: Namespace, penalised: bool) -> None:
    if args.l1_ratio and not penalised:
        raise ValueError("--l1-ratio has no effect without a penalty. Add --alpha 1, say, or --alpha cv.")
    if args.standardize and not penalised:
        raise ValueError("--standardize has no effect without a penalty. Add --alpha 1, say, or --alpha cv.")
    if args.level is not None and penalised:
        raise ValueError("--level has no effect on a penalised fit, which has no intervals.")
    if args.odds_ratios and (penalised or args.json or args.cov == "none"):
        raise ValueError("--odds-ratios changes the printed intervals: drop it with --json, --alpha or --cov none.")
    if args.odds_ratios and args.link != "logit":
        raise ValueError(f"A {args.link} model has no odds ratios. Drop --odds-ratios or --link.")
    if args.proportions and args.reference is not None:
        raise ValueError("--reference does not apply to --proportions. Of several shares, name the reference's first.")
    if args.ordinal == "":
        raise ValueError("--ordinal has an empty list. Give it the classes from lowest to highest, or nothing.")
    if args.strata and penalised:
        raise ValueError("--strata has no effect on a penalised fit, which has no standard errors.")
    if len(set(args.cluster)) < len(args.cluster) or len(args.cluster) > MOST_CLUSTERINGS:
        raise ValueError(f"--cluster takes up to {MOST_CLUSTERINGS} different columns.")
    if len(args.cluster) > 1 and (args.holdout or penalised):
        raise ValueError(
            "A split can keep only one kind of cluster whole. With --holdout or --alpha, give --cluster once."
        )


def column_choices(args: Namespace, options: FitOptions) -> Choices:
    """Which of the file's columns plays which role."""
    formula = None
    if args.formula is not None:
        from ..data.formulas.formula import Formula

        formula = Formula(args.formula)
    given = {role: getattr(args, role) for role in PER_ROW}
    per_row = {role: [names] if isinstance(names, str) else names for role, names in given.items() if names}
    groups = [name for factors in options.groups.values() for columns in factors for name in columns]
    return Choices(args.target, formula, per_row, args.drop, args.keep, args.proportions, groups, bool(args.ordinal))
