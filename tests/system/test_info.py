import os
import platform
import subprocess
import sys
import threading

from support.servers import Reply, unreachable_url
from torchship.system import ec2

IDENTITY = {"instance-id": "i-0123", "instance-type": "g5.4xlarge", "ami-id": "ami-42"}


def metadata_service(request):
    """Like the real one with tokens required."""
    if request.path == "/latest/api/token":
        allowed = (
            request.method == "PUT" and request.headers["X-aws-ec2-metadata-token-ttl-seconds"]
        )
        return Reply(200, "session-token") if allowed else Reply(400)
    if request.headers["X-aws-ec2-metadata-token"] != "session-token":
        return Reply(401)
    value = IDENTITY.get(request.path.removeprefix("/latest/meta-data/"))
    return Reply(200, value) if value else Reply(404)


def programs(folder, **scripts):
    for name, script in scripts.items():
        path = folder / name.replace("_", "-")
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    return str(folder)


def test_the_report_has_the_machine_and_no_variables(torchship, actions, serve, tmp_path):
    service = serve(metadata_service)
    path = programs(
        tmp_path,
        gcc="echo 'gcc (Test) 13.4.0'",
        nvidia_smi="printf 'NVIDIA A10G, 23028 MiB, 580.1\\nNVIDIA L4, 1 MiB, 580.1\\n'",
        rocminfo="echo 'ROCk module is NOT loaded' >&2; exit 1",
    )
    variables = {"AWS_EC2_METADATA_SERVICE_ENDPOINT": service.url, "PRIVATE": "not-for-the-log"}
    result = torchship("system-info", "--json", env=actions.env(PATH=path, **variables))

    assert 1 <= result.json["cpus"] <= os.cpu_count()
    assert result.json["glibc"] == platform.libc_ver()[1]
    assert [gpu.partition(",")[0] for gpu in result.json["gpus"]] == ["NVIDIA A10G", "NVIDIA L4"]
    assert result.json["report"]["tools"] == {"gcc": "gcc (Test) 13.4.0"}
    assert "NOT loaded" in result.json["report"]["gpus"]["rocminfo"]
    assert "Memory" in actions.summary and "free of" in actions.summary
    assert "not-for-the-log" not in result.output + actions.summary
    assert service.requests == []


def test_the_instance_is_asked_with_a_token_and_past_any_proxy(torchship, serve):
    service, proxy = serve(metadata_service), serve(lambda request: Reply(502))
    variables = {"http_proxy": proxy.url, "no_proxy": None, "NO_PROXY": None}
    arguments = ["--json", "--no-torch", "--ec2", "--ec2-endpoint", service.url]
    result = torchship("system-info", *arguments, env=variables)

    assert list(result.json["report"]["ec2"].values()) == [*IDENTITY.values(), "unknown"]
    assert "session-token" not in result.output
    assert proxy.requests == []


def test_a_silent_refusing_or_absent_service_is_reported(serve, monkeypatch):
    monkeypatch.setattr(ec2, "TIMEOUT_SECONDS", 0.2)
    released = threading.Event()
    silent = serve(lambda request: released.wait(600) and None)
    for url in (silent.url, unreachable_url()):
        assert "did not answer" in ec2.identity(url)["Instance"]
    released.set()

    monkeypatch.setattr(ec2, "TIMEOUT_SECONDS", 60)
    refusing = serve(lambda request: Reply(403))
    assert "gave no token" in ec2.identity(refusing.url)["Instance"]
    assert len(refusing.requests) == 1


def test_aws_own_switch_keeps_the_default_address_unasked(serve, monkeypatch):
    service = serve(metadata_service)
    monkeypatch.setattr(ec2, "DEFAULT_ENDPOINT", service.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    assert "not asked" in ec2.identity("")["Instance"]
    assert service.requests == []


def test_a_missing_environment_or_a_broken_torch_fails_no_job(torchship, tmp_path):
    result = torchship("system-info", "--prefix", tmp_path / "absent", "--no-torch")
    assert "There is no environment" in result.stderr and "Kernel" in result.stdout

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "torch.py").write_text(
        "import os; os.abort()"
    )
    assert "failed with exit code 134" in torchship("system-info", "--prefix", "env").stdout
