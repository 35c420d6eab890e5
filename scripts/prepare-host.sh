#!/bin/sh
# Gives a bare container image what checkout, the cache and torchship's launcher need.
set -eu

scripts=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
# shellcheck source=scripts/launcher.sh
. "$scripts/launcher.sh"

has() {
    command -v "$1" >/dev/null 2>&1
}

missing=
for program in tar gzip git; do
    has "$program" || missing="$missing $program"
done
if ! python=$(find_python 11 || find_python 9) ||
    ! { "$python" -I -c 'import ensurepip' || "$python" -I -c 'import pip'; } 2>/dev/null; then
    missing="$missing python3"
fi
if [ -z "$missing" ]; then
    exit 0
fi

fail() {
    echo "::error::This machine lacks$missing, and $1. Use an image that has them."
    exit 2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo -n "$@"
    else
        fail "the job is not root and has no sudo"
    fi
}

attempts() {
    for pause in 2 10 0; do
        as_root "$@" && return 0
        sleep "${TORCHSHIP_RETRY_DELAY:-$pause}"
    done
    echo "::error::Installing$missing failed three times. Check the image's package sources."
    exit 5
}

echo "Installing$missing"
packages=${missing% python3}
# The list of packages is meant to split into words.
# shellcheck disable=SC2086
if has apt-get; then
    [ "$packages" = "$missing" ] || packages="$packages python3 python3-venv"
    attempts apt-get -qq update
    attempts env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends ca-certificates $packages
else
    for manager in dnf microdnf yum zypper ""; do
        if has "$manager"; then break; fi
    done
    [ -n "$manager" ] || fail "it has none of apt-get, dnf, microdnf, yum and zypper"
    [ -z "$packages" ] || attempts "$manager" install -y $packages
    # Plain python3 is 3.6 on some of these systems.
    if [ "$packages" != "$missing" ]; then
        as_root "$manager" install -y python3.11 python3.11-pip ||
            attempts "$manager" install -y python3 python3-pip
    fi
fi
