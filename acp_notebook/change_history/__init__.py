"""The kernel's one list of change sets, and the rewinding and redoing of them.

It is not named `history`, since importing it would then hide `acp_notebook.history()`.
"""
