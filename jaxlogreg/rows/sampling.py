"""A sample of rows whose weighted sums estimate those of all rows."""

import numpy as np

from ..runtime.arrays import namespace
from .blocks import StoredBlock

RARE_SHARE = 0.1  # rarer events carry most of the information, so they fill half of a sample


def sampled(table: StoredBlock, count: int) -> StoredBlock:
    """About `count` rows, the same on every run."""
    y, random = table.y[0], np.random.default_rng(0)
    xp = namespace(y)
    events = int(xp.count_nonzero(y)) if y.dtype == bool and len(table.y) == 1 else 0
    if 0 < min(events, len(y) - events) < RARE_SHARE * len(y):
        strata = [xp.flatnonzero(y), xp.flatnonzero(~y)]
        draws = [_evenly(len(stratum), count // 2, random) for stratum in strata]
        rows = np.concatenate([np.asarray(stratum.take(picks)) for stratum, (picks, _) in zip(strata, draws)])
        weights = np.concatenate([weights for _, weights in draws])
    else:
        rows, weights = _evenly(len(y), count, random)
    sample = table.take(rows)
    return sample._replace(weights=weights[None] if sample.weights is None else weights * sample.weights)


def _evenly(size: int, wanted: int, random: "np.random.Generator") -> tuple[np.ndarray, np.ndarray]:
    """One position from each of `wanted` equal stretches, so that sorted data is covered; and their weights."""
    drawn = max(1, min(size, wanted))
    picks = np.minimum((np.arange(drawn) + random.random(drawn)) * (size / drawn), size - 1)
    return picks.astype(np.intp), np.full(drawn, size / drawn)
