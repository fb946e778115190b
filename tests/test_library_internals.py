"""Each private part of a library that we use. If one of these fails, the library has moved it."""

import asyncio
import socket

from acp_notebook.threads import event_loop
from acp_notebook.wire.asgi import refuse, serving


def test_ipykernel_has_the_shell_stream_and_the_stdin_flag(any_kernel):
    any_kernel.run("from acp_notebook.jupyter.kernel.tap import Origin; shell = get_ipython()")
    assert any_kernel.value("shell.meta['acp_notebook'].host.tap.installed")
    assert any_kernel.value("Origin(shell.kernel).attended")
    any_kernel.stdin = False
    assert not any_kernel.value("Origin(shell.kernel).attended")


def test_asyncio_has_its_queue_of_ready_callbacks():
    loop = asyncio.new_event_loop()
    loop.call_soon(int)
    assert len(event_loop.ready_callbacks(loop)) == 1
    loop.close()


def test_uvicorn_serves_and_stops_without_its_main_loop():
    async def exchange():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            async with serving(refuse("Not now.", 503), listener):
                reader, writer = await asyncio.open_connection(*listener.getsockname())
                writer.write(b"GET / HTTP/1.1\r\nHost: here\r\n\r\n")
                status = await reader.readline()
            await reader.read()  # Returns only once the server has closed the connection.
            writer.close()
        return status

    assert b"503" in event_loop.block(exchange)
