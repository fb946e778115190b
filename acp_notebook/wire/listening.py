"""Opens the sockets that our servers listen on."""

from __future__ import annotations

import socket


def listen(host: str, port: int) -> socket.socket:
    """Returns a socket whose connections send each write at once.

    Otherwise the body of a response waits about 40 ms for its headers to be acknowledged. asyncio
    sets this option only on the sockets that it has made itself.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
