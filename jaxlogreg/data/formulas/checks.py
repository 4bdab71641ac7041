"""Mistakes in a formula's text that parsing would pass over in silence, or report with no remedy."""

import ast
import builtins
from collections import Counter
from collections.abc import Collection

from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Token
from formulaic.transforms import TRANSFORMS

from ...runtime.errors import listed
from .expressions import translate

INSTEAD = {
    "factor": "write C(column)",
    "as.factor": "write C(column)",
    "relevel": "write C(column, contr.treatment('level'))",
    "ns": "write cr(column, df=4)",
    "sqrt": "write np.sqrt(column)",
    "offset": "name that column as the offset option",
    "cbind": "make successes the outcome, and name their totals as the trials option",
    "strata": "there are no conditional models, but the cluster option gives clustered errors",
}


def check_formula(text: str, columns: list[str], context: Collection[str]) -> None:
    """Every term is checked, also those that the formula goes on to subtract."""
    tokens = list(tokenize(text))
    uses = Counter(token.token.replace(" ", "") for token in tokens)
    for before, token in zip([Token(), *tokens], tokens):
        if token.kind is Token.Kind.OPERATOR:
            _check_operator(token.token, before)
        elif token.kind is Token.Kind.PYTHON or (token.kind is Token.Kind.NAME and token.token != "."):
            _check_factor(token, columns, {*context, *TRANSFORMS, *vars(builtins)})
            if token.kind is Token.Kind.PYTHON and before.token == "-" and uses[token.token.replace(" ", "")] == 1:
                raise ValueError(f"The formula subtracts {token.token!r}, which it never adds. Subtract the column.")


def _check_operator(operator: str, before: Token) -> None:
    if operator == "|":
        raise ValueError("A formula takes no | term: there are no mixed models. For grouped rows, use clusters.")
    if operator in ("^", "**") and before.kind in (Token.Kind.NAME, Token.Kind.PYTHON) and before.token != ".":
        raise ValueError(
            f"In a formula, {operator} crosses terms, so it does nothing to {before.token!r} alone. "
            "For a power, write I(column**2)."
        )


def _check_factor(token: Token, columns: list[str], known: set[str]) -> None:
    is_name = token.kind is Token.Kind.NAME
    expression = translate(token.token, is_name, columns)
    for function in (ast.unparse(call.func) for call in expression.calls):
        if function in INSTEAD and function not in known:
            raise ValueError(f"A formula has no {function}(): {INSTEAD[function]}.")
    xors = [node for node in ast.walk(expression.tree) if isinstance(getattr(node, "op", None), ast.BitXor)]
    if any(not isinstance(getattr(node, "right", None), ast.Compare) for node in xors):
        raise ValueError(f"In {token.token!r}, write ** for a power instead of ^.")
    if unknown := [name for name in expression.unknown if is_name or name not in known]:
        raise ValueError(
            f"The formula names {listed(unknown)}, but the columns are {listed(columns, 20)}. "
            "Put a name with spaces or symbols in `backticks`."
        )
