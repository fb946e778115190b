"""The digests of large values that the keys of rows hold, as do the turns of older journals.

They are part of the journal's format, so they must not change. They take seconds for a large frame.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
from typing import Any

from acp_notebook.prompts.values.kinds import as_frame, frame_library, is_from
from acp_notebook.replay.value_digests import ADDRESS

_BLOCK = 2**20


def _hash_pandas(value: Any, hasher: Any) -> None:
    pandas = sys.modules["pandas"]
    frame = as_frame(value)
    hasher.update(pandas.util.hash_pandas_object(frame.index).to_numpy().tobytes())
    for position in range(frame.shape[1]):
        column = frame.iloc[:, position]
        try:
            hashes = pandas.util.hash_pandas_object(column, index=False)
        except TypeError:  # It holds lists or dicts.
            hashes = pandas.util.hash_pandas_object(column.map(repr), index=False)
        hasher.update(hashes.to_numpy().tobytes())


def _hash_array(array: Any, hasher: Any) -> None:
    flags = ["external_loop", "buffered", "zerosize_ok", "refs_ok"]
    for block in sys.modules["numpy"].nditer(array, flags=flags, buffersize=_BLOCK, order="C"):
        hasher.update(repr(block.tolist()).encode() if array.dtype.hasobject else block.tobytes())


def slow_digest(value: Any) -> str:
    """Returns "" for a type that it cannot read. It takes what is inside a value by its `repr`."""
    hasher = hashlib.sha256()
    if frame_library(value) == "pandas":
        _hash_pandas(value, hasher)
    elif frame_library(value) == "polars" and not any(
        t.is_object() for t in as_frame(value).dtypes
    ):
        hasher.update(pickle.dumps(as_frame(value).hash_rows().to_list()))
    elif is_from(value, "numpy", "ndarray") and not hasattr(value, "mask"):
        _hash_array(value, hasher)
    elif isinstance(value, str | bytes | list | tuple | dict):
        hasher.update(ADDRESS.sub("", repr(value)).encode(errors="replace"))
    else:
        return ""
    return hasher.hexdigest()
