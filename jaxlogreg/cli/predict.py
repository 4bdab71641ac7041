"""`jaxlogreg predict`."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..data.columns import UNKNOWN, Column, Frame, Kind, as_values
from ..data.encoding import Numbers
from ..data.files.dataset import open_table
from ..data.files.formats import Format, file_format, is_too_large
from ..data.files.options import ReadOptions
from ..data.files.table import Selection, Table
from ..display.evaluation import Evaluation
from ..inference.outcomes import outcomes_of
from ..inference.scores import Scorer
from ..model.model import Model, load, logits_of
from ..runtime.atomic import replacing
from ..runtime.errors import listed
from ..runtime.progress import Progress
from .common import check_destination, read_options, skipped_records
from .notes import note
from .output import KeptColumns, header, write_predictions
from .scores import KEPT_VALUES, has_scores, scores_line

OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".parquet", ".feather", ".arrow", ".json", ".jsonl", ".tsv", ".gz", ".zip"}


class Input(NamedTuple):
    chunks: Callable[[], Iterator[tuple[object, Column | None]]]  # the model's inputs, and the labels if there are any
    rows: int
    table: Table | None = None


def run(args: Namespace) -> None:
    check_destination(args.output, args.file, args.model)
    if args.output and args.output.suffix.lower() in OTHER_FORMATS:
        raise ValueError(f"Predictions are written as plain CSV, not {args.output.suffix}. Name the output .csv.")
    model, keep = load(args.model).with_unseen(args.unseen), list(dict.fromkeys(args.keep))
    first_line = header(model.classes.tolist(), keep)
    source, scorer = _open(model, args), Scorer(model.likelihood, KEPT_VALUES)
    kept = _kept_columns(source, keep, args.file) if keep else None
    written = blank = unknown = 0
    destination = replacing(args.output) if args.output else nullcontext(sys.stdout.buffer)
    with destination as file, Progress("predict", "rows", source.rows) as progress:
        for x, y in source.chunks():
            z = logits_of(model, x, None, args.device)
            p = model.likelihood.probabilities(z)
            if not written:
                file.write(first_line)
            write_predictions(file, p, model.classes.tolist(), () if kept is None else kept.take(len(p)))
            written += len(p)
            blank += int(np.isnan(p[:, 0]).sum())
            if y is not None and has_scores(model) and not model.statistics.proportions:
                outcomes = outcomes_of(model, y, None, None)
                scorer.add(z, outcomes)
                unknown += int((outcomes.y == UNKNOWN).sum())
            progress.advance(len(p))
        if written != source.rows:
            raise ValueError(f"{args.file} has {source.rows:,} rows, but gave {written:,} when it was read again.")
    if blank:
        note(f"{blank:,} of {written:,} rows have a missing input, or one that the fit cannot speak for, so are blank.")
    if unknown:
        note(f"{unknown:,} rows have a label that the model does not know, so they are not scored.")
    if scorer.rows:
        note(f"Against the {scorer.rows:,} labelled rows of this file: {scores_line(Evaluation(model, scorer))}")


def _kept_columns(source: Input, names: list[str], path: Path) -> KeptColumns:
    if source.table is None:
        raise ValueError(f"{path} is a LIBSVM file, which has no named columns to --keep.")
    source.table.check_has(names)
    return KeptColumns(source.table.as_written(names))


def _open(model: Model, args: Namespace) -> Input:
    given, trained = read_options(args), model.reading
    options = replace(
        given,
        encoding=given.encoding or trained.encoding,
        missing=[*given.missing, *trained.missing],
        ignore_case=given.ignore_case or trained.ignore_case,
        keep_totals=True,  # a row of totals harms no other row's prediction
    )
    if trained.encoding and not given.encoding:
        note(f"Text is read as {trained.encoding}, as in training. Name another encoding with --encoding.")
    kind = file_format(args.file, options.encoding)
    streamed = is_too_large(args.file, kind) if args.stream is None else args.stream
    if model.grouping is not None and model.grouping.kind == "conditional":
        if args.stream:
            raise ValueError("A conditional model needs each stratum's rows together. Drop --stream.")
        streamed = False
    open_input = _sparse_input if kind is Format.LIBSVM else _table_input
    return open_input(model, args.file, options, streamed)


def _sparse_input(model: Model, path: Path, options: ReadOptions, streamed: bool) -> Input:
    from ..data.files.libsvm import libsvm_chunks, model_indices, survey, with_indices

    encoding = model.encoding
    first = encoding.first_index if isinstance(encoding, Numbers) else None
    if encoding.by_name:
        first = 0 if model.names[:1] == ["0"] else 1
        if model.names != [str(first + place) for place in range(encoding.width)]:
            raise ValueError(f"{path} is a LIBSVM file, but the model was fitted to named columns.")
    held = None if streamed else list(libsvm_chunks(path, options.encoding))
    used, rows = survey(held or libsvm_chunks(path, options.encoding))
    indices = model_indices(used, encoding.width, first, options.first_index)

    def chunks() -> Iterator[tuple[object, Column | None]]:
        for x, y in held or libsvm_chunks(path, options.encoding):
            yield with_indices(x, indices), y

    return Input(chunks, rows)


def _table_input(model: Model, path: Path, options: ReadOptions, streamed: bool) -> Input:
    variables, by_name = model.encoding.variables, model.encoding.by_name
    table = open_table(path, options, model.reading, variables if by_name else ())
    _check_columns(table, model)
    inputs = list(variables) if by_name else table.names
    has_classes = not (model.statistics.grouped or model.statistics.proportions)
    label = model.outcome if by_name and has_classes and model.outcome in table.names else None
    table.load(_selection(table, model, inputs, label), streamed)
    table.problems += _unit_problems(table, model)
    table.check()
    for text in skipped_records(table.rows, table.skipped):
        note(text)

    def inputs_and_label(frame: Frame) -> tuple[object, Column | None]:
        x = frame if by_name else np.column_stack([as_values(frame[name]) for name in inputs])
        return x, None if label is None else frame[label]

    return Input(lambda: map(inputs_and_label, table.chunks()), table.rows, table)


def _selection(table: Table, model: Model, inputs: list[str], label: str | None) -> Selection:
    """The columns to read, each as the kind that it was in training."""
    variables = model.encoding.variables
    levels = {
        name: list(map(str, each.levels))
        for name, each in variables.items()
        if each.levels and isinstance(each.levels[0], str)
    }
    dates = {name for name, each in variables.items() if each.kind is Kind.DATE}
    offset = model.per_row.get("offset")
    groups = _group_columns(model)
    names = [name for name in dict.fromkeys([*inputs, label, offset, *groups]) if isinstance(name, str)]
    as_text = [name for name, is_text in groups.items() if is_text and name not in inputs]
    as_text += [label] if label and model.classes.dtype == object else []
    return Selection(
        names or table.names[:1],  # a model with no inputs still needs the rows counted
        labels=[label] if label else (),
        identifiers=as_text,
        numbers=set(names) - {label, *levels, *dates, *as_text},
        levels=levels,
    )


def _group_columns(model: Model) -> dict[str, bool]:
    """And whether each held text. Strata may be read so whatever they held, since no level is kept."""
    factors = () if model.grouping is None else model.grouping.factors
    return {name: factor.holds_text(part) for factor in factors for part, name in enumerate(factor.columns)}


def _check_columns(table: Table, model: Model) -> None:
    """Columns known only by position must be where they were in training. Only a final label may be left off."""
    variables, width = model.encoding.variables, model.reading.unnamed_columns
    if not model.encoding.by_name:
        if len(table.names) != len(variables):
            raise ValueError(
                f"The model takes {len(variables)} unnamed columns in order, but {table.path} has {len(table.names)}."
            )
    elif not table.has_header and width is None and not set(variables) <= set(table.names):
        raise ValueError(f"{table.path} has no header, but the model needs {listed(variables)} by name. Add one.")
    elif not table.has_header and width is not None:
        without_label = width - 1 if model.outcome == f"x{width - 1}" else width
        if len(table.names) not in (width, without_label):
            raise ValueError(
                f"{table.path} has no header and {len(table.names)} columns, "
                f"but the training file had {width}. Use the same."
            )


def _unit_problems(table: Table, model: Model) -> list[str]:
    """Bare numbers are taken to be in the units of training."""
    if model.reading.separator is None:  # the model was not fitted to a text file, so its units are unknown
        return []
    trained = model.reading.units
    problems = []
    for name, unit in table.reading.units.items():
        # A percentage is refused even against bare numbers, which may have been fractions.
        differs = unit != trained[name] if name in trained else unit == "%"
        if differs:
            before = trained.get(name, "plain numbers")
            problems.append(f"column {name!r} is in {unit}, but in training it was {before}. Convert it.")
    return problems
