#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include "axpy.h"

namespace axpy {

constexpr int kThreads = 256;

__global__ void axpy_kernel(float a, const float* x, float* y, int64_t count) {
  const int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}

at::Tensor axpy_cuda(double a, const at::Tensor& x, const at::Tensor& y) {
  check_operands(x, y);
  const c10::cuda::CUDAGuard guard(x.device());
  const at::Tensor input = x.contiguous();
  at::Tensor result = y.clone(at::MemoryFormat::Contiguous);
  const int64_t count = result.numel();
  if (count == 0) return result;
  axpy_kernel<<<(count + kThreads - 1) / kThreads, kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      static_cast<float>(a), input.data_ptr<float>(), result.data_ptr<float>(), count);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return result;
}

TORCH_LIBRARY_IMPL(axpy, CUDA, library) { library.impl("axpy", &axpy_cuda); }

}  // namespace axpy
