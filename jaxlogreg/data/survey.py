"""A stratified survey's design: which sampling units each stratum has.

A unit is a cluster within a stratum, so clusters may be numbered afresh in each. Without clusters it is a row.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..runtime.errors import listed
from .columns import Coded, Frame, Level, Totals, as_coded, combined
from .tally import Tally, cluster_numbers


def cells_of(columns: Frame) -> Coded:
    """Each row's stratum, or its pair of stratum and cluster."""
    return as_coded(combined([columns[role] for role in ("strata", "cluster") if role in columns]))


def sampled_cells(columns: Frame) -> Totals:
    """How many rows were sampled in each cell.

    Rows that the fit leaves out, for a missing value or a survey weight of zero, count: they were drawn all the same.
    """
    if "strata" not in columns:
        return {}
    copies = columns.get("weights")
    copies = np.nan_to_num(copies).clip(0) if isinstance(copies, np.ndarray) else None  # they are checked later
    return {cell: rows for cell, rows in cells_of(columns).totals(copies).items() if rows}


class Strata(NamedTuple):
    """Those with a row in the fit."""

    of_cell: np.ndarray  # the stratum of each cell that `cluster_numbers` counts
    sizes: np.ndarray  # each one's number of sampled units
    units: float  # with a row in the fit
    has_clusters: bool

    def degrees(self, parameters: int) -> float:
        """As in R's svyglm: the design's degrees of freedom, less one for each parameter but the first."""
        return max(self.units - len(self.sizes) + 1 - parameters, 0)


def strata_of(tally: Tally, has_clusters: bool) -> Strata:
    cells = list(cluster_numbers(tally))
    members: list[Level] = [cell[0] for cell in cells] if has_clusters else cells
    sizes = Counter(cell[0] for cell in tally.sampled) if has_clusters else tally.sampled
    numbers = {stratum: number for number, stratum in enumerate(dict.fromkeys(members))}
    if lonely := [stratum for stratum in numbers if sizes[stratum] <= 1]:
        raise ValueError(
            f"The stratum {listed(lonely)} has only one {'cluster' if has_clusters else 'row'}, so its variance cannot "
            "be estimated. Merge it with a similar stratum. To fit a subgroup, keep every row, and give the others a "
            "survey weight of 0."
        )
    return Strata(
        np.array([numbers[stratum] for stratum in members]),
        np.array([sizes[stratum] for stratum in numbers], float),
        len(cells) if has_clusters else tally.observations,
        has_clusters,
    )
