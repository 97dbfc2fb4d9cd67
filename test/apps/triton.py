# /// app
# conda = ["triton=3.6.0=cuda129*", "pytorch=2.10.0=cuda129*", "python=3.13", "numpy", "gcc", "cuda-cudart-dev"]
# kernels = ["scaled_sum", "row_softmax", "blocked_product"]
# ///
"""Triton's kernels, whose cubins come from its own ptxas, against PyTorch on the CPU."""

import os

import gpu
import torch

os.environ["TRITON_CACHE_DIR"] = os.path.abspath("triton-cache")
# Triton builds its launcher with cuda.h, which an activated environment would lead it to.
os.environ["CPATH"] = str(gpu.PREFIX / "targets/x86_64-linux/include")

import triton
import triton.language as tl

torch.manual_seed(0)


@triton.jit
def scaled_sum(x, y, result, count, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    inside = index < count
    tl.store(result + index, 2 * tl.load(x + index, inside) + tl.load(y + index, inside), inside)


@triton.jit
def row_softmax(rows, result, width, block: tl.constexpr):
    column = tl.arange(0, block)
    index = tl.program_id(0) * width + column
    row = tl.load(rows + index, column < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(result + index, weights / tl.sum(weights), column < width)


@triton.jit
def blocked_product(a, b, c, depth, width, block: tl.constexpr):
    steps = tl.arange(0, block)
    rows = tl.program_id(0) * block + steps[:, None]
    columns = tl.program_id(1) * block + steps[None, :]
    total = tl.zeros((block, block), c.dtype.element_ty)
    for start in range(0, depth, block):
        left = tl.load(a + rows * depth + start + steps[None, :])
        right = tl.load(b + (start + steps[:, None]) * width + columns)
        total += tl.dot(left, right)
    tl.store(c + rows * width + columns, total)


def element_wise():
    x, y = torch.randn(2, 3000)
    result = torch.empty(3000, device="cuda")
    scaled_sum[(3,)](x.cuda(), y.cuda(), result, 3000, 1024)
    torch.testing.assert_close(result.cpu(), 2 * x + y)


def softmax():
    rows = torch.randn(7, 300)
    result = torch.empty(7, 300, device="cuda")
    row_softmax[(7,)](rows.cuda(), result, 300, 512)
    torch.testing.assert_close(result.cpu(), rows.softmax(1))


def products():
    # Small whole numbers, so that every type's result is exact.
    a, b = torch.randint(-9, 10, (64, 128)), torch.randint(-9, 10, (128, 96))
    for kind in (torch.float16, torch.bfloat16, torch.float32, torch.int8):
        c = torch.empty(64, 96, device="cuda", dtype=torch.float32 if kind.is_floating_point else torch.int32)
        blocked_product[(2, 3)](a.to(kind).cuda(), b.to(kind).cuda(), c, 128, 96, 32)
        assert torch.equal(c.cpu().long(), a @ b), kind


gpu.check_all(element_wise, softmax, products)
