"""The files in the folder beside an export: the pictures of Markdown, and the answers of batches.

A file's name ends in the checksum of its content. So a new file never replaces another, and one
that was edited can be told from its name.
"""

from __future__ import annotations

import re
from pathlib import Path

from acp_notebook import open_files, textfiles
from acp_notebook.errors import UsageError
from acp_notebook.exporting.stamps import checksum

SUFFIXES = (".ipynb", ".py", ".md")
"""Those that an export's own name may have."""
_NAME = re.compile(r"(?:figure|answers|reader)-\d+-[0-9a-f]{8}\.(?:png|jpg|gif|webp|svg|jsonl|py)")


def _checksum(data: bytes, name: str) -> str:
    return checksum(data, is_text=name.endswith(("svg", "jsonl", "py")))


class FilesBeside:
    def __init__(self, out: Path) -> None:
        self.files: dict[Path, bytes] = {}
        self._out = out
        self._folder = out.with_name(f"{out.stem}_files")

    def named(self, word: str) -> list[Path]:
        """Returns the files of one sort, `figure`, `answers` or `reader`."""
        return [path for path in self.files if path.name.startswith(word)]

    def add(self, word: str, ending: str, data: bytes) -> str:
        """Returns the file's path from the export's folder."""
        name = f"{word}-{len(self.named(word)) + 1}-{_checksum(data, ending)}.{ending}"
        self.files[self._folder / name] = data
        return f"{self._folder.name}/{name}"

    def _named_in(self, export: bytes) -> set[Path]:
        return {self._folder / name for name in _NAME.findall(export.decode(errors="replace"))}

    def require_unedited(self, earlier: bytes) -> None:
        """Raises if a file of this export, or of the `earlier` one, has been edited."""
        for path in sorted(filter(Path.exists, {*self.files, *self._named_in(earlier)})):
            if not path.stem.endswith(_checksum(open_files.read_bytes(path), path.name)):
                raise UsageError(
                    f"{path} has been edited since it was exported. Nothing was written. "
                    "Use another name for the export, or move that file."
                )

    def write(self) -> None:
        for path, data in self.files.items():
            if not path.exists():
                textfiles.write_bytes(path, data)

    def remove_unused(self, earlier: bytes) -> None:
        """Removes the `earlier` export's files, unless a copy of it still names them."""
        unused = self._named_in(earlier) - self.files.keys()
        for other in self._out.parent.iterdir() if unused else ():
            if other.suffix.lower() in SUFFIXES and other.is_file():
                unused -= self._named_in(open_files.read_bytes(other))
        for path in unused:
            path.unlink(missing_ok=True)
