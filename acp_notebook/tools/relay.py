"""Connects an agent that only has stdio MCP to the kernel. Run as a script: `relay.py PORT`."""

import contextlib
import os
import socket
import sys
import threading

TOKEN_VARIABLE = "ACP_NOTEBOOK_MCP_TOKEN"


def main(port: int) -> None:
    kernel = socket.create_connection(("127.0.0.1", port))
    kernel.sendall(os.environ[TOKEN_VARIABLE].encode() + b"\n")

    def forward() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, 65536):
                kernel.sendall(data)
            kernel.shutdown(socket.SHUT_WR)

    threading.Thread(target=forward, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := kernel.recv(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
