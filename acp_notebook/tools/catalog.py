"""The tools, what the agent is told about them, and what each one does."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from acp_notebook.capabilities.kernel import Event, Result, record, result_of
from acp_notebook.capabilities.notebook import Change
from acp_notebook.capabilities.workspace import Workspace
from acp_notebook.errors import RpcError, invalid
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Match
from acp_notebook.shapes import Json, clip
from acp_notebook.transcript.entries import Action, ToolCall

_TYPES = {"string": str, "boolean": bool, "array": list}
SERVER_NAME = "notebook"
INSTRUCTIONS = (
    "You are working inside the user's Jupyter notebook, and your answer is shown in a cell as "
    "Markdown. The user's data is in the memory of a live Python kernel, which a shell or a "
    "script cannot see. Use list_variables and inspect_variable to look at it, and run_python to "
    "compute and plot there. Variables that you make stay for the user, so do not overwrite or "
    "change theirs unless asked. The notebook's file may be out of date, so never read or write "
    "it: use read_notebook, and insert_cell, edit_cell and delete_cell."
)


@dataclass(frozen=True)
class Use:
    """One call of a tool, with the session that it is credited to."""

    workspace: Workspace
    arguments: Json
    about: Match
    """Finds the tool call that the agent announced for it."""

    async def perform(
        self, action: Action, work: Callable[[Callable[[Event], None]], Awaitable[Result]]
    ) -> Result:
        """Asks the gate, and then does `work`, whose events are shown under the tool call."""
        gate, turn = self.workspace.gate, self.workspace.conversation.turn

        def approved(call: ToolCall) -> bool:
            return bool(self.arguments) and matching.arguments_of(call) == self.arguments

        call = await gate.permit(action, about=self.about, approved=approved)

        def show(event: Event) -> None:
            record(call, event)
            turn.changed(call)

        status = "failed"
        try:
            result = await work(show)
            status = "failed" if result.failed else "completed"
            return result
        except RpcError as error:
            call.write(f"{error}\n")
            raise
        finally:
            gate.finish(call, status)


@dataclass(frozen=True)
class Tool:
    description: str
    run: Callable[[Use], Awaitable[Result]]
    parameters: Json = field(default_factory=dict)
    required: tuple[str, ...] = ()
    read_only: bool = False

    @property
    def schema(self) -> Json:
        return {
            "type": "object",
            "properties": self.parameters,
            "required": list(self.required),
            "additionalProperties": False,
        }


def text_parameter(description: str) -> Json:
    return {"type": "string", "description": description}


async def run_python(use: Use) -> Result:
    action = Action("kernel", "Run in the kernel", use.arguments["code"], "python")
    kernel = use.workspace.kernel
    kernel.require()

    async def work(show: Callable[[Event], None]) -> Result:
        seen = ToolCall("")

        def on_event(event: Event) -> None:
            record(seen, event)
            show(event)

        ok = await kernel.run(action, on_event)
        return result_of(seen.outputs, ok)

    return await use.perform(action, work)


async def look(use: Use, title: str, read: Callable[[], Awaitable[Result]]) -> Result:
    async def work(show: Callable[[Event], None]) -> Result:
        result = await read()
        show(result.text)
        return result

    return await use.perform(Action("read", title), work)


async def list_variables(use: Use) -> Result:
    use.workspace.kernel.require()
    return await look(use, "List variables", use.workspace.kernel.list_variables)


async def inspect_variable(use: Use) -> Result:
    use.workspace.kernel.require()
    name = use.arguments["name"]
    return await look(use, f"Inspect {name}", lambda: use.workspace.kernel.inspect(name))


async def read_notebook(use: Use) -> Result:
    ids, images = use.arguments.get("ids") or None, bool(use.arguments.get("images"))

    async def work(show: Callable[[Event], None]) -> Result:
        result = await use.workspace.notebook.read(ids, images=images)
        # The user has the cells in sight, and a copy here would be read back the next time.
        show(result.text.partition("\n")[0])
        return result

    return await use.perform(Action("read", "Read the notebook"), work)


async def change(use: Use, planned: Awaitable[Change]) -> Result:
    action, apply = await planned
    return await use.perform(action, lambda show: apply())


async def insert_cell(use: Use) -> Result:
    given = use.arguments
    kind, after = given.get("cell_type", "code"), given.get("after") or None
    return await change(use, use.workspace.notebook.insert(given["source"], kind, after))


async def edit_cell(use: Use) -> Result:
    given = use.arguments
    return await change(use, use.workspace.notebook.edit(given["id"], given["source"]))


async def delete_cell(use: Use) -> Result:
    return await change(use, use.workspace.notebook.delete(use.arguments["id"]))


_CELL_ID = text_parameter("The cell's id, from read_notebook.")

TOOLS = {
    "run_python": Tool(
        "Run Python in the live kernel of the user's Jupyter notebook, where their variables "
        "are. Works like a cell: magics and top-level await run, and the last expression is "
        "shown. You and the user both see the output and figures. Variables stay for later cells.",
        run_python,
        {"code": text_parameter("The code to run.")},
        ("code",),
    ),
    "list_variables": Tool(
        "List the names, types and shapes of the variables in the user's live Jupyter kernel.",
        list_variables,
        read_only=True,
    ),
    "inspect_variable": Tool(
        "Summarise a variable in the user's live Jupyter kernel: a DataFrame's columns, "
        "statistics and first rows, an array's range, a figure as an image, or any other object.",
        inspect_variable,
        {"name": text_parameter("The variable's name.")},
        ("name",),
        read_only=True,
    ),
    "read_notebook": Tool(
        "Read the user's open Jupyter notebook, with unsaved changes: each cell's id, type, "
        "source and output. Long cells and outputs are cut unless you name them.",
        read_notebook,
        {
            "ids": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Read only the cells with these ids, at greater length.",
            },
            "images": {"type": "boolean", "description": "Also get the images in the outputs."},
        },
        read_only=True,
    ),
    "insert_cell": Tool(
        "Add a cell to the user's open notebook. It is not run. By default it goes under the "
        "prompt that you are answering, after any others that you have put there.",
        insert_cell,
        {
            "source": text_parameter("The cell's text."),
            "cell_type": {"type": "string", "enum": ["code", "markdown"], "default": "code"},
            "after": text_parameter("The id of the cell to put it under."),
        },
        ("source",),
    ),
    "edit_cell": Tool(
        "Replace the source of a cell in the user's open notebook. It is not run. Read the cell "
        "with read_notebook first: the edit is refused if the user has changed it since.",
        edit_cell,
        {"id": _CELL_ID, "source": text_parameter("The whole new source.")},
        ("id", "source"),
    ),
    "delete_cell": Tool(
        "Delete a cell from the user's open notebook. Read it with read_notebook first.",
        delete_cell,
        {"id": _CELL_ID},
        ("id",),
    ),
}


def _problems(name: str, schema: Json, value: object) -> Iterator[str]:
    if not isinstance(value, _TYPES[schema["type"]]):
        yield f"{name}: {value!r} is not of type {schema['type']!r}"
    elif "enum" in schema and value not in schema["enum"]:
        yield f"{name}: {value!r} is not one of {schema['enum']}"
    elif isinstance(value, list):
        for item in value:
            yield from _problems(name, schema["items"], item)


def validated(name: str, arguments: Json) -> Tool:
    """Not with jsonschema, which beside Jupyter would add over a second to the first call."""
    if name not in TOOLS:
        raise invalid(f"There is no tool {name!r}. The tools are {', '.join(TOOLS)}.")
    tool = TOOLS[name]
    problems = [f"{key!r} is a required property" for key in tool.required if key not in arguments]
    for key, value in arguments.items():
        known = tool.parameters.get(key)
        problems += _problems(key, known, value) if known else [f"{key!r} was unexpected"]
    if problems:
        raise invalid(f"Invalid arguments for {name}: {clip(problems[0], 300)}.")
    return tool
