from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

# With a target, the compiler rejects unstable headers and anything newer than torch 2.10.
TORCH_2_10 = "0x020a000000000000"

setup(
    ext_modules=[
        CppExtension(
            "stable_clamp._C",
            ["csrc/clamp.cpp"],
            define_macros=[("TORCH_TARGET_VERSION", TORCH_2_10)],
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildExtension},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
