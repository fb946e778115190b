"""The tools that read, change, run and verify the notebook's cells."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace

from acp_notebook import limits
from acp_notebook.errors import Refused, UsageError, invalid
from acp_notebook.messages.front_end import NoWindow
from acp_notebook.notebooks.verifying import Verifier
from acp_notebook.tools.kernel_tools import run_code
from acp_notebook.tools.later_cells import with_later_cells
from acp_notebook.tools.several_cells import run_cells
from acp_notebook.tools.using import Use
from acp_notebook.transcript.questions import Option
from acp_notebook.transcript.states import Kind, OptionKind
from acp_notebook.transcript.tool_calls import Action
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.cells.keeping import add_code_to_come
from acp_notebook.workspace.cells.notebook import Change
from acp_notebook.workspace.cells.running import code_of
from acp_notebook.workspace.cells.whole import whole_notebook
from acp_notebook.workspace.results import Clear, Event, Result
from acp_notebook.workspace.writes.naming import in_notebook

_VERIFY_TITLE = "Run the whole notebook again in a fresh kernel, side effects included"
_ACCEPT = Option("accept", "Accept", OptionKind.ALLOW_ONCE)
_ACCEPT_AND_RUN = Option("run", "Accept and run", OptionKind.ALLOW_AND_RUN)
_REJECT = Option("reject", "Reject", OptionKind.REJECT_ONCE)


async def read_notebook(use: Use) -> Result:
    notebook = use.activity.notebook
    images = bool(use.arguments.get("images"))

    async def work(show: Callable[[Event], None]) -> Result:
        named = use.arguments.get("ids")
        ids = await notebook.whole_ids(*named) if named else None
        result = await notebook.read(ids, use.arguments.get("first", 1), images=images)
        # The user has the cells in sight, and a copy here would be read back the next time.
        show(result.text.partition("\n")[0])
        return result

    return await use.perform(Action(Kind.READ, "Read the notebook"), work)


def _answers_to_a_proposal(activity: Activity, change: Change) -> list[Option]:
    """Returns none, unless the user has asked for an edit of a cell and this changes one."""
    if not (activity.front_end.edited_cell and change.action.kind == Kind.CELLS):
        return []
    try:
        code = code_of(activity.front_end, change.source, change.cell_type)
    except Refused:
        code = ""
    may_run = code and activity.kernel.kernel and not activity.gate.policy.denies(Kind.KERNEL)
    return [_ACCEPT, _ACCEPT_AND_RUN, _REJECT] if may_run else [_ACCEPT, _REJECT]


async def _apply(use: Use, change: Change, *, run: bool) -> Result:
    """Asks once, and then makes the change and runs its cell if that is wanted."""
    activity = use.activity
    proposal = _answers_to_a_proposal(activity, change)
    run = run and not proposal  # The user's answer says whether it runs.
    if run:
        activity.kernel.require()
    action = change.running_action(activity.front_end) if run else change.action

    def amend(edited: str) -> Action:
        nonlocal action, change
        change = change.corrected(edited)
        action = change.running_action(activity.front_end) if run else change.action
        return action

    async def work(show: Callable[[Event], None]) -> Result:
        applied = await change.apply(change.source)
        if run:
            result = await activity.notebook.run(
                applied.cell_id, change.source, action, activity.kernel, show
            )
            return replace(result, text=f"{applied.text} {result.text}")
        could_run = applied.cell_id and change.cell_type == "code"
        not_run = "The user will run it themselves." if proposal else "It has not been run."
        return Result(f"{applied.text} {not_run}" if could_run else applied.text)

    can_be_corrected = change.source and change.action.kind == Kind.CELLS
    call = await use.ask(action, amend if can_be_corrected else None, proposal)
    if proposal and call.questions[-1].users_choice is _ACCEPT_AND_RUN:
        run, action = True, change.running_action(activity.front_end)
        activity.gate.show(action, call)
    result = await use.do(call, work)
    runs = [each for each in activity.turn.runs if each.action is action]
    return await with_later_cells(activity, result, runs) if runs else result


async def run_python(use: Use) -> Result:
    """Code that this prompt has put in a cell before runs there, or Run All would run it twice."""
    notebook = use.activity.notebook
    code = use.arguments["code"]
    if id := notebook.holding(code):
        with contextlib.suppress(NoWindow):
            return await _apply(use, await notebook.as_it_is(id), run=True)
    return await run_code(use, code)


async def _run_without_a_cell(use: Use, source: str, why: NoWindow) -> Result:
    result = await run_code(use, code_of(use.activity.front_end, source, "code"))
    return result.after(
        f"No cell can be changed or run, since {why}. So the code was run as by run_python, and "
        "is not in the notebook. Put it in your answer if the user should keep it.\n"
    )


def _cannot_change(why: NoWindow) -> Refused:
    return Refused(f"Cells cannot be changed: {why}. Put the code in your answer.")


async def insert_cell(use: Use) -> Result:
    given = use.arguments
    kind = given.get("cell_type", "code")
    if after := given.get("after") or None:
        (after,) = await use.activity.notebook.whole_ids(after)
    run = bool(given.get("run")) and kind == "code"
    try:
        change = await use.activity.notebook.insert(given["source"], kind, after, run=run)
    except NoWindow as why:
        return await _run_without_a_cell(
            use, use.activity.front_end.as_python(given["source"]), why
        )
    return await _apply(use, change, run=run)


async def edit_cell(use: Use) -> Result:
    given = use.arguments
    notebook = use.activity.notebook
    (id,) = await notebook.whole_ids(given["id"])
    try:
        change = await notebook.edit(id, given["source"])
    except NoWindow as why:
        if not given.get("run"):
            raise _cannot_change(why) from None
        return await _run_without_a_cell(
            use, use.activity.front_end.as_python(given["source"]), why
        )
    return await _apply(use, change, run=bool(given.get("run")) and change.cell_type == "code")


async def run_cell(use: Use) -> Result:
    notebook = use.activity.notebook
    one, several = use.arguments.get("id"), use.arguments.get("ids")
    if bool(one) == bool(several):
        raise invalid('Give run_cell either "id" or "ids". read_notebook lists the ids.')
    id, *more = await notebook.whole_ids(*(several or [one]))
    if more:
        return await run_cells(use, [id, *more])
    try:
        change = await notebook.as_it_is(id)
    except NoWindow as why:
        return await _run_without_a_cell(use, await notebook.saved_source(id), why)
    return await _apply(use, change, run=True)


async def delete_cell(use: Use) -> Result:
    notebook = use.activity.notebook
    (id,) = await notebook.whole_ids(use.arguments["id"])
    try:
        change = await notebook.delete(id)
    except NoWindow as why:
        raise _cannot_change(why) from None
    return await _apply(use, change, run=False)


async def verify_notebook(use: Use) -> Result:
    activity = use.activity
    front_end = activity.front_end

    async def work(show: Callable[[Event], None]) -> Result:
        def say(text: str) -> None:
            show(Clear())
            show(text)

        try:
            whole = await whole_notebook(front_end)
            await add_code_to_come(
                whole.notebook, activity.turn, front_end, activity.notebook.steps
            )
            running = front_end.cell_id, front_end.turn_so_far()
            verifier = Verifier(
                whole.notebook, whole.folder, limits.VERIFY_SECONDS, True, running, say
            )
            sources = [cell.source for cell in whole.notebook.cells if cell.cell_type == "code"]
            async with activity.changes.runs.running() as files:
                await asyncio.to_thread(lambda: files.expect(in_notebook(sources, whole.folder)))
                found = await activity.until_it_ends(verifier.run())
        except UsageError as error:
            raise Refused(str(error)) from None
        say(found.headline)
        return Result(f"{found}\n\n{whole.note}".strip(), failed=not found.ok)

    return await use.perform(Action(Kind.EXECUTE, _VERIFY_TITLE), work)
