"""Writes a weak definition of every function in nvml.h, which says that it is not supported. Real ones replace them."""

import re
import sys
from pathlib import Path

# NVIDIA's library also has these.
UNDECLARED = ["nvmlGetBlacklistDeviceCount", "nvmlGetBlacklistDeviceInfoByIndex", "nvmlInternalGetExportTable"]

header, output = map(Path, sys.argv[1:])
names = {*re.findall(r"nvmlReturn_t\s+DECLDIR\s+(nvml\w+)", header.read_text()), *UNDECLARED}
lines = ["namespace cuvee::nvml { int unsupported(const char* name); }"]
for name in sorted(names):
    lines.append(f'extern "C" int {name}();')
    lines.append(f'extern "C" [[gnu::weak, gnu::visibility("default")]] int {name}() {{')
    lines.append(f'  return cuvee::nvml::unsupported("{name}");\n}}')
output.write_text("\n".join([*lines, ""]))
