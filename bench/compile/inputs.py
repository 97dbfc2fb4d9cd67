"""The PTX that the compile-time benchmark gives to both compilers."""

import re
from collections.abc import Collection

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
EMPTY_KERNEL = HEADER + ".visible .entry empty() { ret; }\n"

KERNEL_START = re.compile(r"^(?:\.\w+\s+)?\.entry\s+([\w$]+)[^{;]*([{;])", re.MULTILINE)
BRACE = re.compile(r"[{}]")


def end_of_body(text: str, start: int) -> int:
    depth = 1
    for brace in BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    raise ValueError("a kernel's body is never closed")


def keep_kernels(module: str, names: Collection[str]) -> str:
    """The module without its other kernels. Its functions and variables stay."""
    pieces = []
    position = 0
    while found := KERNEL_START.search(module, position):
        end = end_of_body(module, found.end()) if found[2] == "{" else found.end()
        pieces.append(module[position : end if found[1] in names else found.start()])
        position = end
    return "".join(pieces) + module[position:]


def architecture_of(module: str) -> str:
    found = re.search(r"^\.target\s+(sm_\w+)", module, re.MULTILINE)
    if found is None:
        raise ValueError("the module has no .target")
    return found[1]


def straight_step(step: int) -> str:
    """A load, some arithmetic that depends on the step before, and a store."""
    return f"""
    ld.global.f32 %f1, [%rd1+{step * 1024}];
    fma.rn.f32 %f0, %f0, %f1, 0f{0x3F800000 + step:08X};
    mov.b32 %r1, %f0;
    xor.b32 %r0, %r0, %r1;
    shf.l.wrap.b32 %r0, %r0, %r0, {step % 31 + 1};
    mad.lo.s32 %r0, %r0, {2 * step + 3}, %r2;
    st.global.u32 [%rd1+{step * 1024 + 512}], %r0;"""


def branching_step(step: int) -> str:
    """The same in a loop that each thread repeats its own number of times, if it enters it at all."""
    return f"""
    and.b32 %r3, %r0, 7;
    setp.eq.u32 %p0, %r3, 0;
    @%p0 bra skip{step};
again{step}:{straight_step(step)}
    sub.u32 %r3, %r3, 1;
    setp.ne.u32 %p0, %r3, 0;
    @%p0 bra again{step};
skip{step}:"""


def kernel(name: str, body: str) -> str:
    return f"""
.visible .entry {name}(.param .u64 data) {{
    .reg .pred %p<1>;
    .reg .b32 %r<4>;
    .reg .f32 %f<2>;
    .reg .b64 %rd<3>;
    ld.param.u64 %rd0, [data];
    cvta.to.global.u64 %rd0, %rd0;
    mov.u32 %r2, %tid.x;
    mul.wide.u32 %rd2, %r2, 4;
    add.s64 %rd1, %rd0, %rd2;
    mov.b32 %r0, %r2;
    mov.f32 %f0, 0f3F800000;{body}
    ret;
}}
"""


def many_kernels(count: int) -> str:
    return HEADER + "".join(kernel(f"k{n}", branching_step(n) + straight_step(n + 1)) for n in range(count))


def straight_kernel(steps: int) -> str:
    return HEADER + kernel("straight", "".join(map(straight_step, range(steps))))


def branching_kernel(steps: int) -> str:
    return HEADER + kernel("branching", "".join(map(branching_step, range(steps))))
