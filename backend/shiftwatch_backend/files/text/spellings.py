"""How numbers and missing values are spelt. The patterns suit both Python's `re` and Arrow's."""

import re
from typing import Literal

Decimal = Literal[".", ","]

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
"""Missing in any column."""

MISSING_NUMBER = frozenset(
    (
        *(spelling.lower() for spelling in MISSING),
        *("none", "nil", "missing", "n.a.", "-nan", "+nan", "nan(ind)", "-nan(ind)", "#na", "#nv"),
        *("-", "--", "---", "–", "—", "?", ".", "#div/0!", "#num!", "#value!", "#ref!"),
    )
)
"""Missing, in any letter case, among numbers. Among labels, 'none' and '-' are labels."""

TRUTH = ("true", "false")
TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d"

_EXPONENT = r"([eEdD][-+]?\d+)?"
_SIGN = r"[-+−]?"
GROUP_SPACE = "[ \u00a0\u202f\u2009'’]"


def _number(decimal: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d{{0,2}}({GROUP_SPACE}\d{{3}})+)"
    return rf"^{_SIGN}(({whole}({decimal}\d*)?|{decimal}\d+){_EXPONENT}|(?i:inf|infinity)|∞)$"


NUMBER: dict[Decimal, str] = {".": _number(r"\.", ","), ",": _number(",", r"\.")}
QUANTITY = r"^[-+−(<>~$€£ ]*\d*[.,]\d+([eE][-+]?\d+)?\s*[^\d\s.,]{0,8}$"
"""A decimal number, perhaps with a unit or a sign that makes it text."""

_PLAIN_DECIMAL = re.compile(r"-?[0-9]++\.[0-9]{4,}+")
_WITH_POINT, _WITH_COMMA = (re.compile(pattern, re.ASCII) for pattern in NUMBER.values())


def readings(cell: str) -> tuple[bool, bool]:
    """Whether the cell is a number with a decimal point, and whether with a decimal comma."""
    if _PLAIN_DECIMAL.fullmatch(cell):
        return True, False
    return bool(_WITH_POINT.match(cell)), bool(_WITH_COMMA.match(cell))
