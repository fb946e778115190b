"""A release that reaches npm's registry later cannot change or break what we install."""

import json
import os
import shutil
import subprocess
from datetime import UTC, datetime

import pytest

from tests.support import ROOT
from tests.support.folder_server import FolderServer


def publish(folder, name, releases):
    """Writes the page on which a registry lists a package's versions and their dates."""
    page = {"name": name, "versions": {}, "time": {}}
    for version, date, needs in releases:
        page["versions"][version] = {
            "name": name,
            "version": version,
            "dependencies": needs,
            "dist": {"tarball": f"http://127.0.0.1/{name}-{version}.tgz"},
        }
        page["time"][version] = date
        page["dist-tags"] = {"latest": version}
    (folder / name).write_text(json.dumps(page))


@pytest.fixture
def half_published_registry(work):
    """The newest linter is already listed, but the plugin that it needs is not."""
    folder = work / "registry"
    folder.mkdir()
    long_ago = "2020-01-01T00:00:00Z"
    just_now = datetime.now(UTC).isoformat()
    old_linter = ("1.0.0", long_ago, {"plugin": "1.0.0"})
    new_linter = ("1.1.0", just_now, {"plugin": "1.1.0"})
    publish(folder, "linter", [old_linter, new_linter])
    publish(folder, "plugin", [("1.0.0", long_ago, {})])

    server = FolderServer(folder)
    yield server.url
    server.close()


@pytest.mark.parametrize("folder", [".", "labextension"])
def test_an_install_passes_over_a_half_published_release(work, half_published_registry, folder):
    project = work / "project"
    project.mkdir()
    (project / "package.json").write_text(json.dumps({"dependencies": {"linter": "^1"}}))
    shutil.copy(ROOT / folder / ".npmrc", project)

    command = ["npm", "install", "--package-lock-only", "--no-audit", "--no-update-notifier"]
    command += ["--registry", half_published_registry]
    env = {"PATH": os.environ["PATH"], "HOME": str(work)}
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    chosen = json.loads((project / "package-lock.json").read_text())["packages"]
    assert chosen["node_modules/linter"]["version"] == "1.0.0"
