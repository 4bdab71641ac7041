"""The command line's options. This imports nothing heavy, so that --help is instant."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

MOST_SKIPPED = 100_000  # lines in one range, which is held as a list; more is surely a slip
UNSEEN = ["error", "average", "blank"]


class _Once(argparse.Action):
    """argparse would keep the last of a repeated option, and drop the others in silence."""

    already_given = False

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: object, option: str | None = None
    ) -> None:
        if self.already_given and getattr(namespace, self.dest) != values:
            parser.error(f"{option} is given twice, but takes one value")
        self.already_given = True
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def _repeatable(group: argparse._ArgumentGroup, flag: str, metavar: str, text: str) -> None:
    group.add_argument(flag, metavar=metavar, action="append", default=[], help=f"{text}; may be repeated")


def _separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _lines(text: str) -> range:
    first, _, last = text.partition("-")
    last = last or first
    if not (first.isdecimal() and last.isdecimal() and 0 <= int(last) - int(first) < MOST_SKIPPED):
        raise argparse.ArgumentTypeError(f"give a line such as 2, or up to {MOST_SKIPPED:,} such as 1-3; got {text!r}")
    return range(int(first), int(last) + 1)


def _add_reading(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "file", metavar="FILE", type=Path, help="CSV, TSV, whitespace table, Parquet or LIBSVM; may be .gz"
    )
    command.add_argument("--device", choices=["cpu", "gpu"], help="default: the fastest for the job's size")
    group = command.add_argument_group("reading the file (needed only where it is ambiguous)")
    group.add_argument("--separator", metavar="CHAR", type=_separator, help="a character, tab or space")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    group.add_argument("--decimal", metavar="MARK", help="the decimal mark, . or ,")
    group.add_argument("--encoding", help="default: utf-8")
    group.add_argument(
        "--skip",
        metavar="LINES",
        type=_lines,
        action="extend",
        default=[],
        help="leave out a line, or a range such as 1-3; may be repeated",
    )
    group.add_argument("--keep-totals", action="store_true", help="a row that is the sum of the others is data")
    group.add_argument("--first-index", type=int, choices=[0, 1], help="where a LIBSVM file's columns start")
    _repeatable(group, "--missing", "WORD", "a word that means missing, besides blank, ?, NA and the like")
    _repeatable(group, "--categories", "COLUMN", "read this column as categories, exactly as written")
    group.add_argument(
        "--ignore-case", action="store_true", help="merge categories that differ only in case or spacing"
    )
    group.add_argument(
        "--stream", action=argparse.BooleanOptionalAction, help="read in chunks; default: if it is large"
    )


def _add_columns(fit: argparse.ArgumentParser) -> None:
    group = fit.add_argument_group("columns")
    label = group.add_mutually_exclusive_group()
    label.add_argument("--target", metavar="COLUMN", help="the label; default: the last column")
    label.add_argument("--formula", metavar="F", help='such as "admit ~ gre + C(rank)"')
    _repeatable(group, "--drop", "COLUMN", "leave this column out")
    _repeatable(group, "--keep", "COLUMN", "use this column though it looks like an identifier")
    group.add_argument("--weights", metavar="COLUMN", help="frequency weights: 2 means the row twice")
    group.add_argument("--survey-weights", metavar="COLUMN", help="sampling weights, with sandwich errors")
    group.add_argument("--trials", metavar="COLUMN", help="numbers of trials; the label then counts successes")
    group.add_argument("--offset", metavar="COLUMN", help="added to each row's logit")
    _repeatable(group, "--cluster", "COLUMN", "for clustered errors, and to keep clusters whole in splits")
    group.add_argument("--strata", metavar="COLUMN", help="a survey's strata, with t tests on its degrees of freedom")
    _repeatable(group, "--conditional", "COLUMN", "the matched set, person or choice, for a conditional fit")
    _repeatable(group, "--absorb", "COLUMN", "a fixed effect for each level; a:b for each pair of values")
    _repeatable(group, "--random", "COLUMN", "a random intercept for each level; a:b for b within a")


def _add_model(fit: argparse.ArgumentParser) -> None:
    group = fit.add_argument_group("model")
    group.add_argument("--link", choices=["logit", "probit", "cloglog"], default="logit", help="default: logit")
    group.add_argument(
        "--ordinal",
        metavar="LOWEST,...,HIGHEST",
        nargs="?",
        const=True,
        default=False,
        help="the classes are ordered: as numbers, or as listed",
    )
    group.add_argument("--proportions", action="store_true", help="the label is a share from 0 to 1")
    group.add_argument(
        "--alpha", metavar="A", default="0", help="the penalty's strength, or cv to cross-validate it; default: 0"
    )
    group.add_argument(
        "--l1-ratio", metavar="R", type=float, default=0.0, help="0 for ridge (default), 1 for the lasso"
    )
    group.add_argument("--standardize", action="store_true", help="penalise as if each column had a spread of 1")
    group.add_argument("--folds", metavar="K", type=int, help="for --alpha cv; default: 5")
    group.add_argument("--firth", action="store_true", help="Firth's correction, for small or separated data")
    group.add_argument("--quadrature", metavar="POINTS", type=int, help="for --random; 1 is Laplace; default: enough")
    group.add_argument("--no-intercept", action="store_true", help="fit no intercept")
    group.add_argument("--balanced", action="store_true", help="weight the classes equally")
    group.add_argument("--reference", metavar="CLASS", help="the class that the others are compared with")
    group.add_argument(
        "--cov", choices=["model", "quasi", "HC0", "HC1", "HC2", "HC3", "none"], default="model", help="covariance"
    )
    group.add_argument("--intervals", choices=["wald", "profile"], help="default: wald, or profile with --firth")
    group.add_argument("--level", type=float, help="of the intervals; default: 0.95")
    group.add_argument("--term-tests", action="store_true", help="a likelihood-ratio test of each whole term")


def _add_policies(fit: argparse.ArgumentParser) -> None:
    group = fit.add_argument_group("gaps, and rare or new levels (saved with the model)")
    group.add_argument(
        "--impute", action="store_true", help="keep rows with gaps: a median and an indicator, or a level of their own"
    )
    group.add_argument("--min-count", metavar="N", type=float, help="levels with fewer rows share one level")
    group.add_argument(
        "--unseen", choices=UNSEEN, default="error", help="for a new level in prediction; default: error"
    )


def _add_results(fit: argparse.ArgumentParser) -> None:
    group = fit.add_argument_group("results")
    group.add_argument(
        "--holdout", metavar="SHARE", type=float, help="also score a refit on this share of unseen rows, such as 0.2"
    )
    group.add_argument("--seed", type=int, default=0, help="for --holdout and --alpha cv; default: 0")
    group.add_argument("--save", metavar="MODEL", type=Path, help="write the model to this file")
    group.add_argument("--plot", metavar="DIR", type=Path, help="write diagnostic figures to this folder")
    group.add_argument("--report", metavar="HTML", type=Path, help="write one page with the table, scores and figures")
    group.add_argument("--odds-ratios", action="store_true", help="print one table, with intervals for odds ratios")
    group.add_argument("--json", action="store_true", help="print one JSON object instead of the table")


def parser() -> argparse.ArgumentParser:
    """A new parser, good for one command line."""
    top = _Parser(prog="jaxlogreg", description="Logistic regression from a file.")
    commands = top.add_subparsers(dest="command", required=True)

    fit = commands.add_parser("fit", help="fit a model and print its table", usage="%(prog)s FILE [options]")
    _add_columns(fit)
    _add_model(fit)
    _add_policies(fit)
    _add_results(fit)
    _add_reading(fit)

    predict = commands.add_parser("predict", help="predict each row of a file", usage="%(prog)s MODEL FILE [options]")
    predict.add_argument("model", metavar="MODEL", type=Path, help="a file from fit --save or Model.save")
    predict.add_argument("--output", metavar="CSV", type=Path, help="default: standard output")
    group = predict.add_argument_group("predictions")
    _repeatable(group, "--keep", "COLUMN", "copy this column into the output, as it is written")
    group.add_argument("--unseen", choices=UNSEEN, help="for a level that training never saw; default: as in the fit")
    _add_reading(predict)
    return top
