"""Independent answers and shared data. Nothing here calls the package."""

import numpy as np
from scipy import sparse, stats
from scipy.optimize import brentq, linprog
from scipy.special import logsumexp, softmax

# The table T: one 0/1 column, with 1 event in 4 and 3 in 4.
TX, TY = np.repeat([[0.0], [1.0]], 4, axis=0), np.array([0, 0, 0, 1, 0, 1, 1, 1])
T_ESTIMATE, T_ERROR = np.array([-np.log(3), np.log(9)]), np.sqrt([4 / 3, 8 / 3])


def generated(rows=300, columns=4, classes=2, seed=0, raw=False, strength=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1)) * rng.normal(size=columns)
    z = x @ rng.normal(size=(columns, classes)) * strength / np.sqrt(2 * columns)
    y = (z + rng.gumbel(size=z.shape)).argmax(1)
    return ((x + rng.uniform(-5, 5, columns)) * 10 ** rng.uniform(-1, 3, columns) if raw else x), y


def all_logits(x, coef, intercept, offset=None):
    z = x @ np.atleast_2d(coef).T + intercept
    z = z if offset is None else z + np.reshape(offset, z.shape)
    return np.column_stack([np.zeros(len(z)), z]) if z.shape[1] == 1 else z


def objective(x, y, coef, intercept, alpha=0.0, weights=1.0, offset=None):
    z = all_logits(x, coef, intercept, offset)
    return (weights * logsumexp(z - z[np.arange(len(y)), y][:, None], axis=1)).sum() + alpha / 2 * np.sum(coef**2)


def loss_gradient(x, y, coef, intercept, weights=1.0, offset=None):
    """With respect to the coefficients, and to the intercept."""
    z = all_logits(x, coef, intercept, offset)
    residual = (softmax(z, axis=1) - np.eye(z.shape[1])[y]) * np.reshape(weights, (-1, 1))
    residual = residual[:, 1] if np.ndim(coef) == 1 else residual
    return residual.T @ x, residual.sum(0)


def newton(x, y, alpha=0.0, weights=1.0, offset=None):
    """Coefficients and intercepts by textbook damped Newton on standardised columns."""
    x = x.toarray() if sparse.issparse(x) else np.asarray(x, float)
    mean, spread = np.median(x, axis=0), x.std(0) + (x.std(0) == 0)
    design = np.column_stack([np.ones(len(x)), (x - mean) / spread])
    logits = 1 if y.max() == 1 else y.max() + 1
    ridge = np.tile(np.append(0, alpha / spread**2), logits)
    weights = np.broadcast_to(weights, len(x))

    def value(theta):
        return objective(design, y, theta, 0, 0, weights, offset) + ridge @ theta.ravel() ** 2 / 2

    theta = np.zeros((logits, design.shape[1]))
    for _ in range(200):
        p = softmax(all_logits(design, theta, 0, offset), axis=1)[:, -logits:]
        gradient = (((p - np.eye(y.max() + 1)[y][:, -logits:]).T * weights) @ design).ravel() + ridge * theta.ravel()
        blocks = [
            [design.T * (weights * p[:, k] * ((k == m) - p[:, m])) @ design for m in range(logits)]
            for k in range(logits)
        ]
        hessian = np.block(blocks) + np.diag(ridge)
        scale = (hessian.diagonal() + 1e-300) ** -0.5
        step = scale * np.linalg.lstsq(hessian * scale * scale[:, None], gradient * scale, rcond=1e-14)[0]
        length, before = 1.0, value(theta)
        while value(theta - length * step.reshape(theta.shape)) > before * (1 + 1e-13):
            length /= 2
        theta = theta - length * step.reshape(theta.shape)
        if gradient @ step < 1e-17 * before:
            break
    coef = theta[:, 1:] / spread
    intercept = theta[:, 0] - coef @ mean
    return (coef[0], intercept[0]) if logits == 1 else (coef - coef.mean(0), intercept - intercept.mean())


def excess(model, x, y, alpha=0.0, **options):
    """How far above the optimum a model's objective is, relatively."""
    best = objective(x, y, *newton(x, y, alpha, **options), alpha, **options)
    return objective(x, y, model.coef, model.intercept, alpha, **options) / best - 1


