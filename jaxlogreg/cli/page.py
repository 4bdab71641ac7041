"""The page of `jaxlogreg fit --report`: one file that needs no other, and no network."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ..data.files.dataset import Dataset
from ..display.evaluation import Evaluation
from ..display.rendering import Page, Table
from ..display.templating import rendered
from ..display.wording import page_for
from ..model.model import Model
from ..plots.axes import Drawing
from ..runtime.atomic import replacing
from .options import FitOptions
from .page_figures import figures_for

MOST_CAUSES = 20  # columns with missing values
ROLE_NAMES = {"weights": "Weights", "survey_weights": "Survey weights", "trials": "Trials", "offset": "Offset"}


class Analysis(NamedTuple):
    """All that one run of `jaxlogreg fit` found."""

    file: Path
    formula: str | None
    dataset: Dataset
    model: Model
    scores: Mapping[str, Evaluation]
    drawings: Mapping[str, Drawing]
    notes: list[str]


def write_page(path: Path, analysis: Analysis, options: FitOptions) -> None:
    model, dataset = analysis.model, analysis.dataset
    figures, not_drawn = figures_for(model, dataset, analysis.drawings)
    said = list(dict.fromkeys(analysis.notes))
    text = rendered(
        "report.html",
        outcome=dataset.target,
        facts=dict(_facts(analysis)),
        warnings=[each for each in said if each.startswith("Warning:")],
        summary=page_for(model, options.odds_ratios),
        scores=list(_score_pages(analysis.scores)),
        figures=figures,
        not_drawn=not_drawn,
        account=list(_account(model, dataset)),
        notes=[each for each in said if not each.startswith("Warning:")],
    )
    with replacing(path) as file:
        file.write(text.encode())


def _facts(analysis: Analysis) -> Iterator[tuple[str, str]]:
    yield "File", analysis.file.name  # its folders would tell every reader about the writer's machine
    if analysis.formula is not None:
        yield "Formula", analysis.formula
    for role, column in analysis.model.per_row.items():
        yield ROLE_NAMES.get(role, role.capitalize()), str(column)


def _score_pages(scores: Mapping[str, Evaluation]) -> Iterator[Page]:
    for which, each in scores.items():
        heading = f"In-sample: {each.rows:,} rows, which flatter the fit"
        if which == "held_out":
            heading = f"Held out: {each.rows:,} rows, by a refit to the rest"
        yield each.page()._replace(heading=[heading])


def _account(model: Model, dataset: Dataset) -> Iterator[Table]:
    """Where every record went, and every column that has no estimate."""
    found, alike = model.statistics, 0 if model.grouping is None else model.grouping.dropped_rows
    fates = {
        "In the file": dataset.rows + sum(dataset.skipped.values()),
        **{f"Skipped: {cause}": count for cause, count in dataset.skipped.items() if count},
        "Dropped for a missing value": found.dropped,
        **({"Of weight zero": found.weightless} if found.weightless else {}),
        **({"In a group with only one outcome": alike} if alike else {}),
        "Used": found.rows,
    }
    yield Table("", ["", "Records"], [[fate, f"{count:,}"] for fate, count in fates.items()])
    if causes := sorted(found.missing.items(), key=lambda cause: -cause[1]):
        title = "Missing values, of which a row may have several"
        if len(causes) > MOST_CAUSES:
            title += f" (the {MOST_CAUSES} worst of {len(causes):,} columns)"
        yield Table(title, ["", "Rows"], [[name, f"{count:,}"] for name, count in causes[:MOST_CAUSES]])
    columns = dict.fromkeys(model.aliased, "aliased") | dict.fromkeys(model.separated, "unbounded")
    if columns:
        title = "Columns with no finite estimate"
        if len(columns) > MOST_CAUSES:
            title += f" (the first {MOST_CAUSES} of {len(columns):,})"
        yield Table(title, ["", "Why"], [list(each) for each in columns.items()][:MOST_CAUSES])
