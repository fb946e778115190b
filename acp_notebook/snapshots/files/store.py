"""Knows the versions of files, and saves copies of them within a share of the free disk.

A copy is never a hard link. A write in place would change that too, and it would outlast a killed
kernel.
"""

from __future__ import annotations

import hashlib
import math
import os
import stat
import threading
import time
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

from acp_notebook import limits, open_files
from acp_notebook.log import log
from acp_notebook.off_limits import is_placeholder
from acp_notebook.snapshots.files.packs import Blob, Pack
from acp_notebook.snapshots.files.places import is_opaque
from acp_notebook.snapshots.files.versions import (
    ABSENT,
    CHANGED_AT,
    MODE,
    MODIFIED_AT,
    SIZE,
    UNKNOWN,
    UNLISTED_FOLDER,
    Signature,
    Version,
    identity_of,
    signature_of,
)
from acp_notebook.spelling import is_misspelled

IN_USE = "it is open for writing, or belongs with a database that is"
_SPARE_BYTES = 64 * 2**20
"""Small contents that nothing refers to any more are cleared out once they pass this size."""
_PACKS = 64
"""Past this many, large files share packs, since each pack takes a file descriptor."""


class NotSaved(Exception):
    """A file could not be copied. The message is a clause that says why."""


class Store:
    """The versions of files, and the packs that hold their copies. Any thread may use it.

    Small files share one pack, which has each content once. A large file gets a pack of its own.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._versions: WeakValueDictionary[tuple[int, ...], Version] = WeakValueDictionary()
        self._blobs: WeakValueDictionary[bytes, Blob] = WeakValueDictionary()
        self._packs: WeakSet[Pack] = WeakSet()
        self._shared: Pack | None = None

    def version_of(self, signature: Signature) -> Version:
        """Returns the one object for the file that has this signature."""
        with self._lock:
            version = self._versions.get(identity_of(signature))
            if version is None or stat.S_IFMT(version.mode) != stat.S_IFMT(signature[MODE]):
                version = Version(0, signature[SIZE], signature[MODIFIED_AT])
                self._versions[identity_of(signature)] = version
            version.mode = signature[MODE]
            return version

    def recognise(self, signature: Signature, version: Version) -> None:
        """Notes that the file with this signature holds that version."""
        with self._lock:
            self._versions[identity_of(signature)] = version

    def look(self, path: Path | str) -> tuple[Version, Signature | None]:
        """Returns what a path holds now, without reading it."""
        try:
            signature = signature_of(path)
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT, None
        except (OSError, ValueError):
            return UNKNOWN, None
        if is_misspelled(os.fspath(path)):
            return ABSENT, None
        version = self.version_of(signature)
        if version.is_folder:
            version.problem = UNLISTED_FOLDER.problem if is_opaque(str(path)) else ""
        return version, signature

    def put(self, data: bytes, pack: Pack | None = None) -> Blob:
        """Keeps a small content, by default in the shared pack. Raises OSError."""
        digest = hashlib.sha256(data).digest()
        with self._lock:
            if blob := self._blobs.get(digest):
                return blob
            if pack:
                return Blob((pack, pack.add(data)), len(data), digest)
            blob = Blob((self.shared, self.shared.add(data)), len(data), digest)
            self._blobs[digest] = blob
            return blob

    def version_with(self, data: bytes, mode: int) -> Version:
        """Returns a version that no file holds, such as the result of a merge."""
        return Version(mode, len(data), blob=self.put(data))

    @property
    def shared(self) -> Pack:
        with self._lock:
            if self._shared is None:
                self._shared = self.new_pack(None, needed_at=math.inf)
            return self._shared

    @property
    def has_many_packs(self) -> bool:
        return len(self._packs) >= _PACKS

    def new_pack(self, beside: Path | None, needed_at: float) -> Pack:
        pack = Pack(beside, needed_at)
        with self._lock:
            self._packs.add(pack)
        return pack

    def make_room(self, pack: Pack, size: int, older_than: float, *, dry_run: bool) -> None:
        """Drops older copies until `size` more bytes fit the budget, or else raises NotSaved."""
        with self._lock:
            packs = [each for each in self._packs if each.is_open and each.device == pack.device]
            used = sum(each.size for each in packs)
            budget = int(limits.DISK_SHARE * (pack.free_bytes() + used))
            older = [each for each in packs if each.needed_at < older_than and each is not pack]
            if used - sum(each.size for each in older) + size > budget:
                raise NotSaved(
                    f"its copy does not fit in {budget / 2**20:,.0f} MB, which is "
                    f"{limits.DISK_SHARE:.0%} of the free disk"
                )
            for each in sorted(older, key=lambda each: each.needed_at):
                if used + size > budget and not dry_run:
                    used -= each.size
                    each.close()

    def compact(self) -> None:
        """Frees the small contents that nothing refers to, if they take much space."""
        with self._lock:
            blobs = list(self._blobs.values())
            in_use = sum(blob.size for blob in blobs)
            if self._shared is None or self._shared.size - in_use <= max(in_use, _SPARE_BYTES):
                return
            self._shared = None
            try:
                for blob in blobs:
                    blob.move_to(self.shared)
            except OSError as error:  # The other contents stay in the old pack.
                log.debug("The copies of files could not be compacted: %s", error.strerror)

    def close_in_child(self) -> None:
        """Closes the packs in a forked child, where a seek would move the parent's position."""
        self._lock = threading.RLock()  # A thread that the child lacks may have held the old one.
        for pack in self._packs:
            pack.close()


