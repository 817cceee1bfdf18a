import contextlib
import functools
import re

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from shiftwatch_backend.files import Selection, read_events
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Sample
from tests.files.forms import FORMATS, SAVED, content, csv, events, values

NAMES = ["pt1", "eta1", "n2", "Energy", "e5"]
CELLS = {
    np.float64: st.floats() | st.integers(-10**6, 10**6).map(lambda n: n / 1000),
    np.int64: st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 1000),
    np.uint64: st.integers(0, 2**64 - 1),
}  # fmt: skip
TOKENS = re.findall(r"\S+", f"x s 1 2.5 'a' + * ** & ~ < == != ( ) , min( and not {10**30}")
LABELS = st.text("abxyµ ,;\t\n\"'#|", max_size=6).map(lambda text: f"k{text}z")


@st.composite
def frames(draw):
    """Tables whose first column has no gap, since a row of nothing but gaps is an empty row."""
    rows = draw(st.integers(1, 25))
    columns = {"id9": np.arange(rows) * 0.5}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=2, unique=True)):
        dtype = draw(st.sampled_from(list(CELLS)))
        columns[name] = np.array(draw(st.lists(CELLS[dtype], min_size=rows, max_size=rows)), dtype)
    return pd.DataFrame(columns)


def exact(frame):
    return {name: column.tolist() for name, column in Sample.of(frame).columns.items()}


@settings(max_examples=300)
@given(frames(), st.sampled_from([*FORMATS, *SAVED]))
def test_no_form_changes_a_value(frame, form):
    assert values(read_events(content(form, frame), columns=list(frame))) == exact(frame)


@settings(max_examples=100)
@given(st.lists(LABELS, min_size=1, max_size=20), st.sampled_from(",;\t"))
def test_labels_keep_their_delimiters_quotes_and_line_breaks(labels, delimiter):
    frame = pd.DataFrame({"x": np.arange(len(labels)) + 0.5, "label": labels, "y": 1.5})
    assert values(read_events(csv(frame, sep=delimiter).encode())) == frame.to_dict("list")


@functools.cache
def whole(form):
    return content(form, events(20))


@settings(max_examples=300)
@given(st.sampled_from(list(FORMATS)), st.data())
def test_a_damaged_file_is_read_or_refused_and_never_an_internal_error(form, data):
    file = bytearray(whole(form))
    start = data.draw(st.integers(0, len(file) - 1))
    file[start : start + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    with contextlib.suppress(InputError):
        reading = read_events(bytes(file))
        assert reading.report.model_dump_json()


@settings(max_examples=400)
@given(st.text('01,.;e-" \t\n#a', max_size=40))
def test_any_text_is_a_table_or_is_refused_by_a_cause_of_its_own(text):
    try:
        reading = read_events(text.encode())
    except InputError as error:
        message = str(error)
    else:
        message = reading.report.model_dump_json()
    assert "damaged" not in message


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=7))
def test_any_formula_gives_a_value_for_each_event_or_is_refused(tokens):
    with contextlib.suppress(ValidationError, InputError):
        selection = Selection(derived={"f": " ".join(tokens)})
        assert len(values(read_events(b"x,s\n1,a\n2,b\n", selection=selection))["f"]) == 2
