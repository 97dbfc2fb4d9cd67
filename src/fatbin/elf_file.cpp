#include "fatbin/elf_file.h"

#include <fcntl.h>
#include <gelf.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <unordered_map>
#include <utility>

#include "fatbin/layout.h"
#include "support/descriptor.h"
#include "support/error.h"

namespace cuvee::fatbin {
namespace {

// Whole ones, copied, since a damaged file need not align them.
template <class Record>
std::vector<Record> records_in(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  bytes.copy(reinterpret_cast<char*>(records.data()), records.size() * sizeof(Record));
  return records;
}

}  // namespace

struct ElfFile::Section : GElf_Shdr {
  Elf_Scn* handle;
  std::string_view name;

  // The second holds the objects of -rdc=true.
  bool holds_fatbinaries() const { return name == ".nv_fatbin" || name == "__nv_relfatbin"; }
};

void ElfFile::Close::operator()(Elf* elf) const { elf_end(elf); }

ElfFile::ElfFile(const std::filesystem::path& path) : path_(path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    const int cause = errno;
    fail(cause == ENOENT ? ErrorKind::not_found : ErrorKind::system, "cannot read {}: {}", path.string(),
         std::strerror(cause));
  }
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
  if (!elf_ || elf_kind(elf_.get()) != ELF_K_ELF) {
    fail(ErrorKind::invalid_image, "{} is not an ELF file.", path.string());
  }
  // Lets go of the descriptor, after reading the file if it could not be mapped.
  if (elf_cntl(elf_.get(), ELF_C_FDREAD) != 0) damaged();
}

void ElfFile::damaged() const { fail(ErrorKind::invalid_image, "{} is a damaged ELF file.", path_.string()); }

std::vector<ElfFile::Section> ElfFile::sections() const {
  // libelf takes a section table that lies past the end of the file for an empty one.
  GElf_Ehdr file_header;
  std::size_t count = 0;
  std::size_t names = 0;
  if (gelf_getehdr(elf_.get(), &file_header) == nullptr || elf_getshdrnum(elf_.get(), &count) != 0 ||
      count < file_header.e_shnum || elf_getshdrstrndx(elf_.get(), &names) != 0) {
    damaged();
  }
  std::vector<Section> found;
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_.get(), handle)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(handle, &header) == nullptr) damaged();
    found.push_back({header, handle, text_at(names, header.sh_name)});
  }
  return found;
}

