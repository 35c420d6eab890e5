import tomllib
import zipfile

import pytest

from maintenance import torch_tables
from support import projects, servers

SHIM = """\
// AOTI_TORCH_EXPORT int torch_in_a_comment();
#define DECLARE(name) \\
  AOTI_TORCH_EXPORT int torch_in_a_macro(name)
AOTI_TORCH_EXPORT int torch_old(void (*torch_argument)(int));
AOTI_TORCH_EXPORT const char*
aoti_torch_new(int a);
"""
CUDA = '# Kept.\n\n[[toolkit]]\nsince = "13.0"\ngcc = 15\nx86_64 = ["7.5"]\naarch64 = ["8.0"]\n'


@pytest.fixture
def refresh(tmp_path, serve, monkeypatch):
    monkeypatch.setenv("TORCHSHIP_CACHE_DIR", str(tmp_path / "cache"))
    tables = {torch_tables.STABLE_ABI: '"2.9" = "torch_old"\n', torch_tables.CUDA: CUDA}
    projects.write(tmp_path, tables)

    def run(shim):
        folder = tmp_path / "index/torch"
        folder.mkdir(parents=True, exist_ok=True)
        names = [
            f"torch-{version}-cp312-cp312-manylinux_2_28_{machine}.whl"
            for version in ("2.8.0", "2.9.0", "2.10.0", "2.11.0rc1")
            for machine in ("x86_64", "aarch64")
        ]
        for name in names:
            with zipfile.ZipFile(folder / name, "w") as wheel:
                wheel.writestr("torch/include/torch/csrc/stable/c/shim.h", shim)
                wheel.writestr("torch/version.py", "cuda: Optional[str] = '14.1'\n")
                wheel.writestr("torch/include/ATen/cuda/CUDAConfig.h", "code=sm_120;code=sm_90")
        (folder / "index.html").write_text("".join(f'<a href="{n}">{n}</a>' for n in names))
        return torch_tables.refresh(tmp_path, serve(servers.folder(tmp_path / "index")).url)

    return run


def test_a_new_release_adds_its_functions_and_its_cuda_once(refresh, tmp_path):
    assert "CUDA 14.1 is new" in "\n".join(refresh(SHIM))
    assert refresh(SHIM) == []
    functions = tomllib.loads((tmp_path / torch_tables.STABLE_ABI).read_text())
    assert functions == {"2.9": "torch_old", "2.10": "aoti_torch_new\n"}
    cuda, gpus = (tmp_path / torch_tables.CUDA).read_text(), ["9.0", "12.0+PTX"]
    assert cuda.startswith(CUDA)
    added = {"since": "14.1", "gcc": 15, "x86_64": gpus, "aarch64": gpus}
    assert tomllib.loads(cuda)["toolkit"][1:] == [added]


def test_headers_that_declare_nothing_are_no_empty_release(refresh):
    with pytest.raises(SystemExit, match="declares no stable function"):
        refresh("")
