"""Runs `jupyter console`, patched so that it does not hang on a busy machine.

Version 6.6.3 takes any `idle` status for the end of the running cell, even the one left over
from its `kernel_info_request`. If the kernel needs more than 50 ms to begin the first cell, the
console stops listening, and never shows the question of an `input()`. Any kernel can meet this.
"""

from jupyter_console.app import main
from jupyter_console.ptshell import ZMQTerminalInteractiveShell

include_output = ZMQTerminalInteractiveShell.include_output


def include_output_of_cells(shell, message):
    """Makes the console ignore every message that does not come from running a cell."""
    is_about_a_cell = message["parent_header"].get("msg_type") == "execute_request"
    return is_about_a_cell and include_output(shell, message)


if __name__ == "__main__":
    ZMQTerminalInteractiveShell.include_output = include_output_of_cells
    main()
