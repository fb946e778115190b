"""Picks the keeper for an object, without importing the library that it is from."""

from __future__ import annotations

import array
import enum
import functools
import io
import mmap
import operator
import random
import re
import site
import struct
import sys
import sysconfig
import types
import weakref
from collections import OrderedDict, deque
from functools import cache
from typing import Any

from acp_notebook.snapshots.variables.keepers import arrays, containers, frames, models, objects
from acp_notebook.snapshots.variables.keepers.base import PLAIN_TYPES, Keeper, Resource, Wrapper

CONSTANT = Keeper()
RESOURCE = Resource()

_CONSTANT_TYPES = (
    *PLAIN_TYPES,
    *(range, slice, re.Pattern, re.Match, enum.Enum, BaseException, weakref.ref),
    *(types.EllipsisType, types.NotImplementedType, types.GenericAlias, types.UnionType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.WrapperDescriptorType),
    *(types.MethodDescriptorType, operator.itemgetter, operator.attrgetter),
)
_CONSTANT_PACKAGES = {
    *("datetime", "dateutil", "zoneinfo", "pytz", "decimal", "fractions", "uuid", "pathlib"),
    *("typing", "logging", "_collections", "dataclasses", "acp_notebook"),
}
_WRAPPERS: tuple[type, ...] = (
    *(types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType, types.MappingProxyType),
    *(property, staticmethod, classmethod, functools.partial, functools.cached_property),
    *(memoryview, type({}.keys()), type({}.values()), type({}.items())),
)
_TRUSTED_PACKAGES = {"argparse", "collections", "numpy", "scipy", "sklearn", "types"}

_BUILT_IN: dict[type, Keeper] = {
    **{base: containers.Sequence(base) for base in (list, tuple, deque)},
    **{base: containers.Unordered(base) for base in (set, frozenset)},
    **{base: containers.Mapping(base) for base in (dict, OrderedDict)},
    **{base: containers.Bytes(base) for base in (bytearray, array.array)},
    types.CellType: objects.ClosureCell(),
    random.SystemRandom: CONSTANT,
    random.Random: objects.Stateful(random.Random.getstate, random.Random.setstate),
    **{base: objects.Buffer(base) for base in (io.BytesIO, io.StringIO)},
}
_ARRAY = arrays.Array()
_CLASS = objects.Class()
_FUNCTION = objects.Function()
_WRAPPER = Wrapper()
_CACHE = objects.Cache()
_TENSOR = models.Tensor()
_CACHED_FUNCTION = type(functools.cache(int))
_BY_NAME: dict[tuple[str, str], Keeper] = {
    ("acp_notebook", "Transcript"): objects.Holder("value"),
    ("numpy", "ndarray"): _ARRAY,
    ("numpy", "Generator"): objects.Holder("bit_generator"),
    ("numpy", "BitGenerator"): objects.Stateful(
        lambda value: value.state, lambda value, state: setattr(value, "state", state)
    ),
    ("numpy", "RandomState"): objects.Stateful(
        lambda value: value.get_state(legacy=False), lambda value, state: value.set_state(state)
    ),
    ("sklearn", "Tree"): objects.Stateful(
        lambda value: value.__getstate__(), lambda value, state: value.__setstate__(state)
    ),
    **{("numpy", name): CONSTANT for name in ("generic", "dtype", "ufunc", "SeedSequence")},
    ("numpy", "_ArrayFunctionDispatcher"): CONSTANT,
    ("pandas", "NDFrame"): frames.PandasFrame(),
    ("pandas", "Index"): frames.PandasIndex(),
    ("pandas", "ExtensionArray"): frames.PandasArray(),
    **{("pandas", name): CONSTANT for name in ("ExtensionDtype", "NAType", "Interval")},
    **{("pandas", name): CONSTANT for name in ("Period", "BaseOffset")},
    **{("polars", name): frames.PolarsFrame() for name in ("DataFrame", "Series")},
    **{("polars", name): CONSTANT for name in ("LazyFrame", "Expr", "DataType")},
    **{("pyarrow", name): frames.ArrowData() for name in ("_Tabular", "Array", "ChunkedArray")},
    **{("pyarrow", name): CONSTANT for name in ("Schema", "Field", "DataType", "Scalar")},
    # The rest of a fit's attributes are worked out from these when they are first read.
    ("statsmodels", "Results"): objects.Holder("params"),
    ("torch", "Tensor"): _TENSOR,
    ("torch", "Generator"): objects.Stateful(
        lambda value: bytes(models.tensor_bytes(value.get_state())), models.set_generator
    ),
    **{("torch", name): CONSTANT for name in ("dtype", "device", "layout", "memory_format")},
    **{(package, "Booster"): models.Booster() for package in ("xgboost", "lightgbm")},
}
"""By the package and the name of a class, or of a class that it derives from."""


