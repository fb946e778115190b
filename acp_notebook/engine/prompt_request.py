"""A prompt that is ready to send. It is put together on the caller's thread."""

from __future__ import annotations

import re
import warnings
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from acp_notebook.engine.options import seconds
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.spending import cost_limit
from acp_notebook.engine.turn import refuse_inside_agent_code
from acp_notebook.errors import UsageError
from acp_notebook.masking import secrets
from acp_notebook.permissions.policy import Kinds, Policy
from acp_notebook.prompts.answers import Answer
from acp_notebook.prompts.attachments import Attachment, of_object
from acp_notebook.prompts.files import IsDenied
from acp_notebook.prompts.replayed import HINT_ADDRESS
from acp_notebook.protocol.v1.content import text_block
from acp_notebook.shapes import Json
from acp_notebook.threads.mainthread import on_main_thread
from acp_notebook.transcript.entries import Notice
from acp_notebook.workspace.activity import Activity
from acp_notebook.workspace.kernel import RecentCells

Mentions = tuple[Sequence[Attachment], Sequence[Notice]]
_MENTION = re.compile(r"@(\w+)")


@dataclass(frozen=True)
class Request:
    """A prompt's text, all that goes with it, and the options of its turn."""

    text: str
    attachments: Sequence[Attachment] = ()
    context: Attachment | None = None
    """The cells that the user has run since the last turn."""
    context_mark: int = 0
    """How far into the kernel's history those cells reach."""
    earlier: Attachment | None = None
    """Earlier turns that the agent has yet to hear of."""
    model: str | None = None
    """The model for this turn alone."""
    max_cost: float | None = None
    quiet: bool = False
    notices: Sequence[Notice] = ()
    """What the user is told at the top of the turn."""
    policy: Policy = field(default_factory=Policy)
    timeout: float | None = None
    answer: Answer | None = None
    fresh: bool = False
    main_thread: bool = True
    """Whether the request was made on the main thread, so the turn can use the kernel."""
    is_slash_command: bool = False
    """Nothing is added to a slash command, since it would be read as an argument."""
    is_prompt_cell: bool = False
    goes_to_a_program: bool = True
    """Code gets the turn, and not only a reader."""
    read_mentions: Callable[[], Mentions] | None = None
    """For a prompt cell, returns its attachments and the notices about them as they are now."""
    after_an_answer: Callable[[Activity], Awaitable[str]] | None = None
    """Is awaited whenever the agent has finished. Any text that it returns is the next prompt."""

    @property
    def mentioned_names(self) -> set[str]:
        """The words of a prompt cell that may name a variable."""
        return set(_MENTION.findall(self.text)) if self.read_mentions else set()

    def with_mentions_read_again(self) -> Request:
        """Call on the thread that owns the values."""
        if self.read_mentions is None:
            return self
        attachments, notices = self.read_mentions()
        return replace(self, attachments=attachments, notices=notices)

    def blocks(
        self,
        accepts: Json,
        *,
        local: bool,
        more: Sequence[Attachment] = (),
        hint: str = "",
        reaches_kernel: bool = False,
    ) -> tuple[list[Json], list[str]]:
        """Returns the content in forms that the agent accepts, and a label for each attachment.

        `more` and `hint` are what is known to be needed only once the session is open.
        """
        if self.is_slash_command:
            return self._as_one_block()
        blocks = [text_block(self.text)]
        labels = []
        for attachment in filter(None, [*self.attachments, self.context, self.earlier, *more]):
            content, label = attachment.blocks(
                accepts, local=local, reaches_kernel=reaches_kernel and self.main_thread
            )
            blocks += content
            labels.append(label)
        if hint:
            blocks.append(text_block(f"\n\n[{HINT_ADDRESS}]\n{hint}"))
        if self.answer:
            blocks.append(text_block(self.answer.instruction))
        return blocks, labels

    def _as_one_block(self) -> tuple[list[Json], list[str]]:
        """Agents take a prompt for a command only if it is a single block of text."""
        text = self.text
        labels = []
        for attachment in filter(None, [*self.attachments, self.earlier]):
            if attachment.text is not None:
                text += f"\n\n[{attachment.uri}]\n{attachment.text}"
            elif attachment.path:
                text += f"\n\n{attachment.path}"
            is_whole = attachment.text is not None and not attachment.media
            labels.append(attachment.label + ("" if is_whole else " (a command takes only text)"))
        return [text_block(text + (self.answer.instruction if self.answer else ""))], labels


def denied_paths(session: SessionState, of_the_turn: Policy) -> IsDenied:
    """Returns the test for what is left out of an attached folder's tree."""
    launch = session.launch
    policy = session.owner.policy | of_the_turn
    return policy.denied_to_search(launch.local_folder, *launch.roots.extra)


def prepare(
    session: SessionState,
    text: str,
    attachments: tuple[Any, ...],
    *,
    allow: Kinds = (),
    deny: Kinds = (),
    timeout: float | None = None,
    schema: Any = None,
    context: bool = False,
    fresh: bool = False,
    model: str | None = None,
    max_cost: float | None = None,
    quiet: bool = False,
) -> Request:
    """Checks what the user gave, and reads the values that go with the prompt."""
    session.connector.require_this_process()
    refuse_inside_agent_code()
    if not isinstance(text, str) or not text.strip():
        raise UsageError("The prompt is empty. Write what you want from the agent as text.")
    kernel = session.connector.host.kernel
    variables = kernel.variables() if kernel else {}
    secrets.refresh(variables)
    secrets.learn(text)
    policy = Policy.of(allow, deny)
    is_denied = denied_paths(session, policy)
    attached = [of_object(item, n, variables, is_denied) for n, item in enumerate(attachments, 1)]
    for attachment in attached:
        if attachment.too_large:
            warnings.warn(attachment.cut_warning, stacklevel=3)
    is_slash_command = session.is_slash_command(text)
    recent = RecentCells()
    if kernel and context and session.launch.kernel and not is_slash_command:
        recent = kernel.recent_cells(session.told.context_mark)
    uri = "notebook://recent-cells"
    cells = Attachment(
        recent.label, uri, recent.text, is_optional=True, cell_sources=recent.sources
    )
    return Request(
        text,
        attached,
        cells if recent.text else None,
        recent.mark,
        policy=policy,
        timeout=seconds(timeout),
        answer=None if schema is None else Answer(schema),
        fresh=fresh,
        model=model,
        max_cost=cost_limit(max_cost),
        quiet=quiet,
        main_thread=on_main_thread(),
        is_slash_command=is_slash_command,
    )
