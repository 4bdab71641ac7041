"""A problem whose rows come in chunks. The first pass checks, counts and samples them; later ones must match it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ..rows.blocks import StoredBlock
from ..rows.memory import MemoryRows
from ..rows.stream import StreamRows, read_ahead
from ..runtime.checks import is_sparse
from ..runtime.errors import listed
from ..runtime.progress import Progress
from ..runtime.settings import jax_settings_for
from .classes import choose_classes
from .columns import Coded
from .complete import PER_ROW, Complete, Given, Setup, complete_rows
from .encoding import Encoding
from .fingerprints import FRESH, check_same, fingerprint
from .inputs import Chunk, checked_chunk
from .learning import learn_encoding
from .problem import Problem, assemble, everywhere, shared_scales
from .reservoir import Reservoir
from .schema import Description, describe_columns, merged_descriptions
from .tally import Tally, cluster_numbers, total


@contextmanager
def located(index: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In chunk {index} (counted from 0): {error}") from error


class Stream:
    def __init__(self, chunks: Callable[[], Iterable[object]], y: str | None, setup: Setup) -> None:
        if not callable(chunks):
            raise ValueError(f"chunks must be a function, as in fit_stream(lambda: read(path)). {FRESH}")
        arrays = [role for role, source in setup.given.items() if source is True]
        if arrays:
            raise ValueError(
                f"In a stream, {listed(arrays)} comes with each chunk: yield (x, y, {{{arrays[0]!r}: ...}})."
            )
        self._chunks, self._y, self._setup = chunks, y, setup
        self._begun: Iterator[tuple[int, Complete]] | None = None  # a pass that `describe` left unfinished
        self.given: Given | None = None
        self.sample = Reservoir()
        self.prints: dict[int, tuple[int, int]] = {}

    def complete(self) -> Iterator[tuple[int, Complete]]:
        for index, item in enumerate(self._chunks()):
            with located(index):
                parts: Any = (*item, {}) if isinstance(item, tuple | list) and len(item) > 1 else (item, self._y, {})
                x, y, extra = parts[:3]
                if not isinstance(extra, Mapping) or not set(extra) <= set(PER_ROW):
                    raise ValueError(f"a chunk is (x, y), or (x, y, options) with a dict of any of {listed(PER_ROW)}.")
                if getattr(x, "shape", (1,))[0] == 0:
                    continue
                setup = self._setup._replace(per_row={**self._setup.per_row, **extra})
                given = setup.given
                if self.given not in (None, given):
                    raise ValueError(
                        f"it has the options [{listed(given)}], but earlier chunks have [{listed(self.given)}]."
                    )
                self.given = given
                with jax_settings_for(x, y, *extra.values()):
                    complete = complete_rows(x, y, setup, share_memory=False)
            yield index, complete

    def checked(self, encoding: Encoding) -> Iterator[tuple[int, Chunk]]:
        rows, self._begun = self._begun or self.complete(), None
        for index, complete in rows:
            with located(index):
                # The source may refill its buffers while these rows are in use.
                columns = {name: each[np.arange(len(each))] for name, each in complete.columns.items()}
                x = complete.x.copy() if is_sparse(complete.x) else complete.x
                x = np.array(x, order="C") if isinstance(x, np.ndarray) else x
                with jax_settings_for(x):
                    chunk = checked_chunk(complete._replace(x=x, columns=columns), encoding)
            yield index, chunk

    def describe(self) -> tuple[Description | None, Complete]:
        """The columns, and some rows. Categories take a whole pass to find their levels; numbers, one chunk."""
        merged, example, rows, count = None, None, self.complete(), 0
        for index, complete in rows:
            with located(index):
                part = describe_columns(complete, count)
                merged = part if merged is None else merged_descriptions(merged, part)
            count += len(complete.numbers)
            example = complete if example is None or len(complete.numbers) else example
            all_numbers = complete.specification is None or not any(isinstance(c, Coded) for c in complete.x.values())
            if all_numbers and self._setup.formula is None and len(complete.numbers) == count > 0:
                self._begun = chain([(index, complete)], rows) if index == 0 else None
                break
        if example is None:
            raise ValueError(f"The stream is empty: there are no rows to fit. {FRESH}")
        return merged, example

    def survey(self, encoding: Encoding) -> Tally:
        tally = Tally()
        with Progress("read", "rows") as progress:
            for index, chunk in read_ahead(self.checked(encoding)):
                with located(index), jax_settings_for(chunk.table.x):
                    encoding.check_finite(chunk.table.x, chunk.numbers)
                    tally.add(chunk.tally)
                    self.prints[index] = fingerprint(chunk)
                    self.sample.add(chunk)
                progress.advance(len(chunk.numbers))
        if not self.prints:
            raise ValueError(f"The stream was used up: it gave no rows when it was read again. {FRESH}")
        return tally


def problem_in_chunks(chunks: Callable[[], Iterable[object]], y: str | None, setup: Setup) -> Problem:
    stream = Stream(chunks, y, setup)
    described, columns = everywhere(setup, stream.describe, itemgetter(0))
    _, example = described
    encoding = learn_encoding(columns, example, setup, streamed=True)
    tally = total(everywhere(setup, lambda: stream.survey(encoding), vars)[1])
    classes = choose_classes(tally, encoding, setup, stream.sample.parts[0])
    clusters = cluster_numbers(tally)

    def tables() -> Iterator[StoredBlock]:
        seen = {}
        for index, chunk in stream.checked(encoding):
            with jax_settings_for(chunk.table.x):
                seen[index] = fingerprint(chunk)
            if len(chunk.numbers):
                yield chunk.numbered(classes, clusters)
        check_same(stream.prints, seen)

    sample = stream.sample.table(classes)
    center, spread = shared_scales(sample, encoding, setup)
    kept = MemoryRows(sample, center, setup.device)
    rows = StreamRows(tables, sum(count for count, _ in stream.prints.values()), kept, setup.device)
    problem = assemble(rows, spread, encoding, classes, tally, stream.given or {}, lambda: None, setup)
    return replace(problem, outcome=example.outcome)
