"""Parquet files. Their columns keep their types, and no rule for text applies."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from ..arrow import from_arrow, has_accidental_order, index_names
from ..columns import Coded, Column
from .formats import naming, report
from .options import ReadOptions
from .table import Table

CHUNK_VALUES = 2**22
FEWEST_ROWS = 2048  # in a chunk of a very wide table


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        with naming(path):
            if options.skip:
                raise ValueError("a Parquet file has no lines to --skip.")
            with self._open() as file:
                schema = file.schema_arrow
        self.index_names = index_names(schema)
        self.names = [name for name in schema.names if name not in self.index_names]
        self._unordered = {field.name for field in schema if has_accidental_order(field, schema)}

    def _open(self) -> parquet.ParquetFile:
        return parquet.ParquetFile(pa.OSFile(str(self.path)), page_checksum_verification=True)

    def _load(self, streamed: bool) -> dict[str, Column] | None:
        with self._open() as file:
            self.rows = file.metadata.num_rows
            return None if streamed else self._frame(file.read(self._selection.names))

    def _chunks(self) -> Iterator[dict[str, Column]]:
        names = self._selection.names
        with self._open() as file:
            yield from map(self._frame, file.iter_batches(max(FEWEST_ROWS, CHUNK_VALUES // len(names)), columns=names))

    def as_written(self, names: Sequence[str]) -> Iterator[Sequence[pa.Array]]:
        with self._open() as file:
            for rows in file.iter_batches(columns=list(names)):
                try:
                    yield [rows.column(name).cast(pa.large_string()) for name in names]
                except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                    raise ValueError(f"{self.path}: a column to --keep cannot be written as text ({error}).") from error

    def _frame(self, rows: pa.Table | pa.RecordBatch) -> dict[str, Column]:
        columns = {name: from_arrow(rows.column(name)) for name in self._selection.names}
        unusable = [name for name, column in columns.items() if column is None]
        report(
            [
                f"column {name!r} holds {rows.column(name).type}. Convert it to numbers, or --drop it."
                for name in unusable
            ]
        )
        return {name: self._in_order(name, column) for name, column in columns.items() if column is not None}

    def _in_order(self, name: str, column: Column) -> Column:
        if name in self._unordered and isinstance(column, Coded):
            return column.with_levels(sorted(column.levels.tolist()))
        return column
