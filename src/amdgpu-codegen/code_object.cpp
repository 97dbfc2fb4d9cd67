#include "amdgpu-codegen/code_object.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/MsgPackDocument.h>
#include <llvm/Object/ELF.h>
#include <llvm/Support/AMDHSAKernelDescriptor.h>
#include <llvm/Support/Endian.h>

#include <algorithm>
#include <bit>
#include <map>

#include "support/error.h"

namespace cuvee::codegen {
namespace {

namespace elf = llvm::ELF;
using ElfFile = llvm::object::ELF64LEFile;
using llvm::msgpack::DocNode;
using NodeType = llvm::msgpack::Type;

constexpr std::pair<std::string_view, ArgumentKind> kHiddenArguments[] = {
    {"hidden_block_count_x", ArgumentKind::block_count_x},
    {"hidden_block_count_y", ArgumentKind::block_count_y},
    {"hidden_block_count_z", ArgumentKind::block_count_z},
    {"hidden_group_size_x", ArgumentKind::group_size_x},
    {"hidden_group_size_y", ArgumentKind::group_size_y},
    {"hidden_group_size_z", ArgumentKind::group_size_z},
    {"hidden_remainder_x", ArgumentKind::remainder_x},
    {"hidden_remainder_y", ArgumentKind::remainder_y},
    {"hidden_remainder_z", ArgumentKind::remainder_z},
    {"hidden_global_offset_x", ArgumentKind::global_offset_x},
    {"hidden_global_offset_y", ArgumentKind::global_offset_y},
    {"hidden_global_offset_z", ArgumentKind::global_offset_z},
    {"hidden_grid_dims", ArgumentKind::grid_dims},
    {"hidden_dynamic_lds_size", ArgumentKind::dynamic_lds_size},
    {"hidden_private_base", ArgumentKind::private_base},
    {"hidden_shared_base", ArgumentKind::shared_base},
    {"hidden_queue_ptr", ArgumentKind::queue_ptr},
    {"hidden_printf_buffer", ArgumentKind::printf_buffer},
    {"hidden_hostcall_buffer", ArgumentKind::hostcall_buffer},
    {"hidden_heap_v1", ArgumentKind::heap},
    {"hidden_multigrid_sync_arg", ArgumentKind::multigrid_sync},
};

[[noreturn]] void damaged(std::string_view what) {
  fail(ErrorKind::invalid_image, "the AMDGPU code object is damaged: {}.", what);
}

template <class T>
T checked(llvm::Expected<T> value) {
  if (!value) damaged(toString(value.takeError()));
  return std::move(*value);
}

ElfFile open_code_object(std::string_view bytes) {
  ElfFile file = checked(ElfFile::create(bytes));
  const auto& header = file.getHeader();
  if (!header.checkMagic() || header.e_machine != elf::EM_AMDGPU ||
      header.e_ident[elf::EI_OSABI] != elf::ELFOSABI_AMDGPU_HSA) {
    fail(ErrorKind::invalid_image, "the file is not an AMDGPU code object for HSA.");
  }
  if (header.e_type != elf::ET_DYN) {
    fail(ErrorKind::invalid_image, "the AMDGPU object file is not linked. Link it with ld.lld -shared.");
  }
  if (header.e_ident[elf::EI_ABIVERSION] < elf::ELFABIVERSION_AMDGPU_HSA_V4) {
    fail(ErrorKind::invalid_image, "the AMDGPU code object is older than version 4. Rebuild it with a newer LLVM.");
  }
  return file;
}

// Null if the map has no such key.
DocNode* find(DocNode& map, llvm::StringRef key, NodeType type) {
  if (!map.isMap()) damaged("its metadata has an unknown shape");
  const auto found = map.getMap().find(key);
  if (found == map.getMap().end()) return nullptr;
  if (found->second.getKind() != type) damaged(cuvee::format("{} in its metadata has the wrong type", key.str()));
  return &found->second;
}

DocNode& field(DocNode& map, llvm::StringRef key, NodeType type) {
  DocNode* node = find(map, key, type);
  if (node == nullptr) damaged(cuvee::format("its metadata lacks {}", key.str()));
  return *node;
}

std::string text(DocNode& map, llvm::StringRef key) { return field(map, key, NodeType::String).getString().str(); }

std::uint32_t number(DocNode& map, llvm::StringRef key) {
  const std::uint64_t value = field(map, key, NodeType::UInt).getUInt();
  if (value > UINT32_MAX) damaged(cuvee::format("{} in its metadata is too large", key.str()));
  return value;
}

ArgumentKind argument_kind(std::string_view name) {
  if (!name.starts_with("hidden_")) return ArgumentKind::parameter;
  for (const auto& [known, kind] : kHiddenArguments) {
    if (known == name) return kind;
  }
  return ArgumentKind::other_hidden;
}

KernelLayout read_kernel(DocNode& node) {
  DocNode* dynamic_stack = find(node, ".uses_dynamic_stack", NodeType::Boolean);
  KernelLayout kernel{
      .name = text(node, ".name"),
      .descriptor_symbol = text(node, ".symbol"),
      .kernarg_size = number(node, ".kernarg_segment_size"),
      .kernarg_alignment = number(node, ".kernarg_segment_align"),
      .group_segment_size = number(node, ".group_segment_fixed_size"),
      .private_segment_size = number(node, ".private_segment_fixed_size"),
      .uses_dynamic_stack = dynamic_stack != nullptr && dynamic_stack->getBool(),
      .vgprs = number(node, ".vgpr_count"),
      .sgprs = number(node, ".sgpr_count"),
      .wave_size = number(node, ".wavefront_size"),
      .max_block_size = number(node, ".max_flat_workgroup_size"),
  };
  if (DocNode* block = find(node, ".reqd_workgroup_size", NodeType::Array)) {
    for (auto [size, entry] : llvm::zip(kernel.required_block, block->getArray())) {
      if (entry.getKind() != NodeType::UInt) damaged(cuvee::format("the block size of {} is no number", kernel.name));
      size = entry.getUInt();
    }
  }
  DocNode* arguments = find(node, ".args", NodeType::Array);
  if (arguments == nullptr) return kernel;
  for (DocNode& entry : arguments->getArray()) {
    const KernelArgument argument{argument_kind(text(entry, ".value_kind")), number(entry, ".offset"),
                                  number(entry, ".size")};
    if (std::uint64_t{argument.offset} + argument.size > kernel.kernarg_size) {
      damaged(cuvee::format("an argument of {} lies outside its segment", kernel.name));
    }
    kernel.arguments.push_back(argument);
  }
  return kernel;
}

// LLVM's document crashes on a key that is itself a map or an array.
void check_keys(llvm::StringRef blob) {
  struct Container {
    bool is_map;
    std::size_t items_left;
  };
  std::vector<Container> open = {{false, 1}};
  llvm::msgpack::Reader reader(blob);
  for (llvm::msgpack::Object item; !open.empty() && checked(reader.read(item));) {
    const bool is_key = open.back().is_map && open.back().items_left % 2 == 0;
    if (is_key && item.Kind != NodeType::String) damaged("its metadata has a key that is not text");
    --open.back().items_left;
    if (item.Kind == NodeType::Map) open.push_back({true, 2 * item.Length});
    if (item.Kind == NodeType::Array) open.push_back({false, item.Length});
    while (!open.empty() && open.back().items_left == 0) open.pop_back();
  }
}

void read_metadata(llvm::StringRef blob, CodeObjectInfo& info) {
  check_keys(blob);
  llvm::msgpack::Document document;
  if (!document.readFromBlob(blob, /*Multi=*/false)) damaged("its metadata is not MessagePack");
  for (DocNode& kernel : field(document.getRoot(), "amdhsa.kernels", NodeType::Array).getArray()) {
    info.kernels.push_back(read_kernel(kernel));
  }
  // Such as amdgcn-amd-amdhsa--gfx90a:xnack-. Hand-written assembly often leaves it out.
  if (DocNode* target = find(document.getRoot(), "amdhsa.target", NodeType::String)) {
    info.processor = target->getString().split("--").second.split(':').first;
  }
}

// Linking several objects leaves a note from each.
void read_notes(const ElfFile& file, const ElfFile::Elf_Shdr& section, CodeObjectInfo& info) {
  std::vector<llvm::StringRef> blobs;
  llvm::Error error = llvm::Error::success();
  for (const auto& note : file.notes(section, error)) {
    if (note.getName() == "AMDGPU" && note.getType() == elf::NT_AMDGPU_METADATA) {
      blobs.push_back(note.getDescAsStringRef(std::max<std::size_t>(section.sh_addralign, 4)));
    }
  }
  if (error) damaged(toString(std::move(error)));
  for (const llvm::StringRef blob : blobs) read_metadata(blob, info);
}

// Assembly states these sizes twice, and an edit may raise only one. A card does not fault past either memory's end.
void raise_to_descriptor(const ElfFile& file, const ElfFile::Elf_Sym& descriptor, KernelLayout& kernel) {
  using namespace llvm::amdhsa;
  const auto& section = *checked(file.getSection(descriptor.st_shndx));
  const llvm::StringRef bytes =
      llvm::toStringRef(checked(file.getSectionContents(section))).substr(descriptor.st_value - section.sh_addr);
  if (bytes.size() < sizeof(kernel_descriptor_t))
    damaged(cuvee::format("the descriptor of {} is cut short", kernel.name));
  const auto word_at = [&](unsigned offset) { return llvm::support::endian::read32le(bytes.data() + offset); };
  kernel.group_segment_size = std::max(kernel.group_segment_size, word_at(GROUP_SEGMENT_FIXED_SIZE_OFFSET));
  kernel.private_segment_size = std::max(kernel.private_segment_size, word_at(PRIVATE_SEGMENT_FIXED_SIZE_OFFSET));
}

void read_symbols(const ElfFile& file, const ElfFile::Elf_Shdr& table, CodeObjectInfo& info) {
  std::map<std::string_view, KernelLayout*> kernels;
  for (KernelLayout& kernel : info.kernels) kernels[kernel.descriptor_symbol] = &kernel;
  const llvm::StringRef names = checked(file.getStringTableForSymtab(table));
  for (const auto& symbol : checked(file.symbols(&table))) {
    const std::string name = checked(symbol.getName(names)).str();
    if (name.empty()) continue;
    if (symbol.isUndefined()) {
      info.undefined_symbols.push_back(name);
    } else if (name.ends_with(".kd")) {
      if (const auto kernel = kernels.find(name); kernel != kernels.end())
        raise_to_descriptor(file, symbol, *kernel->second);
    } else if (symbol.getType() == elf::STT_OBJECT && !symbol.isReserved()) {
      const auto& section = *checked(file.getSection(symbol.st_shndx));
      const std::uint32_t alignment = 1U << std::countr_zero(symbol.st_value | section.sh_addralign | 0x1000);
      info.variables.push_back({name, symbol.st_size, alignment, (section.sh_flags & elf::SHF_WRITE) == 0});
    }
  }
}

}  // namespace

CodeObjectInfo read_code_object(std::string_view bytes) {
  const ElfFile file = open_code_object(bytes);
  CodeObjectInfo info;
  for (const auto& section : checked(file.sections())) {
    if (section.sh_type == elf::SHT_NOTE) read_notes(file, section, info);
  }
  for (const auto& section : checked(file.sections())) {
    if (section.sh_type == elf::SHT_DYNSYM) read_symbols(file, section, info);
  }
  return info;
}

std::vector<FunctionCode> read_functions(std::string_view bytes) {
  const ElfFile file = open_code_object(bytes);
  std::vector<FunctionCode> functions;
  for (const auto& table : checked(file.sections())) {
    if (table.sh_type != elf::SHT_SYMTAB) continue;
    const llvm::StringRef names = checked(file.getStringTableForSymtab(table));
    for (const auto& symbol : checked(file.symbols(&table))) {
      if (symbol.getType() != elf::STT_FUNC || symbol.isUndefined()) continue;
      const auto& section = *checked(file.getSection(symbol.st_shndx));
      const llvm::StringRef contents = llvm::toStringRef(checked(file.getSectionContents(section)));
      functions.push_back(
          {checked(symbol.getName(names)).str(), contents.substr(symbol.st_value - section.sh_addr, symbol.st_size)});
    }
  }
  return functions;
}

}  // namespace cuvee::codegen
