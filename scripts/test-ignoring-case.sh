#!/bin/sh
# Runs the main paths on a disk that keeps capitals and ignores them, as that of macOS does.
# It mounts an exFAT image, so it needs root, FUSE and Debian. Run "make tools" first.
set -eu
if ! command -v mount.exfat-fuse >/dev/null || ! command -v mkfs.exfat >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq exfat-fuse exfatprogs >/dev/null
fi
folder=$(mktemp -d)
mkdir "$folder/disk"
truncate --size 4G "$folder/image"
mkfs.exfat "$folder/image" >/dev/null
device=$(losetup --find --show "$folder/image")
trap 'umount --lazy "$folder/disk"; losetup --detach "$device"; rm -rf "$folder"' EXIT
mount.exfat-fuse "$device" "$folder/disk" >/dev/null
# exFAT keeps no time of change, so it cannot show a write that keeps the size and the time.
# And for a second after a file is deleted, FUSE still finds it under its other spellings.
.venv/bin/python -m pytest --basetemp "$folder/disk/tests" \
    -k 'not keeps_the_size and not a_large_file' "$@" tests/platforms/test_main_paths.py