class Saver:
    """Saves a number of files at one moment. Use it in a `with` block, and in one thread."""

    def __init__(
        self, store: Store, *, drops_older_than: float = 0, for_good: bool = False, room: float = 0
    ) -> None:
        """Starts a batch.

        Args:
            drops_older_than: Copies that were last needed before this time may be dropped.
            for_good: Its own copies are never dropped, since they may be the only ones.
            room: If given, the most that it saves as a precaution. Then it also keeps to a time
                limit, and downloads no file from a cloud drive.
        """
        self._store = store
        self._drops_older_than = drops_older_than
        self._needed_at = math.inf if for_good else time.time_ns()
        self._room = room or math.inf
        self._deadline = time.monotonic() + (limits.CHECKPOINT_SECONDS if room else math.inf)
        self._open_for_writing: open_files.OpenForWriting | None = None
        self._packs: dict[int, Pack] = {}
        """By the device of the files, the latest pack for them."""
        self._saved_bytes = 0
        self._planned_bytes: dict[int, int] = {}

    def __enter__(self) -> Saver:
        return self

    def __exit__(self, *error: object) -> None:
        open_files.close_idle()

    def save(self, path: Path | str) -> Version:
        """Returns what a path holds now. If that could not be copied, the version says why."""
        version, signature = self._store.look(path)
        if signature and self._needs_copying(version, signature):
            try:
                version = self._copy(path, version, signature)
            except NotSaved as why:
                version.problem = str(why)
            except OSError as error:
                version.problem = f"it could not be copied ({error.strerror})"
        if version.blob:
            version.blob.pack.note_needed(self._needed_at)
        return version

    def why_it_would_fail(self, path: Path) -> str:
        """Returns why a path could not be saved after those that were asked about before it."""
        version, signature = self._store.look(path)
        if not (signature and self._needs_copying(version, signature)):
            return version.problem if version.is_folder else ""
        try:
            self._require_savable(path, version)
            pack = self._pack_for(path, signature) or self._store.shared
            size = self._planned_bytes.get(pack.device, 0) + version.size
            self._store.make_room(pack, size, self._drops_older_than, dry_run=True)
        except (NotSaved, OSError) as why:
            return str(why)
        self._planned_bytes[pack.device] = size
        return ""

    @staticmethod
    def _needs_copying(version: Version, signature: Signature) -> bool:
        if version.is_folder or version.why_not_saved:
            return not version.is_folder
        return version.size <= limits.FILE_BYTES and version.read_at != signature[CHANGED_AT]

    def _require_savable(self, path: Path | str, version: Version) -> None:
        if not (version.is_link or version.is_file):
            raise NotSaved("it is not a regular file")
        if self._room < math.inf and is_placeholder(path):
            raise NotSaved("it was only in the cloud")
        self._open_for_writing = self._open_for_writing or open_files.OpenForWriting()
        # A database with a write-ahead log is in use somewhere, and is incomplete without it.
        has_log = any(os.access(f"{path}{end}", os.F_OK) for end in ("-wal", ".wal"))
        if has_log or self._open_for_writing.forbids_a_copy_of(path):
            raise NotSaved(IN_USE)
        if self._saved_bytes + version.size > self._room:
            raise NotSaved(f"the checkpoint's {limits.CHECKPOINT_BYTES >> 20} MB were used up")
        if time.monotonic() > self._deadline:
            raise NotSaved(f"the checkpoint's {limits.CHECKPOINT_SECONDS:g} s were used up")

    def _pack_for(self, path: Path | str, signature: Signature) -> Pack | None:
        """Returns None for the shared pack, which is never dropped and so must stay small."""
        is_large = signature[SIZE] > limits.FILE_BYTES
        if not is_large and self._saved_bytes + signature[SIZE] <= limits.CHECKPOINT_BYTES:
            return None
        pack = self._packs.get(signature[0])
        if pack is None or (is_large and pack.size and not self._store.has_many_packs):
            pack = self._packs[signature[0]] = self._store.new_pack(Path(path), self._needed_at)
        return pack

    def _copy(self, path: Path | str, version: Version, signature: Signature) -> Version:
        store = self._store
        self._require_savable(path, version)
        pack = self._pack_for(path, signature)
        store.make_room(pack or store.shared, version.size, self._drops_older_than, dry_run=False)
        began = time.time_ns()
        compared = slice(CHANGED_AT if is_placeholder(path) else None)  # A download is a change.
        if version.is_link:
            blob = store.put(os.fsencode(os.readlink(path)))
        else:
            with open_files.reading(path, one_of_many=True) as file:
                if pack and version.size > limits.FILE_BYTES:
                    blob = Blob((pack, pack.add_file(file, version.size)), version.size)
                else:
                    blob = store.put(file.read(version.size), pack)
        self._saved_bytes += version.size
        if signature_of(path)[compared] != signature[compared]:
            raise NotSaved("it was being written while it was copied")
        if version.blob and version.blob.digest != blob.digest:  # Its times did not show the write.
            version = Version(version.mode, version.size, version.modified_at)
            store.recognise(signature, version)
        version.note_saved(blob, signature[CHANGED_AT], began)
        return version
