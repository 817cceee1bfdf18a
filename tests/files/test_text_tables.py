import pytest

from shiftwatch_backend.files import Selection, read_events
from shiftwatch_backend.files.text import lines
from shiftwatch_stats.errors import InputError
from tests.files.forms import SAVED, content, events, values


def read(text, **options):
    return read_events(text.encode(), **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("energy\n1.5\n2e3\n", {"energy": [1.5, 2000]}),
        ("energy\n1,5\n2,25\n", {"energy": [1.5, 2.25]}),
        ("drift time\n1.5\n2\n", {"drift time": [1.5, 2]}),
        ('x\n1\n""\n3\n', {"x": [1, None, 3]}),
        ("1.5\n2.5\n", {"x0": [1.5, 2.5]}),
        ("1,2\n3,4\n", {"x0": [1, 3], "x1": [2, 4]}),
        ("1,5;2\n3;4,5\n", {"x0": [1.5, 3], "x1": [2, 4.5]}),
        ("0,1\n0.5,1.5\n", {"x0": [0.5], "x1": [1.5]}),
        (",0,1\n0,0.5,1.5\n", {"x0": [0.5], "x1": [1.5]}),
        ("0,1\n1,0\n", {"x0": [0, 1], "x1": [1, 0]}),
        ("A,1.5\nB,2.5\n", {"x0": ["A", "B"], "x1": [1.5, 2.5]}),
        ("a,b\n,2\n1,\n", {"a": [None, 1], "b": [2, None]}),
        ("side,kind\nA,x y\nB,z\n", {"side": ["A", "B"], "kind": ["x y", "z"]}),
        ("pt, GeV;eta\n1,5;2\n", {"pt, GeV": [1.5], "eta": [2]}),
        ('"drift time" hits\n1.5 2\n', {"drift time": [1.5], "hits": [2]}),
        ("a\t\tb\n1\t2\n3\t\t4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b\n1,2,\n3,4,\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b,\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a,b\n-,-\n1,2\n", {"a": [1], "b": [2]}),
        ("gain,1.5\n\nt,q\n1,2\n3,4\n", {"t": [1, 3], "q": [2, 4]}),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n", {"a": [1], "b": [2]}),
        ("n;x\n1.234;0,5\n12;1.234,5\n", {"n": [1234, 12], "x": [0.5, 1234.5]}),
        ('n,x\n"1,234",0.5\n12,"1,234.5"\n', {"n": [1234, 12], "x": [0.5, 1234.5]}),
        ("x;y\n1 234,5;−2\n", {"x": [1234.5], "y": [-2]}),
        ("x y\n1.0D+02 +3\n", {"x": [100], "y": [3]}),
        ("ok,q\nTRUE,+\nfalse,-\n", {"ok": [1, 0], "q": ["+", "-"]}),
        ("t,x\n1970-01-01 00:01:00.5,1\n,2\n", {"t": [60.5, None], "x": [1, 2]}),
        ("t,x\n1970-01-01T01:00:02+01:00,1\n", {"t": [2], "x": [1]}),
        ("M,m\n1,2\n", {"M": [1], "m": [2]}),
        ("e,x\n9007199254740993,1\nNA,2\n", {"e": [2**53 + 1, None], "x": [1, 2]}),
    ],
)
def test_a_table_is_read_as_it_was_meant(text, expected):
    assert values(read(text)) == expected


@pytest.mark.parametrize(
    "spelling", ["", " ", "NA", "n/a", "NaN", "-nan", "NULL", "None", "#N/A", "-", "?", "#DIV/0!"]
)
def test_the_usual_spellings_of_a_missing_value_are_missing(spelling):
    reading = read(f"x,y\n{spelling},1\n2.5,2\n")
    assert values(reading) == {"x": [None, 2.5], "y": [1, 2]}
    assert reading.report.columns[0].missing == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pt1,q\n1.5,1\n12.x,1\n2.5,1\n", "Column 'pt1', row 2: '12.x' is not a number"),
        ("pt,q\n1.5 GeV,1\n2.5 GeV,1\n", "Column 'pt', row 1: '1.5 GeV' is not a number"),
        ("a;b\n1,234;1\n2,345;2\n", "Column 'a', row 1: '1,234' is ambiguous"),
        ("a;b\n1,5;1\n2.5;2\n", "both decimal points .* and decimal commas"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "has 2 cells, but the lines below it have 4"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "Row 3, '7,8', has 2 cells"),
        ("a,b,c\n1,2,3\n7,8", "has 2 cells"),
        ('a,b\n1,"x\n2,y\n', "opens a quote that is never closed"),
        pytest.param("a,b" + "1,2" * 200, "-d removes line ends", id="curl -d"),
        ("a,a\n1,2\n", "Two columns are named 'a'"),
    ],
)
def test_an_ambiguous_table_is_refused_by_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_file_without_header_is_not_matched_by_guesswork():
    with pytest.raises(InputError, match="names none of its 3 columns"):
        read("1,2,3\n", columns=["pt"], by_position=[["pt", "eta"]])


def test_names_that_differ_in_case_are_not_mistaken_for_each_other():
    with pytest.raises(InputError, match="no column 'M'"):
        read("m,x\n1,2\n", columns=["M", "m"])
    with pytest.raises(InputError, match="could be any of 'Pt', 'PT'"):
        read("Pt,PT\n1,2\n", columns=["pt"])


def test_the_report_says_what_was_not_taken_literally():
    report = read("Run 7\n;PT;q\n0;1,5;1\n;;\n# end\n1;?;2\n", optional=["pt"]).report
    assert report.notes == [
        "Skipped 1 title or comment line(s) at the top: 'Run 7'.",
        "The numbers have decimal commas.",
        "Column 'PT' was taken for 'pt'.",
        "Skipped 1 empty row(s) among the events.",
        "Skipped 1 comment line(s) among the events.",
        "In column 'pt', '?' means missing.",
    ]
    assert list(report.skipped) == ["column 1"]


def test_numbers_can_be_read_as_labels():
    reading = read("id,x\n" + "01,1\n" * 20 + "4A,1\n", selection=Selection(text=["id"]))
    assert reading.sample.columns["id"].labels == ("01", "4A")


class TestAcrossBlocks:
    @pytest.fixture(autouse=True)
    def _small_blocks(self, monkeypatch):
        monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 200)

    @pytest.mark.parametrize("form", SAVED)
    def test_every_saved_form_gives_the_same_values(self, form):
        frame = events(40)
        reading = read_events(content(form, frame), columns=list(frame))
        assert values(reading) == frame.to_dict("list")

    @pytest.mark.parametrize(("late", "value"), [("2.6", 2.6), ("2,6", 2.6), ("?", None)])
    def test_a_late_cell_is_not_forced_into_the_type_of_the_first(self, late, value):
        column = values(read("x;y\n" + "1;1\n" * 500 + f"{late};1\n"))["x"]
        assert column == [1] * 500 + [value]

    def test_a_late_slip_is_found_in_its_row(self):
        with pytest.raises(InputError, match="row 501: '1O' is not a number"):
            read("x,y\n" + "1,1\n" * 500 + "1O,1\n")
