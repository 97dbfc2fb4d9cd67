"""Describes the functions' parameters, and cuda.h's types behind them, in the tables of api/signatures.h."""

import re

ALIAS = re.compile(r"typedef\s+([\w\s*]+?)\s*\b(\w+)\s*;")
COMPOUND = re.compile(r"typedef\s+(enum|struct|union)\s*\w*\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}\s*(\w+)\s*;")
FIELD = re.compile(r"([\w\s*]+?)\s*\b(\w+)")
# C does not tell these from pointers to one result: arrays, and places that only a failure fills in.
NOT_ONE_VALUE = re.compile(
    r"dependencies|depend\w+(Nodes|Data)|from|to|nodes|rootNodes|edgeData|functions|kernels|dptrs|dsts|srcs|sizes|"
    r"\w+(List|Idxs|Locs|Sizes|Values)|params?Array|\w*[oO]ptions|attributes|attrs|capabilities|operations|data|extra|"
    r"pBorderColor|buffer|logBuffer|luid|failIdx|errorIndex|\w*ErrorNode\w*"
)
FORMS = {
    "int": "signed_number",
    "long long": "signed_number",
    "size_t": "number",
    "uint32_t": "number",
    "uint64_t": "number",
    "float": "real",
    "const char*": "text",
}

Parameters = list[tuple[str, str]]  # each one's type and name


class Tables:
    def __init__(self, cuda_h: str) -> None:
        code = re.sub(r"/\*.*?\*/|//[^\n]*|^\s*#[^\n]*", "", cuda_h, flags=re.DOTALL | re.MULTILINE)
        self.aliases = {name: plain(target) for target, name in ALIAS.findall(code)}
        self.compounds = {name: (kind, body) for kind, body, name in COMPOUND.findall(code)}
        self.callbacks = set(re.findall(r"\(\s*(?:CUDA_CB\s*)?\*\s*(\w+)\s*\)", code))
        self.names: dict[str, int] = {}
        self.names_size = 0
        self.types: dict[str, int] = {}
        self.members: list[str] = []
        self.known: dict[str, int] = {}

    def name(self, text: str) -> int:
        if text not in self.names:
            self.names[text] = self.names_size
            self.names_size += len(text) + 1
        return self.names[text]

    def add_type(self, form: str, size: str, first: int = 0, count: int = 0) -> int:
        return self.types.setdefault(f"{{Form::{form}, {size}, {first}, {count}}}", len(self.types))

    def add_members(self, members: list[tuple[str, int, str]]) -> tuple[int, int]:
        self.members += [f"{{{self.name(name)}, {kind}, {value}}}" for name, kind, value in members]
        return len(self.members) - len(members), len(members)

    def value_type(self, kind: str) -> int:
        if kind not in self.known:
            self.known[kind] = self.describe(kind)
        return self.known[kind]

    def describe(self, kind: str) -> int:
        size = f"sizeof({kind})"
        if kind in ("CUfunction", "CUkernel"):
            return self.add_type("kernel", size)
        if kind in FORMS:
            return self.add_type(FORMS[kind], size)
        if kind.endswith("*") or kind.startswith("CUdeviceptr"):
            return self.add_type("address", size)
        if kind.startswith("unsigned"):
            return self.add_type("number", size)
        if kind in self.compounds:
            return self.compound(kind, *self.compounds[kind])
        if kind in self.aliases:
            return self.value_type(self.aliases[kind])
        return self.add_type("address" if kind in self.callbacks else "opaque", size)

    def compound(self, kind: str, keyword: str, body: str) -> int:
        size = f"sizeof({kind})"
        if keyword == "enum":
            names = re.findall(r"(?:^|,)\s*(\w+)", body)
            return self.add_type("enumeration", size, *self.add_members([(n, 0, f"int({n})") for n in names]))
        while "{" in body:
            body = re.sub(r"\{[^{}]*\}", "?", body)
        members = []
        for declaration in filter(None, map(str.strip, body.split(";"))) if keyword == "struct" else []:
            if "reserved" in declaration:
                continue
            if field := FIELD.fullmatch(declaration):
                members.append((field[2], self.value_type(plain(field[1])), f"offsetof({kind}, {field[2]})"))
            elif nested := re.search(r"\?\s*(\w+)$", declaration):
                members.append((nested[1], self.add_type("opaque", "0"), "0"))
        return self.add_type("structure" if members else "opaque", size, *self.add_members(members))

    def parameter_type(self, kind: str, name: str) -> int:
        target = kind.removesuffix("*")
        if name == "kernelParams":
            return self.add_type("kernel_arguments", "sizeof(void*)")
        if "flags" in name.lower() and kind.startswith(("unsigned", "cuuint")) and kind == target:
            return self.add_type("address", f"sizeof({kind})")
        is_array = NOT_ONE_VALUE.fullmatch(name) or "CUmemAccessDesc" in kind
        if is_array or kind in (target, "const char*", "void*", "const void*"):
            return self.value_type(kind)
        if kind == "char*":
            return self.add_type("text_output", "sizeof(char*)")
        if target.startswith("const ") and not target.endswith("*"):
            return self.add_type("input", "sizeof(void*)", self.value_type(target.removeprefix("const ")))
        return self.add_type("output", "sizeof(void*)", self.value_type(target))


def plain(kind: str) -> str:
    return re.sub(r" ?\* ?", "*", " ".join(kind.split()))


def source(cuda_h: str, functions: dict[str, Parameters]) -> str:
    tables = Tables(cuda_h)
    rows = []
    for symbol, parameters in functions.items():
        members = [(name, tables.parameter_type(plain(kind), name), "0") for kind, name in parameters]
        first, count = tables.add_members(members)
        rows.append(f"{{{tables.name(symbol)}, {first}, {count}}}")
    lines = ['#include "libcuda-impl/api/signatures.h"', "namespace cuvee::api::signatures {"]
    lines += ["const char kNames[] =", *(f'"{name}\\0"' for name in tables.names), ";"]
    lines += ["const Type kTypes[] = {", ",\n".join(tables.types), "};"]
    lines += ["const Member kMembers[] = {", ",\n".join(tables.members), "};"]
    lines += ["static const Signature kFunctions[] = {", ",\n".join(rows), "};"]
    return "\n".join([*lines, "std::span<const Signature> functions() { return kFunctions; }", "}", ""])
