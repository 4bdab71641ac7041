"""`jaxlogreg fit`."""

import csv
import warnings
from argparse import Namespace
from dataclasses import replace

from ..data.files.dataset import Dataset, open_dataset
from ..data.orders import Order
from ..display.evaluation import Evaluation
from ..fitting.fit import fit_source
from ..model.model import Model
from .common import read_options, skipped_records
from .datasets import label_spelled, rows_of, side_of_split, without_clusters
from .notes import note, recorded_notes
from .options import FitOptions, column_choices, fit_options
from .report import json_report, text_report
from .scores import evaluated, has_scores


def run(args: Namespace) -> None:
    with recorded_notes() as notes:
        _run(args, notes)


def _run(args: Namespace, notes: list[str]) -> None:
    options = fit_options(args)
    if options.plot:
        options.plot.mkdir(parents=True, exist_ok=True)
    stream = bool(args.stream) if options.groups else args.stream  # a group's rows may lie anywhere in the file
    dataset = open_dataset(args.file, read_options(args), column_choices(args, options), stream)
    for text in [*skipped_records(dataset.rows, dataset.skipped), *dataset.notes]:
        note(text)

    options = replace(options, ordinal=_order(options.ordinal, dataset))
    model = _fit(dataset, options)
    if (losses := model.statistics.fold_losses) is not None:
        note(f"{len(losses)}-fold cross-validation chose alpha = {model.alpha:.4g}.")
    found = model.statistics
    uninformative = 0 if model.grouping is None else model.grouping.dropped_rows
    if found.rows + found.dropped + found.weightless + uninformative != dataset.rows:
        raise ValueError(f"{args.file} changed while it was being read. Run the command again.")
    per_row = {role: name for role in model.per_row if (name := getattr(args, role))}
    model = replace(model, outcome=dataset.target, per_row=per_row, reading=dataset.reading)
    if options.save:
        model.save(options.save)

    scores = {"in_sample": evaluated(model, dataset, options.device)} if has_scores(model) else {}
    if options.holdout:
        scores["held_out"] = _score_held_out(dataset, options.holdout, scores["in_sample"].rows, options)
    print(json_report(model, dataset, scores) if options.json else text_report(model, scores, options))
    if not (options.plot or options.report):
        return
    from ..plots import save_figures
    from .figures import drawings_for

    drawings = drawings_for(model, dataset, scores, options)
    if options.report:
        from .page import Analysis, write_page

        write_page(options.report, Analysis(args.file, args.formula, dataset, model, scores, drawings, notes), options)
        note(f"Wrote {options.report}.")
    if options.plot:
        paths = save_figures(options.plot, drawings)
        note(f"Wrote {', '.join(path.name for path in paths)} in {options.plot}.")


def _fit(dataset: Dataset, options: FitOptions) -> Model:
    if dataset.streamed and options.alpha == "cv":
        raise ValueError("--alpha cv needs the rows in memory. Give alpha a value, or pass --no-stream.")
    if dataset.streamed and options.impute:
        raise ValueError("--impute needs the rows in memory, for their medians. Pass --no-stream.")
    if dataset.names is not None and (options.impute or options.min_count is not None):
        raise ValueError("A LIBSVM file has no gaps or categories, so leave out --impute and --min-count.")
    # A penalised fit has no errors to cluster, so its clusters serve only to keep splits whole.
    source, per_row = rows_of(dataset if options.alpha in (0, "cv") else without_clusters(dataset))
    chosen = options.of_any_fit._replace(
        alpha=options.alpha,
        folds=options.folds,
        seed=options.seed,
        firth=options.firth,
        cov=None if options.cov == "none" else options.cov,
        intervals=options.intervals,
        level=options.level,
        term_tests=options.term_tests,
        reference=None if options.reference is None else label_spelled(options.reference, dataset),
        quadrature=options.quadrature,
        conditional=options.groups.get("conditional"),
        absorb=options.groups.get("absorb"),
        random=options.groups.get("random"),
        **per_row,
    )
    return fit_source(source, chosen)


def _order(choice: Order | str, dataset: Dataset) -> Order:
    """A list is read as a line of CSV, so a class that holds a comma goes in double quotes."""
    if not isinstance(choice, str):
        return choice
    return [label_spelled(word.strip(), dataset) for word in next(csv.reader([choice], skipinitialspace=True))]


def _score_held_out(dataset: Dataset, share: float, usable_rows: int, options: FitOptions) -> Evaluation:
    """The scores, on a random `share` of the rows, of a refit to the rest."""
    training = side_of_split(dataset, share, options.seed, held_out=False)
    without_inference = replace(options, cov="none", intervals=None, term_tests=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the table and its warnings are about the full fit
        refit = _fit(training if options.alpha == "cv" else without_clusters(training), without_inference)
    scores = evaluated(refit, side_of_split(dataset, share, options.seed, held_out=True), options.device)
    unscored = usable_rows - refit.statistics.rows - scores.rows
    if unscored > 0:
        note(f"{unscored:,} held-out row(s) have a level or value that the other rows lack, so are not scored.")
    return scores
