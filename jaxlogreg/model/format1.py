"""The migration from format 1. Its models predict as they did, also where a new fit would now be another model."""

import ast
import re
from typing import Any

import numpy as np

from ..data.coding import Labelled, Options, category_options, coded_terms, number_options
from ..data.columns import Kind, Level
from ..data.encoding import Encoding, Numbers
from ..data.formulas import transforms
from ..data.formulas.evaluation import Evaluation, computing
from ..data.formulas.expressions import Expression, stand_in
from ..data.learning import without_settings
from ..data.named import Named
from ..data.specification import Category, Specification, WantedFactor, WantedTerm
from ..data.terms import Coding, Factor, Variable
from .record import Record, encoding_record, trial_row

_UNRECORDED = (
    "undetermined",
    "covariance_root",
    "aliased_combinations",
    "aliased_tolerance",
    "values_seen",
    "dispersion",
    "test_degrees",
    "inflation",
)
_HIDDEN_LABEL = re.compile(r"\[([A-Z]\.)?__")  # in a formula, a level that starts with two underscores had no column


def to_format_2(old: Record) -> Record:
    found, reading = old["statistics"], old["reading"]
    had = {"offset": old["offset"], "trials": found["grouped"], "weights": found["observations"] != found["rows"]}
    return {
        "coef": old["coef"],
        "intercept": np.atleast_1d(old["intercept"]),
        "classes": old["classes"].tolist(),
        "likelihood": {"link": "logit"},
        "converged": old["converged"],
        "outcome": old["outcome"],
        "per_row": {role: source for role, source in had.items() if source},
        "encoding": encoding_record(_encoding(old["encoding"])),
        "statistics": _statistics(found),
        "grouping": None,
        "reading": {
            "separator": None,
            "decimal": None,
            "encoding": None,
            "missing": reading.get("missing", []),
            "ignore_case": reading.get("ignore_case", False),
            "units": {},
            "unnamed_columns": reading.get("unnamed_columns"),
        },
    }


def _statistics(old: Record) -> Record:
    """Format 1 held the kind of covariance as the summary's words, such as "clustered, 1,200 clusters, HC1"."""
    words, kind, counts = old["covariance_kind"], None, []
    if words is not None:
        by_first_word = {"model-based": "model", "sandwich": "survey", "clustered": "HC0"}
        kind = words[-3:] if words[-3:-1] == "HC" else by_first_word[words.partition(",")[0]]
        counts = [int(each.replace(",", "")) for each in re.findall(r"([\d,]+) clusters", words)]
    new = {"covariance_kind": kind, "cluster_counts": counts, "firth": bool(old["firth"]), "weightless": 0}
    new |= {"proportions": False, "strata": 0, "class_counts": None if old["survey"] else old["class_totals"]}
    new |= {"standardized": False, "searched_alphas": None, "fold_losses": None}
    return old | dict.fromkeys(_UNRECORDED) | new


def _encoding(old: Record) -> Encoding:
    if old["kind"] == "array":
        return Numbers(old["count"], old["intercept"])
    variables = {
        name: Variable(Kind.CATEGORY if levels else Kind.NUMBER, levels) for name, levels in old["variables"].items()
    }
    is_formula = old["kind"] == "formula"
    if not is_formula and all(each.levels is None for each in variables.values()):
        return Numbers(len(variables), old["intercept"], list(variables))
    specification = _specification(old) if is_formula else Specification.of_columns(variables)
    factors, options = {}, {}
    for text, wanted in specification.factors.items():
        factors[text], options[text] = _factor(wanted, variables, old)
    terms, names = coded_terms(specification.terms, options, old["intercept"])
    return Named(variables, factors, terms, old["names"] if is_formula else names, old["intercept"])


def _specification(old: Record) -> Specification:
    from ..data.formulas.formula import FormulaReader

    reader = FormulaReader(list(old["variables"]), {}, trusted=False)
    factors: dict[str, WantedFactor] = {}
    terms = []
    for parts in old["parts"] if old["variables"] else ():
        texts = tuple(text for text, kind in parts if kind != "literal")
        scale = float(np.prod([float(text) for text, kind in parts if kind == "literal"]))
        terms += [WantedTerm(":".join(text for text, _ in parts), texts, scale)] if texts else []
        factors |= {text: WantedFactor(text, Expression.of_column(text)) for text, kind in parts if kind == "lookup"}
        factors |= {text: reader.factor(text) for text, kind in parts if kind == "python"}
    return Specification(factors, terms, list(old["variables"]))


