"""Checked data, ready for the solver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..rows.base import Block, Rows
from ..rows.memory import MemoryRows
from ..rows.typical import center_and_spread
from ..runtime.settings import jax_settings_for
from .classes import choose_classes
from .columns import level_array
from .complete import Setup, complete_rows
from .encoding import Encoding
from .inputs import checked_chunk
from .learning import learn_encoding
from .schema import describe_columns
from .tally import Tally, cluster_numbers, total


@dataclass(frozen=True)
class Problem:
    rows: Rows
    spread: np.ndarray  # of the intercept and each column
    encoding: Encoding
    classes: np.ndarray
    class_totals: np.ndarray  # their weights
    tally: Tally
    given: dict[str, Any]  # the per-row options in use: a column's name, or True
    find_bad_value: Callable[[], None]  # raises if x holds NaN or infinity
    outcome: str | None = None
    kept: Any = None  # for rows in memory: the user's numbers for those that were not dropped

    @property
    def logits(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def free(self) -> np.ndarray:
        free = np.ones((1, self.encoding.width + 1), bool)
        free[0, 0] = self.encoding.intercept
        return free

    def start(self) -> np.ndarray:
        """The best model with no columns, were there no offset."""
        theta, logs = np.zeros((self.logits, self.encoding.width + 1)), np.log(self.class_totals)
        if self.encoding.intercept:
            theta[:, 0] = logs[1] - logs[0] if self.logits == 1 else logs - logs.mean()
        return theta.reshape(1, -1)

    def coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The solver's centred parameters (..., parameters) as the user's coefficients and intercepts."""
        shaped = theta.reshape(*theta.shape[:-1], self.logits, -1)
        coef = shaped[..., 1:]
        intercept = shaped[..., 0] - coef @ self.rows.center
        if self.logits == 1:
            return coef[..., 0, :], intercept[..., 0]
        return coef, intercept - intercept.mean(-1, keepdims=True)

    def parameters(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        coef = np.atleast_2d(coef)
        return np.column_stack([(intercept + coef @ self.rows.center) * self.encoding.intercept, coef]).reshape(1, -1)


def problem_in_memory(x: Any, y: Any, setup: Setup) -> Problem:
    with jax_settings_for(x, y, *setup.per_row.values()):
        complete, columns = everywhere(setup, lambda: complete_rows(x, y, setup), describe_columns)
    encoding = learn_encoding(columns, complete, setup)
    with jax_settings_for(complete.x):
        chunk, tallies = everywhere(setup, lambda: checked_chunk(complete, encoding), lambda chunk: vars(chunk.tally))
    tally = total(tallies)
    classes, class_weights = choose_classes(tally, encoding, setup, chunk)
    table = chunk.numbered(classes, class_weights, cluster_numbers(tally))

    def find_bad_value() -> None:
        with jax_settings_for(table.x):
            everywhere(setup, lambda: encoding.check_finite(table.x, chunk.numbers))

    center, spread = shared_scales(table, encoding, setup)
    rows = MemoryRows(table, center, setup.device)
    problem = assemble(rows, spread, encoding, classes, class_weights, tally, setup.given, find_bad_value, setup)
    return replace(problem, outcome=complete.outcome, kept=chunk.numbers)


def everywhere(
    setup: Setup, work: Callable[[], Any], share: Callable[[Any], Any] = lambda same: same
) -> tuple[Any, list[Any]]:
    """This process's `work()`, and what `share` makes of it in every process, which must be plain data."""
    if not setup.distributed:
        own = work()
        return own, [share(own)]
    from ..rows.processes import gather

    results = []

    def shared_part() -> Any:
        results.append(work())
        return share(results[0])

    gathered = gather(shared_part)
    return results[0], gathered


def shared_scales(table: Block, encoding: Encoding, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    """One centre and spread for all processes. Without an intercept to absorb it, centring would change the model."""
    with jax_settings_for(table.x):
        return everywhere(setup, lambda: center_and_spread(table, encoding.intercept))[1][0]


def assemble(
    rows: Rows,
    spread: np.ndarray,
    encoding: Encoding,
    classes: list[Any],
    class_weights: np.ndarray | None,
    tally: Tally,
    given: dict[str, Any],
    find_bad_value: Callable[[], None],
    setup: Setup,
) -> Problem:
    if setup.distributed:
        from ..rows.processes import ProcessRows

        rows = ProcessRows(rows)
    totals = np.array([tally.classes[label] for label in classes], float)
    if class_weights is not None:
        totals, given = totals * class_weights, given | {"class_weight": True}
    return Problem(
        rows,
        np.append(1.0, spread),
        encoding,
        level_array(classes),
        totals,
        tally,
        given,
        find_bad_value,
    )
