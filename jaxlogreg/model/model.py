"""A fitted model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.frames import ByRow, Data, Groups
from ..data.policies import checked_unseen
from ..inference.fitted import Fitted
from ..runtime.devices import DeviceChoice

if TYPE_CHECKING:
    import pandas
    from sklearn.base import BaseEstimator

    from ..core import Params
    from ..display.evaluation import Evaluation
    from ..display.summary import Summary
    from ..inference.effects import Variables
    from ..inference.hypotheses import WaldTest
    from .routing import Router


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
    """What `fit` returns. It is immutable, and holds no training rows.

    For two classes `coef` is (columns,) and `intercept` a number, and they give the logit of `classes[1]`.
    For more they are (classes, columns) and (classes,). An ordinal model has (columns,) and 0, and `thresholds`.
    An aliased column's coefficient is 0.

    Example:
        >>> model = jl.fit([[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"])
        >>> model.classes.tolist(), np.exp(model.coef).round(6).tolist()
        (['no', 'yes'], [4.0])
    """

    def __repr__(self) -> str:
        return f"<Model: {self.encoding.width:,} columns, {len(self.classes):,} classes, converged={self.converged}>"

    @property
    def params(self) -> "Params":
        """The fit as the textbook core takes it, for `forward` under `jit`, `vmap` and `grad`.

        The weights are (columns,) for two classes, else (columns, classes) with a bias for each class. They are
        float64 copies, for the columns in `names`. Label k of the core is `classes[k]`, and no offset is included.

        Example:
            >>> model = jl.fit([[0], [0], [1], [1], [1], [1]], [0, 1, 0, 1, 1, 1])
            >>> round(float(jl.forward(model.params, np.ones((1, 1)))[0]), 4)
            0.75
        """
        if self.likelihood.is_ordinal:
            raise ValueError("The core has no ordinal model. Use predict_proba, or coef and thresholds.")
        if (link := self.likelihood.link_name) != "logit":
            raise ValueError(f"The core has only the logit link, and this model's is {link}. Use predict_proba.")
        self.refuse_groups("counterpart in the core", "Use predict_proba.")
        from ..core import Params

        return Params(self.coef.T.copy(), self.intercept.copy() if self.encoding.intercept else None)

    @property
    def group_effects(self) -> dict[str, "pandas.Series"]:
        """For each absorbed or random factor, what each of its levels adds to the logit. NaN for one that was dropped.

        Example:
            >>> frame = {"ward": list("aaaabbbb"), "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> jl.fit_formula("cured ~ 1 | ward", frame).group_effects["ward"].round(2).to_dict()
            {'a': -1.1, 'b': 1.1}
        """
        import pandas

        return {
            factor.name: pandas.Series(
                factor.effects, pandas.Index(factor.levels.tolist()), name="effect", copy=True
            ).rename_axis(list(factor.columns) or factor.name)
            for factor in (() if self.grouping is None else self.grouping.factors)
            if factor.levels is not None
        }

    @property
    def group_sd(self) -> dict[str, float]:
        """For each random factor, the standard deviation of its intercepts. `summary().random` has the intervals.

        Example:
            >>> frame = {"ward": list("aabbcc"), "cured": [0, 1, 0, 1, 0, 1]}
            >>> jl.fit_formula("cured ~ (1 | ward)", frame).group_sd
            {'ward': 0.0}
        """
        factors = () if self.grouping is None else self.grouping.factors
        return {factor.name: factor.sd for factor in factors if factor.sd is not None}

    def predict_proba(
        self,
        x: Data,
        offset: ByRow = None,
        device: DeviceChoice = None,
        *,
        groups: Groups = None,
        unseen: str | None = None,
    ) -> np.ndarray:
        """(rows, classes). NaN for a frame's row with a missing value, and for a row that the fit cannot determine.

        Args:
            x: rows with the training columns. A frame's are found by name, as are those of a list of dicts, and of
                one row as a dict or a Series.
            offset: added to each row's logit. A model that was fitted with one needs it, unless `x` has that column.
            device: as for `fit`.
            groups: for a conditional, absorbed or random-intercept model, each row's groups, unless `x` has those
                columns. A random factor that is left out of a dict, or a group that is new, is averaged over.
            unseen: "error", "average" or "blank", in place of the policy that the model was fitted with.

        Example:
            >>> model = jl.fit([[0], [0], [1], [1], [1], [1]], [0, 1, 0, 1, 1, 1])
            >>> model.predict_proba([[0], [1]]).round(6).tolist()
            [[0.5, 0.5], [0.25, 0.75]]
        """
        return self.with_unseen(unseen)._router.predict(x, offset, device, groups, self.likelihood.probabilities)

    def predict_log_proba(
        self,
        x: Data,
        offset: ByRow = None,
        device: DeviceChoice = None,
        *,
        groups: Groups = None,
        unseen: str | None = None,
    ) -> np.ndarray:
        """The log of `predict_proba(x, offset, device, groups, unseen)`, exact even where that rounds to zero.

        Example:
            >>> model = jl.fit([[0], [0], [1], [1], [1], [1]], [0, 1, 0, 1, 1, 1])
            >>> model.predict_log_proba([[1000]]).round(1).tolist()[0][0]
            -1098.6
        """
        return self.with_unseen(unseen)._router.predict(x, offset, device, groups, self.likelihood.log_probabilities)

    def decision_function(
        self,
        x: Data,
        offset: ByRow = None,
        device: DeviceChoice = None,
        *,
        groups: Groups = None,
        unseen: str | None = None,
    ) -> np.ndarray:
        """The logits of `predict_proba(x, offset, device, groups, unseen)`: (rows,); multinomial, (rows, classes).

        Example:
            >>> model = jl.fit([[0], [0], [1], [1], [1], [1]], [0, 1, 0, 1, 1, 1])
            >>> np.exp(model.decision_function([[0], [1]])).round(6).tolist()
            [1.0, 3.0]
        """
        return self.likelihood.for_users(logits_of(self.with_unseen(unseen), x, offset, device, groups=groups), axis=1)

    def predict(
        self,
        x: Data,
        offset: ByRow = None,
        device: DeviceChoice = None,
        *,
        groups: Groups = None,
        unseen: str | None = None,
    ) -> np.ndarray:
        """The likeliest label by `predict_proba(x, offset, device, groups, unseen)`, or None where that gives NaN.

        Example:
            >>> model = jl.fit([[0], [0], [0], [1], [1], [1]], ["no", "no", "yes", "no", "yes", "yes"])
            >>> model.predict([[0], [1]]).tolist()
            ['no', 'yes']
        """
        best = self.with_unseen(unseen)._router.predict(x, offset, device, groups, self.likelihood.likeliest, gap=-1)
        return self.labels_at(best)

    def predict_interval(
        self, x: Data, level: float = 0.95, offset: ByRow = None, *, unseen: str | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lower and upper limits for `predict_proba(x, offset, unseen=unseen)`, at the confidence `level`.

        Example:
            >>> model = jl.fit([[0], [0], [1], [1], [1], [1]], [0, 1, 0, 1, 1, 1])
            >>> low, high = model.predict_interval([[1]])
            >>> low[:, 1].round(2).tolist(), high[:, 1].round(2).tolist()
            ([0.24], [0.97])
        """
        from ..inference.intervals import probability_intervals

        self.refuse_groups("intervals for a row's probability", "Use contrast, or margins for random intercepts.")
        return probability_intervals(self.with_unseen(unseen), x, offset, level)

    def wald_test(self, hypothesis: str | Sequence[str]) -> "WaldTest":
        """A joint test under the fit's own covariance, with a `statistic`, `df` and `p_value`.

        Args:
            hypothesis: a term whose coefficients are all 0, constraints such as "a = b, c = 0", or a list of either.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> model = jl.fit_formula("cured ~ dose", frame)
            >>> model.wald_test("dose")
            WaldTest(statistic=1.81..., df=1, p_value=0.17...)
        """
        from ..inference.hypotheses import wald_test

        return wald_test(self, hypothesis)

    def contrast(
        self, variable: str, values: Iterable[object], at: Mapping[str, object] | None = None, *, level: float = 0.95
    ) -> "pandas.DataFrame":
        """The change in the logit when one variable changes, and under the logit link its odds ratio.

        Args:
            variable: its name in the data.
            values: (before, after).
            at: a value for each variable that it interacts with. A list of values gives a row for each.
            level: of the confidence interval.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> model = jl.fit_formula("cured ~ dose", frame)
            >>> model.contrast("dose", (0, 1))["odds_ratio"].round(6).tolist()
            [9.0]
        """
        from ..inference.contrasts import contrast

        return contrast(self, variable, values, dict({} if at is None else at), level)

    def margins(
        self,
        x: Data,
        variables: "Variables" = None,
        *,
        by: Groups = None,
        level: float = 0.95,
        offset: ByRow = None,
        weights: ByRow = None,
    ) -> "pandas.DataFrame":
        """The mean probability with every row set to each value of a variable: adjusted, or standardised, risks.

        Args:
            variables: a name, a list of names, or a dict from name to chosen values. None leaves the rows as they are.
            x, by, level, offset, weights: as for `marginal_effects`.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> model = jl.fit_formula("cured ~ dose", frame)
            >>> model.margins(frame, "dose")["estimate"].round(6).to_dict()
            {0: 0.25, 1: 0.75}
        """
        from ..inference.effects import Population

        return Population(self, x, by, offset, weights).margins(variables, level)

    def marginal_effects(
        self,
        x: Data,
        level: float = 0.95,
        offset: ByRow = None,
        weights: ByRow = None,
        *,
        variables: "Variables" = None,
        by: Groups = None,
        scale: str = "difference",
    ) -> "pandas.DataFrame":
        """Each original variable's effect on the probability, averaged over some rows.

        Args:
            x: the rows.
            level: of the confidence intervals.
            offset: as for `predict_proba`.
            weights: how much each row counts. By default, as the columns that held the fit's weights and trials say.
            variables: only these: a name, a list of names, or a dict from name to values such as (before, after).
            by: average within groups: a column's name, a list of names, or a value for each row.
            scale: "difference", or "ratio" for risk ratios, whose `std_error` and `z` are those of the log.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> model = jl.fit_formula("cured ~ dose", frame)
            >>> model.marginal_effects(frame)["estimate"].round(6).tolist()
            [0.5]
            >>> model.marginal_effects(frame, scale="ratio")["estimate"].round(6).tolist()
            [3.0]
        """
        from ..inference.effects import Population

        return Population(self, x, by, offset, weights).effects(variables, scale, level)

    def diagnostics(
        self, x: Data, y: "Data | ByRow" = None, *, weights: ByRow = None, trials: ByRow = None, offset: ByRow = None
    ) -> "pandas.DataFrame":
        """For each training row, its `pearson` and `deviance` residuals, `leverage` and `cooks_distance`.

        Args:
            x, y, weights, trials, offset: as for `evaluate`. A row that the fit would drop gets NaN.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> model = jl.fit_formula("cured ~ dose", frame)
            >>> model.diagnostics(frame).iloc[3].round(3).to_dict()
            {'pearson': 1.732, 'deviance': 1.665, 'leverage': 0.25, 'cooks_distance': 0.667}
        """
        from ..inference.diagnostics import diagnostics

        self.refuse_groups("leverage for each row", "For residuals, subtract predict_proba from the labels.")
        return diagnostics(self, x, y, weights, trials, offset)

    def evaluate(
        self,
        x: Data,
        y: "Data | ByRow" = None,
        *,
        weights: ByRow = None,
        trials: ByRow = None,
        offset: ByRow = None,
        level: float = 0.95,
        groups: Groups = None,
    ) -> "Evaluation":
        """How well it predicts some labelled rows: AUC, Brier score, log-loss, accuracy and calibration.

        Args:
            x: the rows, or a pair (x, y).
            y, weights, trials, offset: values or a column's name. By default, the columns that the fit used.
            level: of the AUC's interval.
            groups: as for `predict_proba`.

        Example:
            >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
            >>> model = jl.fit_formula("cured ~ dose", frame)
            >>> model.evaluate(frame).auc
            0.75
        """
        from ..display.evaluation import Evaluation
        from ..inference.outcomes import observed
        from ..inference.sample import rows_and_labels
        from ..inference.scores import Scorer

        x, y = rows_and_labels(self, x, y)
        sample, outcomes = observed(self, x, y, weights, trials, offset)
        scorer = Scorer(self.likelihood)
        if self.grouping is None and groups is None:
            scorer.add(sample.logits(), outcomes)
        else:
            from ..inference.group_logits import logits_to_score

            scorer.add(logits_to_score(sample, outcomes, x, groups), outcomes)
        return Evaluation(self, scorer, level)

    def summary(self) -> "Summary":
        """The table of coefficients, with the fit's statistics.

        Example:
            >>> print(jl.fit(*jl.read_xy("data/generated_boundary.csv")).summary())
            Logistic regression...
        """
        from ..display.summary import Summary

        return Summary(self)

    def save(self, path: str | Path) -> None:
        """Write one plain-data file at `path`, atomically. `jaxlogreg.load` reads it.

        Example:
            >>> jl.fit(*jl.read_xy("data/generated_boundary.csv")).save("model.jlm")
        """
        from .storage import write

        write(self, path)

    def to_sklearn(self) -> "BaseEstimator":
        """The same model from scikit-learn's own classes, fitted: for export to ONNX, and hosts without jaxlogreg.

        It is a `LogisticRegression`, in a `Pipeline` if columns need encoding. A model that has no equivalent there
        is refused.

        Example:
            >>> model = jl.fit([[0], [0], [1], [1], [1], [1]], [0, 1, 0, 1, 1, 1])
            >>> model.to_sklearn().predict_proba([[1]]).round(6).tolist()
            [[0.25, 0.75]]
        """
        from .export import to_sklearn

        return to_sklearn(self)

    def __getstate__(self) -> dict[str, object]:
        """Without what prediction has cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def with_unseen(self, unseen: str | None) -> "Model":
        """The same model with another policy, `unseen`, for levels that training never saw. None keeps its own.

        Example:
            >>> model = jl.fit_formula("y ~ site", {"site": list("aaabbb"), "y": [0, 0, 1, 0, 1, 1]})
            >>> model.with_unseen("average").predict_proba({"site": "c"}).round(6).tolist()
            [[0.5, 0.5]]
        """
        if unseen is None or checked_unseen(unseen) == self.encoding.unseen:
            return self
        if unseen not in self._by_policy:
            self._by_policy[unseen] = replace(self, encoding=self.encoding.with_unseen(unseen))
        return self._by_policy[unseen]

    @cached_property
    def _by_policy(self) -> dict[str, "Model"]:
        return {}

    @cached_property
    def _router(self) -> "Router":
        from .routing import Router

        return Router(self)


def logits_of(
    model: Model, x: object, offset: ByRow, device: DeviceChoice, lenient: bool = False, groups: Groups = None
) -> np.ndarray:
    """(rows, logits). If `lenient`, NaN and no error for a level or a spline's value that training never saw."""
    return model._router.predict(x, offset, device, groups, lambda z: z, lenient=lenient)


def load(path: str | Path) -> Model:
    """Open the model that `Model.save` wrote at `path`, in this release or an earlier one. Nothing in it is ever run.

    Example:
        >>> jl.fit(*jl.read_xy("data/generated_boundary.csv")).save("model.jlm")
        >>> jl.load("model.jlm")
        <Model: 2 columns, 2 classes, converged=True>
    """
    from .storage import read

    fitted = read(path)
    return Model(**{each.name: getattr(fitted, each.name) for each in fields(fitted)})
