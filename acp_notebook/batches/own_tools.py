"""Says what an agent may do for a row with tools of its own, whatever the batch allows."""

from __future__ import annotations

from acp_notebook.batches.job import Job
from acp_notebook.engine.connection import Connection
from acp_notebook.engine.session import SessionState
from acp_notebook.engine.will_it_ask import why_it_may_not_ask


def warnings_about_tools(
    session: SessionState, job: Job, connection: Connection | None = None
) -> list[str]:
    """With a connection, an agent that was started in an unusual way is known too."""
    preset = connection.preset if connection else session.preset
    is_prepared = preset is session.launch.preset or not preset.unprepared
    has_a_switch = preset.meta_without_tools or (preset.mode_without_tools and is_prepared)
    if preset.takes_row_terms or (has_a_switch and not job.tools):
        return []
    if why := why_it_may_not_ask(session) or ("" if is_prepared else "it was not started directly"):
        return [f"This agent keeps its own tools, and a row may make it act unasked, since {why}."]
    if job.policy.reads_unasked or not preset.reads_unasked:
        return []
    return [
        "This agent's own tools cannot be turned off. What it asks for is refused unless you have "
        f"allowed it, but {preset.reads_unasked}."
    ]
