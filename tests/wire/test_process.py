"""The end of a child process."""

import asyncio
import gc
import os
import weakref

from acp_notebook.wire.process import Process


def test_nothing_holds_a_process_that_has_ended(tmp_path):
    """A process holds its agent, and so the agent's checkpoints and open files."""

    async def is_held_after_its_end():
        process = Process(lambda fd, data: None)
        await process.start("true", os.environ, tmp_path)
        await process.exited
        await process.end()
        reference = weakref.ref(process)
        del process
        await asyncio.sleep(0)
        gc.collect()
        return reference() is not None

    assert not asyncio.run(is_held_after_its_end())
