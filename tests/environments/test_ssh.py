import getpass
import json
import os
import shlex
import subprocess

import pytest

from tests.support import NODE_BIN, free_port, until
from tests.support.real_agents import offline_env


@pytest.fixture
def ssh(tmp_path):
    """The command that logs in to an sshd of this test's own."""
    for key in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True
        )
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # As root, sshd does not start without it.
    port, log = free_port(), tmp_path / "sshd.log"
    options = f"ListenAddress=127.0.0.1:{port} AuthorizedKeysFile={tmp_path}/user.pub StrictModes=no PidFile=none PasswordAuthentication=no"
    command = ["/usr/sbin/sshd", "-D", "-f", os.devnull, "-h", tmp_path / "host", "-E", log]
    server = subprocess.Popen([*command, *(f"-o{option}" for option in options.split())])
    until(lambda: log.exists() and "listening" in log.read_text())
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    yield f"ssh -T -F none -i {tmp_path}/user -p {port} -oBatchMode=yes -oUserKnownHostsFile={tmp_path}/known {getpass.getuser()}@127.0.0.1".split()
    server.terminate()
    server.wait()


@pytest.mark.slow
def test_codex_over_ssh_reaches_the_kernel(ssh, kernel, model, work, tmp_path):
    env = offline_env("codex", model, tmp_path / "home")
    remote = shlex.join(
        ["env", "-i", *(f"{k}={v}" for k, v in env.items()), str(NODE_BIN / "codex-acp")]
    )
    entry = {"command": "ssh", "args": [*ssh[1:], f"printf 'Welcome'; {remote}"]}
    (work / "acp.json").write_text(json.dumps({"agent_servers": {"far": entry}}))
    model.script["Compute"] = [
        {"tool": "run_python", "args": {"code": "x = 42"}},
        {"text": ["Done."]},
    ]
    kernel.run(f"%acp connect far --config acp.json --cwd {work}")
    cell = kernel.start("%%prompt\nCompute")
    kernel.click("Allow once")
    assert "Done." in cell.wait().text and kernel.value("x") == 42
    assert "The conversation goes on" in kernel.run("%acp restart").text
