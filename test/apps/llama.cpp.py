# /// app
# conda = ["llama.cpp=7700=cuda130*", "python=3.12", "gguf", "huggingface_hub", "safetensors", "ml_dtypes"]
# kernels = ["rms_norm_f32", "rope_norm"]
# ///
"""Runs SmolLM2-135M with every layer on the GPU, against llama.cpp's CPU back end.

Arguments choose among the formats and between the kinds of attention, as in `iq4_nl flash`. With `products`, it only
checks single products.
"""

import os
import re
import subprocess
import sys

import ggml_product
import gguf
import gguf_model
import gpu
import numpy as np

PROMPT = "Monday, Tuesday, Wednesday,"
PROSE = """\
The river rises in the mountains and flows south through a wide valley before it reaches the sea. In spring, when the
snow melts, the water is cold and fast, and the farmers who live along its banks move their animals to higher ground.
By the end of the summer it is so shallow that children can walk from one side to the other.
"""
# With 4-bit weights, the back ends round activations to 8 bits, so the smallest difference grows into noise at each
# token that is hard to guess. On 248 tokens of prose, the CPU's own two kinds of attention are 1.2% apart.
REFRAIN = "The river rises in the mountains and flows to the sea. " * 50

# The kernels that multiply the weights by one token and by a batch, and the text and options for the perplexity. These
# score the last 15 of 32 tokens, and the last 248 of 256.
FORMATS = {
    "f16": ("mul_mat_vec_f", "mul_mat_f", PROSE, "--ctx-size 32 --batch-size 16"),
    "iq4_nl": ("mul_mat_vec_q", "mul_mat_q", REFRAIN, "--ctx-size 132 --ppl-stride 248 --batch-size 256"),
}
ATTENTION = {"plain": ("off", "soft_max_f32"), "flash": ("on", "flash_attn_")}


def llama(program, *arguments, on_gpu=False):
    """Standard output, and the log."""
    environment = os.environ if on_gpu else os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)
    print(result.stderr, file=sys.stderr)
    result.check_returncode()
    assert not on_gpu or re.search(r"offloaded (\d+)/\1 layers to GPU", result.stderr)
    return result.stdout, result.stderr


def model(weights):
    path = gpu.PREFIX / f"smollm2-{weights}.gguf"
    if not path.exists():
        unfinished = path.with_suffix(f".{os.getpid()}")
        if weights == "f16":
            gguf_model.convert("HuggingFaceTB/SmolLM2-135M-Instruct", unfinished)
        else:
            llama("llama-quantize", model("f16"), unfinished, weights)
        unfinished.rename(path)
    return path


def generate(options, on_gpu=False):
    options = [*options, "--prompt", PROMPT, "--predict", "2", "--temp", "0", "--ctx-size", "256", "-no-cnv"]
    return llama("llama-completion", *options, on_gpu=on_gpu)[0].strip()


def perplexity(passage, options, on_gpu=False):
    output = llama("llama-perplexity", *options, "--prompt", passage, "--chunks", "1", on_gpu=on_gpu)[0]
    return float(re.search(r"\[1\]([\d.]+)", output)[1])


def check_product(kind, tokens):
    """Rounding to 8 bits leaves these activations as they are, so there is no noise to hide a fault."""
    random = np.random.default_rng(tokens)
    weights = ggml_product.quantise(random.standard_normal((70, 512), np.float32), kind)
    activations = random.integers(-100, 100, (tokens, 512)).astype(np.float32)
    activations[:, ::32] = 127
    with gpu.running("mul_mat_q" if tokens > 8 else "mul_mat_vec_q"):
        actual = ggml_product.multiply(weights, kind, activations)
    expected = activations @ gguf.dequantize(weights, kind).astype(float).T
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    print(f"{kind.name} by {tokens} tokens: within {error:.1e} on the GPU")
    # The batched kernel keeps Q4_K's products of two scales in f16.
    assert error < (2e-3 if kind.name == "Q4_K" and tokens > 8 else 1e-5)


def check(weights, attention):
    token_kernel, batch_kernel, passage, scoring = FORMATS[weights]
    flash, attention_kernel = ATTENTION[attention]
    options = ["--model", model(weights), "--flash-attn", flash, "--gpu-layers", "99", "--threads", "1"]
    options += ["--no-warmup", "--fit", "off"]

    # With these, build 7700 fuses a product so that it overwrites its own input. Its builds from April 2026 do not.
    os.environ.pop("GGML_CUDA_DISABLE_FUSION", None)
    if (weights, attention) == ("f16", "flash"):
        os.environ["GGML_CUDA_DISABLE_FUSION"] = "1"

    with gpu.running(token_kernel, attention_kernel):
        text = generate(options, on_gpu=True)
    expected_text = generate(options)
    print(f"{weights}, {attention}: {text!r} on the GPU, {expected_text!r} on the CPU")
    assert text == expected_text and len(text) > len(PROMPT)

    options += scoring.split()
    with gpu.running(batch_kernel, attention_kernel):
        actual = perplexity(passage, options, on_gpu=True)
    expected = perplexity(passage, options)
    print(f"{weights}, {attention}: perplexity {actual} on the GPU, {expected} on the CPU")
    assert abs(actual / expected - 1) < 0.01


assert set(sys.argv[1:]) <= {*FORMATS, *ATTENTION, "products"}, __doc__
if "products" in sys.argv or not sys.argv[1:]:
    for name in "Q4_0", "IQ4_NL", "Q4_K", "Q6_K", "Q8_0":
        for tokens in 1, 6, 40:
            check_product(gguf.GGMLQuantizationType[name], tokens)
if sys.argv[1:] == ["products"]:
    sys.exit()
for weights in [name for name in FORMATS if name in sys.argv] or FORMATS:
    for attention in [name for name in ATTENTION if name in sys.argv] or ATTENTION:
        check(weights, attention)
