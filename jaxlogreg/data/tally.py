"""Counts of the rows that a fit was given."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .columns import merged_totals


@dataclass(eq=False, repr=False)
class Tally:
    """What a model's statistics need to know about the rows, added up over chunks and processes."""

    rows: int = 0
    observations: float = 0.0  # rows, each counted as often as its frequency weight says
    stored_rows: int = 0  # those of zero weight too
    dropped: int = 0
    saturated_loss: float = 0.0  # of a model that fits each group of trials exactly
    log_choices: float = 0.0  # the binomial coefficients' part of the log-likelihood
    classes: dict[Any, float] = field(default_factory=dict)
    class_counts: dict[Any, float] = field(default_factory=dict)  # the same, without survey weights
    clusters: dict[Any, float] = field(default_factory=dict)  # with strata, the cells of `survey.py`
    sampled: dict[Any, float] = field(default_factory=dict)  # the rows of those cells, dropped ones too
    clusters_are_crossed: bool = False  # each is then a tuple, with its cluster in each of several groupings
    missing: dict[str, int] = field(default_factory=dict)  # by column
    values_seen: np.ndarray | None = None  # `indicators.Values` for each variable

    def add(self, other: "Tally") -> None:
        for name in ("rows", "observations", "stored_rows", "dropped", "saturated_loss", "log_choices"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.classes = merged_totals(self.classes, other.classes)
        self.class_counts = merged_totals(self.class_counts, other.class_counts)
        self.clusters_are_crossed |= other.clusters_are_crossed
        seen = [each for each in (self.values_seen, other.values_seen) if each is not None]
        self.values_seen = np.max(seen, axis=0) if seen else None
        self.missing = dict(Counter(self.missing) + Counter(other.missing))
        for totals, more in ((self.clusters, other.clusters), (self.sampled, other.sampled)):
            for cluster, weight in more.items():  # in place: there may be millions
                totals[cluster] = totals.get(cluster, 0) + weight


def total(fields: Sequence[Mapping[str, Any]]) -> Tally:
    """The sum of every process's tally, each sent as its `vars`."""
    tallies = [Tally(**each) for each in fields]
    for other in tallies[1:]:
        tallies[0].add(other)
    check_enough_rows(tallies[0])
    return tallies[0]


def cluster_numbers(tally: Tally) -> dict[Any, int]:
    return {cluster: index for index, cluster in enumerate(each for each, weight in tally.clusters.items() if weight)}


def cluster_groupings(tally: Tally) -> np.ndarray:
    """(ways, cells): for each of the clusters that `cluster_numbers` counts, its group in each way of clustering."""
    cells = list(cluster_numbers(tally))
    if not tally.clusters_are_crossed:
        return np.arange(len(cells))[None]
    groupings = []
    for members in zip(*cells):
        numbers = {member: number for number, member in enumerate(dict.fromkeys(members))}
        groupings.append([numbers[member] for member in members])
    return np.array(groupings)


def check_enough_rows(tally: Tally) -> None:
    if tally.dropped > tally.stored_rows:
        worst = ", ".join(f"{name!r} in {count:,}" for name, count in Counter(tally.missing).most_common(5))
        raise ValueError(
            f"Missing values would drop {tally.dropped:,} of {tally.dropped + tally.stored_rows:,} rows ({worst}). "
            'Leave out the worst columns, or keep the rows with missing="impute" (--drop and --impute on the command '
            "line), or fill in or drop those rows yourself."
        )
    if not tally.stored_rows:
        raise ValueError("The data is empty: there are no rows to fit.")
    if not tally.rows:
        raise ValueError("Every row has a weight of zero, so there is nothing to fit. Give some a positive weight.")
