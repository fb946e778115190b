"""A notebook that is open in a front end without the extension, over several kernels."""

import os
import shlex

import nbformat

from tests.support import PUPPET


def connect_cell(flags="--allow kernel", setup=()):
    return f"%load_ext acp_notebook\n%acp connect {shlex.join([*PUPPET, *setup])} {flags}"


def asking(script, flags=""):
    """A prompt whose answer ends with a word that is new each time that the agent is asked."""
    return f"%%prompt {flags}\ndo\n{script}\nsay('#' + os.urandom(4).hex())"


class OpenNotebook:
    def __init__(self, path, start_kernel, **sources):
        self.path, self.sources, self.ran = path, sources, {}
        self._start_kernel = start_kernel
        self.save()
        self.restart()

    def restart(self, **env):
        self.kernel = self._start_kernel(
            env=os.environ | {"JPY_SESSION_NAME": str(self.path)} | env
        )

    def start(self, id, source=None):
        """Runs a cell. A source replaces its text, or adds it at the end."""
        self.sources[id] = source or self.sources[id]
        self.ran[id] = self.kernel.start(self.sources[id], id)
        return self.ran[id]

    def run(self, id, source=None):
        cell = self.start(id, source)
        assert cell.status == "ok", cell.text + cell.error
        return cell.text

    def run_all(self):
        return {id: self.run(id) for id in list(self.sources)}

    def restart_and_run_all(self):
        self.restart()
        return self.run_all()

    def save(self):
        cells = [nbformat.v4.new_code_cell(source, id=id) for id, source in self.sources.items()]
        for cell in cells:
            for output in self.ran[cell.id].outputs if cell.id in self.ran else ():
                if "data" in output:
                    fields = {key: output[key] for key in ("data", "metadata")}
                    cell.outputs.append(nbformat.v4.new_output("display_data", **fields))
        nbformat.write(nbformat.v4.new_notebook(cells=cells), self.path)
