"""The puppet on threads of the test's own process, for tests that are not about processes."""

import asyncio
import queue
import re
import threading
from functools import cache
from pathlib import Path

from acp_notebook.agents.launch import Launch
from acp_notebook.wire.transport import Lines, Log
from tests.support import PUPPET

# These would act on pytest itself, or go on running after the test.
NEEDS_A_PROCESS = re.compile(r"os\.(_exit|kill|chdir|close)\b|sys\.(exit|std)|signal\.|while True")


@cache
def puppet_code():
    return compile(Path(PUPPET[1]).read_text(), PUPPET[1], "exec")


def refuse_process_scripts(text):
    if found := NEEDS_A_PROCESS.search(text):
        raise AssertionError(f"A script with {found[0]} needs a puppet with a process of its own.")


class InProcessTransport:
    """Each one has its own copy of the puppet's globals."""

    def __init__(self, setups):
        self.log, self._setups = Log(), setups
        self._input, self._lines, self._closed = queue.SimpleQueue(), Lines(), False

    async def open(self, receiver):
        refuse_process_scripts("\n".join(self._setups))
        self._receiver, self._loop = receiver, asyncio.get_running_loop()
        puppet = {"__name__": "puppet"}
        exec(puppet_code(), puppet)
        puppet["raw"] = self._write
        puppet["set_up"](self._setups)
        messages = iter(self._input.get, None)
        self._reader = threading.Thread(target=puppet["listen"], args=[messages], daemon=True)
        self._reader.start()

    def _write(self, text):
        self._loop.call_soon_threadsafe(self._deliver, text)

    def _deliver(self, text):
        for line in self._lines.feed(text.encode()):
            if not self._closed:
                self._receiver.received(line)

    def send(self, text):
        if '"session/prompt"' in text:
            refuse_process_scripts(text)
        self._input.put(text)

    async def close(self):
        self._closed = True
        self._input.put(None)
        await asyncio.to_thread(self._reader.join)


def run_puppets_in_process(monkeypatch):
    """A puppet that is given a folder or variables of its own still gets a process."""
    usual = Launch.transport

    def transport(launch, *args, **options):
        is_puppet = list(launch.argv[:2]) == PUPPET
        if is_puppet and launch.local_folder == Path.cwd() and not launch.env:
            return InProcessTransport(launch.argv[2:])
        return usual(launch, *args, **options)

    monkeypatch.setattr(Launch, "transport", transport)
