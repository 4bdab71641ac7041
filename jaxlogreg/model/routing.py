"""The route that a prediction takes: one row's short cut, or the frame's encoder; and then the row's groups."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..data.frames import ByRow, Groups
from ..data.requests import as_columns, single_row
from ..inference.fitted import Fitted, among_gaps
from ..runtime.devices import DeviceChoice
from .prediction import Finish, finished

if TYPE_CHECKING:
    from .one_row import RowScorer


class Router:
    """It keeps what a model's first prediction builds for later ones."""

    def __init__(self, model: Fitted) -> None:
        self._model = model
        # Which rows an aliased fit determines is found from its own columns, so those have to be built.
        self._needs_own_columns = model.statistics.aliased_combinations is not None

    def predict(
        self,
        x: object,
        offset: ByRow,
        device: DeviceChoice,
        groups: Groups,
        finish: Finish,
        gap: float = np.nan,
        lenient: bool = False,
    ) -> np.ndarray:
        """`finish(logits)`, with `gap` for a row that has none."""
        model = self._model
        if not isinstance(x, np.ndarray):
            if device is None and groups is None and (z := self._logits_of_row(x, offset)) is not None:
                return finish(z)
            x = as_columns(x, model.encoding.input_names)
        if model.grouping is None and groups is None:
            return self._without_groups(x, offset, device, finish, gap, lenient)
        from ..inference.group_logits import with_groups

        z = self._without_groups(x, offset, device, lambda z: z, np.nan, lenient)
        z = with_groups(model, z, x, groups, lenient)
        is_known = ~np.isnan(z[:, 0])
        return among_gaps(finish(z[is_known]), is_known, len(z), gap)

    def _without_groups(
        self, x: object, offset: ByRow, device: DeviceChoice, finish: Finish, gap: float, lenient: bool
    ) -> np.ndarray:
        widened = self._widened
        design = self._model.determined(widened.design(x, offset, lenient, compact=not self._needs_own_columns))
        return design.spread_out(finished(widened.encoding, design, widened.by_logit, finish, device), gap)

    def _logits_of_row(self, x: object, offset: ByRow) -> np.ndarray | None:
        """None unless `x` is one ordinary row."""
        row = single_row(x, self._model.encoding.input_names)
        if row is None or self._row_scorer is None or (z := self._row_scorer.logits(row)) is None:
            return None
        source = self._model.per_row.get("offset") if offset is None else offset
        if source is not None:
            value = row.get(source) if isinstance(source, str) else source
            if isinstance(value, bool) or not isinstance(value, int | float):  # True stands for values that were passed
                return None
            if z.size > 1 or not np.isfinite(value):
                return None
            z = z + value
        if self._model.grouping is None:
            return z
        from .one_row import with_groups_of_row

        return with_groups_of_row(self._model, z, row)

    @cached_property
    def _widened(self) -> Fitted:
        """With a level for each average, so that rows which need one stay sparse."""
        model = self._model
        if self._needs_own_columns:
            return model
        encoding, coef = model.encoding.with_average_levels(model.coef)
        return model if encoding is model.encoding else replace(model, encoding=encoding, coef=coef)

    @cached_property
    def _row_scorer(self) -> "RowScorer | None":
        if self._needs_own_columns or not self._model.encoding.by_name:
            return None
        encoding = self._widened.encoding.as_terms
        if not all(factor.expression.is_storable for factor in encoding.factors.values()):
            return None
        from .one_row import RowScorer

        return RowScorer(encoding, self._widened.by_logit)
