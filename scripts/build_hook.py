"""Puts the JupyterLab extension into a package, and first builds it if need be and Node is here."""

import hashlib
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = (
    "labextension/.npmrc",
    "labextension/*.json",
    "labextension/schema/*",
    "labextension/src/*",
    "labextension/style/*",
    "acp_notebook/views/static/*",
)
INSTALL = ("install", "--include=dev", "--no-package-lock", "--no-audit", "--no-fund")
STEP_SECONDS = 900


def digest(root: Path) -> str:
    """Of the contents, since an sdist and a clone do not keep the times of files."""
    files = sorted(path for pattern in SOURCES for path in root.glob(pattern))
    contents = (path.read_bytes() for path in files if path.name != "package-lock.json")
    return hashlib.sha256(b"\0".join(contents)).hexdigest()


class ExtensionHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "labextension")
        stamp = folder / "dist" / "sources.sha256"
        wanted = digest(Path(self.root))
        if not (stamp.exists() and stamp.read_text() == wanted):
            if problem := self._build(folder):
                stamp.unlink(missing_ok=True)
                self.app.display_warning(f"The JupyterLab extension is left out: {problem}")
                return
            stamp.write_text(wanted)
        if self.target_name == "sdist":
            build_data["artifacts"].append("/labextension/dist")
        else:
            build_data["shared_data"][str(stamp.parent)] = (
                "share/jupyter/labextensions/acp-notebook"
            )

    def _build(self, folder: Path) -> str:
        """Returns the reason if it could not."""
        if not (npm := shutil.which("npm")):
            return "building it takes Node and npm."
        try:
            for step in (INSTALL, ("run", "build")):
                subprocess.run([npm, *step], cwd=folder, check=True, timeout=STEP_SECONDS)
        except (OSError, subprocess.SubprocessError) as error:
            return str(error)
        return ""
