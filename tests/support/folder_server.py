"""Serves the files of a folder over HTTP on loopback, as a stand-in for a registry."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler


class FolderServer(HTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
