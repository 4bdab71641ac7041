"""From a formula's text and a frame's column names to its terms. formulaic does the algebra."""

import ast
import builtins
import keyword
import numbers
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

import formulaic
import numpy as np
from formulaic.errors import FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import Token

from ...runtime.errors import listed
from ..specification import Specification, WantedFactor, WantedTerm
from .checks import check_expression, check_size, check_tokens
from .contrasts import CONTRASTS, category_of
from .evaluation import Evaluation, computing
from .expressions import FUNCTIONS, TRANSFORMS, Expression, stand_in
from .groupings import STRING_OR_BACKTICKS, split_groupings

_PLACEHOLDER = re.compile(r"_name(\d+)_")
_BUILT_IN = {"C", "I", "np", "contr", *CONTRASTS, *FUNCTIONS, *TRANSFORMS, *vars(builtins)}


class Formula:
    """A formula that has not yet met its data."""

    def __init__(self, text: str, context: Mapping[str, object] | None = None, has_columns: bool = True) -> None:
        """Unless the context `has_columns`, none of it is one, even if it happens to be as long as a stream's chunk."""
        if not isinstance(text, str) or "~" not in text:
            raise ValueError(f'A formula is text such as "y ~ x1 + C(group)"; got {text!r:.80}.')
        self._text, self.groupings = split_groupings(text)
        self._context = {name: value for name, value in (context or {}).items() if not (name == "np" and value is np)}
        self._has_columns = has_columns
        self._bound: dict[tuple[tuple[str, ...], ...], Specification] = {}  # a stream binds each chunk

    def own_columns(self, rows: int) -> dict[str, object]:
        """The context's values that have an entry for each row."""
        if not self._has_columns:
            return {}
        mentioned = {name: self._context[name] for name in re.findall(r"\w+", self._text) if name in self._context}
        return {
            name: value
            for name, value in mentioned.items()
            if (isinstance(value, list | tuple) and len(value) == rows) or getattr(value, "shape", None) == (rows,)
        }

    def bind(self, columns: Sequence[str], available: Sequence[str]) -> Specification:
        """Its terms, over a frame with these `columns`. A dot stands for those `available` but the outcome's."""
        key = tuple(columns), tuple(available)
        if key not in self._bound:
            try:
                self._bound[key] = FormulaReader(columns, self._context).specification(self._text, available)
            except (FormulaicError, SyntaxError) as error:
                cause = _PLACEHOLDER.sub("a name", str(error).partition("\n")[0])
                raise ValueError(f"Could not read the formula {self._text!r}: {cause}") from error
        return self._bound[key]


class FormulaReader:
    """Every name becomes a placeholder before parsing, so that none, however odd, is taken for anything else."""

    def __init__(self, columns: Sequence[str], context: Mapping[str, object], trusted: bool = True) -> None:
        """Only in `trusted` text may a setting of C() be code; elsewhere it must be a literal."""
        self._columns, self._context, self._trusted = dict.fromkeys(columns), context, trusted
        self._as_python_reads = {unicodedata.normalize("NFKC", name): name for name in columns}
        self._placeholders: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def specification(self, text: str, available: Sequence[str]) -> Specification:
        tokens = list(tokenize(self._without_backticks(text)))
        words = [self._word(token) for token in tokens]
        written = [word for word, token in zip(words, tokens) if _is_factor(token)]
        named = {word: self._factor(word.strip("{}")) for word in written}  # also those that it goes on to subtract
        check_tokens(tokens, self._shown)

        tilde = next((place for place, word in enumerate(words) if word.startswith("~")), 0)
        left = {name for word in words[:tilde] if word in named for name in named[word].expression.columns}
        others = [self._placeholder(name) for name in available if name not in left]
        outcomes, terms = self._parsed(" ".join(words), others)
        factors = {code: self._factor(code) for term in terms for code, kind in term if kind != "literal"}
        if leaked := left.intersection(name for each in factors.values() for name in each.expression.columns):
            raise ValueError(f"The formula has its outcome, {listed(leaked)}, among its terms too. Take it out.")
        return Specification(
            factors={each.text: each for each in factors.values()},
            terms=[_term(term, factors) for term in terms if term != [("1", "literal")]],
            intercept=[("1", "literal")] in terms,
            outcome=self._outcome(outcomes),
            named_columns={name for each in named.values() for name in each.expression.columns},
            order=list(self._columns),
        )

    def _outcome(self, codes: list[str]) -> WantedFactor:
        """Several are the columns of soft labels."""
        if len(codes) == 1:
            return self._factor(codes[0])
        text = " + ".join(self._factor(code).text for code in codes)
        return self._factor(f"np.column_stack([{', '.join(codes)}])")._replace(text=text)

    def _parsed(self, text: str, available: list[str]) -> tuple[list[str], list[list[tuple[str, str]]]]:
        """The outcomes, and each term's factors with how formulaic would compute them."""
        parser, context = DefaultFormulaParser(), {"__formulaic_variables_available__": available}
        tree = parser.get_ast_from_tokens(parser.get_tokens_from_formula(text, context=context), context=context)
        check_size(tree, len(available))
        parsed = formulaic.Formula.from_spec(parser.get_terms_from_ast(tree, context=context))
        left, right = (getattr(parsed, side, None) for side in ("lhs", "rhs"))
        is_simple = isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula)
        if not is_simple or {len(term.factors) for term in left} != {1}:  # type: ignore[union-attr]
            raise ValueError("A formula needs one outcome, then ~, then its terms. For counts, add trials=.")
        sides = [[[(f.expr, f.eval_method.value) for f in term.factors] for term in side] for side in (left, right)]  # type: ignore[union-attr]
        for ((outcome, kind),) in sides[0]:
            if kind == "literal":
                raise ValueError(f"The formula's outcome must be a column. If {outcome} is one, put it in `backticks`.")
        return [outcome for ((outcome, _),) in sides[0]], sides[1]

    def factor(self, text: str) -> WantedFactor:
        """One factor's Python code, on its own."""
        return self._factor(self._without_backticks(text))._replace(text=text)

    def _without_backticks(self, text: str) -> str:
        return STRING_OR_BACKTICKS.sub(
            lambda found: found[0] if found[1] is None else self._placeholder(found[1]), text
        )

    def _placeholder(self, name: str) -> str:
        placeholder = self._placeholders.setdefault(name, f"_name{len(self._placeholders)}_")
        self._names[placeholder] = name
        return placeholder

    def _word(self, token: Token) -> str:
        is_part_of_a_date = ".dt." in token.token and token.token not in self._columns
        if token.kind is Token.Kind.PYTHON or (token.kind is Token.Kind.NAME and is_part_of_a_date):
            return f"{{{token.token}}}"
        return self._placeholder(self._names.get(token.token, token.token)) if _is_factor(token) else token.token

    def _shown(self, code: str) -> str:
        def written(found: re.Match[str]) -> str:
            name = self._names.get(found[0], found[0])
            return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"

        return self._names.get(code) or _PLACEHOLDER.sub(written, code)

    def _factor(self, code: str) -> WantedFactor:
        if self._names.get(code) in self._columns:
            return WantedFactor(self._names[code], Expression.of_column(self._names[code]))
        tree = ast.parse(code.strip(), mode="eval").body
        text, translator = self._shown(ast.unparse(tree)), _Translator(self.column_named, self._context)
        tree = translator.visit(tree)
        unknown = [self._names.get(name, name) for name in translator.unknown_names(tree)]
        whole = Expression(ast.unparse(tree), tuple(translator.columns), translator.used_context)
        check_expression(text, whole)
        if unknown:
            raise ValueError(
                f"The formula names {listed(unknown)}, but the columns are {listed(self._columns, 20)}. "
                "Put a name with spaces or symbols in `backticks`, and pass your own functions as context."
            )
        if not whole.columns:
            raise ValueError(f"The term {text!r} uses no column, and has no value for each row. Take it out.")
        if not (isinstance(tree, ast.Call) and whole.function(tree) == "C" and tree.args):
            return WantedFactor(text, whole)
        with computing(text):
            category = category_of(tree, Evaluation(whole, {}, ()).run if self._trusted else ast.literal_eval)
        return WantedFactor(text, Expression(ast.unparse(tree.args[0]), whole.columns, whole.context), category)

    def column_named(self, name: str) -> str | None:
        """Python reads a micro sign as a mu, and so on."""
        name = self._names.get(name, name)
        return name if name in self._columns else self._as_python_reads.get(name)


