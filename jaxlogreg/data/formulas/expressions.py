"""The Python expressions inside a formula: which columns they read, and whether they are safe to store."""

import ast
from collections.abc import Collection, Sequence
from typing import NamedTuple

from formulaic.utils.code import sanitize_variable_names

LEARNING = {"bs", "cc", "cr", "cs", "center", "poly", "scale", "standardize"}  # they remember the training rows
_MATHS = {"log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos", "square", "minimum", "maximum"}
_CONTRASTS = {f"contr.{name}" for name in ("treatment", "sum", "helmert", "diff", "poly", "SAS")}
STORABLE = (
    LEARNING
    | _CONTRASTS
    | {"C", "I", "Treatment", "Sum", "Helmert", "Diff", "Poly", "abs", "log", "log2", "log10", "exp", "exp2", "exp10"}
    | {f"np.{name}" for name in _MATHS}
)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Pow, ast.BitAnd, ast.BitOr)
LARGEST_SETTING = 1000  # of a spline's or polynomial's size


def stand_in(index: int) -> str:
    return f"_column{index}_"


class Expression(NamedTuple):
    """With each column's name replaced by a stand-in, so that no name, however odd, is ever read as code."""

    tree: ast.expr
    columns: list[str]
    unknown: list[str]  # names that are used as values but are not columns

    @property
    def code(self) -> str:
        return ast.unparse(self.tree)

    @property
    def calls(self) -> list[ast.Call]:
        return [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]

    @property
    def category(self) -> str | None:
        """The column, if this is `C(column, ...)`."""
        tree = self.tree
        plain = (
            isinstance(tree, ast.Call)
            and ast.unparse(tree.func) == "C"
            and tree.args
            and isinstance(tree.args[0], ast.Name)
        )
        return self.columns[0] if plain and self.columns else None

    @property
    def steps(self) -> bool:
        """Whether it compares, rounds or categorises."""
        rounding = {"C", "round", "floor", "ceil", "trunc", "rint", "sign", "digitize", "cut", "qcut", "astype"}
        jumps = any(isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod) for node in ast.walk(self.tree))
        return jumps or any(ast.unparse(call.func).split(".")[-1] in rounding for call in self.calls)

    @property
    def learns(self) -> bool:
        """Whether it may depend on rows other than the one at hand."""
        names = [ast.unparse(call.func) for call in self.calls]
        return any(name in LEARNING or name not in STORABLE for name in names) or ("C" in names and not self.category)


def translate(text: str, is_name: bool, columns: Sequence[str]) -> Expression:
    aliases: dict[str, str] = {"_": text} if is_name else {}
    tree = ast.parse(
        "_" if is_name else sanitize_variable_names(text, dict.fromkeys(columns), aliases), mode="eval"
    ).body
    functions = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    used, unknown = [], []
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and id(node) not in functions:
            name = aliases.get(node.id, node.id)
            if name in columns:
                used.append(name)
                node.id = stand_in(columns.index(name))
            else:
                unknown.append(name)
    return Expression(tree, used, unknown)


def is_storable(node: ast.expr, stand_ins: Collection[str]) -> bool:
    """Only columns, arithmetic, comparisons and the listed transforms with literal settings."""
    match node:
        case ast.Name(name):
            return name in stand_ins
        case ast.Constant(value):
            return isinstance(value, int | float)
        case ast.UnaryOp(_, operand):
            return is_storable(operand, stand_ins)
        case ast.BinOp(left, operator, right):
            # A tower of powers of constants would never finish.
            tower = isinstance(operator, ast.Pow) and not any(isinstance(each, ast.Name) for each in ast.walk(node))
            parts = is_storable(left, stand_ins) and is_storable(right, stand_ins)
            return isinstance(operator, _ARITHMETIC) and parts and not tower
        case ast.Compare(left, _, others):
            return all(_is_literal(each) or is_storable(each, stand_ins) for each in [left, *others])
        case ast.Call(function, arguments, keywords):
            name = ast.unparse(function)
            # formulaic pastes a call's text between double quotes in code of its own.
            if name not in STORABLE or (name != "I" and set(ast.unparse(node)) & set('"\\')):
                return False
            if name.startswith("np."):  # more arguments would name an array to overwrite
                inputs = 2 if name.endswith("imum") else 1
                return not keywords and len(arguments) == inputs and all(is_storable(a, stand_ins) for a in arguments)
            if name in LEARNING:
                sizes = [*arguments[1:], *(each.value for each in keywords if each.arg in ("df", "degree"))]
                if not all(_is_literal(each) and _is_small(ast.literal_eval(each)) for each in sizes):
                    return False
            values = [*arguments, *(each.value for each in keywords)]
            named = all(each.arg and not each.arg.startswith("_") for each in keywords)
            return named and all(
                _is_literal(a) or ast.unparse(a) in STORABLE or is_storable(a, stand_ins) for a in values
            )
    return False


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def _is_small(value: object) -> bool:
    return not isinstance(value, int) or value <= LARGEST_SETTING
