"""Connects an agent that only has stdio MCP to the kernel. Run as a script: `relay.py PORT`.

Its input is the body of one endless HTTP request, and its output is the body of the response.
"""

import contextlib
import os
import socket
import sys
import threading
from http.client import HTTPConnection, HTTPException

TOKEN_VARIABLE = "ACP_NOTEBOOK_MCP_TOKEN"


def _forward_input(kernel: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 65536):
            kernel.sendall(b"%x\r\n%b\r\n" % (len(data), data))
        kernel.sendall(b"0\r\n\r\n")


def main(port: int) -> None:
    kernel = HTTPConnection("127.0.0.1", port)
    kernel.putrequest("POST", "/relay")
    kernel.putheader("Authorization", f"Bearer {os.environ[TOKEN_VARIABLE]}")
    kernel.putheader("Transfer-Encoding", "chunked")
    kernel.endheaders()
    threading.Thread(target=_forward_input, args=[kernel.sock], daemon=True).start()
    with contextlib.suppress(OSError, HTTPException):
        response = kernel.getresponse()
        if response.status != 200:
            sys.exit(response.read().decode())
        while data := response.read1(65536):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(int(sys.argv[1]))
