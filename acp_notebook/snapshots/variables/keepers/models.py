"""The tensors of PyTorch, and the boosters of XGBoost and LightGBM.

Modules, optimisers and the scikit-learn wrappers are plain Python objects that hold these.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable, Set
from typing import Any

import xxhash

from acp_notebook.snapshots.variables.keepers.base import CannotRestore, Keeper, References
from acp_notebook.snapshots.variables.keepers.containers import with_attributes
from acp_notebook.snapshots.variables.keepers.objects import Stateful
from acp_notebook.snapshots.variables.outlines import Outline


def tensor_bytes(tensor: Any) -> Any:
    """Returns a tensor's data as a buffer. `numpy()` would make its storage refuse to resize."""
    dense = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    buffer = (ctypes.c_char * (dense.numel() * dense.element_size())).from_address(dense.data_ptr())
    vars(buffer)["owner"] = dense
    return buffer


def is_dense(tensor: Any) -> bool:
    torch = sys.modules["torch"]
    is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    is_special = is_plain and (tensor.is_meta or tensor.is_quantized or tensor.is_nested)
    return bool(is_plain and tensor.layout is torch.strided and not is_special)


class Tensor(Keeper):
    """A tensor for which `is_dense` holds. Its copy is in main memory, wherever the tensor is."""

    def size(self, value: Any) -> int:
        return int(value.numel() * value.element_size())

    def references(self, value: Any) -> References:
        return (value.grad if value.is_leaf else None,)

    def facts(self, value: Any) -> Any:
        digest = xxhash.xxh3_128_digest(tensor_bytes(value))
        return value.dtype, value.shape, value.device, value.requires_grad, digest

    def children(self, value: Any, references: References) -> Iterable[Any]:
        return with_attributes(value, references)

    def memory(self, value: Any) -> Iterable[int]:
        return [value.untyped_storage().data_ptr()] if value.numel() else []

    def copy(self, value: Any, references: References, viewed: Set[int]) -> Any:
        # `module.to()` gives a parameter other memory, so its present memory is kept too.
        (grad,) = references
        data = value.detach().to("cpu", copy=True)
        return value.data, data, value.requires_grad, grad, None if grad is None else grad.data

    def restore(self, value: Any, copy: Any) -> None:
        memory, data, requires_grad, grad, grads_memory = copy
        with sys.modules["torch"].inference_mode(memory.is_inference()):
            memory.copy_(data)
            if value.is_leaf:
                value.grad = None
            value.data = memory
        if value.is_leaf:
            value.requires_grad_(requires_grad)
            if grad is not None:
                grad.data = grads_memory  # torch refuses a gradient of another type or shape.
            value.grad = grad

    def outline(self, value: Any, facts: Any) -> Outline:
        shape = " by ".join(f"{length:,}" for length in value.shape)
        return Outline(f"{str(value.dtype).removeprefix('torch.')} tensor", shape or "1", "values")


def leaves_of(tensor: Any) -> list[Any]:
    """Returns the tensors whose gradients `tensor.backward()` would add to."""
    seen = set()
    waiting = [tensor.grad_fn]
    while waiting:
        if (step := waiting.pop()) is not None and step not in seen:
            seen.add(step)
            waiting += (following for following, _ in step.next_functions)
    return [step.variable for step in seen if hasattr(step, "variable")]


def set_generator(generator: Any, state: bytes) -> None:
    torch = sys.modules["torch"]
    generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


class Booster(Stateful):
    """A trained model, whose trees are in the memory of a C library."""

    def __init__(self) -> None:
        super().__init__(lambda value: value.__getstate__(), self._load)

    def facts(self, value: Any) -> Any:
        # To predict also changes the settings that XGBoost pickles along with its trees.
        trees = (
            value.save_raw() if hasattr(value, "save_raw") else value.model_to_string(-1).encode()
        )
        return xxhash.xxh3_128_digest(trees)

    @staticmethod
    def _load(value: Any, state: dict[str, Any]) -> None:
        can_train_on = getattr(value, "train_set", None) is not None  # Only LightGBM's has one.
        if can_train_on and _has_rolled_back(value, state["_handle"]):
            return
        successor = object.__new__(type(value))  # It takes over the old trees, and frees them.
        vars(successor).update(vars(value))
        vars(value).clear()  # With its old training set, the next `update` would crash the process.
        value.__setstate__(state)
        if can_train_on:
            raise CannotRestore("it predicts as before, but no longer has its training data")


def _has_rolled_back(booster: Any, model: str) -> bool:
    """Takes off the trees that LightGBM has added, and says whether that has given the model."""
    while booster.num_trees() > model.count("\nTree="):
        booster.rollback_one_iter()
    return bool(booster.model_to_string(-1) == model)
