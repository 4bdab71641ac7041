"""A problem whose rows come in chunks. The first pass checks, counts and samples them; later ones must match it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from ..checks import check_finite, float_type, is_sparse
from ..errors import listed
from ..progress import Progress
from ..rows.base import Block
from ..rows.memory import MemoryRows, typical_row
from ..rows.stream import StreamRows, read_ahead
from ..tables.columns import Coded
from ..tables.encoding import Encoding, Positional
from . import problem
from .inputs import PER_ROW, Chunk, Complete, Tally, checked_chunk, complete_rows
from .problem import Problem, Setup

SAMPLE_VALUES = 2**23
FRESH = "chunks() must return a fresh iterator over the same rows every time it is called."


@contextmanager
def located(index: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In chunk {index} (counted from 0): {error}") from error


class Source:
    def __init__(self, chunks: Callable[[], Any], y: Any, setup: Setup) -> None:
        if not callable(chunks):
            raise ValueError(f"chunks must be a function, as in fit_stream(lambda: read(path)). {FRESH}")
        arrays = [name for name, each in setup.per_row.items() if each is not None and not isinstance(each, str)]
        if arrays:
            raise ValueError(
                f"In a stream, {listed(arrays)} comes with each chunk: yield (x, y, {{{arrays[0]!r}: ...}})."
            )
        self._chunks, self._y, self._setup = chunks, y, setup
        self.given: dict[str, Any] | None = None

    def complete(self) -> Iterator[tuple[int, Any, Complete]]:
        for index, item in enumerate(self._chunks()):
            with located(index):
                parts: Any = (*item, {}) if isinstance(item, tuple | list) and len(item) > 1 else (item, self._y, {})
                x, y, extra = parts[:3]
                if not isinstance(extra, Mapping) or not set(extra) <= set(PER_ROW):
                    raise ValueError(f"a chunk is (x, y), or (x, y, options) with a dict of any of {listed(PER_ROW)}.")
                if getattr(x, "shape", (1,))[0] == 0:
                    continue
                options = {name: each for name, each in {**self._setup.per_row, **extra}.items() if each is not None}
                given = {name: each if isinstance(each, str) else True for name, each in options.items()}
                if self.given not in (None, given):
                    raise ValueError(
                        f"it has the options [{listed(given)}], but earlier chunks have [{listed(self.given)}]."
                    )
                self.given = given
                complete = complete_rows(x, y, options, self._setup.formula, self._setup.outcome, whole_frame=True)
            yield index, x, complete

    def checked(self, encoding: Encoding, skip_to: Iterator[Any] | None = None) -> Iterator[tuple[int, Chunk]]:
        for index, _, complete in skip_to or self.complete():
            with located(index):
                # The source may refill its buffers while these rows are in use.
                columns = {name: each[np.arange(len(each))] for name, each in complete.columns.items()}
                x = complete.x.copy() if is_sparse(complete.x) else complete.x
                x = np.array(x, order="C") if isinstance(x, np.ndarray) else x
                chunk = checked_chunk(complete._replace(x=x, columns=columns), encoding)
            yield index, chunk


def problem_in_chunks(chunks: Callable[[], Any], y: Any, setup: Setup) -> Problem:
    gather, source, sample = problem.gatherer(setup), Source(chunks, y, setup), Reservoir()
    if setup.formula is not None:
        setup.formula.partial_rows = True
    held: dict[str, Any] = {}
    prints: dict[int, tuple[int, int]] = {}

    def describe() -> Any:
        """Categories need a pass of their own, to find their levels; numbers need only the first chunk."""
        merged, rows = None, source.complete()
        for index, x, complete in rows:
            with located(index):
                part = problem.describe_columns(x, complete, setup)
                merged = part if merged is None else problem.merged_columns(merged, part)
            if "rows" not in held or len(complete.numbers):
                held["rows"] = complete
            if setup.formula is None and (
                isinstance(merged, int) or not any(each is not None for each in merged.values())
            ):
                held["resume"] = chain([(index, x, complete)], rows)
                break
        if merged is None:
            raise ValueError(f"The stream is empty: there are no rows to fit. {FRESH}")
        return merged

    def survey() -> Tally:
        tally = Tally()
        names = None if isinstance(encoding, Positional) else encoding.names
        with Progress("read", "rows") as progress:
            for index, chunk in read_ahead(source.checked(encoding, held.pop("resume", None))):
                with located(index):
                    check_finite(chunk.table.x, "x", names, chunk.numbers)
                    tally.add(chunk.tally)
                prints[index] = _fingerprint(chunk)
                sample.add(chunk)
                progress.advance(len(chunk.numbers))
        if not prints:
            raise ValueError(f"The stream gave no rows when it was read again. {FRESH}")
        return tally

    def tables() -> Iterator[Block]:
        seen = {}
        for index, chunk in source.checked(encoding):
            seen[index] = _fingerprint(chunk)
            if len(chunk.numbers):
                yield chunk.numbered(classes, class_weights, clusters)
        _check_same(prints, seen)

    columns = gather(describe)
    encoding = problem.learn_encoding(columns, held.pop("rows"), setup)
    tally = problem.total(gather(survey))
    classes, class_weights = problem.choose_classes(tally, encoding, setup, sample.parts[0])
    clusters = problem.cluster_numbers(tally)
    kept = sample.table(classes, class_weights)
    center = gather(lambda: typical_row(kept) if encoding.intercept else np.zeros(encoding.width))[0]
    count = sum(rows for rows, _ in prints.values())
    rows = StreamRows(tables, count, MemoryRows(kept, center, setup.device), setup.device)
    return problem.assemble(rows, encoding, classes, class_weights, tally, source.given or {}, lambda: None, setup)


def _fingerprint(chunk: Chunk) -> tuple[int, int]:
    """The row count and a checksum. Both add up over chunks, so neither order nor chunk sizes matter."""
    table = chunk.table
    x = table.x.data if is_sparse(table.x) else np.asarray(table.x)
    y = table.y[0]
    if chunk.labels is not None:
        y = np.array([hash((level,)) for level in chunk.labels.levels.tolist()], np.int64)[y.astype(np.intp)]
    parts = [x, y, *(each for each in (table.weights, table.offset) if each is not None)]
    if not is_sparse(table.x) and x.shape[1]:  # ties each label to its row
        parts.append(_bits(x[:, 0]) * (_bits(y) >> 32))
    return len(chunk.numbers), sum(int(_bits(part).sum(dtype=np.uint64)) for part in parts) % 2**64


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}") if values.itemsize <= 8 else values.astype(float).view("u8")


def _check_same(first: dict[int, tuple[int, int]], now: dict[int, tuple[int, int]]) -> None:
    totals = [[sum(each[part] for each in prints.values()) % 2**64 for part in (0, 1)] for prints in (first, now)]
    if totals[0] == totals[1]:
        return
    if not now:
        raise ValueError(f"The stream was used up: it gave {totals[0][0]:,} rows at first, and now none. {FRESH}")
    index = min(index for index in first.keys() | now.keys() if first.get(index) != now.get(index))
    raise ValueError(
        f"The stream changed between passes, first at chunk {index} (counted from 0); "
        f"it had {totals[0][0]:,} rows and now has {totals[1][0]:,}. {FRESH}"
    )


class Reservoir:
    """Keeps each row with one probability, which halves whenever the sample outgrows its memory."""

    def __init__(self) -> None:
        self.parts: list[Chunk] = []
        self._share, self._values, self._random = 1.0, 0, np.random.default_rng(0)

    def add(self, chunk: Chunk) -> None:
        self._keep(chunk, self._share)
        while self._values > SAMPLE_VALUES and sum(len(part.numbers) for part in self.parts) > 100:
            parts, self.parts, self._values, self._share = self.parts, [], 0, self._share / 2
            for part in parts:
                self._keep(part, 0.5)

    def _keep(self, chunk: Chunk, share: float) -> None:
        rows = np.flatnonzero(self._random.random(len(chunk.numbers)) < share)
        if len(rows):
            labels: Coded | None = None if chunk.labels is None else chunk.labels[rows]
            self.parts.append(Chunk(chunk.table.take(rows), labels, None, Tally(), rows))
            x = self.parts[-1].table.x
            self._values += getattr(x, "nnz", x.size) + 4 * len(rows)

    def table(self, classes: list[Any], class_weights: np.ndarray | None) -> Block:
        xs, *per_row = zip(*(part.numbered(classes, class_weights, {}) for part in self.parts))
        self.parts = []
        if any(map(is_sparse, xs)):
            from scipy import sparse

            x = sparse.vstack([sparse.csr_array(each, dtype=float) for each in xs], format="csr")
        else:
            x = np.concatenate(xs, dtype=np.result_type(*map(float_type, xs)))
        table = Block(x, *(None if parts[0] is None else np.concatenate(parts, axis=1) for parts in per_row))
        return table._replace(
            weights=(np.ones(table.y.shape) if table.weights is None else table.weights) / self._share
        )
