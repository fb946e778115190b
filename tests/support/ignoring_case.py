"""A stand-in for a disk that ignores case, as those of macOS and Windows do by default."""

import contextlib
import os

_FUNCTIONS = "stat lstat access open mkdir rmdir unlink listdir scandir replace rename"


@contextlib.contextmanager
def ignore_case(monkeypatch, top):
    """Makes this process find a name under `top` whatever its capitals."""
    listdir, rename = os.listdir, os.rename

    def found(path):
        if isinstance(path, int) or not os.fsdecode(path).startswith(f"{top}/"):
            return path
        real = str(top)
        for name in os.fsdecode(path)[len(real) + 1 :].split("/"):
            with contextlib.suppress(OSError):
                name = next((each for each in listdir(real) if each.lower() == name.lower()), name)
            real = os.path.join(real, name)
        return real

    def ignoring(function):
        return lambda path, *more, **options: function(found(path), *more, **options)

    def move(source, target):
        source, existing = found(source), found(target)
        folder, name = os.path.split(os.fsdecode(target))
        rename(source, os.path.join(found(folder), name) if existing == source else existing)

    with monkeypatch.context() as patch:
        for name in _FUNCTIONS.split():
            patch.setattr(os, name, move if name[:2] == "re" else ignoring(getattr(os, name)))
        yield
