"""Several models side by side, as a paper would set them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ..inference.fitted import Fitted
from ..runtime.checks import check_count
from .comparison_notes import notes_on
from .comparison_rows import Style, coefficient_sections, measure_section
from .comparison_text import comparison_text
from .summary import Summary

if TYPE_CHECKING:
    import pandas

MOST_DECIMALS = 12


def compare(
    models: Iterable[Fitted] | Mapping[str, Fitted], odds_ratios: bool = False, *, decimals: int = 3, stars: bool = True
) -> "Comparison":
    """A table with a column for each model. It prints, and converts to Markdown, LaTeX and HTML.

    Args:
        models: a list, or a dict from each column's heading to its model.
        odds_ratios: show those with their intervals, in place of coefficients with their standard errors.
        decimals: a number gets more where it would otherwise read as no effect.
        stars: mark p-values under 0.05, 0.01 and 0.001.

    Example:
        >>> frame = {"dose": [0, 0, 0, 0, 1, 1, 1, 1], "cured": [0, 0, 0, 1, 0, 1, 1, 1]}
        >>> models = [jl.fit_formula(each, frame) for each in ("cured ~ 1", "cured ~ dose")]
        >>> print(jl.compare(models, odds_ratios=True).to_markdown())
        | | (1) | (2) |
        |:--|:-:|:-:|
        | dose |  | 9.000 |
        |  |  | (0.367, 220.927) |
        ...
    """
    if not isinstance(models, Iterable):
        raise ValueError(f"compare takes a list or a dict of models, such as [first, second]; got {models!r:.80}.")
    if isinstance(odds_ratios, Fitted):
        raise ValueError("Pass the models in one list: compare([first, second]).")
    pairs = models.items() if isinstance(models, Mapping) else ((f"({at})", each) for at, each in enumerate(models, 1))
    summaries = {}
    for name, model in pairs:
        if not isinstance(model, Fitted):
            raise ValueError(f"Model {name} is a {type(model).__name__}. Pass what fit or fit_formula returns.")
        if odds_ratios and not model.likelihood.has_odds_ratios:
            raise ValueError(
                f"Model {name} has the {model.likelihood.link_name} link, so no odds ratios. "
                "Leave it out, or drop odds_ratios=True."
            )
        summaries[str(name)] = Summary(model)
    if not summaries:
        raise ValueError("There are no models to compare. Pass one or more.")
    if check_count(decimals, "decimals", 1) > MOST_DECIMALS:
        raise ValueError(f"decimals must be at most {MOST_DECIMALS}; got {decimals}.")
    return Comparison(summaries, Style(odds_ratios, decimals, stars))


class Comparison:
    """What `compare` returns. In every format, names appear as they are written."""

    def __init__(self, summaries: Mapping[str, Summary], style: Style) -> None:
        self._summaries = summaries
        terms = coefficient_sections(list(summaries.values()), style)
        self._sections = [*terms, measure_section(list(summaries.values()))]
        self._notes = list(notes_on(summaries, style))

    @property
    def table(self) -> "pandas.DataFrame":
        """The unrounded numbers: the rows of each model's `summary().table`, under its name."""
        import pandas

        tables = {name: each.table.reset_index() for name, each in self._summaries.items()}
        table = pandas.concat(tables, names=["model", "row"]).droplevel("row")
        return table.set_index([key for key in ("class", "term") if key in table], append=True)

    def to_markdown(self) -> str:
        """A pipe table, with its notes below."""
        return self._rendered("comparison.md")

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package, with its notes below."""
        return self._rendered("comparison.tex")

    def to_html(self) -> str:
        """A fragment that needs no style sheet."""
        return self._rendered("comparison.html")

    _repr_html_ = to_html

    def _rendered(self, template: str) -> str:
        from .templating import rendered

        return rendered(template, names=list(self._summaries), sections=self._sections, notes=self._notes)

    def __repr__(self) -> str:
        return comparison_text(list(self._summaries), self._sections, self._notes)
