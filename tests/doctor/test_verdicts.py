"""Each cause of a misfit. Where the loader decides, the real one is asked too."""

import platform

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import binaries
from support.binaries import library
from support.installed import (
    ADD,
    MODULE,
    NEWER,
    STREAM,
    causes,
    commands,
    extension,
    torch_files,
    with_kernels,
)
from torchship.doctor import gpus
from torchship.platforms.linux.dry_loader import GlibcLoader

OLD_STRING = "_ZN3c104warnERKSs"


def test_each_cause_is_named_and_the_real_loader_agrees(doctor, cpu):
    runtime = library(imports=(ADD, "_Znwm"), needs=("libc10.so",), flags=("-lstdc++",))
    cases = {
        "good": (extension(), [], ""),
        "newer": (extension(NEWER), ["another-torch"], "torch lacks at::newer(long)"),
        "stable": (extension("torch_from_blob"), ["another-torch"], "stable ABI of torch 2.11"),
        "gpu": (
            extension(STREAM, needs=("libtorch_cuda.so", "libcudart.so.99")),
            ["variant"],
            "built for CUDA, and this is a CPU build",
        ),
        "abi": (extension(OLD_STRING), ["cxx11-abi"], "_GLIBCXX_USE_CXX11_ABI=0"),
        "glibc": (
            extension(ADD, "puts").replace(b"GLIBC_2.2.5", b"GLIBC_2.999"),
            ["glibc"],
            f"needs glibc 2.999, and this system has {platform.libc_ver()[1]}",
        ),
        "runtime": (
            runtime.replace(b"GLIBCXX_3.4\0", b"GLIBCXX_9.4\0"),
            ["old-library"],
            "needs GLIBCXX_9.4, which the libstdc++.so.6 here lacks",
        ),
        "lonely": (extension(needs=("libnowhere.so.1",)), ["missing-library"], "libnowhere.so.1"),
    }
    for name, (data, *_) in cases.items():
        cpu.add(name, {f"{name}/_C.so": data})
    cpu.add("unrelated", {"unrelated/_C.so": library(needs=("libnowhere.so.1",))})
    cpu.add("pure", {"pure.py": ""}, requires=["torch>=2"])

    result = doctor(cpu, expect=4)

    assert set(result.of) == {"torch", *cases}
    for name, (_, expected, text) in cases.items():
        assert causes(result.of[name]) == expected and text in result.json["report"]
        assert cpu.loads(f"{name}/_C.so") == (result.of[name]["verdict"] == "fits")
    assert result.json["misfits"] == sorted(set(cases) - {"good"})
    assert result.of["newer"]["missing"] == [NEWER]


def test_what_loads_and_was_built_for_another_torch_is_only_a_risk(doctor, cuda):
    cuda.add("pinned", {"pinned/_C.so": extension()}, requires=["torch==2.12.*"])
    cuda.add("plain", {"plain/_C.so": extension()}, "1.0+cpu")
    cuda.add("stable", {"stable/_C.so": extension("aoti_torch_get_dim")}, requires=["torch<2.13"])
    found = doctor(cuda).of
    assert [found[name]["verdict"] for name in ("pinned", "plain", "stable")] == [
        *("risk", "risk", "risk")
    ]
    assert (causes(found["pinned"]), causes(found["plain"])) == (["another-torch"], ["variant"])
    assert causes(found["stable"]) == ["requirement"]


def test_a_pure_package_whose_requirement_shuts_out_this_torch(doctor, cpu):
    lines = {
        "old": "Torch (<2.7)",
        "allowing": "torch>=2.7,==2.13.0",
        "optional": "torch<2.7; extra == 'old'",
        "elsewhere": "torch<2.7; sys_platform == 'win32'",
        "namesake": "torchold<2.7",
    }
    for name, line in lines.items():
        cpu.add(name, {f"{name}.py": ""}, tag="py3-none-any", requires=[line])
    result = doctor(cpu)
    assert {n: e["verdict"] for n, e in result.of.items()} == {"torch": "fits", "old": "risk"}
    assert "it requires torch<2.7, and 2.13.0+cpu is installed" in result.json["report"]
    first, second = commands(result.of["old"])
    assert first.endswith("--upgrade old torch==2.13.0+cpu") and "'torch<2.7'" in second


