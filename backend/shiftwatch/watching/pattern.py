"""Which file names are batches, and the labels that they carry."""

import re
from typing import Any

from shiftwatch_stats.errors import InputError

_LABELS = {
    "run": r"\d+",
    "sequence": r"\d+",
    "source": r"[^/]+?",
    "condition": r"[^/]+?",
    "taken_at": r"\d[\dTZ:.+-]*?",
}
_WILDCARDS = {"*": "[^/]*?", "?": "[^/]"}
_UNFINISHED = re.compile(r"(^|/)\.|(\.(tmp|temp|part|partial|filepart|inprogress|lock)|~)$")


class Pattern:
    """Such as 'run{run}_ls{sequence}.root' or 'run{run}/*.csv'.

    >>> Pattern("run{run}_ls{sequence}.*").labels("run0042_ls7.root")
    {'run': 42, 'sequence': 7}
    """

    def __init__(self, text: str) -> None:
        self.depth = text.count("/")
        seen: set[str] = set()

        def translate(token: re.Match[str]) -> str:
            if (label := token[1]) is None:
                return _WILDCARDS.get(token[0]) or re.escape(token[0])
            if label not in _LABELS:
                known = ", ".join(f"{{{name}}}" for name in _LABELS)
                raise InputError(f"The pattern has {token[0]}, which is none of {known}.")
            again = label in seen
            seen.add(label)
            return f"(?P={label})" if again else f"(?P<{label}>{_LABELS[label]})"

        self._regex = re.compile(re.sub(r"\{(\w*)(?::\w*)?\}|.", translate, text), re.ASCII)

    def labels(self, name: str) -> dict[str, Any] | None:
        """The labels in a file's name, or None if it is no finished batch."""
        if _UNFINISHED.search(name) or not (match := self._regex.fullmatch(name)):
            return None
        return {k: int(v) if k in ("run", "sequence") else v for k, v in match.groupdict().items()}
