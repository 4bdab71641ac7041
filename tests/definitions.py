"""Each model's objective and standard errors under any options, straight from the docs' formulas.

Derivatives are central differences. Nothing here calls the package.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logsumexp, ndtr, softmax

GROUPS, GROUP_SIZE = 12, 20
COLUMNS = ["a", "b", "c"]
CDFS = {"logit": expit, "probit": ndtr, "cloglog": lambda z: -np.expm1(-np.exp(z))}
POINTS, POINT_WEIGHTS = hermegauss(150)
STEP = 1e-4


def _table() -> pd.DataFrame:
    """Sorted by group. Its numbers are multiples of 1/64, which float32 and text both hold exactly."""
    rng, rows = np.random.default_rng(1), GROUPS * GROUP_SIZE
    row = np.arange(rows)
    table = pd.DataFrame(np.round(rng.normal([0, 2, 0], [1, 3, 0.5], (rows, 3)) * 64) / 64, columns=[*"ab", "shift"])
    table["c"], table["group"] = 1.0 * (rng.random(rows) < 0.4), row // GROUP_SIZE
    z = table.a - 0.2 * table.b + 0.4 * table.c + 0.6 * rng.normal(size=GROUPS)[table.group]
    table["event"] = 1 * (z + rng.logistic(size=rows) > 0)
    table["grade"] = np.digitize(z + rng.logistic(size=rows), [-1, 0.7])
    table["tries"] = 2 + row % 4
    table["successes"] = rng.binomial(table.tries, expit(z))
    table["share"] = np.round(expit(z + rng.normal(size=rows)) * 64) / 64
    table["copies"], table["group_copies"] = rng.integers(0, 4, rows), table.group % 3 + 1
    table["sampling"], table["region"] = 0.5 + row % 7 / 2, table.group % 3
    table["gappy"] = table.a.mask(row % 11 == 3)
    return table


TABLE = _table()


def differences(function, theta):
    """The derivatives of an array by each parameter, on a last axis."""
    moves = STEP * np.eye(len(theta))
    return np.stack([function(theta + move) - function(theta - move) for move in moves], axis=-1) / (2 * STEP)


@dataclass(frozen=True)
class Definition:
    """Of the fit of `label` on `columns` under `fit`'s options, which give each per-row value as a column's name.

    Its parameters are the coefficients, and then the intercepts, the thresholds or the absorbed effects. A random
    intercept's standard deviation comes last.
    """

    table: pd.DataFrame
    columns: list[str]
    label: str
    options: dict
    drawn: np.ndarray | int = 1  # how often a resample holds each row. Medians and scales still come from all rows.

    def _per_row(self, role, default):
        name = self.options.get(role)
        return np.full(len(self.table), default) if name is None else self.table[name].to_numpy()

    @cached_property
    def kind(self):
        special = [name for name in ("ordinal", "conditional", "absorb", "random") if name in self.options]
        return special[0] if special else "multinomial" if self.label == "grade" else "binary"

    @cached_property
    def _is_complete(self):
        return self.table[self.columns].notna().all(axis=1).to_numpy() | (self.options.get("missing") == "impute")

    @cached_property
    def repeats(self):
        return self._per_row("weights", 1) * self._is_complete

    @cached_property
    def x(self):
        x = self.table[self.columns].to_numpy()
        gaps = np.isnan(x)
        medians = np.nanmedian(np.repeat(x, self.repeats * self._per_row("trials", 1), axis=0), axis=0)
        filled = np.where(gaps, medians, x)
        return np.hstack([filled, gaps[:, gaps.any(0)]]) if self.options.get("missing") == "impute" else filled

    @cached_property
    def _counts(self):
        """(rows, classes): what one copy of each row holds of each class."""
        y = self.table[self.label].to_numpy()
        return np.eye(3)[y] if self.label == "grade" else np.column_stack([self._per_row("trials", 1) - y, y])

    @cached_property
    def _weights(self):
        """Of one copy of each row: its survey weight times its class's."""
        factors = self.options.get("class_weight", {})
        if factors == "balanced":
            totals = self._unit_repeats @ self._counts
            factors = dict(enumerate(totals.mean() / totals))
        by_class = np.array([factors.get(label, 1) for label in range(self._counts.shape[1])])
        return self._per_row("survey_weights", 1.0) * (self._counts @ by_class if factors else 1)

    @cached_property
    def _offset(self):
        return self._per_row("offset", 0.0)

    @cached_property
    def _groups(self):
        return self.table.group.to_numpy()

    @cached_property
    def _coefficients(self):
        return self.x.shape[1] * (3 if self.kind == "multinomial" else 1)

    def parameters(self, model):
        if self.kind == "ordinal":
            rest = model.thresholds
        elif self.kind == "absorb":
            (effects,) = model.group_effects.values()
            rest = effects.rename(int).sort_index()  # the command line reads them as text
        else:
            rest = model.intercept if self.kind != "conditional" and self.options.get("intercept", True) else []
        deviations = list(model.group_sd.values()) if self.kind == "random" else []
        return np.concatenate([np.ravel(model.coef), np.ravel(rest), deviations])

    def _logits(self, theta):
        coef, rest = np.split(theta[:-1] if self.kind == "random" else theta, [self._coefficients])
        if self.kind == "multinomial":
            return self.x @ coef.reshape(3, -1).T + (rest if len(rest) else 0)
        z = self.x @ coef + self._offset
        if self.kind == "ordinal":
            return rest - z[:, None]
        return z + (rest[self._groups] if self.kind == "absorb" else rest.sum())

    def _chances(self, z):
        """With the classes on a last axis."""
        if self.kind == "multinomial":
            return softmax(z, axis=-1)
        below = CDFS[self.options.get("link", "logit")](z)
        if self.kind == "ordinal":
            return np.diff(below, prepend=0, append=1).clip(1e-300)
        return np.stack([1 - below, below], axis=-1).clip(1e-300)

    def probabilities(self, theta):
        """(rows, classes), for a model that is neither conditional nor random."""
        return self._chances(self._logits(theta))

    def _losses(self, theta):
        """Of one copy of each independent unit: a row, a stratum or a random intercept's group."""
        z = self._logits(theta)
        if self.kind == "conditional":
            z, events = np.where(self._is_complete, z, -1e3), self._counts[:, 1] * self._is_complete
            z, events = z.reshape(GROUPS, -1), events.reshape(GROUPS, -1)
            ways = np.eye(1, GROUP_SIZE + 1).repeat(GROUPS, axis=0)  # summed odds of the sets of each size
            for odds in np.exp(z).T:
                ways[:, 1:] += odds[:, None] * ways[:, :-1]
            return np.log(ways[np.arange(GROUPS), events.sum(1).astype(int)]) - (z * events).sum(1)
        if self.kind == "random":
            logs = np.log(self._chances(z[:, None] + theta[-1] * POINTS))
            by_row = (logs * (self._counts * self.repeats[:, None])[:, None]).sum(-1)
            by_group = by_row.reshape(GROUPS, GROUP_SIZE, -1).sum(1)
            return -logsumexp(by_group, b=POINT_WEIGHTS / POINT_WEIGHTS.sum(), axis=1)
        return -self._weights * (self._counts * np.log(self._chances(z))).sum(1)

    @cached_property
    def _unit_repeats(self):
        if self.kind == "conditional":
            return self._per_row("weights", 1)[::GROUP_SIZE]
        return np.ones(GROUPS) if self.kind == "random" else self.repeats * self.drawn

    def loss(self, theta):
        return self._unit_repeats @ self._losses(theta)

    def log_loss(self, theta):
        """The mean over trials, in which class weights play no part."""
        counts = self._counts * (self._unit_repeats * self._per_row("survey_weights", 1.0))[:, None]
        return -(counts * np.log(self.probabilities(theta))).sum() / counts.sum()

    def _information(self, theta):
        if self.kind in ("ordinal", "conditional", "random"):  # observed
            return differences(lambda near: differences(self.loss, near), theta)
        slopes = differences(self.probabilities, theta)
        weights = self._unit_repeats * self._weights * self._counts.sum(1)
        return np.einsum("nk,nkp,nkq->pq", weights[:, None] / self.probabilities(theta), slopes, slopes)

    def excess(self, model):
        """The most by which moving any one parameter lowers the objective, as a share of it."""
        theta, options = self.parameters(model), self.options
        alpha, l1_ratio = options.get("alpha", 0), options.get("l1_ratio", 0)

        def by_parameter(by_column, others):
            values = np.resize(np.broadcast_to(by_column, self.x.shape[1]), self._coefficients)
            return np.append(values, np.full(len(theta) - self._coefficients, others))

        scales = 1.0
        if options.get("standardize"):
            counted = self.repeats * self._per_row("trials", 1) * self._per_row("survey_weights", 1.0)
            scales = np.sqrt(np.cov(self.x.T, aweights=counted, ddof=0).diagonal())
        factors = np.array([options.get("penalty_factors", {}).get(name, 1) for name in model.names])
        ridge = by_parameter(alpha * (1 - l1_ratio) * factors * scales**2, 0)
        lasso = by_parameter(alpha * l1_ratio * factors * scales, 0)
        lower, upper = options.get("bounds", (-np.inf, np.inf))
        lower, upper = by_parameter(lower, -np.inf), by_parameter(upper, np.inf)
        assert ((lower <= theta) & (theta <= upper)).all()

        def smooth(near):
            firth = -np.linalg.slogdet(self._information(near))[1] / 2 if options.get("firth") else 0
            return self.loss(near) + ridge @ near**2 / 2 + firth

        moves, here = 10 * STEP * np.eye(len(theta)), smooth(theta)
        up, down = (np.array([smooth(theta + sign * move) for move in moves]) for sign in (1, -1))
        slope, curvature = (up - down) / (20 * STEP), (up + down - 2 * here) / (10 * STEP) ** 2
        target = theta - slope / curvature
        best = np.clip(np.sign(target) * np.maximum(abs(target) - lasso / curvature, 0), lower, upper)
        changes = slope * (best - theta) + curvature * (best - theta) ** 2 / 2 + lasso * (abs(best) - abs(theta))
        return -changes.min() / (here + lasso @ abs(theta))

    def errors(self, model):
        """Of the coefficients; for three classes, of the second's and the third's less the first's."""
        theta = self.parameters(model)
        bread = np.linalg.pinv(self._information(theta), rcond=1e-9, hermitian=True)
        parameters = np.linalg.matrix_rank(bread, rtol=1e-9, hermitian=True)
        middle = self._middle(differences(self._losses, theta), parameters)
        covariance = bread if middle is None else bread @ middle @ bread
        picked = np.eye(len(theta))[: self._coefficients]
        if self.kind == "multinomial":
            first, *others = np.split(picked, 3)
            picked = np.vstack([each - first for each in others])
        if self.options.get("cov") == "quasi":
            expected = self.probabilities(theta) * self._counts.sum(1, keepdims=True)
            pearson = self.repeats @ ((self._counts - expected) ** 2 / expected).sum(1)
            covariance = covariance * pearson / (self.repeats.sum() - parameters)
        return np.sqrt((picked @ covariance @ picked.T).diagonal())

    def _middle(self, scores, parameters):
        """Of the sandwich, or None for the model's own errors."""
        options, repeats = self.options, self._unit_repeats
        cov, rows = options.get("cov"), repeats.sum()
        factor = (rows - 1) / (rows - parameters) if cov == "HC1" else 1

        def by_unit(name):
            return self.table[name].to_numpy()[:: GROUP_SIZE if self.kind == "conditional" else 1]

        def between(chosen):
            """How the totals of the sampling units vary, among the chosen rows."""
            if "cluster" in options:
                totals = pd.DataFrame(scores * repeats[:, None])[chosen].groupby(by_unit(options["cluster"])[chosen])
                totals = totals.sum().to_numpy()
            else:
                totals = np.repeat(scores[chosen], repeats[chosen], axis=0)
                lost = self._per_row("weights", 1)[chosen].sum() - len(totals) if "strata" in options else 0
                totals = np.pad(totals, ((0, lost), (0, 0)))
            return len(totals) * np.cov(totals.T)

        if "strata" in options:
            strata = by_unit(options["strata"])
            return sum(between(strata == each) for each in np.unique(strata))
        if "cluster" in options or (cov is None and {"survey_weights", "class_weight"} & options.keys()):
            return factor * between(np.ones(len(scores), bool))
        if cov in ("HC0", "HC1") or (cov is None and options.get("proportions")):
            return (rows / (rows - parameters) if cov == "HC1" else 1) * (scores.T * repeats) @ scores
        return None
