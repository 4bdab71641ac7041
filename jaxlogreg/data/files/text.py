"""CSV, TSV and whitespace tables. One pass over the whole file decides the types before any row is handed on."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from ...runtime.heap import reuse_freed_memory
from ...runtime.threads import in_parallel
from ..columns import Coded, Column, Kind, as_values, as_whole_numbers, missing
from . import records
from .evidence import Evidence, doubts_of_a_point, proven_mark
from .formats import naming, open_text, report
from .gathering import Gathered
from .layout import find_layout
from .options import Reading, ReadOptions
from .scan import Part, Scan
from .spellings import MISSING_WORDS, NEVER_A_LEVEL, cleaned, is_number
from .table import Table
from .totals import MOST_LABELLED, TotalsCheck

RAGGED_LINES_SHOWN = 5
THREADED_ROWS = 2**17  # a shorter column is finished before another thread has woken


class TextTable(Table):
    is_text = True

    def __init__(
        self, path: Path, options: ReadOptions, trained: Reading | None = None, expected: Collection[str] = ()
    ) -> None:
        """For prediction, `trained` is how the model's own file was read, and `expected` the columns that it needs."""
        super().__init__(path, options)
        self._trained = trained or Reading()
        with naming(path, options.encoding), open_text(path, options.encoding) as file:
            head = records.head(file, set(options.skip))
            self._layout = find_layout(head, options, expected, headerless=self._trained.unnamed_columns is not None)
        self.names, self.has_header = self._layout.names, self._layout.has_header
        self._scan = Scan(path, options, self._layout, empty_cells_are_rows=trained is not None)
        self._kinds: dict[str, Kind] = {}
        self._mark: str | None = None
        self._units: dict[str, str] = {}
        self._total_lines: list[int] = []

    @property
    def reading(self) -> Reading:
        return replace(
            super().reading,
            separator=self._layout.separator,
            decimal=self._mark,
            encoding=self.options.encoding,
            units=self._units,
            unnamed_columns=None if self.has_header else len(self.names),
        )

    def _load(self, streamed: bool) -> dict[str, Column] | None:
        reuse_freed_memory()
        selection = self._selection
        as_text = {*self.options.categories, *selection.identifiers, *selection.levels}
        gathered = None if streamed else Gathered(self.path.stat().st_size)
        evidence = self._survey(selection.names, as_text, gathered)
        self._decide(evidence, as_text)
        if gathered is None or not gathered.rows:
            return None
        if mixed := list(filter(gathered.lacks_words, self._text_names())):
            gathered.replace_words(Gathered.of(self._parts_with_rows(mixed, mixed)))
        pa.default_memory_pool().release_unused()  # or Arrow would keep what it parsed in, for the whole fit
        totals = TotalsCheck(self._total_lines)
        frame = self._frame(gathered, totals)
        self.problems += [] if self.options.keep_totals else totals.problems()
        return frame

    def _chunks(self) -> Iterator[dict[str, Column]]:
        totals = TotalsCheck(self._total_lines)
        for part in self._parts_with_rows(self._selection.names, self._text_names()):
            yield self._frame(Gathered.of([part]), totals)
        report([] if self.options.keep_totals else totals.problems())

    def as_written(self, names: Sequence[str]) -> Iterator[Sequence[pa.Array]]:
        return (part.written for part in self._scan.parts({}, (), names))

    def _text_names(self) -> set[str]:
        return {name for name, kind in self._kinds.items() if kind is not Kind.NUMBER}

    def _survey(self, names: Sequence[str], as_text: set[str], gathered: Gathered | None) -> dict[str, Evidence]:
        """Count the file's records, and collect the evidence of these columns, and their rows if asked."""
        evidence = {name: Evidence() for name in names}
        skipped = Counter({"title": len(self._layout.titles)})
        shown: list[records.Ragged] = []
        ragged = 0
        for part in self._parts(names, as_text):
            self.rows += len(part.lines)
            skipped.update(part.skipped)
            ragged += len(part.ragged)
            shown += part.ragged[: RAGGED_LINES_SHOWN - len(shown)]
            self.problems += part.problems
            self._total_lines += part.total_lines[: MOST_LABELLED - len(self._total_lines)]
            for name, cells in part.cells.items():
                evidence[name].add(cells.evidence)
            if gathered is not None and len(part.lines):
                gathered.add(part)
        self.skipped = {cause: count for cause, count in skipped.items() if count}
        if ragged:
            found = ", ".join(f"line {each.line:,} has {each.width} cells" for each in shown)
            more = f" (and {ragged - len(shown):,} more lines)" if ragged > len(shown) else ""
            self.problems.append(f"{found}{more}, but the table has {len(self.names)}. Correct or --skip each.")
        if self._scan.bad_quote:
            self.problems.append(self._scan.bad_quote)
        return evidence

    def _decide(self, evidence: dict[str, Evidence], as_text: set[str]) -> None:
        selection = self._selection
        for name, found in evidence.items():
            is_word_label = name in selection.labels and found.kind is Kind.BOOLEAN
            kind = Kind.TEXT if found.is_padded_code and name not in selection.labels else found.kind
            if kind is Kind.TEXT and name in selection.numbers:
                kind = Kind.NUMBER
            self._kinds[name] = Kind.TEXT if name in as_text or is_word_label else kind
            if self._kinds[name] is Kind.TEXT and name not in as_text and "NA" not in self.options.missing:
                self.problems += found.problems_as_text(name)
        numeric = {name: found for name, found in evidence.items() if self._kinds[name] is Kind.NUMBER}
        self._mark = self.options.decimal or proven_mark(numeric) or self._unproven_mark(numeric)
        self._units = {name: found.unit for name, found in numeric.items() if found.unit}
        for name, found in numeric.items():
            self.problems += found.problems_as_numbers(name, self._mark or ".", name not in selection.numbers)
            if self._trained.units.get(name) == "%" and found.units.keys() == {""}:
                self.problems.append(
                    f"column {name!r} was in % in training, but {found.units['']}, which may be a fraction or a "
                    "percentage. Write it with a % sign, as in training."
                )
            if found.infinite and found.infinite.word not in self.options.missing:
                self.infinite[name] = found.infinite

    def _unproven_mark(self, numeric: dict[str, Evidence]) -> str | None:
        """Where no number in use shows the mark, the other columns may, and then the training file."""
        if not any(found.doubts for found in numeric.values()):
            return None
        others = {name: Evidence() for name in self.names if name not in self._kinds}
        for part in self._parts_with_rows(list(others), ()) if others else ():
            for name, cells in part.cells.items():
                others[name].add(cells.evidence)
        if mark := proven_mark({name: found for name, found in others.items() if found.numbers == found.present}):
            return mark
        trained = self._trained
        if trained.decimal and (trained.separator == self._layout.separator or len(self.names) == 1):
            return trained.decimal
        point_is_usual = self._layout.separator != ";" and trained.decimal != ","
        self.problems += doubts_of_a_point(numeric, point_is_usual)
        return "."

    def _parts(self, names: Iterable[str], as_text: Collection[str]) -> Iterator[Part]:
        return self._scan.parts({name: self._missing_words(name) for name in names}, as_text)

    def _parts_with_rows(self, names: Iterable[str], as_text: Collection[str]) -> Iterator[Part]:
        return (part for part in self._parts(names, as_text) if len(part.lines))

    def _missing_words(self, name: str) -> frozenset[str]:
        """A word is never missing where it is a declared category, or a level that the model knows."""
        usual = NEVER_A_LEVEL if name in self.options.categories else MISSING_WORDS
        return usual.difference(self._selection.levels.get(name, ())).union(self.options.missing, [""])

    def _frame(self, gathered: Gathered, totals: TotalsCheck) -> dict[str, Column]:
        names = self._selection.names
        each_column = in_parallel if gathered.rows >= THREADED_ROWS else map
        frame = dict(zip(names, each_column(partial(self._column, gathered), names)))
        totals.add(frame, gathered.lines)
        return frame

    def _column(self, gathered: Gathered, name: str) -> Column:
        if self._kinds[name] is Kind.NUMBER:
            return as_whole_numbers(gathered.take_numbers(name, self._mark or "."))
        column = gathered.take_words(name)
        if self._kinds[name] is Kind.BOOLEAN:
            truth = column.respelled(lambda word: word.lower() == "true").with_levels([False, True])
            return Coded(truth.codes, truth.levels, Kind.BOOLEAN) if missing(truth).any() else as_values(truth)
        if name in self._selection.levels:  # a model fitted in Python may have padded levels
            as_trained = {cleaned(level): level for level in self._selection.levels[name]}
            return column.respelled(lambda word: as_trained.get(word, word))
        words = (
            [level for level in column.levels if level not in MISSING_WORDS] if name in self.options.categories else []
        )
        if words and all(map(is_number, words)):  # among numeric codes, NA is no code
            return column.with_levels(words)
        return column
