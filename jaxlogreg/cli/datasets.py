"""A file's rows as `fit` takes them, and the variants of them that `jaxlogreg fit` needs."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.columns import Column, as_coded, as_values
from ..data.complete_frames import outcome_values
from ..data.files.dataset import Chunk, Dataset
from ..data.files.spellings import label_key
from ..data.survey import cells_of
from ..fitting.sources import Source

WEIGHT_ROLES = ("weights", "survey_weights")  # a row counts as much as their product


def rows_of(dataset: Dataset) -> tuple[Source, dict[str, Any]]:
    """And `fit`'s per-row options."""
    x, y, per_row = (dataset.chunks, None, {}) if dataset.streamed else next(dataset.chunks())
    source = Source(x, y, dataset.formula, dataset.streamed, dataset.names, dataset.target, dataset.first_index)
    return source, dict(per_row)


def labels_of(chunk: Chunk, dataset: Dataset) -> Column:
    if chunk.y is not None:
        return chunk.y
    assert dataset.formula is not None and dataset.formula.outcome is not None
    return outcome_values(dataset.formula.outcome, chunk.x)


def label_spelled(text: str, dataset: Dataset) -> object:
    """The label that an option's text stands for, or the text itself if there is none."""
    for chunk in dataset.chunks():
        for level in as_coded(labels_of(chunk, dataset)).levels.tolist():
            if label_key(text) in (label_key(level), label_key(level).removesuffix(".0")):
                return level
    return text


def without_clusters(dataset: Dataset) -> Dataset:
    """A row with no cluster or stratum then counts, as it does in a fit without them."""

    def chunks() -> Iterator[Chunk]:
        for chunk in dataset.chunks():
            per_row = {role: values for role, values in chunk.per_row.items() if role not in ("cluster", "strata")}
            yield chunk._replace(per_row=per_row)

    return replace(dataset, chunks=chunks)


def side_of_split(dataset: Dataset, share: float, seed: int, held_out: bool) -> Dataset:
    """The same rows, with a weight of zero on the other side of a random split that holds out `share`."""

    def draw(cluster: object) -> float:
        """Uniform on [0, 1), and the same in every chunk, so that a cluster stays whole."""
        seeds = np.random.SeedSequence([seed, zlib.crc32(str(cluster).encode())])
        return seeds.generate_state(1, np.uint32)[0] / 2**32

    def chunks() -> Iterator[Chunk]:
        random = np.random.default_rng(seed)
        for chunk in dataset.chunks():
            draws = random.random(len(labels_of(chunk, dataset)))
            if "cluster" in chunk.per_row:
                clusters = cells_of(chunk.per_row)
                draws = clusters.looked_up([draw(level) for level in clusters.levels], np.nan)
            on_this_side = (draws < share) == held_out
            given = chunk.per_row.get("weights")
            weights = on_this_side.astype(int) if given is None else as_values(given) * on_this_side
            yield chunk._replace(per_row=chunk.per_row | {"weights": weights})

    return replace(dataset, chunks=chunks)
