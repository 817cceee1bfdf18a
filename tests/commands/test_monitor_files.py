import tomllib
from pathlib import Path

import pytest

from tests.support.service import ok

FILE = '''
[monitors.NAME]
reference = "NAME"
subsystem = "Muons"
instructions = """
Call the "on-call" expert.
Then wait."""
settings = { toys = 200, scan = false, masks = [{ feature = "x", low = 9.0 }] }
selection = { cut = "x > 0.01" }
conditions = { cosmics = { reference = "NAME", selection = { cut = "x > 0.5" } } }
policy = { false_warning_days = false, alarm_z = 6.0 }
'''


@pytest.fixture
def apply(shiftwatch, monitor):
    def run(text, *options):
        Path("monitors.toml").write_text(text.replace("NAME", monitor), encoding="utf-8-sig")
        return shiftwatch("monitors", "apply", "monitors.toml", *options)

    return run


def test_what_is_applied_is_exported_and_applying_it_again_changes_nothing(
    embedded, monitor, apply, shiftwatch
):
    assert "would change conditions, settings, selection" in apply(FILE, "--dry-run").out
    assert ok(embedded.api.get(f"/api/monitors/{monitor}"))["subsystem"] == ""
    assert f"{monitor}: changed" in apply(FILE).out
    exported = shiftwatch("monitors", "export", monitor).out
    assert tomllib.loads(exported) == tomllib.loads(FILE.replace("NAME", monitor))
    assert apply(exported).out == f"{monitor}: unchanged\n"
    assert f"{monitor}\t" in shiftwatch("monitors", "list").out


def test_a_field_that_is_taken_out_returns_to_its_default(monitor, apply, shiftwatch):
    apply(FILE)
    bare = '[monitors.NAME]\nreference = "NAME"\nsettings = {toys = 200}\n'
    apply(bare)
    exported = shiftwatch("monitors", "export", monitor).out
    assert tomllib.loads(exported) == tomllib.loads(bare.replace("NAME", monitor))


def test_one_refused_monitor_does_not_stop_the_others(monitor, apply):
    outcome = apply(
        '[monitors.NAME-a]\nreference = "absent"\n'
        '[monitors.NAME-b]\nreference = "NAME"\nsettings = {toys = 200}\n'
    )
    assert (outcome.status, outcome.out) == (2, f"{monitor}-b: created\n")
    assert "no reference named 'absent'" in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[monitors.a\n", "not TOML"),
        ('[monitor.a]\nreference = "r"', "[monitors.NAME], not 'monitor'"),
        ("[monitors.a]\n", "needs a 'reference'"),
        ('[monitors.a]\nreference = "r"\nsettings.windw = 2', "'settings.windw': there is no such"),
    ],
)
def test_a_faulty_file_is_refused_before_anything_is_sent(shiftwatch, text, cause):
    Path("monitors.toml").write_text(text)
    outcome = shiftwatch("monitors", "apply", "monitors.toml")
    assert outcome.status == 2
    assert cause in outcome.err
