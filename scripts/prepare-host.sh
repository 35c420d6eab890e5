#!/bin/sh
# Gives a bare container image what checkout, the cache and torchship's launcher need.
set -eu

scripts=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
# shellcheck source=scripts/launcher.sh
. "$scripts/launcher.sh"

has() {
    command -v "$1" >/dev/null 2>&1
}

# A timeout cancels the job, and in a container no signal reaches the step.
case ${JOB_TIMEOUT:-} in
"" | 0* | *[!0-9]*) ;;
*)
    if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ "$JOB_TIMEOUT" -gt 360 ]; then
        echo "::warning::GitHub ends a job on its own runners after 360 minutes, so the timeout" \
            "of $JOB_TIMEOUT counts as 360. For longer, use compile-shards or a runner of your own."
        JOB_TIMEOUT=360
    fi
    spare=$((JOB_TIMEOUT < 100 ? JOB_TIMEOUT * 6 : 600))
    echo "TORCHSHIP_DEADLINE=$(($(date +%s) + JOB_TIMEOUT * 60 - spare))" >>"$GITHUB_ENV"
    ;;
esac

# Where the cache ends with the job, packages move out of it, and are on the disk once.
if [ -z "${TORCHSHIP_CACHE_DIR:-}${XDG_CACHE_HOME:-}" ] && [ ! -e "${HOME:-}/.cache/torchship" ]; then
    if [ -n "${JOB_CONTAINER:-}" ] || { on_windows && [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; }; then
        # There, home is a mount or a drive of its own, from which no file can be moved.
        echo "TORCHSHIP_CACHE_DIR=$RUNNER_TEMP/torchship-cache" >>"$GITHUB_ENV"
    fi
    if [ -n "${JOB_CONTAINER:-}" ] || [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
        echo "TORCHSHIP_THROWAWAY_CACHE=${TORCHSHIP_THROWAWAY_CACHE:-true}" >>"$GITHUB_ENV"
    fi
fi

# checkout does this for its own step only. In a container the workspace has another owner.
trust_workspace() {
    # shellcheck disable=SC3067 # dash, bash and busybox all have -O
    if ! on_windows && [ -d "${GITHUB_WORKSPACE:-}" ] && [ ! -O "$GITHUB_WORKSPACE" ] &&
        ! git config --global --get-all safe.directory | grep -qxF "$GITHUB_WORKSPACE"; then
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
    fi
}

missing=
for program in tar gzip git; do
    has "$program" || missing="$missing $program"
done
case ${NEEDS_LFS:-} in
[Tt][Rr][Uu][Ee]) has git-lfs || missing="$missing git-lfs" ;;
esac
if on_windows; then
    choose_windows_python
elif ! python=$(find_python 11 || find_python 9) ||
    ! { "$python" -I -c 'import ensurepip' || "$python" -I -c 'import pip'; } 2>/dev/null; then
    missing="$missing python3"
fi
if [ -z "$missing" ]; then
    trust_workspace
    exit 0
fi

if on_windows || [ "${RUNNER_OS:-}" = macOS ]; then
    echo "::error::This machine lacks$missing. Install that, and put it on the runner's PATH."
    exit 2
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
trust_workspace
