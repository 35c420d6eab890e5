from support.wheels import make_wheel


def test_two_versions_in_one_folder_are_named_before_anything_is_sent(torchship, tmp_path):
    for version in ("1.0", "1.1"):
        make_wheel(tmp_path / "dist", version=version)
    log = torchship("publish-index", "--packages-dir=dist", "--to=index", "--dry-run").stderr
    assert "warning: dist holds more than one version of demo (1.0, 1.1)" in log
