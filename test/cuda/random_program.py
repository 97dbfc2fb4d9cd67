"""Writes a random program in the terms of random_kernels.h: loops, divergence, pointers, calls and mixed types.

Expressions have no side effects, every loop is bounded and every index is masked, so a program has one right result.
"""

import random
from contextlib import contextmanager

INTEGERS = ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
REALS = ["f32", "f64"]
TYPES = [*INTEGERS, *REALS, "i32", "u32", "f32"]
ARITHMETIC = ["add", "add", "subtract", "multiply", "multiply", "divide", "smaller", "larger"]
INTEGER_ARITHMETIC = ["modulo", "shift_left", "shift_right", "rotate", "multiply_high"]
QUAD_FIELDS = {"u32": "x", "f32": "z", "i16": "w"}


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.name = f"Seed{seed}"
        self.lines = []
        self.depth = 0
        self.loops = 0
        self.names = 0
        self.values = []  # (type, expression) of the read-only variables in scope
        self.pointers = []  # (type, name) of the pointers to one value in scope
        self.calls = []  # a function that writes a call, for each function so far
        self.early_return = "return;"
        # Using few spaces lets a compiler keep local memory in registers and know each pointer's space.
        self.spaces = self.random.sample(["m.global", "m.shared", "m.local"], self.random.randint(1, 3))

        with self.block(f"struct {self.name}", "};"):
            for _ in range(self.random.randint(0, 2)):
                self.helper()
            for half in ("first", "second"):
                with self.block(f"static INLINE void {half}(Variables& v, const Memory& m)"):
                    self.body(f"p = {self.pick(self.spaces)}", self.random.randint(3, 8))

    def __str__(self):
        return "\n".join(self.lines)

    def pick(self, choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def fresh(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def emit(self, line):
        self.lines.append("  " * self.depth + line)

    @contextmanager
    def block(self, head, tail="}", *, loop=False):
        self.emit(head + " {")
        outer = list(self.values), list(self.pointers), self.depth, self.loops
        self.depth += 1
        self.loops += loop
        yield
        self.values, self.pointers, self.depth, self.loops = outer
        self.emit(tail)

    # Expressions.

    def constant(self, type_):
        if type_ in REALS:
            value = self.pick([0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, 1e-40, 1e30, self.random.uniform(-100, 100)])
            return f"{type_}({value!r})"
        power = 1 << self.random.randrange(int(type_[1:]))
        value = self.pick([self.random.randrange(12), -1, power, power - 1, self.random.getrandbits(64)])
        return f"{type_}({value % 2**64:#x}ULL)"

    def index(self, size):
        return str(self.random.randrange(size)) if self.chance(0.5) else f"{self.expression('u32', 0)} % {size}"

    def cells(self):
        return self.pick([*self.spaces, "p"])

    def place(self, type_, *, to_read=False):
        pointers = [name for pointee, name in self.pointers if pointee == type_]
        if pointers and self.chance(0.4):
            return "*" + self.pick(pointers)
        if self.chance(0.65):
            return f"v.{type_}{self.pick('ab')}"
        cells = "m.constant" if to_read and self.chance(0.2) else self.cells()
        if type_ in QUAD_FIELDS and self.chance(0.25):
            return f"{cells}->quads[{self.index(2)}].{QUAD_FIELDS[type_]}"
        return f"{cells}->{type_}s[{self.index(4)}]"

    def leaf(self, type_):
        if self.chance(0.2):
            return self.constant(type_)
        if self.chance(0.25):
            source, value = self.pick([("u32", "m.thread"), ("u32", "m.uniform"), *self.values, *self.values])
            return value if source == type_ else f"op::convert<{type_}>({value})"
        return self.place(type_, to_read=True)

    def expression(self, type_, depth=2):
        if depth == 0 or self.chance(0.1):
            return self.leaf(type_)

        def operand(of=type_):
            return self.expression(of, depth - 1)

        forms = [
            lambda: f"op::{self.pick(ARITHMETIC)}<{type_}>({operand()}, {operand()})",
            lambda: f"op::{self.pick(ARITHMETIC)}<{type_}>({operand()}, {operand()})",
            lambda: f"op::convert<{type_}>({operand(self.pick(TYPES))})",
            lambda: f"{type_}({self.condition(depth - 1)} ? {operand()} : {operand()})",
        ]
        if type_ in REALS:
            suffix = "f" if type_ == "f32" else ""
            functions = ["fabs", "sqrt", "floor", "ceil" if suffix else "op::ceiling", "trunc", "rint"]
            forms += [
                lambda: f"{self.pick(functions)}{suffix}({operand()})",
                lambda: self.pick([f"fma{suffix}({operand()}, {operand()}, {operand()})", f"(-{operand()})"]),
            ]
        else:
            forms += [
                lambda: f"op::{self.pick(INTEGER_ARITHMETIC)}<{type_}>({operand()}, {operand()})",
                lambda: f"{type_}({operand()} {self.pick(['&', '|', '^', '^', '& ~'])} {operand()})",
                lambda: f"{type_}({self.pick([f'op::bits({operand(self.pick(TYPES))})', self.condition(depth - 1)])})",
            ]
        return self.pick(forms)()

    def condition(self, depth=1):
        if depth > 0 and self.chance(0.25):
            return f"({self.condition(depth - 1)} {self.pick(['&&', '||', '!='])} !{self.condition(depth - 1)})"
        if self.chance(0.25):
            return f"(({self.pick(['m.thread', 'm.thread', 'm.uniform'])} & {self.random.randint(1, 63)}) != 0)"
        type_ = self.pick(TYPES)
        comparison = self.pick(["<", "<", "<=", ">", ">=", "==", "!="])
        return f"({self.place(type_, to_read=True)} {comparison} {self.expression(type_, depth)})"

    # Statements.

    def body(self, pointer, count):
        self.emit(f"Cells* {pointer};")
        self.statements(count)

    def statements(self, count=None):
        for _ in range(count or self.random.randint(1, 3)):
            kinds = [self.assign] * 6 + [self.declare, self.point, self.repoint, self.copy_quad, self.count]
            kinds += self.calls * 2
            if self.depth < 5:
                kinds += [self.branch, self.branch, self.switch]
            if self.depth < 5 and self.loops < 2:
                kinds += [self.counted_loop, self.open_loop, self.pointer_loop]
            if self.depth > 2:
                kinds += [self.leave] * (1 + 2 * self.loops)
            self.pick(kinds)()

    def assign(self):
        type_ = self.pick(TYPES)
        place, value = self.place(type_), self.expression(type_, self.random.randint(1, 3))
        # Adding keeps earlier results visible at the end.
        self.emit(f"{place} = op::add<{type_}>({place}, {value});" if self.chance(0.5) else f"{place} = {value};")

    def declare(self):
        type_, name = self.pick(TYPES), self.fresh("value")
        self.emit(f"const {type_} {name} = {self.expression(type_)};")
        self.values.append((type_, name))

    def point(self):
        type_, name = self.pick(TYPES), self.fresh("pointer")
        self.emit(f"{type_}* {name} = {self.condition()} ? &{self.place(type_)} : &{self.place(type_)};")
        self.pointers.append((type_, name))
        self.emit(f"*{name} = {self.expression(type_)};")

    def repoint(self):
        self.emit(f"if {self.condition()} p = {self.pick(self.spaces)};")

    def copy_quad(self):
        source = self.pick([self.cells(), "m.constant"])
        self.emit(f"{self.cells()}->quads[{self.index(2)}] = {source}->quads[{self.index(2)}];")

    def count(self):
        self.emit(f"m.count({self.expression('u32', 0)}, {self.expression('u32', 1)});")

    def leave(self):
        ways = [self.early_return, *["break;", "break;", "continue;", "continue;"] * (self.loops > 0)]
        self.emit(f"if {self.condition()} {self.pick(ways)}")

    def branch(self):
        with self.block(f"if {self.condition()}"):
            self.statements()
        if self.chance(0.5):
            with self.block("else"):
                self.statements()

    def switch(self):
        with self.block(f"switch ({self.expression('u32', 1)} % 8)"):
            for label in self.random.sample([*(f"case {n}" for n in range(8)), "default"], self.random.randint(2, 5)):
                with self.block(f"{label}:", self.pick(["} break;", "} break;", "}"])):
                    self.statements(1)

    def maybe_unroll(self):
        if self.chance(0.6):
            self.emit(f"UNROLL({self.pick([1, 1, 1, 2])})")

    def counted_loop(self):
        counter, end = self.fresh("step"), self.fresh("end")
        bound = self.pick([str(self.random.randint(2, 5)), f"{self.expression('u32', 1)} % 7", "m.uniform % 5 + 1"])
        self.maybe_unroll()
        with self.block(f"for (i32 {counter} = 0, {end} = {bound}; {counter} < {end}; ++{counter})", loop=True):
            self.values.append(("i32", counter))
            self.statements()

    def open_loop(self):
        fuel = self.fresh("fuel")
        self.emit(f"u32 {fuel} = {self.random.randint(2, 9)};")
        self.emit("UNROLL(1)")
        with self.block("do", f"}} while (--{fuel} != 0 && {self.condition()});", loop=True):
            self.values.append(("u32", fuel))
            self.statements()

    def pointer_loop(self):
        type_, name, end = self.pick(TYPES), self.fresh("next"), self.fresh("end")
        array = f"{self.cells()}->{type_}s"
        head = f"for ({type_} *{name} = {array} + {self.index(4)}, *{end} = {array} + 4; {name} != {end}; ++{name})"
        self.maybe_unroll()
        with self.block(head, loop=True):
            self.pointers.append((type_, name))
            self.emit(f"*{name} = op::add<{type_}>(*{name}, {self.expression(type_)});")
            self.statements()

    # Functions.

    def helper(self):
        name, scalar, pointee = self.fresh("helper"), self.pick(TYPES), self.pick(TYPES)
        parameters = f"Variables& v, const Memory& m, Cells* cells, {scalar} scalar, Pair pair, {pointee}* pointer"
        with self.block(f"static {self.pick(['INLINE', 'OUTLINE', 'OUTLINE'])} Pair {name}({parameters})"):
            self.values += [(scalar, "scalar"), ("i8", "pair.small"), ("f64", "pair.real"), ("u16", "pair.medium")]
            self.pointers.append((pointee, "pointer"))
            self.early_return = "return pair;"
            self.body("p = cells", self.random.randint(1, 3))
            self.early_return = "return;"
            self.emit(f"return {self.pair()};")

        def call():
            result = self.fresh("result")
            arguments = f"v, m, {self.cells()}, {self.expression(scalar, 1)}, {self.pair()}, &{self.place(pointee)}"
            self.emit(f"const Pair {result} = {name}({arguments});")
            self.emit(f"v.f64b = {result}.real, v.i8b ^= {result}.small, v.u16b ^= {result}.medium;")

        self.calls.append(call)

    def pair(self):
        return f"Pair{{{', '.join(f'{type_}({self.expression(type_, 1)})' for type_ in ('i8', 'f64', 'u16'))}}}"


def source(seeds):
    """A CUDA file that runs these seeds' programs on the GPU and on the host, and compares them."""
    programs = [Program(seed) for seed in seeds]
    calls = [f"  harness::compare<{program.name}>({seed});" for seed, program in zip(seeds, programs, strict=True)]
    main = "\n".join(["int main() {", *calls, "  return check::summary();", "}"])
    return "\n\n".join(['#include "random_kernels.h"', *map(str, programs), main]) + "\n"
