"""The calls to Windows that Python has no function for. Elsewhere this module is empty."""

from __future__ import annotations

import sys

if sys.platform == "win32":
    import contextlib
    import ctypes
    from collections.abc import Iterator
    from ctypes import wintypes

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateFileW.restype = ctypes.c_ssize_t
    _OPEN_EXISTING = 3
    _SHARE_READ, _SHARE_WRITE, _SHARE_DELETE = 1, 2, 4
    _READ_DATA, _READ_ATTRIBUTES = 0x1, 0x80
    _THE_ENTRY_ITSELF = 0x02000000 | 0x00200000 | 0x00100000
    """Opens a folder too, follows no link, and fetches nothing from the cloud."""
    _SHARING_VIOLATION = 32
    _FIXED_DRIVE = 3
    _TICKS_BEFORE_1970 = 116_444_736_000_000_000

    @contextlib.contextmanager
    def _opened(path: str, access: int, sharing: int) -> Iterator[wintypes.HANDLE]:
        flags = _THE_ENTRY_ITSELF
        handle = _kernel32.CreateFileW(path, access, sharing, None, _OPEN_EXISTING, flags, None)
        if handle == -1:
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            yield wintypes.HANDLE(handle)
        finally:
            _kernel32.CloseHandle(wintypes.HANDLE(handle))

    def changed_at(path: str) -> int:
        """Returns what POSIX calls `st_ctime_ns`, which on Windows is the time of creation.

        It is 0 if the disk keeps no such time, or Windows will not tell it.
        """
        basic_info = (ctypes.c_int64 * 5)()  # Four times, of which this is the last, and flags.
        sharing = _SHARE_READ | _SHARE_WRITE | _SHARE_DELETE
        with contextlib.suppress(OSError), _opened(path, _READ_ATTRIBUTES, sharing) as handle:
            _kernel32.GetFileInformationByHandleEx(handle, 0, basic_info, ctypes.sizeof(basic_info))
        return max(0, int(basic_info[3]) - _TICKS_BEFORE_1970) * 100

    def is_open_for_writing(path: str) -> bool:
        """Asks by opening the file while refusing to share it with a writer, in any process."""
        try:
            with _opened(path, _READ_DATA, _SHARE_READ | _SHARE_DELETE):
                return False
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION

    def has_a_recycle_bin(drive: str) -> bool:
        """A network drive and a USB stick have none."""
        return bool(_kernel32.GetDriveTypeW(drive) == _FIXED_DRIVE)

    def free_memory_with_page_file() -> int:
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which begins with its own size.
        _kernel32.GlobalMemoryStatusEx(status)
        return int(status[4])

    def wake_main_thread() -> None:
        """Has `time.sleep` run the pending signal handlers, which otherwise only Ctrl+C does."""
        event = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("_PyOS_SigintEvent", ctypes.pythonapi))()
        _kernel32.SetEvent(wintypes.HANDLE(event))
