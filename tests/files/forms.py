"""The same events, written in every format and in every way that people save tables."""

import bz2
import gzip
import io
import json
import lzma
import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pyarrow as pa
import uproot
from pyarrow import feather


def events(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "pt1": 20 + rng.exponential(500, rows),
            "eta1": rng.normal(size=rows),
            "phi1": rng.uniform(-np.pi, np.pi, rows),
            "hits": rng.poisson(30, rows),
        }
    )


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def hdf5(fill):
    def write(file):
        with h5py.File(file, "w") as root:
            fill(root)

    return written(write)


def root(fill):
    with tempfile.TemporaryDirectory() as folder:
        with uproot.recreate(Path(folder, "events.root")) as file:
            fill(file)
        return Path(folder, "events.root").read_bytes()


def arrays(frame):
    return {name: frame[name].to_numpy() for name in frame}


def records(frame):
    return frame.to_records(index=False)


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def _stream(frame):
    table = pa.Table.from_pandas(frame)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, max_chunksize=7)
    return sink.getvalue().to_pybytes()


def _pandas_hdf5(frame):
    """The layout of `DataFrame.to_hdf`, which itself would need PyTables."""

    def fill(file):
        file["df/axis0"] = np.array(frame.columns, "S")
        file["df/axis1"] = np.arange(len(frame))
        for index, dtype in enumerate(dict.fromkeys(frame.dtypes)):
            block = frame.loc[:, frame.dtypes == dtype]
            file[f"df/block{index}_items"] = np.array(block.columns, "S")
            file[f"df/block{index}_values"] = block.to_numpy()

    return hdf5(fill)


def _tree(frame):
    def fill(file):
        file.mktree("events", {name: column.dtype for name, column in arrays(frame).items()})
        if len(frame):
            file["events"].extend(arrays(frame))

    return root(fill)


def _lines(frame, insert, at=3):
    lines = csv(frame).splitlines(keepends=True)
    return "".join([*lines[:at], insert, *lines[at:]])


def _aligned(frame):
    rows = (line.split(",") for line in csv(frame, na_rep="NaN").splitlines())
    return "".join("".join(f"{cell:>26}" for cell in row) + " \n" for row in rows)


def _big_endian(frame):
    return records(frame).astype(records(frame).dtype.newbyteorder(">"))


FORMATS = {
    "csv": csv,
    "tsv": lambda f: csv(f, sep="\t"),
    "whitespace": _aligned,
    "gzip": lambda f: gzip.compress(csv(f).encode()),
    "bzip2": lambda f: bz2.compress(csv(f).encode()),
    "xz": lambda f: lzma.compress(csv(f).encode()),
    "zstd": lambda f: pa.compress(csv(f).encode(), "zstd", asbytes=True),
    "parquet": lambda f: f.to_parquet(index=True, row_group_size=len(f) // 2 + 1),
    "arrow file": lambda f: written(lambda file: feather.write_feather(f, file, "zstd")),
    "arrow stream": _stream,
    "json records": lambda f: json.dumps(f.to_dict("records")),
    "json columns": lambda f: json.dumps(f.to_dict("list")),
    "json as pandas writes it": lambda f: json.dumps(f.to_dict("dict")),
    "json split": lambda f: json.dumps(f.to_dict("split")),
    "json in a wrapper": lambda f: json.dumps({"run": 7, "events": f.to_dict("records")}),
    "json lines": lambda f: "".join(json.dumps(row) + "\n" for row in f.to_dict("records")),
    "npy records": lambda f: written(lambda file: np.save(file, _big_endian(f))),
    "npz": lambda f: written(lambda file: np.savez_compressed(file, **arrays(f))),
    "hdf5 columns": lambda f: hdf5(lambda file: file.create_group("events").update(arrays(f))),
    "hdf5 compound": lambda f: hdf5(lambda file: file.update({"a/table": records(f)})),
    "hdf5 blosc": lambda f: hdf5(
        lambda file: file.create_dataset("table", data=records(f), **hdf5plugin.Blosc())
    ),
    "hdf5 of pandas": _pandas_hdf5,
    "ttree": _tree,
    "rntuple": lambda f: root(lambda file: file.mkrntuple("events", arrays(f))),
}

SAVED = {
    "semicolons": lambda f: csv(f, sep=";"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "tabs and decimal commas": lambda f: csv(f, sep="\t", decimal=","),
    "byte-order mark": lambda f: csv(f).encode("utf-8-sig"),
    "utf-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "utf-16 big-endian": lambda f: ("\ufeff" + csv(f)).encode("utf-16-be"),
    "crlf": lambda f: csv(f, lineterminator="\r\n"),
    "cr": lambda f: csv(f, lineterminator="\r"),
    "no last line end": lambda f: csv(f).rstrip("\n"),
    "all quoted": lambda f: csv(f, quoting=1),
    "spaces after commas": lambda f: csv(f).replace(",", ", "),
    "closing delimiter": lambda f: csv(f).replace("\n", ",\n"),
    "title rows": lambda f: "Muons, run 7\nExported 2024-05-01\n\n" + csv(f),
    "padded title rows": lambda f: "Muons" + "," * (f.shape[1] - 1) + "\n" + csv(f),
    "separator hint": lambda f: "sep=;\n" + csv(f, sep=";"),
    "comments": lambda f: "# gain 1.5, 2.5\n" * 300 + _lines(f, "# restart, at 4, 5, 6\n"),
    "header in a comment": lambda f: "# " + csv(f, sep=" ", na_rep="nan"),
    "units row": lambda f: _lines(f, ",".join(["GeV"] * f.shape[1]) + "\n", at=1),
    "empty rows": lambda f: _lines(f, "\n  \n" + "," * (f.shape[1] - 1) + "\n") + "\n\n",
    "repeated header": lambda f: _lines(f, csv(f[:0])),
    "pandas index": lambda f: f.to_csv(),
    "pandas index saved twice": lambda f: f.reset_index(names="Unnamed: 0").to_csv(),
    "row names of R": lambda f: f.to_csv(sep=" ", index_label=False, na_rep="NA"),
    "names with spaces": lambda f: csv(f.rename(columns=lambda n: f" {n[:-1]} {n[-1]} ")),
    "names in upper case": lambda f: csv(f.rename(columns=str.upper)),
    "another order": lambda f: csv(f[f.columns[::-1]]),
    "extra columns": lambda f: csv(f.assign(remark='fine, "so far"\n# really', shift="12.x")),
    "json lines with a comment": lambda f: "# run 7\r" + FORMATS["json lines"](f),
    "a column twice": lambda f: csv(pd.concat([f, f.iloc[:, :1]], axis=1)),
}

NAMELESS = {
    "no header": lambda f: csv(f, header=False),
    "numpy.savetxt": lambda f: written(lambda file: np.savetxt(file, f.to_numpy())),
    "json rows": lambda f: json.dumps(f.to_dict("split")["data"]),
    "npy matrix": lambda f: written(lambda file: np.save(file, f.to_numpy())),
    "npz matrix": lambda f: written(lambda file: np.savez(file, f.to_numpy())),
    "hdf5 matrix": lambda f: hdf5(lambda file: file.update({"x": f.to_numpy()})),
}

FORMS = FORMATS | SAVED | NAMELESS


def content(form, frame):
    data = FORMS[form](frame)
    return data.encode() if isinstance(data, str) else data


def values(reading):
    return {name: column.tolist() for name, column in reading.sample.columns.items()}
