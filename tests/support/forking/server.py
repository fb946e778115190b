"""Forks a kernel for each launcher that connects: `server.py SOCKET`. It ends with its stdin."""

import contextlib
import gc
import importlib
import marshal
import os
import pkgutil
import select
import signal
import socket
import sys
import tempfile
import threading

LIBRARIES = """
ipykernel.kernelapp ipykernel.debugger IPython.core.completerlib IPython.extensions.storemagic
markdown_it psutil psygnal uvicorn uvicorn.protocols.http.h11_impl uvicorn.lifespan.on
mcp.server.lowlevel mcp.server.streamable_http_manager anyio._backends._asyncio
"""
# The first three look at the shell or the environment as they are imported. Few kernels need the rest.
LEFT_TO_THE_KERNEL = ["ipywidgets", "anywidget", "send2trash", "acp", "pydantic_ai", "pytest"]


def preload():
    """Imports what kernels use, and returns the package's fork handlers, not yet registered.

    They would tell the package that the kernel is a worker which the user has forked.
    """
    for name in LIBRARIES.split():
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    handlers, register = [], os.register_at_fork
    os.register_at_fork = lambda **when: handlers.append(when)
    sys.modules.update(dict.fromkeys(LEFT_TO_THE_KERNEL))
    package = importlib.import_module("acp_notebook")
    for module in pkgutil.walk_packages(package.__path__, "acp_notebook."):
        if not module.name.endswith("__main__"):
            with contextlib.suppress(Exception):  # The kernel that needs it will say what is wrong.
                importlib.import_module(module.name)
    for name in LEFT_TO_THE_KERNEL:
        del sys.modules[name]
    os.register_at_fork = register
    assert threading.active_count() == 1, "an import started a thread, which a fork would lose"
    gc.freeze()
    return handlers


def serve(listener):
    """Returns only in a child, with the connection of the launcher that it is for."""
    while sys.stdin not in (ready := select.select([listener, sys.stdin], [], [], 1)[0]):
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if ready:
            connection = listener.accept()[0]
            if not os.fork():
                listener.close()
                return connection
            connection.close()
    sys.exit()


def watch(kernel, connection):
    """Ends the kernel when its launcher ends, and the other way round."""

    def kill_after_the_launcher():
        with contextlib.suppress(OSError):
            connection.sendall(b"%d" % kernel)
            connection.recv(1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(kernel, signal.SIGKILL)
            os.killpg(kernel, signal.SIGKILL)

    threading.Thread(target=kill_after_the_launcher, daemon=True).start()
    os.waitpid(kernel, 0)
    os._exit(0)


def main(address):
    listener = socket.create_server(address, family=socket.AF_UNIX)
    print("listening", flush=True)
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        return  # No test needed a kernel.
    fork_handlers = preload()
    connection = serve(listener)
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile("rb") as request:
        folder, env, arguments = marshal.load(request)
    if kernel := os.fork():
        watch(kernel, connection)

    connection.close()
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for when in fork_handlers:
        os.register_at_fork(**when)
    sys.argv[:] = ["ipykernel_launcher.py", *arguments]
    importlib.import_module("ipykernel.kernelapp").launch_new_instance()


if __name__ == "__main__":
    main(sys.argv[1])
