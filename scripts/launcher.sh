# shellcheck shell=sh
# Shared by scripts/run and scripts/dev. The caller sets `scripts` to this folder.

# Whether this is the shell of Git for Windows. It asks no program, since every command comes here.
on_windows() {
    [ "${OS:-}" = Windows_NT ]
}

# Prints the first Python on the machine that is at least 3.$1.
find_python() {
    for candidate in "${TORCHSHIP_PYTHON:-}" python3 python python3.15 python3.14 python3.13 \
        python3.12 python3.11 python3.10 python3.9 /usr/bin/python3 \
        "${RUNNER_TOOL_CACHE:-/nonexistent}"/Python/3.*/*/bin/python3; do
        if "$candidate" -I -c "import ssl, sys; sys.exit(sys.version_info < (3, $1))" \
            </dev/null >/dev/null 2>&1; then
            printf '%s\n' "$candidate"
            return 0
        fi
    done
    return 1
}

# Sets `python`. Starting a program is slow in that shell, so launch.py checks the version.
choose_windows_python() {
    python=${TORCHSHIP_PYTHON:-}
    for candidate in "${RUNNER_TOOL_CACHE:-/nonexistent}"/Python/3.1[1-9].*/x64/python.exe; do
        [ ! -f "$candidate" ] || python=${python:-$candidate}
    done
    for name in python.exe py.exe; do
        rest=$PATH:
        while [ -z "$python" ] && [ -n "$rest" ]; do
            # The first only opens Microsoft's store, and the second is no Windows program.
            case ${rest%%:*} in
            */WindowsApps | /usr/bin) ;;
            *) [ ! -f "${rest%%:*}/$name" ] || python=${rest%%:*}/$name ;;
            esac
            rest=${rest#*:}
        done
    done
    [ -n "$python" ] || no_python
}

no_python() {
    echo "error: torchship needs Python 3.9 or newer, and found none." >&2
    echo "fix: Install it (apt-get install python3 python3-venv, dnf install python3," \
        "xcode-select --install or winget install Python.Python.3.13)," \
        "or set TORCHSHIP_PYTHON to its path." >&2
    return 2
}

# Ends the set-up, if one is running, with all that it started.
interrupted() {
    if [ -n "$setting_up" ] && [ -n "${!:-}" ]; then
        kill -s KILL -- "$!" "-$!" 2>/dev/null || true
    fi
    trap '' PIPE
    echo "error: Interrupted." >&2 || true
    exit 130
}
setting_up=
trap interrupted HUP INT TERM

# Sets `private` to the environment of lock $1 in cache $2, and makes it if it is missing.
# $3 is the value of the offline option.
ensure_environment() {
    checksum=$(cksum <"${scripts:?}/locks/$1.txt")
    private=$2/launcher/$1-${checksum%% *}
    # Or an environment that another Python made earlier would be used.
    if [ -n "${TORCHSHIP_PYTHON:-}" ]; then
        checksum=$(printf %s "$TORCHSHIP_PYTHON" | cksum)
        private=$private-${checksum%% *}
    fi
    if [ -f "$private/ready" ] && [ -x "$private/bin/python" ]; then
        return 0
    fi
    python=$(find_python 11 || find_python 9) || no_python || return
    # A shell takes a signal at once only in `wait`. The session lets one kill reach every child.
    setting_up=true
    "$python" -I -c 'import os, sys; os.setsid(); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])' \
        -I "$scripts/bootstrap.py" "$scripts/locks/$1.txt" "$private" "${3:-}" </dev/null >&2 &
    wait "$!" || return
    setting_up=
}
