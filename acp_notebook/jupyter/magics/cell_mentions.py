"""Attaches the notebook's cells that a prompt names as `@cell:ID`."""

from __future__ import annotations

from acp_notebook.errors import RpcError, UsageError
from acp_notebook.messages.front_end import FrontEnd
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.shapes import counted
from acp_notebook.threads import event_loop
from acp_notebook.workspace.cells.listing import cells_named, listing
from acp_notebook.workspace.cells.notebook import current_cells


async def attachments_of(front_end: FrontEnd, starts: list[str]) -> list[Attachment]:
    cells, _ = await current_cells(front_end, [], images=False)
    ids = []
    for start in starts:
        fitting = cells_named(start, [cell["id"] for cell in cells], least=1)
        if len(fitting) != 1:
            raise UsageError(
                f"@cell:{start} names {counted(len(fitting), 'cell')} of this notebook. Remove "
                'it, or select the cells and use "Ask about These Cells".'
            )
        ids += fitting
    cells, _ = await current_cells(front_end, ids, images=True)
    # A journal should not take another execution count for another question.
    result, whole = listing(
        [cell | {"execution_count": None} for cell in cells], ids, "", images=True
    )
    text = result.text
    label = f"{counted(len(ids), 'cell')} with output"
    attachments = [
        Attachment(label, "notebook://cells", text, value=text, contents=text, cell_sources=whole)
    ]
    for number, (mime, data) in enumerate(result.images, 1):
        uri = f"notebook://cells/picture-{number}"
        attachments.append(Attachment(f"picture {number}", uri, media=data, mime=mime))
    return attachments


def mentioned_cells(front_end: FrontEnd, starts: list[str]) -> list[Attachment]:
    """`starts` holds the id of each cell, or as much of it as tells it from the others."""
    try:
        return event_loop.block(lambda: attachments_of(front_end, starts))
    except RpcError as error:
        raise UsageError(f"The cells cannot be attached. {error}") from None
