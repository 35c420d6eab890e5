"""The SBOM and the licences of bundled libraries."""

import json
import zipfile
from pathlib import Path

from support import DEV_DIR, binaries

SBOM = "demo-1.0.dist-info/sboms/torchship.cdx.json"
LICENCES = "demo-1.0.dist-info/licenses/bundled"


def finished(builder, *needs):
    user = binaries.build(builder.root / "build/_C.so", needs=needs)
    return zipfile.ZipFile(builder.finish(builder.raw({"demo/_C.so": user})))


def test_a_library_of_the_system_has_its_package_and_texts(builder):
    # dpkg lists this one under /lib, where auditwheel does not find it.
    with finished(builder, "-l:libbz2.so.1.0") as wheel:
        (component,) = json.loads(wheel.read(SBOM))["components"]
        assert component["purl"].startswith("pkg:deb/") and component["name"] == "libbz2-1.0"
        text = Path("/usr/share/doc/libbz2-1.0/copyright").read_bytes()
        assert wheel.read(f"{LICENCES}/libbz2-1.0/copyright") == text
        assert b"GNU GENERAL PUBLIC LICENSE" in wheel.read(f"{LICENCES}/libbz2-1.0/GPL-2")


def test_a_library_of_conda_has_its_package_and_texts(builder, torchship):
    prefix = builder.root / "conda"
    flags = ["--prefix", prefix, "--python-version=3.11", "--compiler=none"]
    torchship("setup-conda", *flags, env={"TORCHSHIP_CACHE_DIR": DEV_DIR / "cache"})
    builder.lib = prefix / "lib"
    with finished(builder, prefix / "lib/libbz2.so") as wheel:
        (component,) = json.loads(wheel.read(SBOM))["components"]
        assert component["purl"].startswith("pkg:conda/bzip2@1.")
        assert component["licenses"] == [{"license": {"name": "bzip2-1.0.6"}}]
        assert b"Julian" in wheel.read(f"{LICENCES}/bzip2/LICENSE")
        assert str(builder.root).encode() not in wheel.read(SBOM)


def test_a_library_of_no_package_is_listed_and_the_missing_text_is_said(builder, capsys):
    with finished(builder, binaries.build(builder.lib / "libown.so")) as wheel:
        (component,) = json.loads(wheel.read(SBOM))["components"]
        assert component["name"] == "libown.so" and len(component["hashes"][0]["content"]) == 64
    assert "No licence text was found for the bundled libown.so" in capsys.readouterr().err


def test_a_wheel_that_bundles_nothing_has_no_sbom(builder):
    with finished(builder) as wheel:
        assert SBOM not in wheel.namelist()
