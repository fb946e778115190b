"""The frames of pandas, polars and Arrow.

This is the only module that touches the internals of pandas and polars. Neither has a public way
to give an existing frame other contents.

pandas' own copy-on-write is not relied on. It misses a write through `series.array`, pandas 2 has
it off, and holding such a copy would change where the code's writes go.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any

import xxhash

from acp_notebook.snapshots.variables.keepers import arrays
from acp_notebook.snapshots.variables.keepers.base import Keeper, References
from acp_notebook.snapshots.variables.keepers.held import Held
from acp_notebook.snapshots.variables.outlines import MOST_PARTS, Outline, label


def _numpy_parts(values: Any) -> list[Any]:
    """Returns the numpy arrays that hold all the data of a pandas array, if there are such."""
    if isinstance(values, sys.modules["numpy"].ndarray):
        return [values]
    for names in (["_ndarray"], ["_data", "_mask"]):
        if all(hasattr(values, name) for name in names):
            return [getattr(values, name) for name in names]
    return []


def _object_parts(values: Any) -> list[Any]:
    return [part for part in _numpy_parts(values) if part.dtype.kind == "O"]


def _arrow_identity(column: Any) -> object:
    """Returns the addresses of an Arrow column's buffers, which are immutable."""
    return [
        (chunk.offset, len(chunk), [buffer and buffer.address for buffer in chunk.buffers()])
        for chunk in column.chunks
    ]


def _digests(values: Any) -> list[object]:
    """Returns a digest, or an equivalent identity, of each column in a pandas array."""
    parts = _numpy_parts(values)
    if values.ndim == 2 and parts:
        return list(arrays.row_digests(parts[0]))
    if parts:
        categories = id(getattr(values.dtype, "categories", None))
        return [(categories, *map(arrays.digest, parts))]
    if hasattr(values, "_pa_array"):
        return [_arrow_identity(values._pa_array)]
    return [xxhash.xxh3_128_digest(pickle.dumps(values))]


def _write_into(values: Any, copy: Any) -> None:
    if hasattr(values, "_pa_array"):
        values._pa_array = copy._pa_array
    for part, data in zip(_numpy_parts(values), _numpy_parts(copy), strict=True):
        arrays.write_into(part, data)


def _manager(frame: Any) -> Any:
    """Returns the BlockManager, which holds a frame's blocks and axes."""
    return frame._mgr


def columns_of(frame: Any) -> tuple[list[Any], list[object]]:
    """Returns the array of each column, and its place in memory, which only its views share.

    Copy-on-write does not count these arrays as references.
    """
    width = frame.shape[1] if frame.ndim == 2 else 1
    columns: list[Any] = [None] * width
    places: list[object] = [None] * width
    for block in _manager(frame).blocks:
        values = block.values
        positions = block.mgr_locs.as_array.tolist() if frame.ndim == 2 else [0]
        rows = values if values.ndim == 2 else [values]
        for position, row, place in zip(positions, rows, _places(values), strict=True):
            columns[position], places[position] = row, place
    return columns, places


def _places(values: Any) -> list[object]:
    if hasattr(values, "_pa_array"):
        return [_arrow_identity(values._pa_array)]
    if not (parts := _numpy_parts(values)):
        return [id(values)]
    layout = values.dtype, parts[0].shape[-1], parts[0].strides[-1]
    if values.ndim == 1:
        return [(layout, *(part.ctypes.data for part in parts))]
    start, step = parts[0].ctypes.data, parts[0].strides[0]
    return [(layout, start + row * step) for row in range(len(values))]


def _memory(values: Any) -> list[int]:
    return [id(arrays.owner_of(part)) for part in _numpy_parts(values)]


def _copies_on_write() -> bool:
    """Copy-on-write is optional in pandas 2, which is the floor of our `lab` extra."""
    pandas = sys.modules["pandas"]
    return not pandas.__version__.startswith("2.") or pandas.options.mode.copy_on_write is True


def _table_outline(value: Any, rows: int, columns: Iterable[tuple[Any, str, object]]) -> Outline:
    """Returns a table's outline, from the name, the type and a digest of each column."""
    parts = {}
    types = {}
    for name, dtype, digest in columns:
        parts[label(name)] = digest
        types[label(name)] = dtype
    if len(parts) > MOST_PARTS:
        return Outline(type(value).__name__, f"{rows:,}", "rows")
    return Outline(type(value).__name__, f"{rows:,}", "rows", "column", parts, types)


