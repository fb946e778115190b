import json
import os
import sys

import psutil
import pytest
from hypothesis import settings

import acp_notebook
from acp_notebook.masking import secrets
from acp_notebook.prompts.replayed import HINT_ADDRESS
from tests.support import PUPPET, alive, schema, until
from tests.support.in_process import run_puppets_in_process
from tests.support.kernel import Kernel
from tests.support.project import Project
from tests.support.real_agents import Model

# The tests start hundreds of Python processes, which would each compile all that they import.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """Every test runs in an empty folder, with no settings of the user's."""
    folder = tmp_path.resolve() / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    return folder


@pytest.fixture(scope="session", autouse=True)
def trash(tmp_path_factory):
    """The folder for what a rewind removes. Send2Trash reads the variable once, on import."""
    os.environ["XDG_DATA_HOME"] = str(data := tmp_path_factory.mktemp("data"))
    return data / "Trash" / "files"


@pytest.fixture(scope="session", autouse=True)
def kernels_are_forked():
    if sys.platform != "linux":  # Windows cannot fork, and on macOS it is not safe.
        yield
        return
    from tests.support.forking import forked_kernels

    with forked_kernels():
        yield


@pytest.fixture
def cold_kernels(monkeypatch):
    """Kernels start as a user's do, and import each module only when they need it."""
    monkeypatch.setenv("COLD_KERNEL", "1")


@pytest.fixture
def project(work, tmp_path):
    return Project(work, tmp_path)


@pytest.fixture(autouse=True)
def no_secrets_of_other_tests():
    secrets.__init__()


@pytest.fixture(autouse=True)
def sent(tmp_path, monkeypatch):
    """What we sent to the puppet. All of it must fit the official schema."""
    log = tmp_path / "puppet.jsonl"
    log.touch()
    monkeypatch.setenv("PUPPET_LOG", str(log))

    def read(method=None, *, with_hint=False):
        """Unless it is asked for, the word about the kernel is left out of a first prompt."""
        lines = log.read_text().split("\n")[:-1]
        messages = [json.loads(line) for line in lines]
        for message in messages:
            if message.get("method") == "session/prompt" and not with_hint:
                blocks = message["params"]["prompt"]
                blocks[:] = [b for b in blocks if HINT_ADDRESS not in b.get("text", "")]
        return (
            [m.get("params") for m in messages if m.get("method") == method] if method else messages
        )

    yield read
    version = 1
    for message in read(with_hint=True):
        if message.get("method") == "initialize":
            version = 2 if "info" in message["params"] else 1
        schema.validate(message, version)


@pytest.fixture
def connect():
    """Connects from this process, and checks afterwards that no process is left."""
    agents, before = [], set(psutil.Process().children(recursive=True))

    def connect(target, **options):
        agents.append(acp_notebook.connect(target, **options))
        return agents[-1]

    yield connect
    for agent in agents:
        agent.close()
    until(
        lambda: (
            not [p for p in set(psutil.Process().children(recursive=True)) - before if alive(p.pid)]
        )
    )


@pytest.fixture
def puppet(connect):
    return lambda *setup, **options: connect([*PUPPET, *setup], **options)


@pytest.fixture
def in_process(monkeypatch):
    """The puppets that this process connects to run on its own threads."""
    run_puppets_in_process(monkeypatch)


@pytest.fixture
def start_kernel(work):
    kernels = []

    def start(*args, **options):
        kernels.append(Kernel(work, *args, **options))
        return kernels[-1]

    yield start
    for kernel in kernels:
        kernel.close()


@pytest.fixture
def kernel(start_kernel):
    return start_kernel()


@pytest.fixture(params=[6, 7], ids=["ipykernel6", "ipykernel7"])
def any_kernel(request, start_kernel):
    kernel = start_kernel(request.param)
    assert kernel.value("__import__('ipykernel').version_info[0]") == request.param
    return kernel


@pytest.fixture
def model(tmp_path):
    model = Model(tmp_path)
    yield model
    model.close()