def plain_factor(text: str, columns: Sequence[str]) -> WantedFactor | None:
    """A factor from text that may come from a file: None unless each row's value can be had without running code."""
    try:
        factor = FormulaReader(columns, {}, trusted=False).factor(text)
    except (ValueError, SyntaxError, RecursionError):
        return None
    return factor if factor.expression.is_storable and not factor.expression.may_use_other_rows else None


def _is_factor(token: Token) -> bool:
    return token.kind is Token.Kind.PYTHON or (token.kind is Token.Kind.NAME and token.token != ".")


def _term(parts: list[tuple[str, str]], factors: Mapping[str, WantedFactor]) -> WantedTerm:
    texts = [code if kind == "literal" else factors[code].text for code, kind in parts]
    scale = float(np.prod([float(code) for code, kind in parts if kind == "literal"]))
    return WantedTerm(":".join(texts), tuple(factors[code].text for code, kind in parts if kind != "literal"), scale)


class _Translator(ast.NodeTransformer):
    """Puts a stand-in for each column, and the value for each of the context's numbers and words."""

    def __init__(self, column_named: Callable[[str], str | None], context: Mapping[str, object]) -> None:
        self._column_named, self._context = column_named, context
        self.columns: list[str] = []
        self.used_context: dict[str, object] = {}

    def unknown_names(self, tree: ast.expr) -> list[str]:
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        local = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        local |= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        known = {*_BUILT_IN, *self.used_context, *local, *map(stand_in, range(len(self.columns)))}
        return [node.id for node in names if node.id not in known]

    def _stand_in(self, column: str) -> ast.Name:
        self.columns += [] if column in self.columns else [column]
        return ast.Name(stand_in(self.columns.index(column)), ast.Load())

    def _not_a_column(self, node: ast.Name) -> ast.expr:
        value = self._context.get(node.id, node)
        if isinstance(value, str) or (isinstance(value, numbers.Real) and np.isfinite(float(value))):
            return ast.parse(repr(np.asarray(value).item()), mode="eval").body
        if value is not node:
            self.used_context[node.id] = value
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        column = self._column_named(node.id)
        return self._not_a_column(node) if column is None else self._stand_in(column)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if (column := self._column_named(ast.unparse(node))) is not None:  # as R's names are: Sepal.Length
            return self._stand_in(column)
        if isinstance(node.value, ast.Name) and node.value.id in ("np", "contr"):
            self._not_a_column(node.value)
            return node
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []) if "Q" not in self._context:
                column = self._column_named(name)
                return ast.Name(name, ast.Load()) if column is None else self._stand_in(column)
        # A column may share its name with a function.
        node.func = self._not_a_column(node.func) if isinstance(node.func, ast.Name) else self.visit(node.func)
        node.args = [self.visit(each) for each in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        return node