@dataclass
class _SavedBlock:
    """One of the blocks of columns that a pandas frame consists of."""

    kind: Any
    positions: Any
    ndim: int
    data: Any
    """A copy of its array or, for plain objects, the `Held` of each column."""
    original: Any = None
    """The block itself, if other objects view its memory and so the data must go back there."""
    memory: Any = None
    """The array that the block had then."""

    @classmethod
    def of(cls, block: Any, viewed: Set[int]) -> _SavedBlock:
        is_of_objects = type(block.values) is sys.modules["numpy"].ndarray and block.dtype.hasobject
        data = arrays.held_rows(block.values) if is_of_objects else block.values.copy()
        saved = cls(type(block), block.mgr_locs, block.ndim, data)
        memory = _memory(block.values)
        # Under copy-on-write, the user may take a lazy copy later, which must not be written to.
        is_viewed = not _copies_on_write() or block.refs.has_reference() or viewed & set(memory)
        if memory and is_viewed:
            saved.original = block
            saved.memory = block.values
        return saved

    def _array(self) -> Any:
        if type(self.data) is not list:
            return self.data
        columns: list[Held] = self.data
        stacked = sys.modules["numpy"].stack([column.array for column in columns])
        return stacked if self.ndim == 2 else stacked[0]

    def restored(self, present: Iterable[Any]) -> Any:
        """Takes the frame's blocks. One that still has just these objects need not be made anew."""
        for block in present if type(self.data) is list and self.original is None else ():
            is_alike = type(block.values) is type(self.data[0].array) and block.dtype.hasobject
            if is_alike and arrays.held_rows(block.values) == self.data:
                return self.kind(block.values, self.positions, ndim=self.ndim, refs=block.refs)
        if self.original is None:
            return self.kind(self._array(), placement=self.positions, ndim=self.ndim)
        _write_into(self.memory, self._array())
        references = self.original.refs
        return self.kind(self.memory, placement=self.positions, ndim=self.ndim, refs=references)


class PandasFrame(arrays.WithObjects):
    """A DataFrame or a Series of pandas."""

    def size(self, value: Any) -> int:
        return sum(int(block.values.nbytes) for block in _manager(value).blocks)

    def object_arrays(self, value: Any) -> list[Any]:
        return [part for block in _manager(value).blocks for part in _object_parts(block.values)]

    def references(self, value: Any) -> References:
        # pandas may regroup the blocks when a frame is merely read, so their order is left out.
        objects = sorted(self._held(value), key=id)
        return value.attrs, vars(value).get("_name"), *_manager(value).axes, *objects

    def children(self, value: Any, references: References) -> Iterable[Any]:
        # In pandas 2, the floor of `lab`, a column can write itself back into its frame.
        _, frame_reference = vars(value).get("_cacher") or (None, None)
        return chain(super().children(value, references), [frame_reference and frame_reference()])

    def facts(self, value: Any) -> Any:
        columns = {}
        for block in _manager(value).blocks:
            positions = block.mgr_locs.as_array.tolist() if value.ndim == 2 else [0]
            dtype = str(block.dtype)
            for position, digest in zip(positions, _digests(block.values), strict=True):
                columns[position] = dtype, digest
        return columns, value.flags.allows_duplicate_labels

    def memory(self, value: Any) -> Iterable[int]:
        if _copies_on_write():
            return ()
        return chain.from_iterable(_memory(block.values) for block in _manager(value).blocks)

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        blocks = [_SavedBlock.of(block, viewed) for block in _manager(value).blocks]
        return blocks, references[: 2 + value.ndim], value.flags.allows_duplicate_labels

    def restore(self, value: Any, copy: Any) -> None:
        saved, (attrs, name, *axes), allows_duplicates = copy
        blocks = tuple(block.restored(_manager(value).blocks) for block in saved)
        if value.ndim == 2:
            manager = type(_manager(value))(blocks, axes)
        else:
            manager = type(_manager(value))(blocks[0], axes[0])
            vars(value)["_name"] = name
        object.__setattr__(value, "_mgr", manager)
        vars(value)["_attrs"] = attrs
        vars(value).get("_item_cache", {}).clear()  # Only pandas 2, the floor of `lab`, has it.
        value.flags.allows_duplicate_labels = allows_duplicates

    def outline(self, value: Any, facts: Any) -> Outline:
        columns, _ = facts
        if value.ndim == 1:
            return Outline(f"{columns[0][0]} Series", f"{len(value):,}", "rows")
        names = list(value.columns)
        named = ((names[position], *columns[position]) for position in sorted(columns))
        return _table_outline(value, len(value), named)


