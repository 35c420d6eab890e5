"""Installs the programs that the tests need from the system's package manager, if missing."""

import os
import shutil
import subprocess
import sys

from support.browser import BROWSERS

# Any one of the programs or files will do. The package names are Debian's.
NEEDED = {
    "chromium": BROWSERS,
    "g++": ("g++",),
    "git": ("git",),
    "lld": ("lld",),
    "llvm": ("llvm-mc",),
    "npm": ("npm",),
    "openssh-client": ("ssh",),
    "util-linux": ("unshare",),
}
# Only a slow test needs these, and it asks for them itself.
FOR_CONTAINERS = {
    "debian-archive-keyring": ("/usr/share/keyrings/debian-archive-keyring.gpg",),
    "dpkg-dev": ("dpkg-scanpackages",),
    "mmdebstrap": ("mmdebstrap",),
    "podman": ("podman",),
    "runc": ("runc",),
    **({"uidmap": ("newuidmap",)} if os.geteuid() else {}),
}
FOR_ROCM = {"hipcc": ("hipcc",)}
FOR_ARM = {"qemu-user": ("qemu-aarch64",), "g++-aarch64-linux-gnu": ("aarch64-linux-gnu-g++",)}
FOR_WINE = {
    "bubblewrap": ("bwrap",),
    **{name: FOR_CONTAINERS[name] for name in ("debian-archive-keyring", "mmdebstrap")},
}


def _is_there(sign):
    return os.path.exists(sign) if os.path.isabs(sign) else shutil.which(sign)


def install(needed):
    missing = [name for name, signs in needed.items() if not any(map(_is_there, signs))]
    if not missing:
        return
    if not shutil.which("apt-get"):
        sys.exit(f"The tests need {', '.join(missing)}. Install them, then run this again.")
    apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    subprocess.run([*apt, "update", "-qq"], check=True)
    install = ["install", "-qq", "--yes", "--no-install-recommends", *missing]
    subprocess.run([*apt, *install], check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    install(NEEDED)
