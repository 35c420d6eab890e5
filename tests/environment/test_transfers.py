import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from torchship.core import cache, files
from torchship.core.errors import DiskFullError, RemoteError
from torchship.environment import conda
from torchship.environment.channels import address
from torchship.model.cell import Platform


@pytest.fixture(autouse=True)
def _own_cache_and_mirror(tmp_path, monkeypatch, channel):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCHSHIP_CONDA_MIRROR", channel.url)


def install(prefix):
    conda.install(conda.solve(["tool"], Platform.host()), prefix)
    return (prefix / "share/tool").read_text()


def test_throttling_and_a_cut_download_are_outlasted(channel, tmp_path):
    channel.add("tool")
    channel.faults += [429, 503, "cut"]
    assert install(tmp_path / "env") == "1.0"
    assert channel.faults == []


def test_a_404_is_not_retried_and_names_the_address(channel, tmp_path):
    archive = channel.add("tool")
    archive.unlink()
    with pytest.raises(RemoteError, match=f"{channel.url}/noarch/{archive.name}"):
        install(tmp_path / "env")
    assert sum(request.path.endswith(".tar.bz2") for request in channel.server.requests) == 1


def test_other_bytes_than_the_channel_lists_are_refused(channel, tmp_path):
    other = channel.add("other", files={"share/tool": "tampered"})
    shutil.copyfile(other, channel.add("tool"))
    with pytest.raises(RemoteError, match=r"(?i)hash|sha256|checksum"):
        install(tmp_path / "env")
    assert not (tmp_path / "env/share/tool").exists()


def test_a_filled_cache_serves_offline_and_an_empty_one_says_so(channel, tmp_path, monkeypatch):
    channel.add("tool")
    install(tmp_path / "first")
    channel.server.requests.clear()
    monkeypatch.setenv("TORCHSHIP_OFFLINE", "1")
    assert install(tmp_path / "second") == "1.0"
    shutil.rmtree(tmp_path / "cache/conda/packages")
    with pytest.raises(RemoteError, match="--offline"):
        install(tmp_path / "third")
    assert channel.server.requests == []


def test_a_damaged_cache_heals(channel, tmp_path):
    channel.add("tool")
    install(tmp_path / "first")
    next(tmp_path.glob("cache/conda/packages/*/share/tool")).write_text("")
    next(tmp_path.glob("cache/conda/solves/*.json")).write_text("{")
    assert install(tmp_path / "second") == "1.0"


def test_too_little_space_is_found_before_the_download(channel, tmp_path, monkeypatch):
    channel.add("tool")
    monkeypatch.setattr(files, "free_space", lambda _: 10)
    with pytest.raises(DiskFullError):
        install(tmp_path / "env")
    assert not any(request.path.endswith(".tar.bz2") for request in channel.server.requests)


def test_a_channels_credentials_are_sent_and_never_stored(channel, tmp_path):
    channel.add("tool")
    channels = [channel.url.replace("//", "//me:hunter22@").replace("127.0.0.1", "localhost")]
    conda.install(conda.solve(["tool"], Platform.host(), channels), tmp_path / "env", channels)
    assert all(request.headers["Authorization"] for request in channel.server.requests)
    stored = [
        path for path in tmp_path.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()
    ]
    assert stored == []


def test_a_folder_named_t_is_no_token(channel, tmp_path):
    channel.add("tool")
    local = shutil.copytree(channel.root / "channel", tmp_path / "t" / "channel")
    assert address(str(local)) == local.as_uri()
    conda.install(conda.solve(["tool"], Platform.host(), [str(local)]), tmp_path / "env")
    assert (tmp_path / "env/share/tool").read_text() == "1.0"
    assert address("https://example.org/t/secret/private") == "https://example.org/private"


def test_a_package_that_another_cell_is_unpacking_is_left_alone(channel, tmp_path):
    channel.add("tool")
    (package,) = conda.solve(["tool"], Platform.host(), [channel.url])
    half = cache.CONDA_PACKAGES.folder(package.stem) / "half"
    with ThreadPoolExecutor() as pool:
        with files.locked("conda's downloads"):
            half.touch()
            installing = pool.submit(conda.install, [package], tmp_path / "env")
            assert not wait([installing], timeout=1).done
            assert half.exists()
        installing.result()
    assert (tmp_path / "env/share/tool").read_text() == "1.0"