def test_an_environment_of_another_system_is_not_said_to_fit(doctor, bare):
    bare.add("torch", torch_files("2.13.0+cpu"), "2.13.0+cpu", tag="py3-none-linux_aarch64")
    bare.add("demo", {"demo/_C.so": extension(needs=("libnowhere.so.1",))})
    assert {each["verdict"] for each in doctor(bare).of.values()} == {"unjudged"}


def test_another_cuda(doctor, cuda):
    old, runtime = "libcudart.so.9", library(soname="libcudart.so.9")
    bundling = extension(needs=(old,), flags=("-Wl,-rpath,$ORIGIN",))
    cuda.add("nvidia-left-behind", {f"nvidia/lib/{old}": runtime})
    cuda.add("unbundled", {"unbundled/_C.so": extension(needs=(old,))})
    for name in ("bundled", "torchvision"):
        cuda.add(name, {f"{name}/_C.so": bundling, f"{name}/{old}": runtime})
    same = extension(needs=("libcudart.so.13",))
    cuda.add("minor", {"minor/_C.so": same}, "1.0+cu132")
    label = {"torchaudio/version.py": "__version__ = '2.11.0+cu132'"}
    cuda.add("torchaudio", {"torchaudio/_C.so": same, **label}, "2.11.0")

    found = doctor(cuda, expect=4).of

    assert {name: each["verdict"] for name, each in found.items()} == {
        **dict.fromkeys(("torch", "minor"), "fits"),
        **dict.fromkeys(("unbundled", "torchvision", "torchaudio"), "misfit"),
        "bundled": "risk",
    }
    assert {cause for each in found.values() for cause in causes(each)} == {"another-cuda"}
    assert cuda.loads("bundled/_C.so") and not cuda.loads("unbundled/_C.so")


def test_newer_torchaudio_takes_another_minor_of_cuda(doctor, cuda):
    label = {"torchaudio/version.py": "__version__ = '2.11.1+cu132'"}
    binary = extension(needs=("libcudart.so.13",))
    cuda.add("torchaudio", {"torchaudio/_C.so": binary, **label}, "2.11.1")
    assert doctor(cuda).of["torchaudio"]["verdict"] == "fits"


def test_one_of_several_alternatives_is_enough(doctor, cpu):
    lacking = extension(needs=("libnowhere.so.1",))
    on_gpu = extension(STREAM, needs=("libtorch_cuda.so",))
    cpu.add("codec", {"codec/core6.so": extension(), "codec/core7.so": lacking})
    cpu.add("both", {"both/ops.so": extension(), "both/image.so": lacking})
    cpu.add("twins", {"twins/ops_cpu.so": extension(), "twins/ops_cuda.so": on_gpu})
    each = {"torch213-cpu": extension(), "torch213-cuda": on_gpu, "torch214-cpu": extension(NEWER)}
    cpu.add("many", {f"many/{name}.so": data for name, data in each.items()})
    cpu.add("late", {f"late/torch-2.{minor}/ops.so": extension() for minor in (14, 15)})
    cpu.add("none", {f"none/core{n}.so": extension(needs=(f"libodd.so.{n}",)) for n in (6, 7)})
    result = doctor(cpu, expect=4)
    assert result.json["misfits"] == ["both", "late", "none", "twins"]
    assert result.of["none"]["binaries"] == ["none/core7.so"]
    assert [result.of[name]["verdict"] for name in ("codec", "many")] == ["unjudged", "fits"]
    assert result.of["both"]["binaries"] == ["both/image.so"]
    assert "only for 2.14, 2.15" in result.json["report"]


def test_a_module_of_another_python_counts_only_if_it_is_alone(doctor, cpu):
    stale = "_C.cpython-39-x86_64-linux-gnu.so"
    cpu.add("rebuilt", {f"rebuilt/{stale}": extension(NEWER), f"rebuilt/_C.{MODULE}": extension()})
    cpu.add("stale", {f"stale/{stale}": extension()})
    cpu.add("arm", {"arm/_C.so": extension()[:18] + b"\xb7" + extension()[19:]})
    found = doctor(cpu, expect=4).of
    assert [causes(found[name]) for name in ("rebuilt", "stale", "arm")] == [
        *([], ["another-python"], ["processor"])
    ]


@pytest.mark.parametrize("tags", ["disable", "enable"])
def test_only_an_rpath_is_inherited_as_with_the_real_loader(doctor, cpu, tmp_path, tags):
    outside = tmp_path / "outside"
    inner = binaries.build(outside / "libinner.so")
    binaries.build(outside / "libouter.so", needs=[inner])
    flags = (f"-Wl,--{tags}-new-dtags,-rpath,{outside}",)
    cpu.add("demo", {"demo/_C.so": extension(needs=("libouter.so",), flags=flags)})
    for variables in ({}, {"LD_LIBRARY_PATH": str(outside)}):
        loads = cpu.loads("demo/_C.so", variables)
        assert loads == (tags == "disable" or bool(variables))
        doctor(cpu, env=variables, expect=0 if loads else 4)


