import io
import json
import pickle
import zipfile
from decimal import Decimal

import h5py
import numpy as np
import pyarrow as pa
import pytest
import uproot
from pyarrow import parquet

from shiftwatch_backend.files import read_batch, read_events, read_reference, write_events
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.features import schema_of
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings
from tests.files.forms import FORMATS, FORMS, content, events, hdf5, values, written

EVENTS = events(200)
SCHEMA = schema_of(Sample.of(EVENTS), Settings())


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_values(form):
    assert values(read_batch(content(form, EVENTS), SCHEMA)) == EVENTS.to_dict("list")


@pytest.mark.parametrize("form", FORMATS)
def test_a_path_is_recognised_by_content_and_needs_no_option(form, tmp_path):
    path = tmp_path / "http:events.txt"
    path.write_bytes(content(form, EVENTS))
    reading = read_events(path)
    assert values(reading) == EVENTS.to_dict("list")
    assert reading.sample.columns["hits"].kind == "integer"


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize("form", FORMATS)
def test_a_batch_may_have_no_event_or_one(form, rows):
    batch = EVENTS[:rows]
    assert values(read_batch(content(form, batch), SCHEMA)) == batch.to_dict("list")


@pytest.mark.parametrize("form", FORMATS)
def test_awkward_values_survive(form):
    frame = events(6).assign(
        constant=7.5,
        nothing=np.nan,
        infinite=[np.inf, -np.inf, 0, 1, 2, np.nan],
        offset=1e9 + np.linspace(0, 1, 6),
        outlier=[9e9, 1, 2, 3, 4, 5.5],
        event=2**53 + np.arange(6),
        unsigned=np.uint64(2**64 - 6) + np.arange(6, dtype=np.uint64),
    )
    reading = read_events(content(form, frame))
    assert values(reading) == {n: c.tolist() for n, c in Sample.of(frame).columns.items()}
    said = {column.name: column for column in reading.report.columns}
    assert (said["constant"].constant, said["offset"].constant) == (True, False)
    assert (said["nothing"].missing, said["infinite"].infinite) == (6, 2)


