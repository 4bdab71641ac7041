"""Counts of the rows that a fit was given."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from .columns import merged_totals


@dataclass
class Tally:
    """What a model's statistics need to know about the rows, added up over chunks and processes."""

    rows: int = 0
    observations: float = 0.0  # rows, each counted as often as its frequency weight says
    stored_rows: int = 0  # those of zero weight too
    dropped: int = 0
    saturated_loss: float = 0.0  # of a model that fits each group of trials exactly
    log_choices: float = 0.0  # the binomial coefficients' part of the log-likelihood
    classes: dict[Any, float] = field(default_factory=dict)
    clusters: dict[Any, float] = field(default_factory=dict)
    missing: dict[Any, float] = field(default_factory=dict)  # by column

    def add(self, other: "Tally") -> None:
        for name in ("rows", "observations", "stored_rows", "dropped", "saturated_loss", "log_choices"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.classes = merged_totals(self.classes, other.classes)
        for mine, theirs in ((self.clusters, other.clusters), (self.missing, other.missing)):
            for key, count in theirs.items():  # in place: there may be millions of clusters
                mine[key] = mine.get(key, 0) + count


def total(fields: list[dict[str, Any]]) -> Tally:
    """The sum of every process's tally, each sent as its `vars`."""
    tallies = [Tally(**each) for each in fields]
    for other in tallies[1:]:
        tallies[0].add(other)
    check_enough_rows(tallies[0])
    return tallies[0]


def cluster_numbers(tally: Tally) -> dict[Any, int]:
    return {cluster: index for index, cluster in enumerate(each for each, weight in tally.clusters.items() if weight)}


def check_enough_rows(tally: Tally) -> None:
    if tally.dropped > tally.stored_rows:
        worst = ", ".join(f"{name!r} in {count:,}" for name, count in Counter(tally.missing).most_common(5))
        raise ValueError(
            f"Missing values would drop {tally.dropped:,} of {tally.dropped + tally.stored_rows:,} rows ({worst}). "
            "Leave out the worst columns, or fill in or drop those rows yourself."
        )
    if not tally.stored_rows:
        raise ValueError("The data is empty: there are no rows to fit.")
    if not tally.rows:
        raise ValueError("Every row has a weight of zero, so there is nothing to fit. Give some a positive weight.")
