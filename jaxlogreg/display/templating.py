"""The templates beside this file. Every value that they print is escaped for their format, unless it is `Markup`."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePath

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ..runtime.errors import printable

LATEX_SPELLINGS = str.maketrans(
    {
        **{each: f"\\{each}" for each in "{}$&#_%"},
        **{each: f"{{{each}}}" for each in "[]*"},  # at the start of a row, they would be options of the \\ before it
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",  # the default text font has no straight one
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)
LATEX_LIGATURE = re.compile(r"([-,])(?=\1)")
MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})  # not every dialect knows \<
MARKDOWN_MARK = re.compile(r"[\\`*_\[\]|~$^@]|:(?=//)|(?<=www)\.")  # the last two would start a link


def _as_latex(text: str) -> str:
    return LATEX_LIGATURE.sub(r"\1{}", text.translate(LATEX_SPELLINGS))


def _as_markdown(text: str) -> str:
    return MARKDOWN_MARK.sub(r"\\\g<0>", text.translate(MARKDOWN_ENTITIES))


ESCAPES: dict[str, Callable[[str], str]] = {".html": escape, ".md": _as_markdown, ".tex": _as_latex}


def _escaped(suffix: str, value: object) -> str:
    return value if isinstance(value, Markup) else ESCAPES[suffix](printable(value))


def _latex_number(text: str) -> Markup:
    return Markup(_as_latex(text).replace("-", "$-$"))


@cache
def _environment(suffix: str) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=suffix == ".html",
        finalize=partial(_escaped, suffix),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["latex_number"] = _latex_number
    return environment


def rendered(template: str, **values: object) -> str:
    return _environment(PurePath(template).suffix).get_template(template).render(values)
