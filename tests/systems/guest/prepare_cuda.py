"""Under wine: prints the variables of a CUDA build with the toolkit that it is given."""

import json
import os
import sys
from pathlib import Path

from torchship import platforms
from torchship.compile_cache.model import ObjectStore
from torchship.model.cell import Compiler, Platform, Variant
from torchship.model.gpu import GpuArchitecture
from torchship.platforms.interfaces import BuildSite

here = Path(sys.prefix)
site = BuildSite(
    **dict.fromkeys(("prefix", "site_packages", "folder", "root", "project"), here),
    variables=os.environ,
    packages={},
    variant=Variant.parse(os.environ.get("VARIANT", "cu130")),
    architectures=GpuArchitecture.parse_list(["8.0"]),
    cuda_home=Path(sys.argv[1]),
    precompiled_header="auto",
    store=ObjectStore(local=here, lock_dir=here),
    cxx11_abi=True,
    torch="2.10.0",
)
print(json.dumps(platforms.toolchain(Platform.host(), Compiler("system")).prepare(site).variables))
