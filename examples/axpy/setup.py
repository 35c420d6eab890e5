import torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

if torch.version.cuda and CUDA_HOME:
    extension = CUDAExtension("axpy._C", ["csrc/axpy.cpp", "csrc/axpy_cuda.cu"])
else:
    extension = CppExtension("axpy._C", ["csrc/axpy.cpp"])

setup(ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
