#include "gpu-sim/kfd/kernel_name.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <optional>

namespace cuvee::sim {
namespace {

// Any kernel can overwrite the image, so nothing in it is trusted.
template <class T>
std::optional<T> read(std::string_view image, std::uint64_t offset) {
  if (offset > image.size() || image.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, image.data() + offset, sizeof value);
  return value;
}

std::optional<std::uint64_t> find_dynamic_section(std::string_view image) {
  const auto header = read<Elf64_Ehdr>(image, 0);
  if (!header || !image.starts_with(ELFMAG)) return std::nullopt;
  for (std::uint64_t index = 0; index < header->e_phnum; ++index) {
    const auto segment = read<Elf64_Phdr>(image, header->e_phoff + index * sizeof(Elf64_Phdr));
    if (segment && segment->p_type == PT_DYNAMIC) return segment->p_vaddr;
  }
  return std::nullopt;
}

std::optional<std::string_view> find_descriptor_symbol(std::string_view image, std::uint64_t descriptor_offset) {
  const auto dynamic = find_dynamic_section(image);
  if (!dynamic) return std::nullopt;
  std::uint64_t symbols = 0, names = 0;
  for (std::uint64_t offset = *dynamic;; offset += sizeof(Elf64_Dyn)) {
    const auto entry = read<Elf64_Dyn>(image, offset);
    if (!entry || entry->d_tag == DT_NULL) break;
    if (entry->d_tag == DT_SYMTAB) symbols = entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
  }

  // No entry gives the number of symbols, but linkers put the names after them.
  constexpr std::string_view kSuffix = ".kd";
  for (std::uint64_t offset = symbols; offset < names; offset += sizeof(Elf64_Sym)) {
    const auto symbol = read<Elf64_Sym>(image, offset);
    if (!symbol) break;
    if (symbol->st_value != descriptor_offset) continue;
    std::string_view name = image.substr(std::min<std::uint64_t>(names + symbol->st_name, image.size()));
    name = name.substr(0, name.find('\0'));
    if (name.ends_with(kSuffix)) return name.substr(0, name.size() - kSuffix.size());
  }
  return std::nullopt;
}

}  // namespace

std::string kernel_name(const GpuMemory& memory, std::uint64_t descriptor_address) {
  const std::optional<Mapping> mapping = memory.find(descriptor_address);
  if (!mapping) return std::string(kUnnamedKernel);
  const std::string_view image(reinterpret_cast<const char*>(mapping->host), mapping->size);
  return std::string(find_descriptor_symbol(image, descriptor_address - mapping->address).value_or(kUnnamedKernel));
}

}  // namespace cuvee::sim
