"""The few definitions that an export's code may need, in place of IPython's and of ours."""

from __future__ import annotations

DISPLAY = '''\
def display(*values, **options):
    """In a notebook, IPython provides this."""
    print(*values, sep="\\n")'''

SHOW_RESULT = "from sys import displayhook as _show  # Prints a value unless it is None."

SHOW_FIGURES = '''\
def _show_figures():
    """Shows the figures and closes them, as a notebook does at the end of a cell."""
    import sys

    if plt := sys.modules.get("matplotlib.pyplot"):
        plt.show()
        plt.close("all")'''

CAPTURE = '''\
class _Capture:
    """Holds what a block prints, as %%capture does."""

    def __init__(self, **wanted):
        self.streams = [name for name in ("stdout", "stderr") if wanted.get(name, True)]
        self.stdout = self.stderr = ""

    def __enter__(self):
        import io, sys

        self.swapped = {name: (getattr(sys, name), io.StringIO()) for name in self.streams}
        for name, (_, held) in self.swapped.items():
            setattr(sys, name, held)
        return self

    def __exit__(self, *error):
        import sys

        for name, (real, held) in self.swapped.items():
            setattr(sys, name, real)
            setattr(self, name, held.getvalue())

    def __str__(self):
        return self.stdout

    def show(self):
        print(self.stdout, self.stderr, sep="", end="")

    __call__ = show'''

REMEMBER = '''\
def _remember(variables, files):
    """Lets the next code work on copies. Returns a function that puts the originals back."""
    import contextlib, copy, pathlib

    scope, copies = globals(), {}
    values = {name: scope[name] for name in variables if name in scope}
    for name, value in values.items():
        with contextlib.suppress(TypeError):  # A value that cannot be copied was only replaced.
            scope[name] = copy.deepcopy(value, copies)
    paths = [pathlib.Path(name).absolute() for name in files]
    contents = {path: path.read_bytes() for path in paths if path.is_file()}

    def put_back():
        for name in variables:
            scope.pop(name, None)
        scope.update(values)
        for path in paths:
            if path in contents:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(contents[path])
            elif path.is_file():
                path.unlink()

    return put_back'''

SAVED_ANSWER = '''\
class SavedAnswer(str):
    """An agent's answer, as it was saved."""'''

OUT_OF_DATE = '''\
class OutOfDate:
    """Stands for an answer that no longer holds. Any use of it raises."""

    def __init__(self, why):
        self.why = why

    def __getattr__(self, name=""):
        raise AttributeError(name) if name.startswith("_") else RuntimeError(self.why)

    __str__ = __repr__ = __getattr__'''
