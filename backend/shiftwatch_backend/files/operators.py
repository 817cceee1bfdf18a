"""All that a formula can do to columns. A comparison with a missing value is false."""

import ast
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from shiftwatch_stats.sample import Column


def _equal(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        left, right = right, left
    if isinstance(left, Column) and isinstance(right, str):
        return left.codes_in([right]) == 0
    if isinstance(left, Column) and isinstance(right, Column):
        return (left.values == right.codes_in(left.labels or ())) & (left.values >= 0)
    if isinstance(right, str):
        return _equal(Column(left).as_text(), right)
    return np.equal(_number(left), _number(right))


def _unequal(left: Any, right: Any) -> Any:
    present = [Column.of(side).is_missing() == 0 for side in (left, right) if _is_column(side)]
    return functools.reduce(np.logical_and, present, ~_equal(left, right))


def _is_column(value: Any) -> bool:
    return isinstance(value, Column) or np.ndim(value) == 1


def _number(value: Any) -> Any:
    if isinstance(value, Column | str):
        raise TypeError("text can only be compared, with == or !=")
    # NumPy adds truth values with "or", where a count of passed conditions is meant.
    return value.astype(np.int64) if getattr(value, "dtype", None) == np.bool_ else value


def truth(value: Any) -> Any:
    return value if getattr(value, "dtype", None) == np.bool_ else abs(_number(value)) > 0


def _numeric(function: Any) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        # A ufunc takes one argument more as the array to overwrite.
        if len(arguments) != function.nin:
            raise TypeError(f"{function.__name__} takes {function.nin} arguments")
        return function(*map(_number, arguments))

    return call


def _product(left: Any, right: Any) -> Any:
    """Whole numbers stay exact while they fit, and never wrap around."""
    rough = np.multiply(_number(left), _number(right), dtype=np.float64)
    return np.multiply(_number(left), _number(right)) if np.all(abs(rough) < 2**62) else rough


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _numeric(np.add),
    ast.Sub: _numeric(np.subtract),
    ast.Mult: _product,
    ast.Div: _numeric(np.true_divide),
    ast.FloorDiv: _numeric(np.floor_divide),
    ast.Mod: _numeric(np.mod),
    ast.Pow: _numeric(np.float_power),
    ast.USub: _numeric(np.negative),
    ast.UAdd: _numeric(np.positive),
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.RShift: _numeric(np.right_shift),
    ast.Not: lambda value: np.logical_not(truth(value)),
    ast.Invert: np.invert,
    ast.Eq: _equal,
    ast.NotEq: _unequal,
    ast.Lt: _numeric(np.less),
    ast.LtE: _numeric(np.less_equal),
    ast.Gt: _numeric(np.greater),
    ast.GtE: _numeric(np.greater_equal),
}
_UFUNCS = "abs sqrt exp log log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _numeric(getattr(np, name)) for name in _UFUNCS.split()},
    **{name: _numeric(getattr(np, name)) for name in ("hypot", "floor", "ceil", "sign", "isnan")},
    "min": _numeric(np.minimum),
    "max": _numeric(np.maximum),
    "pow": OPERATORS[ast.Pow],
    "where": lambda test, yes, no: np.where(truth(test), _number(yes), _number(no)),
    "delta_phi": lambda a, b: (np.subtract(_number(a), _number(b)) + np.pi) % (2 * np.pi) - np.pi,
}


def _all(connective: Any) -> Callable[..., Any]:
    return lambda *values: functools.reduce(connective, map(truth, values))


def operand(column: Column) -> Any:
    """Whole numbers stay exact, so that `event % 2` is right above 2^53."""
    if column.kind == "text":
        return column
    if column.kind == "float" or column.is_missing().any():
        return column.numbers()
    huge = column.values.max(initial=0) > np.iinfo(np.int64).max
    return column.values if huge else column.values.astype(np.int64, copy=False)


CONNECTIVES = {"and": _all(np.logical_and), "or": _all(np.logical_or)}
