// /// app
// conda = ["libtorch=2.10.0=cuda130*"]
// nvcc = ["-O0", "--cudart=none", "-Xlinker=--no-as-needed,--allow-shlib-undefined,-ltorch,-ltorch_cpu,-lc10"]
// kernels = ["gemm", "nll_loss_backward", "layer_norm", "Gelu", "fmha_cutlassF", "fmha_cutlassB"]
// ///
// PyTorch's CUDA 13 build, through its C++ interface: forward and backward passes, against the same on the CPU.

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/allclose.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#undef CHECK
#include "cuda/check.h"

namespace {

// The tensors of one pass. Each is made on the CPU from the same seed, whichever device it is for.
class Pass {
 public:
  explicit Pass(at::Device device) : device_(device) { at::manual_seed(0); }

  at::Tensor values(at::IntArrayRef shape) const { return at::randn(shape).to(device_); }
  at::Tensor labels(int count, at::IntArrayRef shape) const { return at::randint(count, shape, at::kLong).to(device_); }

  at::Tensor parameter(at::IntArrayRef shape, double scale = 1) {
    return parameters_.emplace_back((at::randn(shape) * scale).to(device_).requires_grad_());
  }
  at::Tensor linear(const at::Tensor& input, int width) {
    const at::Tensor weights = parameter({width, input.size(-1)}, 1 / std::sqrt(input.size(-1)));
    return at::linear(input, weights, parameter({width}, 0.1));
  }
  at::Tensor normalise(const at::Tensor& input) {
    const at::Tensor weights = parameter({input.size(-1)});
    return at::layer_norm(input, {input.size(-1)}, weights, parameter({input.size(-1)}));
  }

  // The output, the loss and every gradient.
  std::vector<at::Tensor> results(const at::Tensor& output, const at::Tensor& loss) const {
    loss.backward();
    std::vector<at::Tensor> all{output.cpu(), loss.cpu()};
    for (const at::Tensor& parameter : parameters_) all.push_back(parameter.grad().cpu());
    return all;
  }

 private:
  at::Device device_;
  std::vector<at::Tensor> parameters_;
};

std::vector<at::Tensor> mlp(Pass pass) {
  const at::Tensor scores = pass.linear(pass.linear(pass.linear(pass.values({17, 20}), 48).relu(), 33).tanh(), 10);
  return pass.results(scores, at::cross_entropy_loss(scores, pass.labels(10, {17})));
}

std::vector<at::Tensor> transformer(Pass pass) {
  constexpr int kBatch = 2, kTokens = 12, kWidth = 32, kHeads = 4;
  const at::Tensor table = pass.parameter({50, kWidth});
  at::Tensor x = at::embedding(table, pass.labels(50, {kBatch, kTokens}));
  const auto heads = pass.linear(x, 3 * kWidth).view({kBatch, kTokens, 3, kHeads, -1}).transpose(1, 3).unbind(2);
  const at::Tensor attended = at::scaled_dot_product_attention(heads[0], heads[1], heads[2], {}, 0, /*is_causal=*/true);
  x = pass.normalise(x + pass.linear(attended.transpose(1, 2).flatten(2), kWidth));
  x = pass.normalise(x + pass.linear(at::gelu(pass.linear(x, 64)), kWidth));
  return pass.results(x, at::mse_loss(x, pass.values(x.sizes())));
}

}  // namespace

int main() {
  for (const auto model : {mlp, transformer}) {
    const std::vector<at::Tensor> expected = model(Pass(at::kCPU));
    const std::vector<at::Tensor> actual = model(Pass(at::kCUDA));
    for (std::size_t index = 0; index < expected.size(); ++index) {
      CHECK(at::allclose(actual[index], expected[index], 1e-4, 1e-5));
    }
  }
  return check::summary();
}