std::string_view ElfFile::contents(const Section& section) const {
  if (section.sh_type == SHT_NOBITS || section.sh_size == 0) return {};
  const Elf_Data* data = elf_rawdata(section.handle, nullptr);
  if (data == nullptr) damaged();
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::string_view ElfFile::text_at(std::size_t table, std::size_t offset) const {
  const char* text = elf_strptr(elf_.get(), table, offset);
  if (text == nullptr) damaged();
  return text;
}

std::vector<std::string_view> ElfFile::fatbinaries() const {
  std::vector<std::string_view> found;
  for (const Section& section : sections()) {
    if (section.holds_fatbinaries()) std::ranges::copy(split_fatbinaries(contents(section)), std::back_inserter(found));
  }
  return found;
}

std::vector<Wrapper> ElfFile::modules() const {
  std::vector<Wrapper> found = linked_modules();
  std::set<const char*> linked;
  for (const Wrapper& module : found) {
    linked.insert(module.fatbinary.data());
    for (const std::string_view object : module.objects) linked.insert(object.data());
  }
  for (const std::string_view fatbinary : fatbinaries()) {
    if (!linked.contains(fatbinary.data())) found.push_back({fatbinary});
  }
  return found;
}

// A device link's wrapper gets its list of objects only as the program starts, from their constructors. These run in
// the order in which the objects were linked, which is that of their own wrappers. Where a file has several links, each
// is taken to follow its objects, as build tools have it.
std::vector<Wrapper> ElfFile::linked_modules() const {
  constexpr std::uint32_t kOfLink = 2;
  const std::vector<Section> all = sections();
  const auto wrappers = std::ranges::find(all, ".nvFatBinSegment", &Section::name);
  const auto objects = std::ranges::find(all, "__nv_relfatbin", &Section::name);
  // An object file has no addresses yet.
  if (wrappers == all.end() || objects == all.end() || wrappers->sh_addr == 0) return {};

  std::unordered_map<std::uint64_t, std::uint64_t> relocated;
  for (const Section& section : all) {
    if (section.sh_type != SHT_RELA || (section.sh_flags & SHF_ALLOC) == 0) continue;
    const bool has_symbols = section.sh_link - 1 < all.size();
    const auto symbols = records_in<Elf64_Sym>(has_symbols ? contents(all[section.sh_link - 1]) : "");
    for (const Elf64_Rela& relocation : records_in<Elf64_Rela>(contents(section))) {
      const std::size_t symbol = ELF64_R_SYM(relocation.r_info);
      if (relocation.r_offset - wrappers->sh_addr >= wrappers->sh_size) continue;
      relocated[relocation.r_offset] = relocation.r_addend + (symbol < symbols.size() ? symbols[symbol].st_value : 0);
    }
  }
  const auto fatbinary_at = [&](std::uint64_t address) {
    for (const Section& section : all) {
      if (!section.holds_fatbinaries() || address - section.sh_addr >= contents(section).size()) continue;
      return first_fatbinary(contents(section).substr(address - section.sh_addr));
    }
    damaged();
  };

  std::vector<Wrapper> found;
  std::vector<std::string_view> unclaimed;
  std::uint64_t field = wrappers->sh_addr + offsetof(RawWrapper, fatbinary);
  for (const RawWrapper& wrapper : records_in<RawWrapper>(contents(*wrappers))) {
    const auto address = relocated.try_emplace(field, reinterpret_cast<std::uint64_t>(wrapper.fatbinary)).first->second;
    field += sizeof wrapper;
    if (address - objects->sh_addr < objects->sh_size) {
      unclaimed.push_back(fatbinary_at(address));
    } else if (wrapper.version == kOfLink && (found.empty() || !unclaimed.empty())) {
      found.push_back({fatbinary_at(address), std::exchange(unclaimed, {})});
    }
  }
  if (!found.empty()) std::ranges::copy(unclaimed, std::back_inserter(found.back().objects));
  return found;
}

std::vector<std::string_view> ElfFile::data(std::string_view prefix) const {
  std::vector<std::string_view> found;
  for (const Section& section : sections()) {
    const bool is_data =
        section.sh_type == SHT_PROGBITS && (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
    if (is_data && !section.holds_fatbinaries() && section.name.starts_with(prefix)) found.push_back(contents(section));
  }
  return found;
}

Linkage ElfFile::linkage() const {
  const bool is_object = elf64_getehdr(elf_.get()) != nullptr && elf64_getehdr(elf_.get())->e_type == ET_REL;
  Linkage result;
  for (const Section& section : sections()) {
    const auto text = [&](std::size_t offset) { return text_at(section.sh_link, offset); };
    result.is_program |= section.name == ".interp";
    if (section.sh_type == SHT_DYNAMIC) {
      for (const Elf64_Dyn& entry : records_in<Elf64_Dyn>(contents(section))) {
        if (entry.d_tag == DT_NULL) break;
        if (entry.d_tag == DT_NEEDED) result.needed.push_back(text(entry.d_un.d_val));
        if (entry.d_tag == DT_SONAME) result.soname = text(entry.d_un.d_val);
        if (entry.d_tag == DT_RPATH) result.rpath = text(entry.d_un.d_val);
        if (entry.d_tag == DT_RUNPATH) result.runpath = text(entry.d_un.d_val);
      }
    } else if (section.sh_type == (is_object ? SHT_SYMTAB : SHT_DYNSYM)) {
      for (const Elf64_Sym& symbol : records_in<Elf64_Sym>(contents(section))) {
        if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
        (symbol.st_shndx == SHN_UNDEF ? result.imports : result.exports).push_back(text(symbol.st_name));
      }
    }
  }
  return result;
}

}  // namespace cuvee::fatbin
