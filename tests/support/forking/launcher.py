"""Stands in for `python -m ipykernel_launcher`: `launcher.py FOLDER ARGUMENTS...`.

It asks the server in FOLDER for a kernel, passes signals on to it, and lives as long as it does.
It becomes an ordinary kernel if COLD_KERNEL is set, or if no server has this Python and PYTHONPATH.
"""

import marshal
import os
import select
import signal
import socket
import sys
import zlib


def address(folder, python_path):
    return f"{folder}/{zlib.crc32(f'{sys.executable} {python_path}'.encode())}"


def main(folder, *arguments):
    server = address(folder, os.environ.get("PYTHONPATH", ""))
    if os.environ.get("COLD_KERNEL") or not os.path.exists(server):
        os.execv(sys.executable, [sys.executable, "-m", "ipykernel_launcher", *arguments])
    parent = os.getppid()
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(server)
    socket.send_fds(connection, [b"."], [0, 1, 2])
    connection.sendall(marshal.dumps((os.getcwd(), dict(os.environ), arguments)))
    kernel = int(connection.recv(32))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.killpg(kernel, number))
    while os.getppid() == parent and not select.select([connection], [], [], 1)[0]:
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
