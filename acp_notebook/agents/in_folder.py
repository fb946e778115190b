"""Runs a command in a folder, since ACP cannot name one for an MCP server.

Run as a script: `in_folder.py FOLDER COMMAND...`.
"""

import os
import subprocess
import sys

if __name__ == "__main__":
    folder, *command = sys.argv[1:]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command, cwd=folder))
    os.chdir(folder)
    os.execv(command[0], command)
