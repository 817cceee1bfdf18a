import gzip
import tracemalloc

import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from shiftwatch_backend.files import Limits, TooLarge, read_events, read_reference
from shiftwatch_stats.errors import InputError
from tests.files.forms import FORMATS, content, events, hdf5, root, written

EVENTS = events(300)
ZEROS = np.zeros(20_000_000)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "limit", [{"bytes": 1000}, {"unpacked_bytes": 5000}, {"rows": 299}, {"columns": 3}], ids=str
)
def test_a_file_past_a_limit_is_refused_with_the_variable_to_raise(form, limit):
    with pytest.raises(TooLarge, match=f"SHIFTWATCH_MAX_{next(iter(limit)).upper()}"):
        read_events(content(form, EVENTS), limits=Limits(**limit))


def test_limits_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("SHIFTWATCH_MAX_BYTES", "1kB")
    with pytest.raises(TooLarge):
        read_events(content("csv", EVENTS))


def test_the_limits_hold_for_a_reference_as_a_whole():
    with pytest.raises(TooLarge, match="too many rows"):
        read_reference([content("csv", EVENTS)] * 2, limits=Limits(rows=500))


SMALL_FILES_OF_MANY_VALUES = {
    "gzip": lambda: gzip.compress(b"0\n" * 5_000_000) * 16,
    "parquet": lambda: written(lambda file: parquet.write_table(pa.table({"x": ZEROS}), file)),
    "arrow": lambda: written(lambda f: feather.write_feather(pa.table({"x": ZEROS}), f, "zstd")),
    "npz": lambda: written(lambda file: np.savez_compressed(file, x=ZEROS)),
    "hdf5": lambda: hdf5(lambda file: file.create_dataset("x", (90_000_000,), "f8", chunks=True)),
    "root": lambda: root(lambda file: file.mkrntuple("events", {"x": ZEROS})),
}


@pytest.mark.parametrize("form", SMALL_FILES_OF_MANY_VALUES)
def test_a_small_file_that_unpacks_hugely_is_refused_before_the_memory_is_taken(form):
    file = SMALL_FILES_OF_MANY_VALUES[form]()
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match="SHIFTWATCH_MAX_EXPANSION"):
            read_events(file, limits=Limits(expansion=50))
        assert tracemalloc.get_traced_memory()[1] < ZEROS.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_an_hdf5_file_cannot_point_at_another_file(way, tmp_path):
    other = tmp_path / "other.h5"
    other.write_bytes(hdf5(lambda file: file.update({"x": np.arange(4)})))

    def fill(file):
        if way == "link":
            file["x"] = h5py.ExternalLink(str(other), "x")
        elif way == "storage":
            file.create_dataset("x", (4,), "u1", external=[(str(other), 0, 4)])
        else:
            layout = h5py.VirtualLayout((4,), "i8")
            layout[:] = h5py.VirtualSource(str(other), "x", (4,))
            file.create_virtual_dataset("x", layout)

    with h5py.File(tmp_path / "upload.h5", "w") as file:
        fill(file)
    with pytest.raises(InputError, match="other file"):
        read_events(tmp_path / "upload.h5")
