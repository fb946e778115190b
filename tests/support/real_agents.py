"""Real agents, cut off from everything but a scripted model on loopback."""

import json
import os
import shutil
import sys
import threading

from tests.agents.strict_model import StrictModel
from tests.support import NODE_BIN, ROOT, WINDOWS

OFFLINE = json.loads((ROOT / "tests" / "agents" / "offline.json").read_text())
WITH_PRESETS = ["opencode", "claude", "codex", "gemini", "builtin"]


class Model(StrictModel):
    def __init__(self, folder):
        self._log = folder / "model-requests.jsonl"
        super().__init__({"no trigger": [{"text": ["ok"]}]}, log=str(self._log))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def received(self):
        """All that the agent has sent to the model."""
        return self._log.read_text("utf-8")

    @property
    def last(self):
        """The body of the last request, as JSON."""
        return json.dumps(json.loads(self.received.splitlines()[-1])["body"], ensure_ascii=False)

    def close(self):
        self.shutdown()
        self.server_close()


def offline_env(agent, model, home):
    """The whole environment for a kernel that starts `agent`, with an empty HOME."""
    folders = [NODE_BIN, ROOT / ".venv/agents/bin", os.path.dirname(sys.executable), os.defpath]
    path = os.pathsep.join(map(str, folders))
    is_there = agent == "builtin" or shutil.which(OFFLINE[agent]["command"][0], path=path)
    assert is_there, 'run "make all-tools" first'

    def fill(value):
        text = value if isinstance(value, str) else json.dumps(value)
        return text.replace("$MODEL_URL", model.url).replace("$HOME", str(home))

    home.mkdir(exist_ok=True)
    for name, content in OFFLINE[agent]["files"].items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(fill(content))
    own = {name: fill(value) for name, value in OFFLINE[agent]["env"].items()}
    if WINDOWS:
        own |= {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "TEMP")}
        own |= dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(home))
    return {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", **own}
