"""Generated data. Logits have standard deviation 2 and mean -1."""

import numpy as np
from scipy import sparse


def labels(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    logits = 2 * (logits - logits.mean(0)) / logits.std(0) - 1
    if logits.shape[1] == 1:
        return (logits[:, 0] + rng.logistic(size=len(logits)) > 0).astype(int)
    return (logits + rng.gumbel(size=logits.shape)).argmax(1)


def dense(rows: int, columns: int, kind: str, classes: int = 2, dtype: type = np.float64, seed: int = 0):
    """iid: standard normal. corr: plus four shared factors. raw: corr, scaled and shifted as real tables are."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, columns))
    if kind != "iid":
        x += rng.standard_normal((rows, 4)) @ rng.standard_normal((4, columns))
    y = labels(x @ rng.standard_normal((columns, 1 if classes == 2 else classes)), rng)
    if kind == "raw":
        x += rng.uniform(-5, 5, columns) * x[:10_000].std(0)
        x *= 10 ** rng.uniform(-1, 3, columns)
    return x.astype(dtype, copy=False), y


def counts(rows: int, columns: int, seed: int = 0):
    """Log-normal columns with scales from 1 to 8,000, as in raw gene counts. Twenty of them matter."""
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=(rows, columns))
    y = labels(x[:, rng.choice(columns, 20)] @ rng.standard_normal((20, 1)), rng)
    return x * np.geomspace(1, 8000, columns), y


def text(rows: int, columns: int, words: int = 50, classes: int = 2, seed: int = 0):
    """Tf-idf rows of unit length, with Zipf's law for the words."""
    rng = np.random.default_rng(seed)
    frequency = 1 / (np.arange(columns) + 10.0)
    chosen = rng.choice(columns, rows * words, p=frequency / frequency.sum()).astype(np.int32)
    x = sparse.csr_array((np.ones(len(chosen)), chosen, np.arange(rows + 1, dtype=np.int32) * words), (rows, columns))
    x.sum_duplicates()
    x.data *= 1 + np.log((1 + rows) / (1 + np.bincount(x.indices, minlength=columns)))[x.indices]
    x.data /= np.repeat(np.sqrt(x.multiply(x).sum(1)), np.diff(x.indptr))
    return x, labels(x @ rng.standard_normal((columns, 1 if classes == 2 else classes)), rng)


def objective(x, y, coef, intercept, alpha: float, l1_ratio: float = 0.0) -> float:
    """In float64, by a route that shares nothing with any contender."""
    from scipy.special import logsumexp

    coef = np.atleast_2d(coef).astype(float)
    z = x @ coef.T + np.ravel(intercept)
    z = np.column_stack([np.zeros(len(z)), z]) if z.shape[1] == 1 else z
    loss = (logsumexp(z, axis=1) - z[np.arange(len(y)), y]).sum()
    return loss + alpha * (l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) / 2 * (coef**2).sum())
