# /// app
# conda = ["pytorch=2.10.0=cuda129*", "python=3.13", "numpy"]
# kernels = ["gemm", "elementwise_kernel", "layer_norm", "softmax", "reduce_kernel"]
# ///
"""Forward and backward passes on the GPU, against the same on the CPU."""

import copy
import unittest

import gpu
import torch
from torch import nn

torch.manual_seed(0)
torch.set_num_threads(1)


def results(model, device, forward, *inputs):
    """The output, the loss, every gradient, and every parameter after a step."""
    model = copy.deepcopy(model).to(device)
    output, loss = forward(model, *(tensor.to(device) for tensor in inputs))
    loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9).step()
    tensors = {"output": output, "loss": loss}
    for name, parameter in model.named_parameters():
        tensors |= {name: parameter, f"gradient of {name}": parameter.grad}
    return {name: tensor.detach().cpu() for name, tensor in tensors.items()}


def same(model, forward, *inputs, kernels):
    with gpu.running(*kernels):
        actual = results(model, "cuda", forward, *inputs)
    torch.testing.assert_close(actual, results(model, "cpu", forward, *inputs), rtol=1e-4, atol=1e-5)


def mlp():
    def classify(model, features, labels):
        scores = model(features)
        return scores, nn.functional.cross_entropy(scores, labels)

    model = nn.Sequential(nn.Linear(20, 48), nn.ReLU(), nn.Linear(48, 33), nn.Tanh(), nn.Linear(33, 10))
    same(model, classify, torch.randn(17, 20), torch.randint(10, (17,)), kernels=["gemm", "nll_loss_backward"])


def transformer():
    def predict(model, tokens, wanted, mask):
        output = model[1](model[0](tokens), src_mask=mask, is_causal=True)
        return output, nn.functional.mse_loss(output, wanted)

    block = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, activation="gelu", batch_first=True)
    model = nn.ModuleList([nn.Embedding(50, 32), block])
    inputs = torch.randint(50, (2, 12)), torch.randn(2, 12, 32), nn.Transformer.generate_square_subsequent_mask(12)
    same(model, predict, *inputs, kernels=["gemm", "layer_norm", "Gelu"])


def convolutions():
    def classify(model, images, labels):
        scores = model(images).mean((2, 3))
        return scores, nn.functional.cross_entropy(scores, labels)

    torch.backends.cudnn.allow_tf32 = False
    model = nn.Sequential(nn.Conv2d(3, 8, 3, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2))
    same(model, classify, torch.randn(2, 3, 12, 12), torch.randint(8, (2,)), kernels=["max_pool_backward"])


def half_precision():
    layer, features = nn.Linear(40, 24), torch.randn(9, 40)
    expected = layer(features)
    for kind, tolerance in (torch.float16, 4e-3), (torch.bfloat16, 3e-2):
        with torch.autocast("cuda", kind):
            actual = layer.cuda()(features.cuda())
        assert actual.dtype == kind
        torch.testing.assert_close(actual.cpu().float(), expected, rtol=0, atol=tolerance)


def compiled_at_run_time():
    values = torch.rand(100) + 0.5
    torch.testing.assert_close(torch.lgamma(values.cuda()).cpu(), torch.lgamma(values))


def out_of_memory():
    with unittest.TestCase().assertRaises(torch.OutOfMemoryError):
        torch.empty(1 << 38, device="cuda")
    assert torch.ones(3, device="cuda").tolist() == [1, 1, 1]


gpu.check_all(mlp, transformer, convolutions, half_precision, compiled_at_run_time, out_of_memory)
