#!/bin/sh
# Installs the programs that only the slow tests use: Firefox and sshd.
set -eu
if ! command -v firefox-esr >/dev/null || [ ! -x /usr/sbin/sshd ]; then
    apt-get update -qq
    apt-get install -y -qq firefox-esr openssh-server >/dev/null
fi
