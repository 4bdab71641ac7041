"""The Python expression inside a term, with a stand-in for each column so that no name is ever read as code."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

BASES = {"bs", "cc", "cr", "cs", "ns", "poly"}  # each gives several columns
TRANSFORMS = {*BASES, "center", "scale", "standardize"}  # they learn from the training rows
FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "exp10": lambda x: np.power(10.0, x),
    **{name: getattr(np, name) for name in ("abs", "log", "log2", "log10", "exp", "exp2")},
    **{
        f"np.{name}": getattr(np, name)
        for name in (
            "log",
            "log2",
            "log10",
            "log1p",
            "exp",
            "sqrt",
            "abs",
            "sin",
            "cos",
            "square",
            "minimum",
            "maximum",
        )
    },
}
ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
LOGIC = {
    ast.BitAnd: np.logical_and,
    ast.And: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Or: np.logical_or,
    ast.BitXor: np.logical_xor,
}
COMPARISONS: dict[type, np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
# Code that names one of these is given its columns' missing values. Any other would take them for false, or fail.
HANDLERS_OF_MISSING = {
    "fillna",
    "isna",
    "notna",
    "isnull",
    "notnull",
    "isnan",
    "isfinite",
    "nan_to_num",
    "combine_first",
}
# Methods, and NumPy's functions besides its ufuncs, that work row by row. A look-up's other arguments are its table.
ELEMENTWISE = {*HANDLERS_OF_MISSING, "abs", "astype", "between", "clip", "mask", "round", "where"}
LOOK_UPS = {"isin", "map", "digitize", "interp"}
LONGEST_CODE = 10_000


def stand_in(index: int) -> str:
    return f"_column{index}_"


@dataclass(frozen=True)
class Expression:
    code: str
    columns: tuple[str, ...]  # `stand_in(i)` in the code is `columns[i]`
    context: Mapping[str, object] = field(default_factory=dict)  # the user's own names that the code uses

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        return cls(stand_in(0), (name,))

    @cached_property
    def column(self) -> str | None:
        """Its name, if this is one column and nothing more."""
        return self.columns[0] if self.code == stand_in(0) else None

    @cached_property
    def tree(self) -> ast.expr:
        return ast.parse(self.code, mode="eval").body

    @cached_property
    def names(self) -> dict[str, str]:
        """The column that each stand-in is."""
        return {stand_in(index): name for index, name in enumerate(self.columns)}

    def calls(self) -> Iterator[ast.Call]:
        return (node for node in ast.walk(self.tree) if isinstance(node, ast.Call))

    def function(self, call: ast.Call) -> str | None:
        """The name of what is called, unless the user's context has replaced it."""
        name = called_name(call)
        return None if name.partition(".")[0] in self.context else name

    def is_known(self, node: ast.expr) -> bool:
        """Whether this node is computed by our own rules, and not run as Python. Its operands may not be."""
        match node:
            case ast.Name(name):
                return name in self.names
            case ast.Constant(value):
                return isinstance(value, int | float | str)
            case ast.UnaryOp() | ast.BoolOp():
                return True
            case ast.BinOp(_, operator, _):
                return type(operator) in ARITHMETIC or type(operator) in LOGIC
            case ast.Compare(_, operators, _):
                return all(type(each) in COMPARISONS for each in operators)
            case ast.Call(_, arguments, keywords) if arguments:
                function = self.function(node)
                inputs = 2 if function in ("np.minimum", "np.maximum") else 1  # one more would be an array to overwrite
                is_plain = (function == "I" or function in FUNCTIONS) and len(arguments) == inputs and not keywords
                return is_plain or function in TRANSFORMS
        return False

    def is_all_known(self, node: ast.expr) -> bool:
        """A transform's settings do not count, since only learning reads them."""
        if not self.is_known(node):
            return False
        if isinstance(node, ast.Call):
            return all(map(self.is_all_known, node.args[:1] if self.function(node) in TRANSFORMS else node.args))
        return all(self.is_all_known(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))

    @cached_property
    def is_storable(self) -> bool:
        return self.column is not None or (len(self.code) <= LONGEST_CODE and self.is_all_known(self.tree))

    def reads_columns(self, node: ast.AST) -> bool:
        return any(isinstance(each, ast.Name) and each.id in self.names for each in ast.walk(node))

    def is_series(self, node: ast.expr) -> bool:
        """Whether it is sure to be one column, each of whose values comes from its own row alone."""
        has_basis = any(isinstance(each, ast.Call) and self.function(each) in BASES for each in ast.walk(node))
        return self.reads_columns(node) and self._is_elementwise(node) and not has_basis

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether the code itself shows that, once its transforms are learned, no row affects another."""
        return self.is_storable or self._is_elementwise(self.tree)

    def _is_elementwise(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant() | ast.Attribute(ast.Name("np"), "nan" | "inf" | "pi" | "e"):
                return True
            case ast.Name(name):
                return name not in self.context
            case ast.Attribute(ast.Attribute(dates, "dt")):
                return self._is_elementwise(dates)
            case ast.Call(_, [first, *_]) if self.function(node) in TRANSFORMS:
                return self._is_elementwise(first)
            case ast.Call() if not self.is_known(node):
                return self._calls_elementwise(node)
        operands = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        return self.is_known(node) and all(
            self._is_elementwise(each) for each in operands if isinstance(each, ast.expr)
        )

    def _calls_elementwise(self, call: ast.Call) -> bool:
        if not isinstance(call.func, ast.Attribute) or any(each.arg in ("method", "limit") for each in call.keywords):
            return False
        name, operands = call.func.attr, [*call.args, *(each.value for each in call.keywords)]
        is_numpy = self.function(call) == f"np.{name}"
        operands = operands if is_numpy else [call.func.value, *operands]
        if name in LOOK_UPS and operands:
            return self._is_elementwise(operands[0]) and not any(map(self.reads_columns, operands[1:]))
        function = getattr(np, name, None) if is_numpy else None
        is_ufunc = isinstance(function, np.ufunc) and function.signature is None
        return (is_ufunc or name in ELEMENTWISE) and all(map(self._is_elementwise, operands))

    @property
    def may_use_other_rows(self) -> bool:
        return self.column is None and (
            not self.is_elementwise or any(self.function(call) in TRANSFORMS for call in self.calls())
        )

    @cached_property
    def may_have_steps(self) -> bool:
        """Whether it compares or rounds, or runs code that might."""
        jumps = any(isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod) for node in ast.walk(self.tree))
        return jumps or not self.is_storable

    @cached_property
    def optional_columns(self) -> set[str]:
        """Those whose missing values the code itself deals with."""
        if self.is_storable:
            return set()
        handled = (node for call in self.calls() if self._handles_missing(call) for node in ast.walk(call))
        return {self.names[node.id] for node in handled if isinstance(node, ast.Name) and node.id in self.names}

    def _handles_missing(self, call: ast.Call) -> bool:
        own_function = self.context.get(ast.unparse(call.func))
        names_inside = getattr(getattr(own_function, "__code__", None), "co_names", ())
        return not HANDLERS_OF_MISSING.isdisjoint([last_name(call), *names_inside])


def called_name(call: ast.Call) -> str:
    """The usual forms are spelled out here, since `ast.unparse` would be much of one row's prediction."""
    match call.func:
        case ast.Name(name):
            return name
        case ast.Attribute(ast.Name(module), name):
            return f"{module}.{name}"
    return ast.unparse(call.func)


def last_name(call: ast.Call) -> str:
    return ast.unparse(call.func).rpartition(".")[2]
