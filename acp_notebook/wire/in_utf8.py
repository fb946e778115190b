"""Runs a command line on Windows with its console set to UTF-8. Run as a script: `in_utf8.py LINE`.

cmd.exe and most console programs write to a pipe in the console's code page, which by default has
only 256 characters. cmd.exe reads that setting as it starts, so it cannot set it for itself.
"""

import ctypes
import subprocess
import sys

UTF_8 = 65001

if __name__ == "__main__" and sys.platform == "win32":
    ctypes.windll.kernel32.SetConsoleOutputCP(UTF_8)
    sys.exit(ctypes.c_int32(subprocess.call(sys.argv[1])).value)
