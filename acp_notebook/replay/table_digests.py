"""Digests every cell of a frame or an array, at about the speed of reading its memory."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import xxhash

_BLOCK = 2**16


class TableHasher:
    """The digest of one table. It does not depend on strides, chunks or slices."""

    def __init__(self, text_of: Callable[[Any], str]) -> None:
        """`text_of` identifies a Python object, such as a label or a list of cells."""
        self._text_of = text_of
        self._hasher = xxhash.xxh3_128()

    def hexdigest(self) -> str:
        return self._hasher.hexdigest()

    def objects(self, *values: Any) -> None:
        self._hasher.update(self._text_of(values).encode(errors="surrogatepass"))

    def array(self, array: Any) -> None:
        numpy = sys.modules["numpy"]
        self.objects(array.shape, str(array.dtype))
        if array.dtype.names:  # The padding between its fields is not initialised.
            for name in array.dtype.names:
                self.array(array[name])
            return
        if hasattr(array, "filled"):
            self.array(numpy.ma.getmaskarray(array))
            array = array.filled()
        flat = numpy.asarray(array)
        if array.dtype.hasobject:
            for start in range(0, flat.size, _BLOCK):
                self.objects(flat.flat[start : start + _BLOCK].tolist())
            return
        flags = ["external_loop", "buffered", "zerosize_ok"]
        for block in numpy.nditer(flat, flags=flags, buffersize=_BLOCK, order="C"):
            self._hasher.update(block.tobytes())

    def arrow_column(self, column: Any) -> None:
        pyarrow = sys.modules["pyarrow"]
        types = pyarrow.types
        column = pyarrow.chunked_array([column]) if isinstance(column, pyarrow.Array) else column
        self.objects(str(column.type))
        self.array(column.is_null().to_numpy())
        column = column.drop_null() if column.null_count else column
        if types.is_string(column.type) or types.is_large_string(column.type):
            self.array(import_module("pyarrow.compute").binary_length(column).to_numpy())
            for chunk in filter(len, column.cast(pyarrow.large_string()).chunks):
                _, offsets, text = chunk.buffers()
                ends = sys.modules["numpy"].frombuffer(
                    offsets, "int64", chunk.offset + len(chunk) + 1
                )
                self._hasher.update(text[int(ends[chunk.offset]) : int(ends[-1])] if text else b"")
        elif types.is_time64(column.type):  # Python's times have no nanoseconds.
            self.array(column.cast(pyarrow.int64()).to_numpy())
        elif types.is_primitive(column.type):
            self.array(column.to_numpy())
        else:
            for start in range(0, len(column), _BLOCK):
                self.objects(column.slice(start, _BLOCK).to_pylist())

    def arrow_table(self, table: Any) -> None:
        self.objects(table.schema.names)
        for column in table.columns:
            self.arrow_column(column)

    def pandas_values(self, values: Any) -> None:
        """Takes the extension array of a column or of one level of an index."""
        pandas = sys.modules["pandas"]
        self.objects(str(values.dtype))
        if isinstance(values, pandas.arrays.ArrowExtensionArray):
            self.arrow_column(values.__arrow_array__())
        elif isinstance(values, pandas.Categorical):
            self.array(values.codes)
            self.pandas_index(values.categories)
        elif isinstance(values, pandas.arrays.NumpyExtensionArray):
            self.array(sys.modules["numpy"].asarray(values))
        else:
            self.array(pandas.util.hash_array(values))

    def pandas_index(self, index: Any) -> None:
        self.objects(list(index.names))
        for level in range(index.nlevels):
            self.pandas_values(index.get_level_values(level).array)

    def pandas_series(self, series: Any) -> None:
        self.pandas_frame(series.to_frame())

    def pandas_frame(self, frame: Any) -> None:
        self.pandas_index(frame.index)
        self.pandas_index(frame.columns)
        for _, column in frame.items():
            self.pandas_values(column.array)

    def polars_column(self, column: Any) -> None:
        self.objects(column.name, str(column.dtype))
        if column.dtype.is_object():  # Polars would hash an object by its address.
            self.objects(column.to_list())
        else:
            self.objects(column.to_frame().with_row_index(f"{column.name}'s row").hash_rows().sum())

    def polars_frame(self, frame: Any) -> None:
        for column in frame.get_columns():
            self.polars_column(column)

    def sparse(self, matrix: Any) -> None:
        entries = matrix.tocoo()
        self.objects(entries.shape, entries.row, entries.col, entries.data)

    def tensor(self, tensor: Any) -> None:
        flat = tensor.detach().cpu().contiguous().reshape(-1)
        as_bytes = flat.view(sys.modules["torch"].uint8)  # Numpy lacks some of its types.
        self.objects(tuple(tensor.shape), str(tensor.dtype), as_bytes.numpy())

    def xarray(self, data: Any) -> None:
        variables = data.variables if hasattr(data, "data_vars") else {**data.coords, "": data}
        for name, each in variables.items():
            # Reading a lazy variable would load its file, or run its computation.
            is_loaded = getattr(each, "variable", each)._in_memory  # noqa: SLF001
            self.objects(name, each.dims, each.shape, each.values if is_loaded else None)


Reader = Callable[[TableHasher, Any], None]
_READERS: dict[tuple[str, str], Reader] = {
    ("numpy", "ndarray"): TableHasher.array,
    ("pandas", "DataFrame"): TableHasher.pandas_frame,
    ("pandas", "Series"): TableHasher.pandas_series,
    ("pandas", "Index"): TableHasher.pandas_index,
    ("pandas", "ExtensionArray"): TableHasher.pandas_values,
    ("polars", "DataFrame"): TableHasher.polars_frame,
    ("polars", "Series"): TableHasher.polars_column,
    ("pyarrow", "Table"): TableHasher.arrow_table,
    ("pyarrow", "RecordBatch"): TableHasher.arrow_table,
    ("pyarrow", "Array"): TableHasher.arrow_column,
    ("pyarrow", "ChunkedArray"): TableHasher.arrow_column,
    ("scipy", "_spbase"): TableHasher.sparse,
    ("torch", "Tensor"): TableHasher.tensor,
    ("xarray", "Dataset"): TableHasher.xarray,
    ("xarray", "DataArray"): TableHasher.xarray,
}
"""By the library, and the name of a class or of its base."""


def reader_of(kind: type) -> Reader | None:
    """Returns what reads a table of this type into a hasher, if it is one."""
    classes = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next(filter(None, map(_READERS.get, classes)), None)
