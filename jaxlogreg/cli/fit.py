"""`jaxlogreg fit`."""

import json
import math
import warnings
import zlib
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.columns import Column, as_coded, as_values, missing
from ..data.complete import MOST_CLUSTERINGS, PER_ROW, Setup, outcome_values
from ..data.files.dataset import Choices, Chunk, Dataset, open_dataset
from ..data.files.spellings import label_key
from ..display.rendering import as_text
from ..fitting.fit import Source, fit, make_problem
from ..model.model import Model
from ..runtime.checks import check_count, check_number
from . import note
from .common import check_destination, read_options, skipped_records
from .scores import Scores, class_codes


class Fitted(NamedTuple):
    model: Model
    validation: Any  # the alphas and their held-out scores, if alpha was cross-validated


def run(args: Namespace) -> None:
    _check(args)
    dataset = open_dataset(args.file, read_options(args), _choices(args), args.stream)
    for text in [*skipped_records(dataset.rows, dataset.skipped), *dataset.notes]:
        note(text)
    model, validation = _fit(dataset, args)
    found = model.statistics
    if found.rows + found.dropped + found.weightless != dataset.rows:
        raise ValueError(f"{args.file} changed while it was being read. Run the command again.")
    per_row = {role: name for role in model.per_row if (name := getattr(args, role))}
    model = replace(model, outcome=dataset.target, per_row=per_row, reading=dataset.reading)
    if args.save:
        model.save(args.save)
    scores = {"in_sample": _score(model, dataset, args)}
    if args.holdout:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the table and its warnings are about the full fit
            refit = _fit(_split(dataset, args, held_out=False), args, quiet=True).model
        scores["held_out"] = _score(refit, _split(dataset, args, held_out=True), args)
        if (unscored := scores["in_sample"].rows - refit.statistics.rows - scores["held_out"].rows) > 0:
            note(f"{unscored:,} held-out row(s) have a level or value that the other rows lack, so are not scored.")
    print(_as_json(model, dataset, scores) if args.json else _as_text(model, scores, args))
    if args.plot:
        from .figures import write_figures

        paths = write_figures(model, dataset, scores, validation, args)
        note(f"Wrote {', '.join(path.name for path in paths)} in {args.plot}.")


def _check(args: Namespace) -> None:
    check_destination(args.save, args.file)
    check_count(args.seed, "--seed", 0)
    if args.folds is not None and args.alpha != "cv":
        raise ValueError("--folds has no effect without --alpha cv.")
    args.folds = check_count(5 if args.folds is None else args.folds, "--folds", 2)
    if args.holdout is not None:
        check_number(args.holdout, "--holdout", 0.001, 0.9)
    if args.alpha != "cv":
        try:
            args.alpha = check_number(float(args.alpha), "--alpha")
        except ValueError:
            raise ValueError(f"--alpha must be a number that is not negative, or cv; got {args.alpha!r}.") from None
    if args.l1_ratio and not args.alpha:
        raise ValueError("--l1-ratio has no effect without a penalty. Add --alpha 1, say, or --alpha cv.")
    if args.level is not None and args.alpha:
        raise ValueError("--level has no effect on a penalised fit, which has no intervals.")
    if args.odds_ratios and (args.alpha or args.json or args.cov == "none"):
        raise ValueError("--odds-ratios changes the printed intervals: drop it with --json, --alpha or --cov none.")
    if len(set(args.cluster)) < len(args.cluster) or len(args.cluster) > MOST_CLUSTERINGS:
        raise ValueError(f"--cluster takes up to {MOST_CLUSTERINGS} different columns.")
    if len(args.cluster) > 1 and (args.holdout or args.alpha):
        raise ValueError(
            "A split can keep only one kind of cluster whole. With --holdout or --alpha, give --cluster once."
        )
    args.level = 0.95 if args.level is None else args.level
    if args.plot:
        args.plot.mkdir(parents=True, exist_ok=True)


def _choices(args: Namespace) -> Choices:
    formula = None
    if args.formula is not None:
        from ..data.formulas.formula import Formula

        formula = Formula(args.formula)
    given = {role: getattr(args, role) for role in PER_ROW}
    per_row = {role: [names] if isinstance(names, str) else names for role, names in given.items() if names}
    return Choices(args.target, formula, per_row, args.drop, args.keep)


def rows_of(dataset: Dataset) -> tuple[Source, Column | None, dict[str, Any]]:
    """`fit`'s x, y and per-row options."""
    x, y, per_row = (dataset.chunks, None, {}) if dataset.streamed else next(dataset.chunks())
    source = Source(x, dataset.formula, dataset.streamed, dataset.names, dataset.target, dataset.first_index)
    return source, y, dict(per_row)


def _without_clusters(chunk: Chunk) -> Chunk:
    """A row with no cluster then counts, as it does in a fit without them."""
    return chunk._replace(per_row={role: values for role, values in chunk.per_row.items() if role != "cluster"})


