"""Writes the TypeScript types of acp_notebook/messages: `python -m scripts.generate_messages`."""

import inspect
import json
from collections.abc import Iterable
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from acp_notebook.messages import base, canvas, cells, documents, panel, sharing, turns

FOLDER = Path(__file__).parent.parent / "labextension" / "src"
HEADER = "// Generated from acp_notebook/messages by scripts/generate_messages.py. Do not edit."
SCALARS = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    object: "unknown",
    Any: "unknown",
}


def type_of(hint: Any) -> str:
    """Returns the TypeScript for a Python type."""
    origin = get_origin(hint)
    args = get_args(hint)
    if hint == canvas.CanvasMessage:
        return "CanvasMessage"
    if origin is Annotated:
        return str(args[1])
    if origin is Literal:
        return " | ".join(map(json.dumps, args))
    if origin in (Union, UnionType):
        return " | ".join(map(type_of, args))
    if origin is list:
        return f"Array<{type_of(args[0])}>"
    if origin is tuple:
        return f"[{', '.join(map(type_of, args))}]"
    if origin is dict:
        return f"Record<string, {type_of(args[1])}>"
    return str(hint.__name__) if is_typeddict(hint) else SCALARS[hint]


def declaration(shape: type) -> str:
    fields = "".join(
        f"  {name}?: {type_of(get_args(hint)[0])};\n"
        if get_origin(hint) is NotRequired
        else f"  {name}: {type_of(hint)};\n"
        for name, hint in get_type_hints(shape, include_extras=True).items()
    )
    body = f"{{\n{fields}}}" if fields else "Record<string, never>"
    return f"export type {shape.__name__} = {body};"


def classes_in(*modules: Any) -> list[type]:
    found = (each for module in modules for each in vars(module).values() if inspect.isclass(each))
    names = [module.__name__ for module in modules]
    return [each for each in dict.fromkeys(found) if each.__module__ in names]


def handler(message: Any) -> str:
    """Returns the signature of the extension's function for a command or a request."""
    result = "void"
    if issubclass(message, base.Request):
        (reply,) = get_args(message.__orig_bases__[0])
        result = "void" if reply is NoneType else type_of(reply)
    return f"{message.__name__}(args: {message.__name__}): {result} | Promise<{result}>"


def interface(name: str, members: Iterable[str]) -> str:
    return f"export interface {name} {{\n" + "".join(f"  {each};\n" for each in members) + "}"


def sources() -> dict[Path, str]:
    """Returns the text of each file. The widget's is apart, since it cannot import Jupyter's."""
    for_the_widget = [
        *map(declaration, classes_in(canvas)),
        f"export type CanvasMessage = {' | '.join(map(type_of, get_args(canvas.CanvasMessage)))};",
    ]
    shapes = classes_in(cells, documents, panel, sharing, turns)
    handled = (each for each in shapes if issubclass(each, base.Command | base.Request))
    events = (each.__name__ for each in (turns.Replied, *get_args(turns.WindowEvent)))
    constants = {"COMM": base.COMM, "HELLO": base.HELLO, "PROTOCOL": base.PROTOCOL}
    constants["HISTORY"] = panel.HISTORY
    for_the_extension = [
        'import type * as nbformat from "@jupyterlab/nbformat";',
        'import type { CanvasMessage, Patch } from "./canvas-messages";',
        "\n".join(f"export const {name} = {json.dumps(each)};" for name, each in constants.items()),
        *map(declaration, shapes),
        interface("Handlers", map(handler, handled)),
        interface("Events", (f"{name}: {name}" for name in events)),
    ]
    files = {"canvas-messages.ts": for_the_widget, "messages.ts": for_the_extension}
    return {FOLDER / name: "\n\n".join([HEADER, *parts]) + "\n" for name, parts in files.items()}


if __name__ == "__main__":
    for path, text in sources().items():
        path.write_text(text, encoding="utf-8")
