"""Mistakes in a formula that parsing would pass over in silence, take for ever on, or report with no remedy."""

import ast
from collections import Counter
from collections.abc import Callable, Sequence

from formulaic.parser.types import ASTNode, Token

from ...runtime.limits import MOST_FORMULA_TERMS, check_limit
from .expressions import Expression

INSTEAD = {
    "factor": "write C(column)",
    "as.factor": "write C(column)",
    "relevel": "write C(column, contr.treatment('level'))",
    "rcs": "write ns(column, df=4)",
    "sqrt": "write np.sqrt(column)",
    "offset": "name that column as the offset option",
    "cbind": "make successes the outcome, and name their totals as the trials option",
    "strata": "add strata(column) as a term of its own, not within another",
    "lag": "compute that column first",
    "hashed": "compute that column first",
}


def check_tokens(tokens: Sequence[Token], shown: Callable[[str], str]) -> None:
    """`shown` turns a token into the user's own words."""
    uses = Counter(token.token.replace(" ", "") for token in tokens)
    for before, token in zip([Token(), *tokens], tokens):
        is_operator = token.kind is Token.Kind.OPERATOR
        if is_operator and token.token == "|":
            raise ValueError(
                "Add (1 | group) as a term of its own, not within another. For a logical or, write I(a | b)."
            )
        follows_factor = before.kind in (Token.Kind.NAME, Token.Kind.PYTHON) and before.token != "."
        if is_operator and token.token in ("^", "**") and follows_factor:
            raise ValueError(
                f"In a formula, {token.token} crosses terms, so it does nothing to {shown(before.token)!r} alone. "
                "For a power, write I(column**2)."
            )
        if token.kind is Token.Kind.PYTHON and before.token == "-" and uses[token.token.replace(" ", "")] == 1:
            raise ValueError(f"The formula subtracts {shown(token.token)!r}, which it never adds. Subtract the column.")


def check_expression(text: str, expression: Expression) -> None:
    for function in map(expression.function, expression.calls()):
        if function in INSTEAD:
            raise ValueError(f"A formula has no {function}(): {INSTEAD[function]}.")
    for node in ast.walk(expression.tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor) and not isinstance(node.right, ast.Compare):
            raise ValueError(f"In {text!r}, write ** for a power instead of ^.")


def check_size(tree: ASTNode | Token | None, columns: int) -> None:
    """Before the terms are formed. A dot stands for `columns` of them."""
    sizes: dict[int, float] = {}
    nodes = [tree]
    for node in nodes:  # a long sum is too deep a tree for recursion
        nodes += node.args if isinstance(node, ASTNode) else []
    for node in reversed(nodes):
        if isinstance(node, ASTNode):
            sizes[id(node)] = _terms_formed(node, [sizes[id(each)] for each in node.args], columns)
            check_limit(sizes[id(node)], MOST_FORMULA_TERMS, "terms in a formula", "Cross fewer columns.")
        else:
            sizes[id(node)] = 1


def _terms_formed(node: ASTNode, operands: list[float], columns: int) -> float:
    match node.operator.symbol, operands:
        case ".", _:
            return columns
        case ":", [left, right]:
            return left * right
        case "*", [left, right]:
            return left * right + left + right
        case "**" | "^", [left, _]:
            power = getattr(node.args[1], "token", "")
            return max(left ** min(int(power), 30), int(power)) if power.isdigit() else left
    return sum(operands)
