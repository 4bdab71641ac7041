"""A report's figures: those of --plot, then effect curves and influence. One that the model refuses is left out."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import plots
from ..data.columns import as_values
from ..data.files.dataset import Chunk, Dataset
from ..model.model import Model
from ..plots.axes import Drawing
from ..plots.forest import clarity, height_for, is_drawable
from ..plots.influential import check_has_leverage, influence_of
from ..plots.labels import MOST_NAMES
from .datasets import labels_of
from .scores import weights_of

MOST_EFFECTS = 6
SIZE = (4.8, 3.7)  # in inches: small, so that its text is still legible on a phone
FOREST_WIDTH = 5.8
DOTS_PER_INCH = 200  # of crowds of points, which are embedded as pixels
CAPTIONS = {
    "odds_ratios": "The odds ratio for one unit of each column, with the others held fixed.",
    "roc": "How well the predictions rank the rows. The diagonal is chance.",
    "calibration": "Rows in groups of similar predictions. On the diagonal, predictions can be taken at face value.",
    "decision_boundary": "Where each class is the likeliest.",
    "penalty_path": "The coefficients as the penalty changes.",
    "cross_validation": "The held-out score of each penalty.",
}
INFLUENCE_CAPTION = "The rows that move the fit most. They are numbered from 1, without the header and skipped records."


class Picture(NamedTuple):
    name: str
    caption: str
    address: str  # holds the image itself
    is_wide: bool


class _Wanted(NamedTuple):
    name: str
    caption: str
    draw: Drawing
    size: tuple[float, float] = SIZE


def figures_for(model: Model, dataset: Dataset, drawings: Mapping[str, Drawing]) -> tuple[list[Picture], list[str]]:
    """And why each of the others is missing."""
    pictures, reasons, wanted = [], [], list(_usual(model, drawings))
    if dataset.streamed:
        reasons.append("Effect curves and influence need the rows in memory, which --no-stream gives.")
    else:
        wanted += _from_the_rows(model, dataset)
    for name, caption, draw, size in wanted:
        try:
            pictures.append(Picture(name, caption, _as_address(draw, size), size != SIZE))
        except ValueError as refusal:
            reasons.append(f"{name}: {refusal}")
    return pictures, reasons


def _usual(model: Model, drawings: Mapping[str, Drawing]) -> Iterator[_Wanted]:
    for name, draw in drawings.items():
        figure = _Wanted(
            "ROC curve" if name == "roc" else name.replace("_", " ").capitalize(), CAPTIONS.get(name, ""), draw
        )
        if name != "odds_ratios":
            yield figure
        elif rows := sum(map(is_drawable, model.summary().terms)):
            yield figure._replace(size=(FOREST_WIDTH, height_for(min(rows, MOST_NAMES))))


def _from_the_rows(model: Model, dataset: Dataset) -> Iterator[_Wanted]:
    chunk = next(dataset.chunks())
    offset, weights = chunk.per_row.get("offset"), weights_of(model, chunk)
    if "trials" in chunk.per_row:
        weights = as_values(chunk.per_row["trials"]) * (1 if weights is None else weights)
    yield _Wanted("Influence", INFLUENCE_CAPTION, partial(_draw_influence, model, dataset, chunk))
    variables = _clearest_variables(model)
    ranking = "coefficients" if model.statistics.covariance_kind is None else "z"
    among = f" Of {len(variables):,} variables, the {MOST_EFFECTS} with the largest {ranking} are drawn."
    for place, name in enumerate(variables[:MOST_EFFECTS]):
        caption = f"The mean prediction with every row set to each value of {name}."
        if place == 0 and len(variables) > MOST_EFFECTS:
            caption += among
        draw = partial(plots.effect, model, chunk.x, name, level=model.statistics.level, offset=offset, weights=weights)
        yield _Wanted(f"The effect of {name}", caption, draw)


def _draw_influence(model: Model, dataset: Dataset, chunk: Chunk, ax: Axes) -> None:
    check_has_leverage(model)
    given = {role: chunk.per_row.get(role) for role in ("trials", "offset")}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the figure's own refusal says the same
        table = model.diagnostics(chunk.x, labels_of(chunk, dataset), weights=weights_of(model, chunk), **given)
    influence_of(table.set_axis(np.arange(1, len(table) + 1)), ax)


def _clearest_variables(model: Model) -> list[str]:
    """All of them, by the clearest column that each has a part in."""
    encoding = model.encoding.as_terms
    variables_of = {
        encoding.names[place]: [name for text in term.factors for name in encoding.factors[text].expression.columns]
        for term in encoding.coded_terms
        for place in encoding.terms[term.name]
    }
    rows = sorted(model.summary().terms, key=clarity, reverse=True)
    names = (name for row in rows for name in variables_of.get(row["term"], ()))
    return [name for name in dict.fromkeys(names) if name in encoding.variables]  # an indicator of gaps is none


def _as_address(draw: Drawing, size: tuple[float, float]) -> str:
    """In an `img`, an SVG can run nothing and load nothing."""
    image = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        # Text stays text, so the browser's fonts supply every script. The salt makes the same fit give the same file.
        matplotlib.rc("svg", fonttype="none", hashsalt="jaxlogreg")
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(image, format="svg", dpi=DOTS_PER_INCH, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
