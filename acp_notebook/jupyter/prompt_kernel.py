"""The "ACP Agent" kernel: IPython's own, except that a plain cell is a prompt."""

from __future__ import annotations

from typing import Any, ClassVar

from ipykernel.ipkernel import IPythonKernel
from IPython.core.magic import no_var_expand
from traitlets import Unicode

from acp_notebook.errors import UsageError
from acp_notebook.jupyter.state import state_of
from acp_notebook.notebooks.cell_kinds import PYTHON_LINE, for_ipython, is_prompt
from acp_notebook.shapes import Json
from acp_notebook.version import __version__


class PromptKernel(IPythonKernel):
    agent = Unicode(
        help='What follows "%acp connect", for a prompt that finds no agent connected.'
    ).tag(config=True)

    takes_prompts = True
    implementation = "acp-notebook"
    implementation_version = __version__
    language_info: ClassVar[Json] = {  # type: ignore[misc]
        "name": "acp",
        "version": __version__,
        "mimetype": "text/x-markdown",
        "codemirror_mode": "markdown",
        "pygments_lexer": "markdown",
        "file_extension": ".md",
    }

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        shell: Any = self.shell
        shell.extension_manager.load_extension("acp_notebook")
        send = shell.find_cell_magic("prompt")

        def prompt(line: str, cell: str) -> None:
            self._require_agent()
            send(line, cell)

        prompt.__doc__ = send.__doc__
        shell.register_magic_function(no_var_expand(prompt), "cell", "prompt")

    @property
    def banner(self) -> str:  # type: ignore[override]
        return (
            f"ACP Agent {__version__}. What you type is a prompt. Start with %%py for Python, "
            'or with ! for the shell.\n"%acp help" lists the commands.\n'
        )

    def _require_agent(self) -> None:
        from acp_notebook.jupyter.magics import commands, reports

        state = state_of(self.shell)
        if state.agents.chosen is None and self.agent:
            commands.run(state, f"connect {self.agent}")
        elif state.current is None and state.host.saved_answers:  # They need no particular agent.
            commands.run(state, "connect demo")
        elif state.current is None:
            state.show(reports.agents_card(None))
            raise UsageError(
                'No agent is connected, so the prompt was not sent. Run "%acp connect NAME" with '
                'a name from the list, and then the prompt again. "demo" needs no key.'
            )

    async def do_execute(
        self, code: str, silent: bool, store_history: bool = True, *args: Any, **options: Any
    ) -> Any:
        # What a front end runs for its own ends, such as a variable inspector's code, is Python.
        typed = store_history and not silent
        cell = for_ipython(code) if typed or PYTHON_LINE.match(code) else code
        return await super().do_execute(cell, silent, store_history, *args, **options)

    def do_complete(self, code: str, cursor_pos: int | None) -> Any:
        # Before its first letter, a magic looks like a prompt.
        cell = code if code.strip() in ("%", "%%") else for_ipython(code)
        shift = len(cell) - len(code)
        cursor = len(code) if cursor_pos is None else cursor_pos
        if shift > 0:
            return self._complete_prompt(cell[: cursor + shift], cursor)
        if cursor + shift < 0:
            cell = code
            shift = 0
        reply = super().do_complete(cell, cursor + shift)
        for span in (reply, *reply["metadata"].get("_jupyter_types_experimental", [])):
            for key in span.keys() & {"cursor_start", "cursor_end", "start", "end"}:
                span[key] = max(0, span[key] - shift)
        return reply

    def _complete_prompt(self, before: str, cursor: int) -> Json:
        """IPython's completer would offer Python's names wherever we have nothing to offer."""
        from acp_notebook.jupyter.magics.completion import complete

        typed, matches = complete(state_of(self.shell), before) or ("", [])
        span = {"cursor_start": cursor - len(typed), "cursor_end": cursor}
        return {"status": "ok", "matches": matches, "metadata": {}, **span}

    def do_inspect(self, code: str, cursor_pos: int, *args: Any, **options: Any) -> Any:
        cell = "" if is_prompt(code) else for_ipython(code)
        cursor = max(0, cursor_pos + len(cell) - len(code))
        return super().do_inspect(cell, cursor, *args, **options)

    def do_is_complete(self, code: str) -> Any:
        return {"status": "complete"} if is_prompt(code) else super().do_is_complete(code)
