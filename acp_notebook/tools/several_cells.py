"""Runs several cells for the agent, in the order given, after one question."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from acp_notebook import limits
from acp_notebook.errors import Refused
from acp_notebook.messages.cells import ReadCells
from acp_notebook.messages.front_end import NoWindow
from acp_notebook.shapes import clip, counted
from acp_notebook.tools.kernel_tools import run_action
from acp_notebook.tools.later_cells import with_later_cells
from acp_notebook.tools.using import Use, Work
from acp_notebook.transcript.entries import Remark
from acp_notebook.transcript.states import Severity
from acp_notebook.transcript.tool_calls import Action
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.cells.running import code_of
from acp_notebook.workspace.kernel import kernel_action
from acp_notebook.workspace.results import Event, Result

_SHORTEST_RESULT = 500
_NO_WINDOW = "No cell can be run, since {}. So their saved code was run as by run_python.\n\n"


@dataclass(frozen=True)
class _Part:
    id: str
    name: str
    """What the user calls the cell."""
    action: Action
    work: Work


async def _in_its_cell(activity: Activity, id: str, numbers: dict[str, int]) -> _Part:
    change = await activity.notebook.as_it_is(id)
    action = change.running_action(activity.front_end)

    async def work(show: Callable[[Event], None]) -> Result:
        activity.kernel.require()  # After Stop, the cell must keep its output.
        await change.apply(change.source)
        return await activity.notebook.run(id, change.source, action, activity.kernel, show)

    return _Part(id, f"cell {numbers[id]}", action, work)


async def _from_the_file(activity: Activity, id: str) -> _Part:
    source = await activity.notebook.saved_source(id)
    action = kernel_action(code_of(activity.front_end, source, "code"))
    return _Part(id, f"the cell {id}", action, partial(run_action, activity, action))


async def _parts(activity: Activity, ids: list[str]) -> tuple[list[_Part], str]:
    """Also returns what the agent must first be told. One cell that cannot be run refuses all."""
    preface = ""
    try:
        cells = (await activity.front_end.ask(ReadCells(outputs_of=[])))["cells"]
    except NoWindow as why:
        cells, preface = [], _NO_WINDOW.format(why)
    numbers = {cell["id"]: number for number, cell in enumerate(cells, 1)}
    prepare = _from_the_file if preface else partial(_in_its_cell, numbers=numbers)
    parts = []
    for id in ids:
        try:
            parts.append(await prepare(activity, id))
        except Refused as why:
            raise Refused(f"Nothing was run, because of the cell {id}. {why}") from None
    return parts, preface


def _summary(parts: list[_Part]) -> Action:
    """Returns the action that the user is asked about, which shows all of the code."""
    code = "\n\n".join(f"# {part.name}\n{part.action.code}" for part in parts)
    return replace(parts[0].action, title=f"Run {counted(len(parts), 'cell')}", code=code)


def _joined(parts: list[_Part], results: list[Result]) -> Result:
    """The cells share the room of one result, apart from one that has failed."""
    room = max(_SHORTEST_RESULT, limits.RESULT_CHARACTERS // len(results))
    texts = [
        f"--- {part.name} (id {part.id})\n"
        + (result.text if result.failed else clip(result.text, room))
        for part, result in zip(parts, results, strict=False)
    ]
    images = [image for result in results for image in result.images]
    if (more := len(images) - limits.RESULT_IMAGES) > 0:
        texts.append(f"({counted(more, 'earlier image')} went only to the user.)")
    if left := parts[len(results) :]:
        texts.append(f"Not run, since that cell failed: the ids {', '.join(p.id for p in left)}.")
    return Result("\n\n".join(texts), images[-limits.RESULT_IMAGES :], results[-1].failed)


async def run_cells(use: Use, ids: list[str]) -> Result:
    activity = use.activity
    activity.kernel.require()
    parts, preface = await _parts(activity, ids)
    results = await use.perform_in_order(_summary(parts), [(p.action, p.work) for p in parts])
    if left := parts[len(results) :]:
        failed, names = parts[len(results) - 1].name, ", ".join(part.name for part in left)
        title = f"Not run, since {failed} did not finish: {names}."
        activity.turn.add_after_message(Remark(Severity.WARNING, title))
    runs = [run for run in activity.turn.runs if any(run.action is p.action for p in parts)]
    return await with_later_cells(activity, _joined(parts, results).after(preface), runs)
