#include "axpy.h"

#include <Python.h>

namespace axpy {

at::Tensor axpy_cpu(double a, const at::Tensor& x, const at::Tensor& y) {
  check_operands(x, y);
  const at::Tensor input = x.contiguous();
  at::Tensor result = y.clone(at::MemoryFormat::Contiguous);
  const float* from = input.data_ptr<float>();
  float* to = result.data_ptr<float>();
  for (int64_t i = 0; i < result.numel(); ++i) {
    to[i] += static_cast<float>(a) * from[i];
  }
  return result;
}

TORCH_LIBRARY(axpy, library) { library.def("axpy(float a, Tensor x, Tensor y) -> Tensor"); }

TORCH_LIBRARY_IMPL(axpy, CPU, library) { library.impl("axpy", &axpy_cpu); }

}  // namespace axpy

// Importing this empty module runs the registrations above.
PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1, nullptr};
  return PyModule_Create(&definition);
}
