"""Formulas over columns, such as `hypot(px, py) > 20 && abs(eta) < 2.4`.

simpleeval walks the syntax tree and applies only the NumPy functions in `operators`, so a formula
can neither run code nor take more than a few passes over the events.
"""

import ast
import itertools
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import simpleeval
from numpy.typing import NDArray

from shiftwatch_backend.files import operators
from shiftwatch_backend.files.operators import FUNCTIONS, OPERATORS
from shiftwatch_backend.files.report import quoted
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column

_CONSTANTS = {"pi": np.pi, "nan": np.nan, "true": True, "false": False}
_C_SPELLINGS = {"&&": " and ", "||": " or ", "!": " not "}
_TOKENS = re.compile(r"""`([^`]+)`|"[^"]*"|'[^']*'|&&|\|\||!(?!=)|\s""")


class Expression:
    def __init__(self, text: str) -> None:
        self.text = text
        self.columns: list[str] = []
        self._quoted: dict[str, str] = {}
        try:
            python = _TOKENS.sub(self._translate, text).strip()
            self._tree = self._checked(ast.parse(python, mode="eval").body)
        except SyntaxError as error:
            raise self._error(error.msg) from None
        except RecursionError, MemoryError:
            raise self._error("it is nested too deeply") from None
        if not self.columns:
            raise self._error("it uses no column")

    def column(self, columns: Mapping[str, Column]) -> Column:
        return Column.of(self._evaluate(columns))

    def passes(self, columns: Mapping[str, Column]) -> NDArray[np.bool_]:
        values = self._evaluate(columns)
        if isinstance(values, Column) or (
            values.dtype.kind == "f" and np.any(values > np.floor(values))
        ):
            raise self._error("a cut must be a condition, such as 'pt > 20'")
        return np.asarray(operators.truth(values))

    def _evaluate(self, columns: Mapping[str, Column]) -> Any:
        names = {name: operators.operand(columns[name]) for name in self.columns}
        evaluator = simpleeval.SimpleEval(OPERATORS, FUNCTIONS | operators.CONNECTIVES, names)
        try:
            with np.errstate(all="ignore"):
                return evaluator.eval(self.text, previously_parsed=self._tree)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise self._error(str(error).rstrip(".")) from None

    def _translate(self, token: re.Match[str]) -> str:
        if token[1] is None:
            return " " if token[0].isspace() else _C_SPELLINGS.get(token[0], token[0])
        stand_in = f"__quoted_{len(self._quoted)}"
        self._quoted[stand_in] = token[1]
        return stand_in

    def _checked(self, node: ast.expr) -> ast.expr:
        """The tree with columns as plain names, and with `and` and `or` as elementwise calls."""
        match node:
            case ast.Constant(value=int() | float() | str()):
                return node
            case ast.Name(id=name) if name in _CONSTANTS:
                return ast.Constant(_CONSTANTS[name])
            case ast.Name() | ast.Attribute():
                return self._use(self._name(node))
            case ast.Subscript(value=value, slice=index):
                if not re.fullmatch(r"-?\d+", position := ast.unparse(index)):
                    raise self._error("an element is named by a whole number, as in Muon_pt[0]")
                return self._use(f"{self._name(value)}[{position}]")
            case ast.Call(func=ast.Name(id="len"), args=[value], keywords=[]):
                return self._use(f"len({self._name(value)})")
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                if name not in FUNCTIONS:
                    raise self._error(f"{name!r} is not one of len, {', '.join(FUNCTIONS)}")
                return _call(name, [self._checked(argument) for argument in arguments])
            case ast.BoolOp(op=operator, values=values):
                name = "and" if isinstance(operator, ast.And) else "or"
                return _call(name, [self._checked(value) for value in values])
            case ast.Compare(ops=signs) if all(type(sign) in OPERATORS for sign in signs):
                return self._comparisons(node)
            case ast.BinOp(op=ast.BitXor()):
                raise self._error("write a power with **, not with ^")
            case ast.BinOp(left=left, op=binary, right=right) if type(binary) in OPERATORS:
                return ast.BinOp(self._checked(left), binary, self._checked(right))
            case ast.UnaryOp(op=unary, operand=operand):
                return ast.UnaryOp(unary, self._checked(operand))
        raise self._error(f"{quoted(ast.unparse(node))} is not available in a formula")

    def _comparisons(self, node: ast.Compare) -> ast.expr:
        for middle in node.comparators[:-1]:
            if isinstance(middle, ast.BinOp) and isinstance(middle.op, ast.BitAnd | ast.BitOr):
                raise self._error(
                    "join conditions with 'and' and 'or', or put brackets around them"
                )
            # Each is evaluated twice, which nested chains would compound.
            if any(isinstance(inner, ast.Compare) for inner in ast.walk(middle)):
                raise self._error("a chain of comparisons cannot have a condition in its middle")
        sides = [self._checked(side) for side in (node.left, *node.comparators)]
        pairs = zip(itertools.pairwise(sides), node.ops, strict=True)
        return _call("and", [ast.Compare(left, [op], [right]) for (left, right), op in pairs])

    def _name(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id=name):
                return self._quoted.get(name, name)
            case ast.Attribute(value=value, attr=attribute):
                return f"{self._name(value)}.{attribute}"
        raise self._error(f"{quoted(ast.unparse(node))} is not the name of a column")

    def _use(self, name: str) -> ast.expr:
        self.columns.append(name)
        return ast.Name(name)

    def _error(self, cause: str) -> InputError:
        return InputError(f"The formula {quoted(self.text)} cannot be used: {cause}.")


def _call(name: str, arguments: list[ast.expr]) -> ast.expr:
    return ast.Call(ast.Name(name), arguments, [])
