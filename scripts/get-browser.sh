#!/bin/sh
# Makes sure that the browser tests have a Chromium: the one on PATH, or else Playwright's own.
set -eu
for name in chromium chromium-browser google-chrome; do
    command -v "$name" >/dev/null && exit 0
done
if [ "$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then
    apt-get update -qq
    apt-get install -y -qq chromium fonts-dejavu-core >/dev/null
else
    "$1" -m playwright install chromium
fi
