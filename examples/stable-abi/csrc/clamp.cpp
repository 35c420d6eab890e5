#include <Python.h>

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>
#include <torch/headeronly/core/ScalarType.h>

#include <algorithm>

namespace {

using torch::stable::Tensor;

Tensor clamp(const Tensor& input, double low, double high) {
  STD_TORCH_CHECK(
      input.scalar_type() == torch::headeronly::ScalarType::Float, "clamp takes float32");
  STD_TORCH_CHECK(low <= high, "clamp needs low <= high");
  const Tensor source = torch::stable::contiguous(input);
  Tensor result = torch::stable::empty_like(source);
  const float* values = source.const_data_ptr<float>();
  std::transform(values, values + source.numel(), result.mutable_data_ptr<float>(), [&](float x) {
    return std::clamp<float>(x, low, high);
  });
  return result;
}

}  // namespace

STABLE_TORCH_LIBRARY(stable_clamp, library) {
  library.def("clamp(Tensor input, float low, float high) -> Tensor");
}

STABLE_TORCH_LIBRARY_IMPL(stable_clamp, CPU, library) {
  library.impl("clamp", TORCH_BOX(&clamp));
}

// The module is empty. Importing it loads this library, which registers the operator.
PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
  return PyModuleDef_Init(&definition);
}