def is_separated(x, y):
    """By linear programming: can some margin grow while none shrinks?"""
    design, classes = np.column_stack([np.ones(len(x)), x]), np.eye(y.max() + 1)
    margins = np.array([np.kron(classes[own] - other, row) for row, own in zip(design, y) for other in classes])
    return -linprog(-margins.sum(0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-7


def kkt_violation(x, y, coef, intercept, alpha, l1_ratio, factors=1.0, lower=-np.inf, upper=np.inf, **options):
    """How far a proximal gradient step would move any coefficient, in units of the gradient."""
    gradient, by_intercept = loss_gradient(x, y, coef, intercept, **options)
    gradient = gradient + alpha * (1 - l1_ratio) * factors * coef
    moved = coef - 1e-6 * gradient
    moved = np.clip(np.sign(moved) * np.maximum(abs(moved) - 1e-6 * alpha * l1_ratio * factors, 0), lower, upper)
    return max(abs(moved - coef).max() / 1e-6, abs(by_intercept).max())


def limits_under_separation(x, y):
    """For the intercept and each column, class by class against the first: 0 if finite, else +-inf, or NaN if open.

    Linear programs find the margins that can grow, then how far each coefficient can go while all of those do.
    """
    design, classes = np.column_stack([np.ones(len(x)), x]), np.eye(y.max() + 1)[:, 1:]
    pairs = [(row, own, other) for row, own in zip(design, y) for other in range(len(classes)) if other != own]
    margins = np.array([np.kron(classes[own] - classes[other], row) for row, own, other in pairs])
    count, size = margins.shape
    gains, free = np.append(np.zeros(size), -np.ones(count)), [(None, None)] * size
    growing = linprog(gains, np.hstack([-margins, np.eye(count)]), np.zeros(count), bounds=free + [(0, 1)] * count)
    least = np.round(growing.x[size:])

    def can_reach(place, sign):
        bounds = [*free[:place], (1, None) if sign > 0 else (None, -1), *free[place + 1 :]]
        return linprog(np.zeros(size), -margins, -least, bounds=bounds).success

    meanings = {(False, False): 0.0, (True, False): np.inf, (False, True): -np.inf, (True, True): np.nan}
    return np.array([meanings[can_reach(place, 1), can_reach(place, -1)] for place in range(size)])


class Textbook:
    """An unpenalised fit and its inference, straight from the formulas, by Fisher scoring on standardised columns.

    Each row is one observation: repeat it for a frequency weight. `weights` are sampling weights. Parameters run
    class by class against the first, with the intercept in front. `firth` and leverages are for two classes.
    """

    def __init__(self, x, y, offset=None, weights=1.0, firth=False):
        self.y, self.weights, self.firth, self.others = y, np.broadcast_to(weights, len(y)), firth, y.max()
        self.offset = all_logits(x[:, :0], np.zeros((1 if y.max() == 1 else y.max() + 1, 0)), 0, offset)
        self.design = np.column_stack([np.ones(len(x)), (x - x.mean(0)) / x.std(0)])
        unscaling = np.diag(np.append(1, 1 / x.std(0)))
        unscaling[0, 1:] = -x.mean(0) / x.std(0)
        self.to_raw = np.kron(np.eye(self.others), unscaling)
        self.theta = self._optimum(np.zeros(len(self.to_raw)))
        self.estimates = self.to_raw @ self.theta

    def logits(self, theta):
        return self.offset + np.pad(self.design @ theta.reshape(self.others, -1).T, ((0, 0), (1, 0)))

    def loss(self, theta):
        z = self.logits(theta)
        return self.weights @ (logsumexp(z, axis=1) - z[np.arange(len(z)), self.y])

    def _value(self, theta):
        penalty = -np.linalg.slogdet(self._information(theta))[1] / 2 if self.firth else 0
        return self.loss(theta) + penalty

    def _probabilities(self, theta):
        return softmax(self.logits(theta), axis=1)[:, 1:]

    def _information(self, theta):
        p, others = self._probabilities(theta), range(self.others)
        variances = [[self.weights * p[:, k] * ((k == m) - p[:, m]) for m in others] for k in others]
        return np.block([[self.design.T * variance @ self.design for variance in row] for row in variances])

    def _leverages(self, theta):
        p, inverse = self._probabilities(theta), np.linalg.inv(self._information(theta))
        return self.weights[:, None] * p * (1 - p) * (self.design @ inverse * self.design).sum(1, keepdims=True)

    def _scores(self, theta):
        p = self._probabilities(theta)
        residuals = self.weights[:, None] * (np.eye(self.others + 1)[self.y, 1:] - p)
        if self.firth:
            residuals += self._leverages(theta) * (0.5 - p)
        return (residuals[:, :, None] * self.design[:, None]).reshape(len(p), -1)

    def _optimum(self, theta, places=(), values=0.0):
        """The best parameters among those whose raw coefficients at `places` equal `values`."""
        held = self.to_raw[list(places)]
        for _ in range(100):
            system = np.block([[self._information(theta), held.T], [held, np.zeros((len(held), len(held)))]])
            step = np.linalg.solve(system, np.append(self._scores(theta).sum(0), values - held @ theta))[: len(theta)]
            theta = theta + step
            if abs(step).max() < 1e-10:
                return theta
        raise AssertionError("The oracle did not converge.")

    def null_fit(self):
        """The parameters of the fit with only intercepts."""
        slopes = np.flatnonzero(np.arange(len(self.theta)) % self.design.shape[1])
        return self._optimum(np.zeros(len(self.theta)), slopes)

    def errors(self, kind="model", cluster=None):
        """Standard errors. `kind` is "model", "survey" or "HC0" to "HC3"."""
        covariance = bread = np.linalg.inv(self._information(self.theta))
        if kind != "model":
            scores, rows = self._scores(self.theta), len(self.y)
            factor = {"HC1": rows / (rows - len(bread)), "survey": rows / (rows - 1)}.get(kind, 1)
            if kind in ("HC2", "HC3"):
                scores = scores / (1 - self._leverages(self.theta)) ** {"HC2": 0.5, "HC3": 1}[kind]
            if cluster is not None:
                scores = np.array([scores[cluster == each].sum(0) for each in np.unique(cluster)])
                factor *= len(scores) / (len(scores) - 1)
            covariance = factor * bread @ scores.T @ scores @ bread
        return np.sqrt(np.diag(self.to_raw @ covariance @ self.to_raw.T))

    def likelihood_ratio(self, place, value=0.0):
        """The statistic of the test that one coefficient equals `value`."""
        return 2 * (self._value(self._optimum(self.theta, [place], value)) - self._value(self.theta))

    def profile_intervals(self, level=0.95):
        """(parameters, 2): the values that the likelihood-ratio test only just accepts."""
        critical = stats.chi2.ppf(level, 1)

        def end(place, reach):
            def excess_at(share):
                return self.likelihood_ratio(place, self.estimates[place] + share * reach) - critical

            return self.estimates[place] + reach * brentq(excess_at, 0.5, 1.5, xtol=1e-9)

        margins = np.sqrt(critical) * self.errors()
        return np.array([[end(place, -margin), end(place, margin)] for place, margin in enumerate(margins)])
