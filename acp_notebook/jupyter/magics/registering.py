"""Registers the magics. All that is slow to import waits until they are used."""

from __future__ import annotations

from typing import Any

import IPython
from IPython.core.magic import no_var_expand

from acp_notebook.jupyter.state import state_of
from acp_notebook.notebooks.reading import PROMPT_CELL
from acp_notebook.threads.collecting import collection_paused


def keep_prompt_verbatim(lines: list[str]) -> list[str]:
    """Goes before IPython's own clean-up, which would strip `>>> ` and indents from the text."""
    first = next((line for line in lines if line.strip()), "")
    if "%%prompt" not in first or not (match := PROMPT_CELL.fullmatch("".join(lines))):
        return lines
    line = match[1].strip()
    body = match[2] or "\n"
    return [f"get_ipython().run_cell_magic('prompt', {line!r}, {body!r})\n"]


# This keeps it out of the terminal's check for a finished cell, which must see the `%%`.
keep_prompt_verbatim.has_side_effects = True  # type: ignore[attr-defined]


def load(shell: Any) -> None:
    state = state_of(shell)

    def acp(line: str) -> None:
        """Connect to an ACP agent and manage it. "%acp help" lists the commands."""
        with collection_paused():  # Collections would only slow the first import down.
            from acp_notebook.jupyter.magics.commands import run

        run(state, line)

    def prompt(line: str, cell: str) -> None:
        """Send the cell's text to the agent. "%acp help prompt" lists the flags."""
        from acp_notebook.jupyter.magics.prompt_cell import run

        run(state, line, cell)

    def agent(line: str, cell: str) -> None:
        """Make the cell's code an ACP agent, for "%acp connect NAME"."""
        from acp_notebook.jupyter.magics.learning import agent_cell

        agent_cell(state, line, cell)

    def complete(context: Any) -> Any:
        if "%acp" not in context.full_text and "%%prompt" not in context.full_text:
            return {"completions": [], "suppress": False}
        from acp_notebook.jupyter.magics.completion import matches

        return matches(state, context)

    def complete_line(shell: Any, event: Any) -> list[str]:
        from acp_notebook.jupyter.magics import completion

        _, options = completion.complete(state, event.text_until_cursor) or ("", [])
        return options

    unload(shell)
    complete.matcher_api_version = 2  # type: ignore[attr-defined]
    complete.matcher_priority = 100  # type: ignore[attr-defined]
    shell.register_magic_function(no_var_expand(acp), "line", "acp")
    shell.register_magic_function(no_var_expand(prompt), "cell", "prompt")
    shell.register_magic_function(no_var_expand(agent), "cell", "agent")
    shell.input_transformers_cleanup.insert(0, keep_prompt_verbatim)
    if IPython.version_info >= (8, 6):
        shell.Completer.custom_matchers.append(complete)
    else:  # IPython 7.34, which Colab pins, shows a completer only the current line.
        shell.set_hook("complete_command", complete_line, re_key=r"\s*%(acp|%prompt) ")


def unload(shell: Any) -> None:
    """Leaves the agents connected, so that `%reload_ext` loses nothing."""
    for hooks in (shell.input_transformers_cleanup, shell.Completer.custom_matchers):
        hooks[:] = [hook for hook in hooks if getattr(hook, "__module__", "") != __name__]
    shell.magics_manager.magics["line"].pop("acp", None)
    for name in ("prompt", "agent"):
        shell.magics_manager.magics["cell"].pop(name, None)
