"""GPU architectures, from containers written here and, in the slow tests, by the real tools."""

import io
import re
import struct
import subprocess
import zlib

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from support import DEV_DIR, binaries
from support.device_code import bundle, fatbin
from torchship.core.errors import BadInputError
from torchship.environment import spec
from torchship.model.cell import Platform, Torch, Variant
from torchship.model.gpu import codes_for
from torchship.platforms.linux.binaries import read
from torchship.provision import conda_packages
from torchship.wheel.audit import audit
from torchship.wheelfile.contents import CorruptBinaryError

ROOM = 2048
CU130 = Variant.parse("cu130")


def compressed(data, version, method):
    stream = zstandard.compress(data) if method else zlib.compress(data)
    sizes = {
        1: struct.pack("<I", len(data)),
        2: struct.pack("<II", 24 + len(stream), len(data)),
        3: struct.pack("<QQ", 32 + len(stream), len(data)),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + bytes(8) + stream


@pytest.fixture(scope="module")
def holding():
    """A library whose section of that name holds these bytes, and then padding."""
    marker = b"\xa5" * ROOM
    names = (".nv_fatbin", ".hip_fatbin")
    made = {name: binaries.with_section(binaries.library(), name, marker) for name in names}
    return lambda content, name=".nv_fatbin": made[name].replace(marker, content.ljust(ROOM, b"\0"))


def listed(data):
    return read("_C.so", io.BytesIO(data)).gpu_architectures


cuda_names = st.from_regex(r"(sm|compute)_[1-9][0-9]{1,2}[af]?", fullmatch=True)


@given(st.lists(st.tuples(st.lists(cuda_names, max_size=4), st.integers(0, 16)), max_size=4))
def test_every_entry_of_every_fatbin_is_listed(holding, parts):
    content = b"".join(fatbin(*names) + bytes(padding) for names, padding in parts)
    assert listed(holding(content)) == {name for names, _ in parts for name in names}


@pytest.mark.parametrize("packing", [None, (2, 0), (2, 1), (3, 1)])
def test_rocm_bundles_are_listed(holding, packing):
    parts = [bundle("gfx90a:xnack-", "gfx942"), bundle("gfx11-generic")]
    content = bytes(40).join(compressed(each, *packing) if packing else each for each in parts)
    assert listed(holding(content, ".hip_fatbin")) == {"gfx90a", "gfx942", "gfx11-generic"}


def test_the_first_compressed_format_is_read(holding):
    assert listed(holding(compressed(bundle("gfx90a"), 1, 1), ".hip_fatbin")) == {"gfx90a"}


@settings(max_examples=400)
@given(seed=st.randoms(use_true_random=True))
def test_a_corrupt_container_gives_a_list_or_our_own_error(holding, seed):
    name, content = seed.choice(
        [
            (".nv_fatbin", fatbin("sm_80", "compute_90") * 2),
            (".hip_fatbin", bundle("gfx90a") * 2),
            (".hip_fatbin", compressed(bundle("gfx90a"), seed.randint(1, 3), seed.randint(0, 1))),
        ]
    )
    data = bytearray(content[: seed.choice([len(content), seed.randint(1, len(content))])])
    for _ in range(seed.randint(0, 4)):
        data[seed.randrange(len(data))] = seed.choice([0, 0xFF, seed.randrange(256)])
    try:
        assert len(listed(holding(bytes(data), name))) <= 4
    except CorruptBinaryError as error:
        assert re.search("fatbin|bundle|truncated", str(error))


def test_architectures_are_read_as_builds_spell_them():
    spellings = ["8.0;9.0a 12.0+PTX", "sm_75", "Ada", "gfx90a:xnack-"]
    assert set(codes_for(spellings)) == {
        *("sm_75", "sm_80", "sm_89", "sm_90a", "sm_120", "compute_89", "compute_120", "gfx90a")
    }
    with pytest.raises(BadInputError, match="'8' is not a GPU architecture"):
        codes_for(["8"])


def test_a_cuda_wheel_that_fell_back_to_the_cpu_is_refused(torchship, wheel):
    path = wheel({"demo/_C.so": binaries.library()})
    result = torchship("audit-wheel", path, "--variant", "cu126", expect=4)
    assert "cu126 wheel, but it holds no CUDA device code" in result.stderr
    torchship("audit-wheel", path, "--variant", "cu126", "--no-require-device-code")


@pytest.mark.parametrize("label", ["cu126", "pt213cu126", "cu130.torch2.13", "rocm7.2"])
def test_the_label_tells_the_variant(wheel, findings, label):
    (error,) = findings(wheel({"demo/_C.so": binaries.library()}, version=f"1.0+{label}"))
    assert "device code" in error


def test_a_pure_wheel_needs_no_device_code(wheel, findings):
    assert findings(wheel(tag="py3-none-any"), variant=CU130) == []


def test_a_bundled_library_s_kernels_do_not_count(wheel, findings, holding):
    files = {"demo/_C.so": binaries.library(), "demo.libs/libjpeg.so": holding(fatbin("sm_80"))}
    assert "no CUDA device code" in findings(wheel(files), variant=CU130)[0]


def test_the_record_says_which_architectures_were_asked_for(builder, findings, holding):
    raw = builder.raw({"demo/_C.so": holding(fatbin("sm_80", "sm_90"))})

    def errors(*asked):
        record = {"torch": Torch("2.13.0", CU130), "cuda_architectures": asked}
        return findings(builder.finish(raw, record=record))

    assert errors("8.0", "9.0") == []
    (error,) = errors("8.0", "8.6", "9.0+PTX")
    assert "no code for sm_86, compute_90; it has sm_80, sm_90" in error


@pytest.mark.parametrize(
    ("needed", "variant", "fits"),
    [
        ("libcudart.so.13", "cu130", True),
        ("libcudart.so.12", "cu130", False),
        ("libtorch_hip.so", "cu130", False),
        ("libc10_cuda.so", "cpu", False),
    ],
)
def test_libraries_must_be_of_the_variant(wheel, findings, needed, variant, fits):
    path = wheel({"demo/_C.so": binaries.library(needs=(needed,))})
    errors = findings(path, variant=Variant.parse(variant), require_device_code=False)
    assert [needed in each for each in errors] == ([] if fits else [True])


def tools(name, *packages):
    return conda_packages.ensure(
        spec.Spec(platform=Platform.host(), python=None, packages=packages), DEV_DIR / "envs" / name
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", ["-no-compress", "-Xfatbin=-compress-all", "--compress-mode=speed", "-rdc=true"]
)
def test_the_list_agrees_with_cuobjdump(tmp_path, wheel, flags):
    cuda = tools("nvcc", "cuda-nvcc", "cuda-cuobjdump", "cuda-version=13.0", "gxx_linux-64=13")
    (tmp_path / "a.cu").write_text("__global__ void a(float* x) { x[0] = 1; }")
    (tmp_path / "b.cu").write_text("__global__ void b(float* x) { x[0] = 2; }")

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=cuda.variables(), text=True)

    targets = ["compute_80,code=sm_80", "compute_90a,code=sm_90a"]
    targets += ["compute_120,code=[sm_120,compute_120]"]
    nvcc = ["nvcc", "-shared", "-Xcompiler=-fPIC", flags, "a.cu", "b.cu", "-o", "_C.so"]
    run(*nvcc, *(f"-gencode=arch={each}" for each in targets))
    theirs = set(re.findall(r"\.(sm_\w+)\.cubin", run("cuobjdump", "--list-elf", "_C.so")))
    ptx = re.findall(r"\.sm_(\w+)\.ptx", run("cuobjdump", "--list-ptx", "_C.so"))
    ours = audit(wheel({"demo/_C.so": (tmp_path / "_C.so").read_bytes()})).facts.architectures
    assert theirs == {"sm_80", "sm_90a", "sm_120"}
    assert set(ours) == theirs | {f"compute_{number}" for number in ptx}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--offload-compress"]])
def test_clang_s_own_rocm_bundles_are_read(tmp_path, flags):
    clang = tools("hip", "clang=20", "clang-tools=20", "lld=20")
    (tmp_path / "a.hip").write_text(
        'extern "C" __attribute__((global)) void a(float* x) { *x = 1; }'
    )
    command = ["clang", "-xhip", "-nogpulib", "-nogpuinc", "--cuda-device-only", "-c", "a.hip"]
    command += ["--offload-arch=gfx90a:xnack-", "--offload-arch=gfx1100", *flags, "-o", "bundle"]
    subprocess.run(command, cwd=tmp_path, env=clang.variables(), check=True)
    content = (tmp_path / "bundle").read_bytes()
    assert content.startswith(b"CCOB") == bool(flags)
    library = binaries.with_section(binaries.library(), ".hip_fatbin", (content + bytes(9)) * 2)
    assert listed(library) == {"gfx90a", "gfx1100"}
