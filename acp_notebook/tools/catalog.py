"""The tools, what the agent is told about them, and what each one does."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from acp_notebook.capabilities.kernel import Event, Result, record, result_of
from acp_notebook.capabilities.workspace import Workspace
from acp_notebook.errors import RpcError, invalid
from acp_notebook.permissions import matching
from acp_notebook.permissions.gate import Match
from acp_notebook.shapes import Json
from acp_notebook.transcript.entries import Action, ToolCall

SERVER_NAME = "notebook"
INSTRUCTIONS = (
    "You are working inside the user's Jupyter notebook, and your answer is shown in a cell as "
    "Markdown. The user's data is in the memory of a live Python kernel, which a shell or a "
    "script cannot see. Use list_variables and inspect_variable to look at it, and run_python to "
    "compute and plot there. Variables that you make stay for the user, so do not overwrite or "
    "change theirs unless asked."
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
    use.workspace.kernel.require()

    async def work(show: Callable[[Event], None]) -> Result:
        result = await read()
        show(result.text)
        return result

    return await use.perform(Action("read", title), work)


async def list_variables(use: Use) -> Result:
    return await look(use, "List variables", use.workspace.kernel.list_variables)


async def inspect_variable(use: Use) -> Result:
    name = use.arguments["name"]
    return await look(use, f"Inspect {name}", lambda: use.workspace.kernel.inspect(name))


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
}


def validated(name: str, arguments: Json) -> Tool:
    from jsonschema import Draft202012Validator

    if name not in TOOLS:
        raise invalid(f"There is no tool {name!r}. The tools are {', '.join(TOOLS)}.")
    for problem in Draft202012Validator(TOOLS[name].schema).iter_errors(arguments):
        where = "".join(f"{key}: " for key in problem.path)
        raise invalid(f"Invalid arguments for {name}: {where}{problem.message[:300]}.")
    return TOOLS[name]
