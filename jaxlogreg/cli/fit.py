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

from ..data.columns import Coded, as_coded
from ..data.complete import PER_ROW, Setup
from ..data.files.cells import label_key
from ..data.files.dataset import Dataset, open_dataset
from ..display.rendering import as_text
from ..fitting.fit import Source, fit, make_problem
from ..model.model import Model
from ..runtime.checks import check_count, check_number
from . import note
from .common import check_destination, read_options
from .scores import Scores, class_codes


class Fitted(NamedTuple):
    model: Model
    validation: Any  # the alphas and their held-out scores, if alpha was cross-validated


def run(args: Namespace) -> None:
    _check(args)
    roles = {role: name for role in PER_ROW if (name := getattr(args, role)) is not None}
    options = {"roles": roles, "drop": args.drop, "keep": args.keep, "formula": _formula(args), "stream": args.stream}
    dataset = open_dataset(args.file, read_options(args), args.target, **options)
    for text in dataset.notes:
        note(text)
    model, validation = _fit(dataset, args)
    model = replace(model, outcome=dataset.target, offset=args.offset or False, reading=dataset.reading)
    if args.save:
        model.save(args.save)
    scores = {"in_sample": _score(model, dataset, args)}
    if args.holdout:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the table and its warnings are about the full fit
            refit = _fit(_split(dataset, args, held_out=False), args, quiet=True).model
        scores["held_out"] = _score(refit, _split(dataset, args, held_out=True), args)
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
    args.level = 0.95 if args.level is None else args.level
    if args.plot:
        args.plot.mkdir(parents=True, exist_ok=True)


def _formula(args: Namespace) -> Any:
    if args.formula is None:
        return None
    from ..data.formulas.formula import Formula

    return Formula(args.formula)


def rows_of(dataset: Dataset, args: Namespace) -> tuple[Source, Any, dict[str, Any]]:
    """`fit`'s x, y and per-row options."""
    if dataset.streamed:
        return Source(dataset.chunks, _formula(args), True, dataset.names, dataset.target), None, {}
    x, y, per_row = next(dataset.chunks())
    return Source(x, _formula(args), False, dataset.names, dataset.target), y, per_row


def _fit(dataset: Dataset, args: Namespace, quiet: bool = False) -> Fitted:
    x, y, per_row = rows_of(dataset, args)
    alpha, validation, class_weight = args.alpha, None, "balanced" if args.balanced else None
    if alpha == "cv":
        if dataset.streamed:
            raise ValueError("--alpha cv needs the rows in memory. Give alpha a value, or pass --no-stream.")
        from ..fitting.cross_validation import choose_alpha

        problem = make_problem(x, y, Setup(per_row, not args.no_intercept, device=args.device))
        alpha, *validation = choose_alpha(problem, args.l1_ratio, args.folds, args.seed, class_weight)
        if not quiet:
            note(f"{args.folds}-fold cross-validation chose alpha = {alpha:.4g}.")
    if alpha or quiet:  # clusters then serve only to keep splits honest
        chunks = dataset.chunks
        plain = replace(dataset, chunks=lambda: ((*each[:2], each[2] | {"cluster": None}) for each in chunks()))
        x, y, per_row = rows_of(plain, args)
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
    for x, y, _ in dataset.chunks():
        for level in as_coded(labels_of(x, y, args)).levels.tolist():
            if label_key(args.reference) in (label_key(level), label_key(level).removesuffix(".0")):
                return level
    return args.reference


def labels_of(x: Any, y: Any, args: Namespace) -> Any:
    return y if y is not None else _formula(args).read(x, list(x))[1]


def _split(dataset: Dataset, args: Namespace, held_out: bool) -> Dataset:
    """The same rows, with a weight of zero on one side of a random split. Clusters stay whole."""

    def chunks() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
        random = np.random.default_rng(args.seed)
        for x, y, per_row in dataset.chunks():
            draws = random.random(len(labels_of(x, y, args)))
            if "cluster" in per_row:
                cluster: Coded = as_coded(per_row["cluster"])
                seeds = [[args.seed, zlib.crc32(str(level).encode())] for level in cluster.levels]
                draws = np.array([np.random.SeedSequence(seed).generate_state(1)[0] / 2**32 for seed in seeds])[
                    cluster.codes * 1
                ]
            yield x, y, per_row | {"weights": per_row.get("weights", 1) * ((draws < args.holdout) == held_out)}

    return replace(dataset, chunks=chunks)


def _score(model: Model, dataset: Dataset, args: Namespace) -> Scores:
    scores = Scores()
    for x, y, per_row in dataset.chunks():
        p, y = model.predict_proba(x, per_row.get("offset"), args.device), labels_of(x, y, args)
        factors = [per_row[role] for role in ("weights", "survey_weights") if role in per_row]
        if "cluster" in per_row and model.statistics.covariance_kind is not None:
            factors.append(as_coded(per_row["cluster"]).codes >= 0)
        weights = np.prod(factors, axis=0, dtype=float) if factors else None
        if "trials" not in per_row:
            scores.add(p, class_codes(y, model), weights)
            continue
        for code, counts in enumerate((per_row["trials"] - y, y)):
            scores.add(p, np.full(len(p), code), counts * (1.0 if weights is None else weights))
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
