"""Checked data, ready for the solver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..likelihoods import Likelihood
from ..rows.base import Rows
from ..rows.blocks import StoredBlock
from ..rows.centring import centred, uncentred
from ..rows.memory import MemoryRows
from ..rows.typical import center_and_spread
from ..runtime.arrays import Flat
from ..runtime.devices import device_for
from ..runtime.load import Load
from ..runtime.settings import jax_settings_for
from .classes import choose_classes
from .columns import Coded, RowNumbers, as_coded, level_array
from .complete import Complete, Given, Setup, complete_rows, matrix_encoding
from .encoding import Encoding
from .groups import occurring
from .inputs import Classes, checked_chunk
from .tally import Tally, cluster_numbers, total


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    rows: Rows
    spread: np.ndarray  # of the intercept and each column
    encoding: Encoding
    likelihood: Likelihood
    classes: np.ndarray
    class_totals: np.ndarray  # their weights
    tally: Tally
    given: Given
    find_bad_value: Callable[[], None]  # raises if x holds NaN or infinity
    outcome: str | None = None
    kept: RowNumbers | None = None  # for rows in memory: those that were not dropped
    proportions: bool = False
    groups: Sequence[Coded] = ()  # each row's level of each factor of a grouped model

    @property
    def free(self) -> np.ndarray:
        """(1, 1 + columns): all but an absent intercept."""
        free = np.ones((1, self.encoding.width + 1), bool)
        free[0, 0] = self.encoding.intercept
        return free

    def start(self) -> Flat:
        """The best model with no columns, were there no offset."""
        theta = np.zeros((self.likelihood.logits, self.encoding.width + 1))
        if self.encoding.intercept:
            theta[:, 0] = self.likelihood.intercept_only(self.class_totals)
        return theta.reshape(1, -1)

    def coefficients(self, theta: Flat) -> tuple[np.ndarray, np.ndarray]:
        """The solver's parameters as each fit's coefficients and intercepts, in the shapes that users see."""
        likelihood = self.likelihood
        by_logit = likelihood.by_logit(uncentred(theta, self.rows.center))
        intercept = likelihood.balanced(by_logit[..., :1])[..., 0]
        return likelihood.for_users(by_logit[..., 1:], axis=1), likelihood.for_users(intercept, axis=1)

    @property
    def rows_in_memory(self) -> MemoryRows:
        """As they are stored, for fits that give them other weights or labels."""
        assert isinstance(self.rows, MemoryRows)
        return self.rows

    @property
    def plain_rows(self) -> Rows:
        """With the model's columns and no others."""
        return self.rows

    def model_parts(self, theta: Flat) -> dict[str, Any]:
        """The fields of a `Model` that follow from one fit's parameters."""
        (coef,), (intercept,) = self.coefficients(theta)
        kept = {role: each for role, each in self.given.items() if role not in ("cluster", "strata", "class_weight")}
        return {
            "coef": coef,
            "intercept": intercept,
            "classes": self.classes,
            "likelihood": self.fitted_likelihood(theta),
            "encoding": self.encoding,
            "per_row": {role: source if isinstance(source, str) else True for role, source in kept.items()},
            "outcome": self.outcome,
        }

    def for_solver(self, rows: MemoryRows) -> Rows:
        """Such rows, in the form of this problem's own."""
        return rows

    def thresholds(self, theta: Flat) -> np.ndarray | None:
        """(fits, cuts), in an ordinal model."""
        return None

    def fitted_likelihood(self, theta: Flat) -> Likelihood:
        """With whatever a model needs of one fit's parameters besides its coefficients."""
        return self.likelihood

    def parameters_of(self, by_logit: np.ndarray, likelihood: Likelihood) -> Flat:
        """`parameters`, for a model whose likelihood is that."""
        return self.parameters(by_logit)

    def parameters(self, by_logit: np.ndarray) -> Flat:
        """The solver's, from one model's intercept and coefficients in each logit."""
        theta = centred(self.likelihood.balanced(by_logit), self.rows.center)
        return (theta * self.free).reshape(1, -1)


def problem_in_memory(x: Any, y: Any, setup: Setup) -> Problem:
    complete, encoding = _complete_and_encoded(x, y, setup)
    with jax_settings_for(complete.x):
        chunk, tallies = everywhere(
            setup,
            lambda: checked_chunk(complete, encoding, not setup.distributed),
            lambda chunk: dict(vars(chunk.tally)),
        )
    tally = total(tallies)
    classes = choose_classes(tally, encoding, setup, chunk)
    table = chunk.numbered(classes, cluster_numbers(tally))

    def find_bad_value() -> None:
        with jax_settings_for(table.x):
            everywhere(setup, lambda: encoding.check_finite(table.x, chunk.numbers), lambda _: None)

    center, spread = shared_scales(table, encoding, setup)
    load = Load(table.x.shape[0], table.x.size, classes.likelihood.logits * setup.fits)
    rows = MemoryRows(table, center, device_for(load, setup.device, table.x))
    groups = [occurring(as_coded(complete.columns[role])) for role in setup.group_roles]
    in_memory = {"outcome": complete.outcome, "kept": chunk.numbers, "groups": groups}
    return assemble(rows, spread, encoding, classes, tally, setup.given, find_bad_value, setup, **in_memory)


def _complete_and_encoded(x: object, y: object, setup: Setup) -> tuple[Complete, Encoding]:
    with jax_settings_for(x, y, *setup.per_row.values()):
        complete, _ = everywhere(setup, lambda: complete_rows(x, y, setup), lambda _: None)
        if complete.specification is None and not setup.distributed:  # spare a matrix the loading of all that follows
            return complete, matrix_encoding(complete, setup)
        from .learning import learn_encoding
        from .schema import describe_columns

        _, columns = everywhere(setup, lambda: complete, describe_columns)
    return complete, learn_encoding(columns, complete, setup)


def everywhere[Own, Shared](
    setup: Setup, work: Callable[[], Own], share: Callable[[Own], Shared]
) -> tuple[Own, list[Shared]]:
    """This process's `work()`, and what `share` makes of it in every process, which must be plain data."""
    if not setup.distributed:
        own = work()
        return own, [share(own)]
    from ..rows.processes import gather

    results = []

    def shared_part() -> Shared:
        results.append(work())
        return share(results[0])

    gathered = gather(shared_part)
    return results[0], gathered


def shared_scales(table: StoredBlock, encoding: Encoding, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """One centre and spread for all processes. Without an intercept to absorb it, centring would change the model."""
    with jax_settings_for(table.x):
        _, by_process = everywhere(setup, lambda: center_and_spread(table, encoding.intercept), lambda both: both)
    return by_process[0]


def assemble(
    rows: Rows,
    spread: np.ndarray,
    encoding: Encoding,
    classes: Classes,
    tally: Tally,
    given: Given,
    find_bad_value: Callable[[], None],
    setup: Setup,
    **in_memory: Any,
) -> Problem:
    if setup.distributed:
        from ..rows.processes import ProcessRows

        rows = ProcessRows(rows)
    totals = np.array([tally.classes[label] for label in classes.labels], float)
    if classes.weights is not None:
        totals, given = totals * classes.weights, given | {"class_weight": True}
    return Problem(
        rows,
        np.concatenate([[1.0], spread]),
        encoding,
        classes.likelihood,
        level_array(classes.labels),
        totals,
        tally,
        given,
        find_bad_value,
        proportions=setup.proportions,
        **in_memory,
    )