def _package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


@cache
def _library_folders() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()


def globals_in(module: object) -> dict[str, Any]:
    """Returns a module's globals without waking a lazy one, and nothing for any other object."""
    is_module = issubclass(type(module), types.ModuleType)
    return object.__getattribute__(module, "__dict__") if is_module else {}


def is_users_module(name: object) -> bool:
    """Says whether a module is the notebook, or a file that is not part of an installed library."""
    if not isinstance(name, str) or name.startswith("acp_notebook"):
        return False
    file = str(globals_in(sys.modules.get(name)).get("__file__"))
    is_installed = "site-packages" in file or file.startswith(_library_folders())
    return name == "__main__" or (file.endswith(".py") and not is_installed)


def _has_only_attributes(kind: type) -> bool:
    """Says whether its instances have no room for state that Python cannot see."""
    pointers = (
        len(objects.slots_of(kind)) + (kind.__dictoffset__ > 0) + (kind.__weakrefoffset__ > 0)
    )
    expected = object.__basicsize__ + pointers * struct.calcsize("P")
    return kind.__basicsize__ <= expected and not kind.__itemsize__


@functools.lru_cache(maxsize=1024)
def _keeper_of_type(kind: type) -> Keeper:
    for base in kind.__mro__:
        if keeper := _BUILT_IN.get(base) or _BY_NAME.get((_package_of(base), base.__name__)):
            return keeper
    if issubclass(kind, _CONSTANT_TYPES) or _package_of(kind) in _CONSTANT_PACKAGES:
        return CONSTANT
    if any(_package_of(base) == "datetime" for base in kind.__mro__):
        return CONSTANT
    if issubclass(kind, _WRAPPERS):
        return _WRAPPER
    if _has_only_attributes(kind):
        is_trusted = is_users_module(kind.__module__) or _package_of(kind) in _TRUSTED_PACKAGES
        return objects.Instance(kind, is_trusted=is_trusted)
    # scikit-learn builds these anew in each fit, and does not change them afterwards.
    return CONSTANT if _package_of(kind) in ("sklearn", "_loss") else RESOURCE


def has_no_state(kind: Any) -> bool:
    """Says whether no object of this type can change, or lead to one that can."""
    is_code = issubclass(kind, type | types.ModuleType | types.FunctionType)
    return not is_code and _keeper_of_type(kind) is CONSTANT


def _keeper_of_array(value: Any) -> Keeper:
    if isinstance(arrays.owner_of(value).base, mmap.mmap):  # A copy would read all of its file.
        return RESOURCE if value.flags.writeable else CONSTANT
    return RESOURCE if value.dtype.hasobject and value.dtype.kind not in "OT" else _ARRAY


def keeper_of(value: Any) -> Keeper:
    """Returns the keeper for this object."""
    kind: Any = type(value)
    if kind is types.FunctionType:
        is_closure = "<locals>" in value.__code__.co_qualname  # It may wrap one of the user's.
        return _FUNCTION if is_closure or is_users_module(value.__module__) else CONSTANT
    if issubclass(kind, type):
        is_users = is_users_module(value.__module__) and not issubclass(value, enum.Enum)
        return _CLASS if is_users else CONSTANT
    if issubclass(kind, types.ModuleType):
        return CONSTANT
    if kind is _CACHED_FUNCTION:
        return _CACHE if is_users_module(value.__module__) else _WRAPPER
    keeper = _keeper_of_type(kind)
    if keeper is _TENSOR and not models.is_dense(value):
        return RESOURCE
    return _keeper_of_array(value) if keeper is _ARRAY else keeper