@pytest.mark.parametrize(("glibc", "kinds"), [("2.40", []), ("2.41", ["glibc"])])
def test_an_executable_stack_on_a_glibc_that_refuses_it(tmp_path, monkeypatch, glibc, kinds):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
    path = binaries.build(tmp_path / "libold.so", flags=["-Wl,-z,execstack"])
    load = GlibcLoader(tmp_path / "python", {}).load(path, lambda _: None)
    assert [each.kind for each in load.unmet] == kinds


def test_torch_itself_is_judged(doctor, bare, tmp_path):
    files = torch_files("2.13.0+cu130")
    files["torch/lib/libtorch_cpu.so"] = library(needs=("libnccl.so.99",))
    bare.add("torch", files, "2.13.0+cu130", requires=["nvidia-cublas==13.1"])
    bare.add("nvidia-cublas", {}, "13.0")
    binaries.build(tmp_path / "other/libc10.so")
    found = doctor(bare, env={"LD_LIBRARY_PATH": tmp_path / "other"}, expect=4).of["torch"]
    assert causes(found) == ["missing-library", "another-torch", "old-library"]
    assert commands(found)[0].endswith(
        "--force-reinstall torch==2.13.0+cu130 --index-url https://download.pytorch.org/whl/cu130"
    )


def smi(folder, script):
    folder.mkdir(exist_ok=True)
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "nvidia-smi").chmod(0o755)


def test_no_code_for_the_gpu(doctor, cuda, tmp_path):
    cuda.add("ampere", {"ampere/_C.so": with_kernels(extension(), "sm_80")})
    cuda.add("ptx", {"ptx/_C.so": with_kernels(extension(), "sm_80", "compute_80")})
    smi(tmp_path / "programs", "echo 'NVIDIA H100 80GB HBM3, 9.0, 580.65.06'")

    result = doctor(cuda, expect=4)

    assert result.json["misfits"] == ["ampere"]
    assert "no code for the GPU NVIDIA H100 80GB HBM3 (sm_90): it has sm_80" in result.stderr
    assert commands(result.of["ampere"])[0].startswith("TORCH_CUDA_ARCH_LIST=9.0 ")
    assert doctor(cuda, "--gpu", "12.0", expect=4).json["misfits"] == ["torch", "ampere"]
    assert doctor(cuda, "--gpu", "8.6,9.0").of["ampere"]["verdict"] == "risk"
    assert "not checked" in doctor(cuda, "--gpu", "none").json["report"]
    assert "not a GPU architecture" in doctor(cuda, "--gpu", "H100", expect=2).stderr
    smi(tmp_path / "programs", "echo 'Failed to initialize NVML'; exit 9")
    assert "not checked, since nvidia-smi" in doctor(cuda).json["report"]


@pytest.mark.parametrize(
    ("gpu", "runs", "does_not"),
    [
        ("8.6", "sm_80 sm_86 compute_75", "sm_75 sm_89 sm_90 compute_89 gfx90a"),
        ("8.7", "sm_87 compute_80", "sm_80 sm_86"),
        ("9.0", "sm_90 sm_90a compute_90a", "sm_89 sm_100"),
        ("10.3", "sm_100 sm_100f compute_100f compute_90", "sm_100a compute_90a sm_120"),
        ("12.0", "sm_120 compute_100", "sm_100 compute_100f sm_121"),
        ("gfx1101", "gfx1101 gfx11-generic amdgcnspirv", "gfx1100 gfx10-3-generic sm_80"),
    ],
)
def test_which_code_a_gpu_runs(gpu, runs, does_not):
    (found,) = gpus.named([gpu]).found
    assert all(found.architecture.runs([code]) for code in runs.split())
    assert not found.architecture.runs(does_not.split())


@given(st.integers(50, 129), st.integers(50, 129))
def test_ptx_runs_wherever_its_machine_code_does(built, device):
    found = gpus.named([f"sm_{device}"]).found[0].architecture
    assert found.runs([f"compute_{built}"]) >= found.runs([f"sm_{built}"])
    assert found.runs([f"sm_{device}"])