class PandasArray(arrays.WithObjects):
    """One of pandas' own arrays, such as `series.array` or a Categorical."""

    def _values(self, value: Any) -> Any:
        return value

    def size(self, value: Any) -> int:
        return int(self._values(value).nbytes)

    def object_arrays(self, value: Any) -> list[Any]:
        return _object_parts(self._values(value))

    def references(self, value: Any) -> References:
        return self._held(value)

    def facts(self, value: Any) -> Any:
        return _digests(self._values(value))

    def memory(self, value: Any) -> Iterable[int]:
        return _memory(self._values(value))

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        return self._values(value).copy()

    def restore(self, value: Any, copy: Any) -> None:
        if _digests(self._values(value)) != _digests(copy):
            _write_into(self._values(value), copy)

    def outline(self, value: Any, facts: Any) -> Outline:
        return Outline(type(value).__name__, f"{len(value):,}", "values")


class PandasIndex(PandasArray):
    """An Index. Its names can be set, and its labels can be written to through `values`."""

    def _values(self, value: Any) -> Any:
        stored = vars(value).get("_data")  # A RangeIndex and a MultiIndex have none.
        return sys.modules["numpy"].empty(0) if stored is None else stored

    def references(self, value: Any) -> References:
        return *value.names, *super().references(value)

    def facts(self, value: Any) -> Any:
        return super().facts(value), getattr(value, "freq", None)

    def memory(self, value: Any) -> Iterable[int]:
        return ()

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        return self._values(value).copy(), list(value.names), getattr(value, "freq", None)

    def restore(self, value: Any, copy: Any) -> None:
        labels, names, frequency = copy
        super().restore(value, labels)
        value._reset_cache()
        value.names = names
        if getattr(value, "freq", None) != frequency:
            value.freq = frequency


class _PolarsData:
    """A clone, which shares its memory with the original until that changes."""

    def __init__(self, value: Any) -> None:
        self.clone = value.clone()

    def _frame(self) -> Any:
        return self.clone.to_frame() if len(self.clone.shape) == 1 else self.clone

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _PolarsData):
            return False
        ours = self._frame()
        theirs = other._frame()
        if list(ours.schema.items()) != list(theirs.schema.items()):
            return False
        # polars cannot compare columns of Python objects.
        objects = [name for name, dtype in ours.schema.items() if str(dtype) == "Object"]
        for name in objects:
            if list(map(id, ours[name])) != list(map(id, theirs[name])):
                return False
        return bool(ours.drop(objects).equals(theirs.drop(objects)))


class PolarsFrame(Keeper):
    """A DataFrame or a Series of polars."""

    def size(self, value: Any) -> int:
        return int(value.estimated_size())

    def facts(self, value: Any) -> Any:
        return _PolarsData(value)

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        return value.clone()

    def restore(self, value: Any, copy: Any) -> None:
        if len(value.shape) == 1:
            value._s = copy._s
        else:
            value._df = copy._df

    def outline(self, value: Any, facts: Any) -> Outline:
        if len(value.shape) == 1:
            return Outline(f"{value.dtype} Series", f"{len(value):,}", "rows")
        columns = ((name, str(dtype), None) for name, dtype in value.schema.items())
        return _table_outline(value, len(value), columns)


class ArrowData(Keeper):
    """A table, a batch or an array of Arrow. These are immutable."""

    def size(self, value: Any) -> int:
        return int(value.nbytes)

    def outline(self, value: Any, facts: Any) -> Outline:
        if not hasattr(value, "schema"):
            return Outline(type(value).__name__, f"{len(value):,}", "values")
        columns = ((field.name, str(field.type), None) for field in value.schema)
        return _table_outline(value, len(value), columns)
