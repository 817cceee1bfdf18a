"""ROOT's TTree, TNtuple and RNTuple, through uproot.

Branches are fetched as objects and never by name, since uproot evaluates a name as Python.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

import awkward as ak
import pyarrow as pa
import uproot

from shiftwatch_backend.files.formats import arrow, is_machines_fault
from shiftwatch_backend.files.report import cause_of, quoted
from shiftwatch_backend.files.source import Source
from shiftwatch_backend.files.table import Table, Unreadable, choose
from shiftwatch_stats.errors import InputError

_TREES = ("TTree", "TNtuple", "TNtupleD")
_RNTUPLE = "ROOT::RNTuple"


def open_table(source: Source, table: str | None) -> Table:
    file = source.stack.enter_context(
        uproot.open(source.open(), array_cache=None, use_threads=False)
    )
    if file.file.fEND > source.size:
        raise EOFError(f"it has {source.size:,} of its {file.file.fEND:,} bytes")
    classes = file.classnames(cycle=False)
    tables = [name for name, kind in classes.items() if kind in (*_TREES, _RNTUPLE)]
    if not tables:
        held = ", ".join(f"{count} {kind}" for kind, count in Counter(classes.values()).items())
        kind = "histograms or other objects" if held else "nothing"
        if held and all(kind.startswith(("TH", "TProfile", "TDir")) for kind in classes.values()):
            kind = "only histograms"
        raise InputError(
            f"The ROOT file holds {kind}{f' ({held})' if held else ''}, and no TTree or RNTuple. "
            "Shiftwatch tests the events themselves: send a file with one entry for each event."
        )
    name = choose(tables, table)
    source.budget.check_unpacked(file.key(name).data_uncompressed_bytes)
    tree = file[name]
    source.budget.check_rows(tree.num_entries)
    ntuple = classes[name] == _RNTUPLE
    branches, schema, skipped = [], [], {}
    # A NanoAOD has over a thousand branches, of a dozen types.
    types: dict[str, Any] = {}
    for called, branch in _fields(tree) if ntuple else _branches(tree):
        try:
            key = (branch.typename or called) if ntuple else branch.interpretation.cache_key
            if key not in types:
                types[key] = _arrow(_form(branch, ntuple).length_zero_array()).type
            schema.append((called, types[key]))
            branches.append(branch)
        except Exception:  # uproot has an exception class for each kind of object it cannot read.
            skipped[called] = f"It holds {quoted(branch.typename)}, not numbers or text."

    def fetch(positions: list[int]) -> Iterator[Any]:
        for position in positions:
            branch = branches[position]
            size = 8 * tree.num_entries if ntuple else branch.uncompressed_bytes
            source.budget.spend(max(size, tree.num_entries))
        if ntuple:
            source.budget.check_unpacked(_ntuple_bytes(tree))
        return (_read(branches[p], schema[p][1], tree.num_entries) for p in positions)

    found = arrow.table_of(schema, fetch, tree.num_entries, source, name)
    return dataclasses.replace(found, skipped=found.skipped | skipped)


def _read(branch: Any, type: Any, rows: int) -> Any:
    """One branch that cannot be read must not cost a reference all of its others."""
    try:
        array = _arrow(branch.array())
    except Exception as error:
        if is_machines_fault(error):
            raise
        return Unreadable(f"uproot cannot read it: {cause_of(error)}.")
    if len(array) != rows:
        return Unreadable(f"It has {len(array):,} entries, while the tree has {rows:,}.")
    if _shape(type) != _shape(array.type):
        return Unreadable("Its values are not of the type that it declares.")
    return array


def _shape(type: Any) -> dict[str, Any]:
    return {type.field(i).name: _shape(type.field(i).type) for i in range(type.num_fields)}


def _branches(tree: Any) -> list[tuple[str, Any]]:
    """The branches that hold values, by their own name unless another branch shares it."""
    leaves = [(path, b) for path, b in tree.iteritems(recursive=True) if not b.branches]
    uses = Counter(branch.name for _, branch in leaves)
    return [(b.name if uses[b.name] == 1 else path.replace("/", "."), b) for path, b in leaves]


def _fields(ntuple: Any) -> list[tuple[str, Any]]:
    # A field such as _collection0 is the storage behind fields that have proper names.
    return [(f.name, f) for f in ntuple.fields if not f.name.startswith("_collection")]


def _form(branch: Any, ntuple: bool) -> Any:
    if ntuple:
        return branch.to_akform()[0].content(0)
    return branch.interpretation.awkward_form(branch.file)


def _ntuple_bytes(ntuple: Any) -> int:
    """The size of the largest column, from the page lists alone."""
    sizes: Counter[int] = Counter()
    for cluster in ntuple.page_link_list:
        for index, column in enumerate(cluster):
            sizes[index] += 8 * sum(abs(page.num_elements) for page in column.pages)
    return max(sizes.values(), default=0)


def _arrow(array: Any) -> Any:
    return pa.chunked_array([ak.to_arrow(array, extensionarray=False)])
