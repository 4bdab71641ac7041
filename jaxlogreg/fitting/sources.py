"""Rows in any form, and what is known of them besides, made into a `Problem`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..data.complete import Setup
from ..data.files.options import FIRST_INDEX
from ..data.frames import ByRow, Data
from ..data.problem import Problem, problem_in_memory
from ..inference.fitted import Fitted
from ..runtime.devices import is_off_host
from ..runtime.settings import jax_settings
from .conflicts import Feature, refuse_conflicts

if TYPE_CHECKING:
    from ..data.formulas.formula import Formula
    from ..data.specification import Specification


class Source(NamedTuple):
    x: Any  # as the user gave it, or if `streamed` a function that gives chunks
    y: Any = None
    formula: "Formula | Specification | None" = None
    streamed: bool = False
    names: Sequence[str] | None = None  # for a bare array's columns
    outcome: str | None = None  # the label's name, where `y` does not carry it
    first_index: int | None = None  # of the columns in a LIBSVM file

    @classmethod
    def of_formula(cls, text: str, frame: object, data: object, context: Mapping[str, object] | None) -> "Source":
        from ..data.formulas.formula import Formula

        if (frame is None) == (data is None):
            raise ValueError("A formula needs one frame: pass it second, or as data=, but not both.")
        return cls(data if frame is None else frame, formula=Formula(text, context))

    @classmethod
    def of_either(
        cls, x: "Data | str", y: "Data | ByRow", data: object, context: Mapping[str, object] | None
    ) -> "Source":
        """From `x` and `y`, or from a formula and its frame in their place."""
        if isinstance(x, str):
            return cls.of_formula(x, y, data, context)
        if isinstance(x, Fitted):
            raise ValueError(
                "A model holds no rows to resample. Pass its formula and frame, or x and y, and its options."
            )
        if context is not None:
            raise ValueError("context holds what a formula may use, but x is not a formula. Leave it out.")
        if data is not None:
            raise ValueError("data is a formula's frame, but x is not a formula. Leave it out.")
        return cls(x, y)

    @classmethod
    def of_chunks(
        cls,
        chunks: Callable[[], Iterable[object]],
        y: str | None,
        formula: str | None,
        context: Mapping[str, object] | None,
    ) -> "Source":
        if formula is None:
            if context is not None:
                raise ValueError("context holds what a formula may use, but there is no formula. Leave it out.")
            return cls(chunks, y, streamed=True)
        if y is not None and y != str(formula).partition("~")[0].strip():
            raise ValueError("A formula names its own outcome. Leave y out.")
        from ..data.formulas.formula import Formula

        return cls(chunks, formula=Formula(formula, context, has_columns=False), streamed=True)


def make_problem(source: Source, setup: Setup) -> Problem:
    if getattr(source.formula, "groupings", None) and not setup.group_roles:
        raise ValueError("Only fit_formula takes strata(), | or (1 | group) in a formula. Take them out here.")
    name = source.y if isinstance(source.y, str) else getattr(source.y, "name", None)
    setup = setup._replace(
        formula=source.formula,
        names=source.names,
        first_index=getattr(source.x, FIRST_INDEX, source.first_index),
        outcome=source.outcome or (name if isinstance(name, str) and name else None),
        intercept=bool(setup.intercept),
    )
    if not setup.ordinal:
        return _plain_problem(source, setup)
    from ..ordinal.problem import OrdinalProblem

    _check_ordinal(setup)
    return OrdinalProblem.of(_plain_problem(source, setup))


def _check_ordinal(setup: Setup) -> None:
    """These options change how the labels are read, so cannot wait for the other conflicts."""
    asked = {Feature.PROPORTIONS: setup.proportions, Feature.TRIALS: "trials" in setup.given}
    asked |= {Feature.ORDINAL: True, Feature.REFERENCE: setup.reference is not None}
    refuse_conflicts([feature for feature, is_asked_for in asked.items() if is_asked_for])


def _plain_problem(source: Source, setup: Setup) -> Problem:
    if not source.streamed:
        return problem_in_memory(source.x, source.y, setup)
    from ..data.streaming import problem_in_chunks

    return problem_in_chunks(source.x, source.y, setup)


def problem_of_one_fit(source: Source, setup: Setup) -> Problem:
    """`make_problem`, for a fit that reads its labels only through sums. Those of rows on devices then stay there."""
    if not is_off_host(source.x):
        return make_problem(source, setup)
    from ..data.device_labels import coded_beside

    with jax_settings():
        return make_problem(source._replace(y=coded_beside(source.x, source.y, setup)), setup)