@pytest.mark.parametrize("form", ["gzip", "parquet", "arrow file", "json records", "npz", "ttree"])
def test_a_file_cut_short_is_refused(form):
    whole = content(form, EVENTS)
    with pytest.raises(InputError, match=r"cut short|not valid JSON"):
        read_events(whole[: len(whole) * 2 // 3])


def test_written_events_are_read_back_exactly():
    columns = {"id": [2**63 + 1, None, 3], "label": ["NA", None, "1.5"], "x": [0.1, None, -np.inf]}
    columns["id"] = np.ma.array([2**63 + 1, 0, 2**63 + 3], np.uint64, mask=[0, 1, 0])
    sample = Sample.of(columns)
    assert values(read_events(write_events(sample))) == {
        "id": [2**63 + 1, None, 2**63 + 3],
        "label": ["NA", None, "1.5"],
        "x": [0.1, None, -np.inf],
    }


def test_arrow_types_become_columns_or_are_reported():
    table = pa.table(
        {
            "muon": [{"pt": 1.5, "hits": [1, 2]}, None],
            "jets": [[{"e": 3.0}], []],
            "when": pa.array([1500, None], pa.timestamp("ms", "UTC")),
            "price": [Decimal("0.1"), Decimal("1.15")],
            "good": [True, None],
            "matrix": [[[1]], [[2]]],
            "side": pa.array(["b", "a"]).dictionary_encode(),
        }
    )
    file = written(lambda file: parquet.write_table(table, file))
    reading = read_events(file, optional=["muon.hits[1]", "jets.e[0]"])
    assert values(reading) == {
        "muon.pt": [1.5, None],
        "when": [1.5, None],
        "price": [0.1, 1.15],
        "good": [1, None],
        "side": ["b", "a"],
        "muon.hits[1]": [2, None],
        "jets.e[0]": [3.0, None],
    }
    assert reading.report.lists == ["muon.hits", "jets.e"]
    assert list(reading.report.skipped) == ["matrix"]


def test_json_records_may_nest_and_lack_keys():
    rows = [{"a": 1, "mu": {"pt": "2.5"}, "jets": [{"e": 3}, {"e": 4}]}, {"b": True, "jets": []}]
    reading = read_events(json.dumps(rows).encode(), optional=["jets.e[-1]"])
    expected = {"a": [1, None], "mu.pt": [2.5, None], "b": [None, 1], "jets.e[-1]": [4, None]}
    assert values(reading) == expected


def test_arrays_beside_the_columns_are_spread_or_reported():
    arrays = {"t": np.arange(8.0).reshape(4, 2), "w": np.ones(4), "n": np.arange(4), "bins": [1, 2]}
    reading = read_events(written(lambda file: np.savez(file, **arrays)))
    assert reading.sample.names == ["t[0]", "t[1]", "w", "n"]
    assert values(reading)["t[1]"] == [1, 3, 5, 7]
    assert "shape is (2,)" in reading.report.skipped["bins"]


def test_hdf5_holds_text_and_ragged_lists():
    def fill(file):
        file["side"] = np.array(["A", "µ"], h5py.string_dtype())
        file.create_dataset("hits", (2,), h5py.vlen_dtype(np.int16))[0] = [4, 5]

    reading = read_events(hdf5(fill), columns=["side", "len(hits)", "hits[1]"])
    assert values(reading) == {"side": ["A", "µ"], "len(hits)": [2, 0], "hits[1]": [5, None]}


def test_a_pandas_table_has_its_names_and_truth_values():
    def fill(file):
        stored = h5py.h5t.create(h5py.h5t.COMPOUND, 25)
        stored.insert(b"index", 0, h5py.h5t.STD_I64LE)
        stored.insert(b"values_block_0", 8, h5py.h5t.array_create(h5py.h5t.IEEE_F64LE, (2,)))
        stored.insert(b"ok", 24, h5py.h5t.STD_B8BE)
        rows = np.array([(0, (1.5, 2.5), 1)], "<i8,(2,)<f8,u1")
        raw = h5py.h5d.create(
            file.create_group("df").id, b"table", stored, h5py.h5s.create_simple((1,))
        )
        raw.write(h5py.h5s.ALL, h5py.h5s.ALL, rows, mtype=stored)
        for block, names in {"index": [], "values_block_0": ["pt", "eta"], "ok": ["ok"]}.items():
            file["df/table"].attrs[f"{block}_kind"] = np.bytes_(pickle.dumps(names, protocol=0))

    assert values(read_events(hdf5(fill))) == {"pt": [1.5], "eta": [2.5], "ok": [1]}


def test_a_branch_that_cannot_be_read_is_reported_and_refused_only_if_needed():
    file = bytearray(content("ttree", EVENTS))
    with uproot.open(io.BytesIO(file)) as opened:
        basket = opened["events"]["hits"]
        start, size = basket.member("fBasketSeek")[0], basket.member("fBasketBytes")[0]
    file[start + size - 20 : start + size] = bytes(20)
    reading = read_events(bytes(file))
    assert reading.sample.names == ["pt1", "eta1", "phi1"]
    assert "Column 'hits' was left out" in reading.report.notes[0]
    with pytest.raises(InputError, match="Column 'hits' cannot be used"):
        read_batch(bytes(file), SCHEMA)


def test_several_tables_are_listed_and_one_can_be_chosen():
    file = hdf5(lambda file: file.update({"a/muons/pt": [1.0], "a/jets/pt": [2.0]}))
    with pytest.raises(InputError, match=r"2 tables: 'a/jets', 'a/muons'.*option 'table'"):
        read_events(file)
    assert values(read_events(file, table="muons")) == {"pt": [1.0]}
    with pytest.raises(InputError, match="no table named 'taus'"):
        read_events(file, table="taus")


def _zipped(name):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(name, "")

    return written(write)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (pickle.dumps({"pt": [1]}), "pickle"),
        (written(lambda file: np.save(file, np.array([{}]))), "pickled"),
        (written(lambda file: np.save(file, np.zeros((2, 2, 2)))), r"shape \(2, 2, 2\)"),
        (_zipped("xl/workbook.xml"), "spreadsheet"),
        (_zipped("events.csv"), "zip archive of 'events.csv'"),
        (b"<!DOCTYPE html><p>Sign in", "web page"),
        (bytes(range(256)), "no known format"),
        (b'{"pt": [1, 2], "eta": [1]}', "differ in length"),
        (b'{"pt": 1}\n{"pt": 2}\n{"pt"', "Line 3"),
        ("temperature in °C\n1\n".encode("cp1252"), "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_table_is_refused_by_its_cause(file, cause):
    with pytest.raises(InputError, match=cause):
        read_events(file)


def test_a_reference_joins_files_of_any_format():
    files = [content("csv", EVENTS[:50]), b"", content("names in upper case", EVENTS[50:120])]
    reading = read_reference([*files, content("parquet", EVENTS[120:])])
    assert values(reading) == EVENTS.to_dict("list")
    assert reading.report.n_events == 200
    with pytest.raises(InputError, match=r"File 4 of 4: .* no column 'hits'"):
        read_reference([*files, content("csv", EVENTS.drop(columns="hits"))])


def test_a_reference_is_parsed_for_its_features_and_bookkeeping_only():
    file = content("csv", EVENTS.assign(runNumber=7, broken=["1.x", *[1.5] * 199]))
    reading = read_reference([file], settings=Settings(features=["PT1"]))
    assert reading.sample.names == ["PT1", "runNumber"]


def test_a_batch_keeps_the_labels_of_a_text_feature_as_spelt():
    schema = schema_of(Sample.of({"sector": ["01", "A4"] * 50}), Settings())
    assert values(read_batch(b"sector\n01\n01\n", schema)) == {"sector": ["01", "01"]}
