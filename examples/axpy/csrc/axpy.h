#pragma once

// Far quicker to compile than torch/extension.h.
#include <ATen/core/Tensor.h>
#include <torch/library.h>

inline void check_operands(const at::Tensor& x, const at::Tensor& y) {
  TORCH_CHECK(x.sizes() == y.sizes(), "x and y must have the same shape");
  TORCH_CHECK(x.device() == y.device(), "x and y must be on the same device");
  TORCH_CHECK(x.scalar_type() == at::kFloat && y.scalar_type() == at::kFloat,
              "x and y must be float32");
}
