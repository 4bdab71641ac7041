"""`jaxlogreg predict`."""

import csv
import io
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..data.encoding import Positional
from ..data.files.cells import cleaned, label_key, respelled
from ..data.files.dataset import is_too_large
from ..data.files.delimited import connect
from ..data.files.libsvm import libsvm_chunks, with_indices
from ..data.files.table import TableFile, file_format, reading
from ..model.model import Model
from ..model.storage import load
from ..runtime.atomic import replacing
from ..runtime.errors import listed
from ..runtime.progress import Progress
from . import note
from .common import check_destination, read_options
from .scores import Scores, class_codes

OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".parquet", ".feather", ".arrow", ".json", ".jsonl", ".tsv", ".gz", ".zip"}


def run(args: Namespace) -> None:
    check_destination(args.output, args.file, args.model)
    if args.output and args.output.suffix.lower() in OTHER_FORMATS:
        raise ValueError(f"Predictions are written as plain CSV, not {args.output.suffix}. Name the output .csv.")
    model, scores = load(args.model), Scores()
    rows = gaps = unknown = 0
    destination = replacing(args.output) if args.output else nullcontext(sys.stdout.buffer)
    with destination as file, Progress("predict", "rows") as progress:
        for x, y in _chunks(model, args):
            p = model.predict_proba(x, device=args.device)
            _write(file, p, model, header=not rows)
            rows, gaps = rows + len(p), gaps + int(np.isnan(p[:, 0]).sum())
            if y is not None and not model.statistics.grouped:
                codes = class_codes(y, model)
                scores.add(p, codes)
                unknown += int((codes == -2).sum())
            progress.advance(len(p))
    if gaps:
        note(f"{gaps:,} of {rows:,} rows have a missing input, so their predictions are blank.")
    if unknown:
        note(f"{unknown:,} rows have a label that the model does not know, so they are not scored.")
    if scores.rows:
        note(f"Against the {scores.rows:,} labelled rows of this file: {scores}")


def _chunks(model: Model, args: Namespace) -> Iterator[tuple[Any, Any]]:
    """The model's inputs, and the labels where the file has them."""
    options, variables = read_options(args), model.encoding.variables
    kind, by_position = file_format(args.file, options), isinstance(model.encoding, Positional)
    if kind == "libsvm":
        first = 0 if model.names[:1] == ["0"] else 1
        indices = range(first, first + len(variables))
        if not by_position and model.names != list(map(str, indices)):
            raise ValueError(f"{args.file} is a LIBSVM file, but the model was fitted to named columns.")
        with reading(args.file):
            yield from ((with_indices(x, indices), y) for x, y in libsvm_chunks(args.file))
        return

    known = model.reading
    options = replace(
        options,
        missing=[*options.missing, *known.get("missing", [])],
        ignore_case=options.ignore_case or known.get("ignore_case", False),
    )
    file = TableFile(args.file, options, keep_empty=True)
    inputs = file.names if by_position else list(variables)
    if by_position and len(inputs) != len(variables):
        raise ValueError(
            f"The model takes {len(variables)} unnamed columns in order, but {args.file} has {len(inputs)}."
        )
    if not file.has_header and not by_position:
        _check_unnamed(file, model)
    label = [model.outcome] if model.outcome in file.names and not by_position else []
    words = {name: levels for name, levels in variables.items() if levels and isinstance(levels[0], str)}
    file.numeric |= {name: True for name in inputs if name not in words}
    file.keep_as_text([*words, *label * (model.classes.dtype.kind == "O")])
    file.labels = set(label)
    file.spellings = {name: {label_key(level): level for level in levels} for name, levels in words.items()}
    offset = [model.offset] if isinstance(model.offset, str) else []
    whole = not (is_too_large(args.file, kind) if args.stream is None else args.stream)
    for frame in file.chunks(list(dict.fromkeys([*inputs, *label, *offset])) or file.names[:1], whole):
        for name, levels in words.items():  # a model fitted in Python may have padded levels
            as_trained = {cleaned(level): level for level in levels}
            frame[name] = respelled(frame[name], lambda word, known=as_trained: known.get(word, word))  # type: ignore[misc]
        yield (
            np.column_stack([frame[name] for name in inputs]) if by_position else frame,
            frame[label[0]] if label else None,
        )


def _check_unnamed(file: TableFile, model: Model) -> None:
    """Columns known only by position must be where they were in training. Only a final label may be left off."""
    width = model.reading.get("unnamed_columns")
    if width is None and not set(model.encoding.variables) <= set(file.names):
        raise ValueError(
            f"{file.path} has no header, but the model needs {listed(model.encoding.variables)} by name. Add one."
        )
    if width is not None and len(file.names) not in (width, width - (model.outcome == f"x{width - 1}")):
        raise ValueError(
            f"{file.path} has no header and {len(file.names)} columns, but the training file had {width}. Use the same."
        )


def as_cell(label: object) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{label}" if isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@")) else str(label)


def _write(file: BinaryIO, p: np.ndarray, model: Model, header: bool) -> None:
    classes = model.classes.tolist()
    if header:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow([*(f"p_{label}" for label in classes), "prediction"])
        file.write(line.getvalue().encode())
    columns = {f"p{index}": np.ascontiguousarray(p[:, index]) for index in range(len(classes))}
    connection = connect().register("predictions", columns | {"best": np.where(np.isnan(p[:, 0]), 0, p.argmax(1) + 1)})
    values = ", ".join(f"CASE WHEN best > 0 THEN {name} END" for name in columns)
    with tempfile.TemporaryDirectory(prefix="jaxlogreg-") as folder:  # DuckDB prints numbers far faster than Python
        part = Path(folder) / "part.csv"
        query = f"COPY (SELECT {values}, ($labels)[best] FROM predictions) TO $path (HEADER false)"
        connection.execute(query, {"labels": [as_cell(label) for label in classes], "path": str(part)})
        with part.open("rb") as written:
            shutil.copyfileobj(written, file)
