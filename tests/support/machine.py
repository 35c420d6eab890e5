"""Installs the programs that the tests need from the system's package manager, if missing."""

import os
import shutil
import subprocess
import sys

from support.browser import BROWSERS

# Any one of the programs will do. The package names are Debian's.
NEEDED = {
    "chromium": BROWSERS,
    "g++": ("g++",),
    "git": ("git",),
    "npm": ("npm",),
    "openssh-client": ("ssh",),
    "util-linux": ("unshare",),
}


def main():
    missing = [name for name, programs in NEEDED.items() if not any(map(shutil.which, programs))]
    if not missing:
        return
    if not shutil.which("apt-get"):
        sys.exit(f"The tests need {', '.join(missing)}. Install them, then run this again.")
    apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    subprocess.run([*apt, "update", "-qq"], check=True)
    install = ["install", "-qq", "--yes", "--no-install-recommends", *missing]
    subprocess.run([*apt, *install], check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
