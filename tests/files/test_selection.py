import json

import pytest
from pydantic import ValidationError

from shiftwatch_backend.files import Selection, read_events
from shiftwatch_stats.errors import InputError
from tests.files.forms import values

FILE = json.dumps(
    {
        "px": [3.0, 6.0, None],
        "py": [4.0, 8.0, 1.0],
        "drift time": [1, 2, 3],
        "side": ["A", "B", None],
        "event": [2**53 + 1, 2**53 + 2, 2**53 + 3],
        "Muon_pt": [[30.0, 10.0], [], [50.0]],
    }
).encode()


def derived(formula):
    selection = Selection(derived={"f": formula})
    return values(read_events(FILE, columns=["f"], selection=selection))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("hypot(px, py)", [5, 10, None]),
        ("sqrt(PX**2 + py**2)", [5, 10, None]),
        ("Muon_pt[0] - Muon_pt[-1]", [20, None, 0]),
        ("py\u00a0+\n1", [5, 9, 2]),
        ("len(Muon_pt)", [2, 0, 1]),
        ("`drift time` * 2", [2, 4, 6]),
        ("event % 2", [1, 0, 1]),
        ("event * event > 0", [1, 1, 1]),
        ("py / (`drift time` - 1)", [float("inf"), 8, 0.5]),
        ("side == 'A'", [1, 0, 0]),
        ("side != 'A'", [0, 1, 0]),
        ("px != 3", [0, 1, 0]),
        ("2 < py < 8", [1, 0, 0]),
        ("py > 2 && !(px > 4) || side == 'B'", [1, 1, 0]),
        ("(py > 2) & ~(px > 4)", [1, 0, 0]),
        ("(py > 2) + (px > 4)", [1, 2, 0]),
        ("where(isnan(px), 0, px)", [3, 6, 0]),
        ("py + 9**9**9**9", [float("inf")] * 3),
    ],
)
def test_a_derived_feature_has_the_value_of_its_formula(formula, expected):
    assert derived(formula) == {"f": expected}


def test_a_cut_keeps_the_events_that_pass_and_the_report_counts_both():
    selection = Selection(derived={"b": "a * 2", "a": "Muon_pt[0]"}, cut="b > 70 or py == 4")
    reading = read_events(FILE, columns=["b", "len(Muon_pt)"], selection=selection)
    assert values(reading) == {"len(Muon_pt)": [2, 1], "a": [30, 50], "b": [60, 100]}
    assert (reading.report.n_rows, reading.report.n_events) == (3, 2)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("__import__('os')", "is not one of"),
        ("px.sum()", "not available"),
        ("[x for x in px]", "not available"),
        ("lambda: px", "not available"),
        ("sqrt(px, out=py)", "not available"),
        ("px ^ 2", r"write a power with \*\*"),
        ("px > 1 & py < 2", "join conditions with 'and'"),
        ("Muon_pt[px]", "whole number"),
        ("px >", "invalid syntax"),
        ("1 + 1", "uses no column"),
        ("-" * 1900 + "px", "nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_formula_that_is_not_plain_arithmetic_is_refused_before_any_file_is_read(formula, cause):
    with pytest.raises(ValidationError, match=cause):
        Selection(cut=formula)


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("pz * 2", "no column 'pz'"),
        ("px.__class__", "no column 'px.__class__'"),
        ("Muon_pt * 2", r"as in 'Muon_pt\[0\]'"),
        ("side * 1000000000", "text can only be compared"),
        ("sqrt(px, py)", "takes 1 argument"),
        ("f + 1", "depends on itself"),
    ],
)
def test_a_formula_that_does_not_fit_the_file_is_refused(formula, cause):
    with pytest.raises(InputError, match=cause):
        derived(formula)


def test_a_cut_that_is_no_condition_is_refused():
    with pytest.raises(InputError, match="must be a condition"):
        read_events(FILE, selection=Selection(cut="py / 3"))
