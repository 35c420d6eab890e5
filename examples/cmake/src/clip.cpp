#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <algorithm>

namespace clip {

at::Tensor clip_cpu(const at::Tensor& x, double limit) {
  TORCH_CHECK(x.scalar_type() == at::kFloat, "x must be float32");
  TORCH_CHECK(limit >= 0, "limit must not be negative");
  at::Tensor result = x.clone(at::MemoryFormat::Contiguous);
  float* values = result.data_ptr<float>();
  const float bound = static_cast<float>(limit);
  for (int64_t i = 0; i < result.numel(); ++i) {
    values[i] = std::clamp(values[i], -bound, bound);
  }
  return result;
}

TORCH_LIBRARY(clip, library) { library.def("clip(Tensor x, float limit) -> Tensor"); }

TORCH_LIBRARY_IMPL(clip, CPU, library) { library.impl("clip", &clip_cpu); }

}  // namespace clip
