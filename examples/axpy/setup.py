import torch
from setuptools import setup
from torch.utils import cpp_extension
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

# For ROCm, torch translates the same sources.
if (torch.version.cuda and cpp_extension.CUDA_HOME) or (
    torch.version.hip and cpp_extension.ROCM_HOME
):
    extension = CUDAExtension("axpy._C", ["csrc/axpy.cpp", "csrc/axpy_cuda.cu"])
else:
    extension = CppExtension("axpy._C", ["csrc/axpy.cpp"])

setup(ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