def _factor(wanted: WantedFactor, variables: dict[str, Variable], old: Record) -> tuple[Factor, Options]:
    text, expression, category = wanted
    factor, shape = Factor(expression), ()
    levels = None if expression.column is None else variables[expression.column].levels
    if expression.column is None:
        Named({}, {text: factor}, [], [], False).check_storable()
        recall = _Recall(expression, variables, old["learned"])
        with computing(text):
            shape = getattr(recall.result(), "shape", ())[1:]
        code = ast.unparse(_OldMeanings().visit(without_settings(expression).tree))
        factor = Factor(Expression(code, expression.columns), tuple(recall.found))
    if old["kind"] == "formula" and (category is not None or levels is None):
        levels = _levels(wanted, list(variables), old["categories"]) or levels
    if levels is None:
        return factor, number_options(text, factor, shape)
    options = category_options(text, levels, category or Category(), penalised=False)
    if len(levels) == 1 and options.reduced:  # a category of one level had no column beside an intercept
        options = options._replace(reduced=Labelled(Coding(text, np.arange(0)), []))
    if old["kind"] == "formula":
        options = Options(_without_hidden(options.full), options.reduced and _without_hidden(options.reduced))
    return Factor(factor.expression, factor.learned, levels), options


def _key(node: ast.expr, expression: Expression, columns: list[str]) -> str:
    """Format 1 knew code by its text, with each stand-in numbered by its column's place among the variables."""
    return re.sub(r"_column\d+_", lambda found: stand_in(columns.index(expression.names[found[0]])), ast.unparse(node))


def _levels(wanted: WantedFactor, columns: list[str], categories: dict[str, list[Level]]) -> list[Level] | None:
    if wanted.category is not None and wanted.category.levels is not None:
        return wanted.category.levels
    code = _key(wanted.expression.tree, wanted.expression, columns)
    keys = (code,) if wanted.category is None else (f"C({code})", f"C({code}, ")
    # Of several C() of the same code, one that lists its own levels may have them in another order.
    matches = sorted(
        (key for key in categories if key == keys[0] or key.startswith(keys[1:])), key=lambda k: "levels=" in k
    )
    return categories[matches[0]] if matches else None


def _without_hidden(labelled: Labelled) -> Labelled:
    coding, shown = labelled.coding, np.array([not _HIDDEN_LABEL.match(label) for label in labelled.labels], bool)
    kept = None if coding.kept is None else coding.kept[shown]
    contrasts = None if coding.contrasts is None else coding.contrasts[:, shown]
    return Labelled(
        Coding(coding.factor, kept, contrasts), [label for label, keep in zip(labelled.labels, shown) if keep]
    )


class _Recall(Evaluation):
    """Finds what each transform learned, in the order that format 2 keeps them."""

    def __init__(self, expression: Expression, variables: dict[str, Variable], states: dict[str, Record]) -> None:
        super().__init__(expression, trial_row({name: variables[name] for name in expression.columns}), ())
        self._columns, self._states = list(variables), states
        self.found: list[transforms.Transform] = []

    def transform(self, call: ast.Call, x: np.ndarray) -> transforms.Transform:
        key = _key(call, self.expression, self._columns)
        if key not in self._states:
            raise ValueError("what it learned from the training rows is lost")
        settings = transforms.settings_of(ast.unparse(call.func), call, ast.literal_eval)
        self.found.append(_transform(ast.unparse(call.func), settings, self._states[key]))
        return self.found[-1]


def _transform(name: str, settings: dict[str, Any], state: Record) -> transforms.Transform:
    if name == "poly":
        if settings["raw"]:
            return transforms.Powers(settings["degree"])
        degrees = range(settings["degree"])
        norms = [state["norms2"][0], *(state["norms2"][degree + 1] for degree in degrees)]
        return transforms.OrthogonalPolynomials(np.array([state["alpha"][k] for k in degrees]), np.array(norms))
    if name == "bs":
        shape = settings["extrapolation"], settings["degree"], bool(settings["include_intercept"])
        return transforms.BSpline(np.array(state["knots"], float), *shape)
    if name in ("cr", "cs", "cc"):
        knots = np.array(state["knots"], float)
        return transforms.CubicSpline(knots, settings["extrapolation"], state["cyclic"], state["constraints"])
    by_column = [state] if "center" in state else list(state.values())  # a spline's columns were scaled one by one
    center = np.array([0.0 if each["center"] is None else each["center"] for each in by_column], float)
    scale = np.array([1.0 if each["scale"] is None else each["scale"] for each in by_column], float)
    if not by_column:
        raise ValueError("what it learned from the training rows is lost")
    return transforms.Scaling(center.squeeze(), scale.squeeze())


class _OldMeanings(ast.NodeTransformer):
    """exp10(x) was x to the tenth. As in pandas, the sum of two comparisons was "or", and a minus sign "not"."""

    def visit(self, node: ast.AST) -> ast.AST:
        node = self.generic_visit(node)
        match node:
            case ast.Call(ast.Name("exp10"), [argument]):
                return ast.BinOp(argument, ast.Pow(), ast.Constant(10))
            case ast.BinOp(left, ast.Add() | ast.Mult() as operator, right) if _is_test(left) and _is_test(right):
                return ast.BinOp(left, ast.BitOr() if isinstance(operator, ast.Add) else ast.BitAnd(), right)
            case ast.UnaryOp(ast.USub(), operand) if _is_test(operand):
                return ast.UnaryOp(ast.Invert(), operand)
        return node


def _is_test(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(ast.Invert()):
            return True
        case ast.Call(ast.Name("I"), [argument]):
            return _is_test(argument)
    return False
