import re
from pathlib import Path

from shiftwatch_stats.settings import Settings

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text()


def test_the_python_pages_examples_run():
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


def test_every_setting_is_documented():
    assert [name for name in Settings.model_fields if f"`{name}`" not in PAGE] == []
