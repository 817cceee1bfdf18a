"""The manual lists what the program has, no more and no less."""

import re
from pathlib import Path

from shiftwatch_backend.config import Config

DOCS = Path(__file__).parents[2] / "docs"


def test_every_setting_is_in_the_manual():
    listed = re.findall(r"^\| `(\w+)` \|", (DOCS / "configuration.md").read_text(), re.MULTILINE)
    assert {name.lower() for name in listed} == set(Config.model_fields)