def _fit(dataset: Dataset, args: Namespace, quiet: bool = False) -> Fitted:
    x, y, per_row = rows_of(dataset)
    alpha, validation, class_weight = args.alpha, None, "balanced" if args.balanced else None
    if alpha == "cv":
        if dataset.streamed:
            raise ValueError("--alpha cv needs the rows in memory. Give alpha a value, or pass --no-stream.")
        from ..fitting.cross_validation import choose_alpha

        problem = make_problem(x, y, Setup(per_row, not args.no_intercept, device=args.device, penalised=True))
        alpha, *validation = choose_alpha(problem, args.l1_ratio, args.folds, args.seed, class_weight)
        if not quiet:
            note(f"{args.folds}-fold cross-validation chose alpha = {alpha:.4g}.")
    if alpha or quiet:  # clusters then serve only to keep splits honest
        chunks = dataset.chunks
        plain = replace(dataset, chunks=lambda: map(_without_clusters, chunks()))
        x, y, per_row = rows_of(plain)
    inference = {
        "cov": None if args.cov == "none" else args.cov,
        "intervals": args.intervals,
        "term_tests": args.term_tests,
    }
    model = fit(
        x,
        y,
        alpha,
        args.l1_ratio,
        intercept=not args.no_intercept,
        class_weight=class_weight,
        firth=args.firth,
        level=args.level,
        reference=None if args.reference is None else _reference(dataset, args),
        device=args.device,
        **per_row,
        **({"cov": None} if quiet else inference),  # type: ignore[arg-type]
    )
    return Fitted(model, validation)


def _reference(dataset: Dataset, args: Namespace) -> Any:
    """The label that the option's text spells."""
    for chunk in dataset.chunks():
        for level in as_coded(labels_of(chunk, dataset)).levels.tolist():
            if label_key(args.reference) in (label_key(level), label_key(level).removesuffix(".0")):
                return level
    return args.reference


def labels_of(chunk: Chunk, dataset: Dataset) -> Column:
    if chunk.y is not None:
        return chunk.y
    assert dataset.formula is not None and dataset.formula.outcome is not None
    return outcome_values(dataset.formula.outcome, chunk.x)


def _split(dataset: Dataset, args: Namespace, held_out: bool) -> Dataset:
    """The same rows, with a weight of zero on one side of a random split. Clusters stay whole."""

    def draw(cluster: object) -> float:
        return np.random.SeedSequence([args.seed, zlib.crc32(str(cluster).encode())]).generate_state(1)[0] / 2**32

    def chunks() -> Iterator[Chunk]:
        random = np.random.default_rng(args.seed)
        for chunk in dataset.chunks():
            draws = random.random(len(labels_of(chunk, dataset)))
            if "cluster" in chunk.per_row:
                clusters = as_coded(chunk.per_row["cluster"])
                draws = clusters.looked_up([draw(level) for level in clusters.levels], np.nan)
            chosen = (draws < args.holdout) == held_out
            yield chunk._replace(per_row=chunk.per_row | {"weights": chunk.per_row.get("weights", 1) * chosen})

    return replace(dataset, chunks=chunks)


def _score(model: Model, dataset: Dataset, args: Namespace) -> Scores:
    scores = Scores()
    for chunk in dataset.chunks():
        per_row, y = chunk.per_row, labels_of(chunk, dataset)
        p = model.probabilities_where_known(chunk.x, per_row.get("offset"), args.device)
        factors = [as_values(per_row[role]) for role in ("weights", "survey_weights") if role in per_row]
        if "cluster" in per_row and model.statistics.covariance_kind is not None:
            factors.append(~missing(per_row["cluster"]))
        weights = np.prod(factors, axis=0, dtype=float) if factors else None
        if "trials" in per_row:
            scores.add_counts(p, as_values(y), as_values(per_row["trials"]), weights)
        else:
            scores.add(p, class_codes(y, model), weights)
    return scores


def _as_text(model: Model, scores: dict[str, Scores], args: Namespace) -> str:
    lines = [as_text(model.summary(), args.odds_ratios), "", f"In-sample: {scores['in_sample']}"]
    if "held_out" in scores:
        lines += [
            f"Held out:  {scores['held_out']}",
            f"  (a random {args.holdout:.0%} of the data, scored by a refit to the rest)",
        ]
    return "\n".join(lines)


def _as_json(model: Model, dataset: Dataset, scores: dict[str, Scores]) -> str:
    summary, found = model.summary(), model.statistics
    figures = ("rows", "dropped", "deviance", "null_deviance", "log_likelihood", "aic", "bic", "pseudo_r2")
    result = {
        "target": dataset.target,
        "records": dataset.rows + sum(dataset.skipped.values()),
        "skipped": sum(dataset.skipped.values()),
        "weightless": found.weightless,
        "classes": model.classes.tolist(),
        **{name: getattr(summary, name) for name in figures},
        **{name: getattr(model, name) for name in ("converged", "aliased", "separated")},
        **{name: getattr(found, name) for name in ("missing", "alpha", "l1_ratio", "covariance_kind")},
        **{name: each.result() for name, each in scores.items()},
        "term_tests": {name: test._asdict() for name, test in summary.tests_by_term.items()},
        "terms": summary.terms,
    }
    return json.dumps(_strict(result), indent=1)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null, "inf" and "-inf"."""
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_strict(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
