"""Answers the requests that an agent makes of us."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from acp_notebook.capabilities.workspace import Workspace
from acp_notebook.errors import invalid
from acp_notebook.shapes import Json, as_dict, as_dicts, as_text
from acp_notebook.tools.dispatch import Dispatcher
from acp_notebook.transcript.entries import Option, ToolCall
from acp_notebook.wire.rpc import Reply


@dataclass
class Route:
    """Where the messages about one session id go."""

    workspace: Workspace
    dispatcher: Dispatcher | None
    child: str = ""
    """The id again, if it is a subagent's."""


LOCAL_METHODS: dict[str, Callable[[Workspace, Json], Reply]] = {
    "fs/read_text_file": lambda w, params: w.files.read(params),
    "fs/write_text_file": lambda w, params: w.files.write(params),
    "terminal/create": lambda w, params: w.terminals.create(params),
    "terminal/output": lambda w, params: w.terminals.output(params),
    "terminal/wait_for_exit": lambda w, params: w.terminals.wait(params),
    "terminal/kill": lambda w, params: w.terminals.kill(params),
    "terminal/release": lambda w, params: w.terminals.release(params),
}


def request_permission(route: Route, params: Json) -> Reply:
    options = [
        Option(id, as_text(option.get("name")) or id, as_text(option.get("kind")))
        for option in as_dicts(params.get("options"))
        if (id := as_text(option.get("optionId")))
    ]
    if not isinstance(params.get("toolCall"), dict):
        raise invalid('A permission request needs a "toolCall".')
    call = route.workspace.conversation.tool_call(as_dict(params["toolCall"]), route.child)
    return _decide(route, call, options)


async def _decide(route: Route, call: ToolCall, options: list[Option]) -> Json:
    workspace, dispatcher = route.workspace, route.dispatcher
    choice = next((option for option in options if option.kind == "allow_once"), None)
    if choice and dispatcher and dispatcher.tool_of(call) and not workspace.gate.desk.withdrawn:
        # Our own tool asks for itself, and can show its exact arguments.
        await dispatcher.expect(call)
    else:
        inside = bool(call.paths) and all(map(workspace.roots.holds, call.paths))
        choice = await workspace.gate.agent_asks(call, options, inside_roots=inside)
        workspace.edits.observe(call, again=True)
    if choice is None:
        return {"outcome": {"outcome": "cancelled"}}
    return {"outcome": {"outcome": "selected", "optionId": choice.id}}
