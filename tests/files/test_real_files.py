"""Files written by other people, checked against what their own libraries read."""

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot

from shiftwatch_backend.files import Selection, read_events
from shiftwatch_stats.errors import InputError
from tests.files.forms import values

RNTUPLE = "Run2012BC_DoubleMuParked_Muons_1000evts_rntuple_v1-0-0-0.root"


def _assert_same(column, expected):
    if expected.dtype.kind in "SO":
        assert column.tolist() == [label.decode() for label in expected]
    else:
        np.testing.assert_array_equal(column.values, expected)


@pytest.mark.parametrize("name", ["Zee_Run2011A", "Zmumu_Run2011A", "Zmumu_Run2011A_masses"])
def test_cms_tables_are_read_exactly(real_data, name):
    path = real_data / "cms" / f"{name}.csv"
    reading = read_events(path)
    assert values(reading) == pd.read_csv(path).to_dict("list")
    assert reading.report.notes == []


@pytest.mark.parametrize("particle", ["gamma", "proton"])
def test_fact_data_sets_are_read_exactly(real_data, particle):
    path = real_data / "hdf5" / f"fact_sim_{particle}.hdf5"
    sample = read_events(path).sample
    assert (len(sample), len(sample.names)) == (1000, 263)
    with h5py.File(path) as file:
        for name, data_set in file["events"].items():
            _assert_same(sample.columns[name], data_set[:])


def test_every_blosc_table_of_cta_is_listed_and_read_exactly(real_data):
    path = real_data / "hdf5" / "cta_protons.dl1.h5"
    with pytest.raises(InputError, match=r"holds \d+ tables") as refusal:
        read_events(path)
    tables = {}
    with h5py.File(path) as file:
        file.visititems(lambda n, x: tables.update({n: x[:]}) if hasattr(x, "dtype") else None)
    tables = {name: records for name, records in tables.items() if records.dtype.names}
    assert all(repr(name) in str(refusal.value) for name in tables)
    for name, records in tables.items():
        sample, report = read_events(path, table=name)
        for column in records.dtype.names:
            expected = records[column]
            if expected.ndim > 1:
                assert f"{column}[0]" in sample.columns or column in [
                    *report.lists,
                    *report.skipped,
                ]
            else:
                _assert_same(sample.columns[column], expected)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("uproot-Zmumu.root", "events"),
        ("uproot-HZZ.root", "events"),
        (RNTUPLE, "Events"),
        ("uproot-nesteddirs.root", "one/tree"),
        ("uproot-nesteddirs.root", "one/two/tree"),
        ("uproot-nesteddirs.root", "three/tree"),
    ],
)
def test_root_branches_are_read_exactly(real_data, name, table):
    path = real_data / "root" / name
    lists = read_events(path, table=table).report.lists
    parts = [part for branch in lists for part in (f"{branch}[1]", f"len({branch})")]
    reading = read_events(path, table=table, optional=parts)
    found = values(reading)
    assert reading.report.skipped == {}
    with uproot.open(path) as file:
        for branch in reading.report.in_file:
            expected = file[table][branch].array()
            if branch in lists:
                assert found[f"len({branch})"] == ak.num(expected).tolist()
                assert found[f"{branch}[1]"] == ak.pad_none(expected, 2)[:, 1].tolist()
            elif expected.ndim > 1:
                assert found[f"{branch}[1]"] == expected[:, 1].tolist()
            else:
                assert found[branch] == expected.tolist()


def test_muon_pairs_of_the_rntuple_show_the_z_boson(real_data):
    mass = (
        "sqrt(2 * Muon_pt[0] * Muon_pt[1] * "
        "(cosh(Muon_eta[0] - Muon_eta[1]) - cos(Muon_phi[0] - Muon_phi[1])))"
    )
    selection = Selection(derived={"mass": mass}, cut="nMuon == 2 && mass > 60")
    masses = values(read_events(real_data / "root" / RNTUPLE, selection=selection))["mass"]
    assert np.median(masses) == pytest.approx(91.2, abs=1.5)


def test_a_root_file_of_histograms_is_refused_as_such(real_data):
    with pytest.raises(InputError, match=r"only histograms \(3 TH1F\)"):
        read_events(real_data / "root" / "uproot-histograms.root")
