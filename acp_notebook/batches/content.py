"""Turns the question about some rows into the content blocks that one agent takes."""

from __future__ import annotations

from acp_notebook.batches.questions import Group, Single
from acp_notebook.builtin_terms import ENDS_FIXED_TEXT
from acp_notebook.engine.connection import Connection
from acp_notebook.errors import Unsupported
from acp_notebook.prompts.attachments import Attachment
from acp_notebook.protocol.v1.content import accepts_media, text_block
from acp_notebook.shapes import Json


def _attached(attachments: list[Attachment], connection: Connection) -> list[Json]:
    accepts = connection.hello.prompt_content
    blocks = []
    for each in attachments:
        if each.media and not accepts_media(accepts, each.mime):
            raise Unsupported(f"This agent cannot take {each.name}, which is {each.mime}.")
        blocks += each.blocks(accepts, local=connection.local_files)[0]
    return blocks


def content_of(
    question: Single | Group, connection: Connection, for_all: list[Attachment], instructions: str
) -> list[Json]:
    """`for_all` are the attachments of every row, and `instructions` the user's standing ones."""
    shared = _attached(for_all, connection)
    own = _attached(question.attachments, connection)
    if connection.preset.takes_row_terms:  # What all rows share goes first, so that it is cached.
        fixed = question.fixed
        if start := "\n\n" * bool(shared) + fixed:
            shared.append(text_block(start) | {"_meta": {ENDS_FIXED_TEXT: True}})
        return [*shared, text_block(question.text.removeprefix(fixed)), *own]
    if instructions and not connection.hello.takes_a_system_prompt:
        own += _attached([Attachment("", "notebook://instructions", instructions)], connection)
    about_the_schema = [text_block(question.answer.instruction)] if question.answer else []
    return [text_block(question.text), *shared, *own, *about_the_schema]


def repair_of(question: Single, connection: Connection, problem: ValueError) -> list[Json]:
    """Returns the prompt that asks again, after an answer that does not fit the schema."""
    assert question.answer
    text = question.answer.repair(str(problem))
    if connection.preset.takes_row_terms:  # It has the schema in its instructions.
        text = text.removesuffix(question.answer.instruction)
    return [text_block(text)]
