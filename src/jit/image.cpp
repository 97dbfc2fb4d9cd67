#include "jit/image.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "fatbin/elf_sections.h"
#include "fatbin/host_object.h"
#include "fatbin/unpack.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::jit {

struct Image::State {
  ImageKind kind = ImageKind::nvidia_only;
  bool is_text = false;
  bool is_cubin = false;
  std::vector<Part> parts;
  std::vector<fatbin::Entry> other_entries;  // for the message when there is no PTX; without their payloads
  std::string origin;
  std::deque<std::string> storage;
  std::vector<Image> inputs;  // whose bytes a linked image refers to

  mutable std::once_flag hash_once;
  mutable Hash hash;

  void add(std::string_view bytes, int compute_capability);
  void add_fatbinary(std::string_view bytes, int compute_capability);
  void add_wrapper(const fatbin::Wrapper& wrapper, int compute_capability);
  void add_elf(std::string_view bytes);
  void add_cubin(std::string_view bytes);
  void add_text(std::string_view text);
  void add_bundle(std::string_view bytes);
  void add_from_memory(const void* data, int compute_capability);
};

namespace {

constexpr std::string_view kElfMagic = ELFMAG;

// What to_bytes() makes of PTX: this header, then each part after a header of its own.
constexpr std::string_view kBundleMagic = "\177cuvee1\n";
struct BundleHeader {
  char magic[kBundleMagic.size()];
  std::uint64_t size;
  std::uint64_t is_text;
};
struct PartHeader {
  std::uint64_t size;
  std::uint64_t compression;
  std::uint64_t unpacked_size;
};

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T load(const void* data, std::uint64_t offset = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + offset, sizeof value);
  return value;
}

// An ELF file does not state its size. It ends where the last of its tables and sections does.
std::string_view elf_at(const void* data) {
  constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 30;
  const auto header = load<Elf64_Ehdr>(data);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || (header.e_machine != EM_AMDGPU && header.e_machine != EM_CUDA)) {
    return {static_cast<const char*>(data), sizeof header};
  }
  std::uint64_t size = sizeof header;
  const auto cover = [&](std::uint64_t offset, std::uint64_t length) {
    if (offset > kMaxSize || length > kMaxSize) fail(ErrorKind::invalid_image, "the ELF file is damaged.");
    size = std::max(size, offset + length);
  };
  cover(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  cover(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (unsigned index = 0; index < header.e_shnum; ++index) {
    const auto section = load<Elf64_Shdr>(data, header.e_shoff + index * sizeof(Elf64_Shdr));
    if (section.sh_type != SHT_NOBITS) cover(section.sh_offset, section.sh_size);
  }
  return {static_cast<const char*>(data), size};
}

// ptxas leaves out of its listing each line that starts with .loc, even if an instruction follows on it, and keeps no
// trace of one that it optimises away. So a listing is known to be whole only if its PTX had no .loc, or was printed by
// LLVM, which gives each statement a line.
bool is_whole_listing(std::string_view cubin, std::string_view listing) {
  constexpr std::string_view kLlvmOperandSeparator = " \t";
  if (listing.find(kLlvmOperandSeparator) != std::string_view::npos) return true;
  return fatbin::find_sections(cubin, ".rel.debug_line").empty() &&
         fatbin::find_sections(cubin, ".rela.debug_line").empty();
}

std::string file_holding(const void* data) {
  Dl_info info{};
  if (dladdr(data, &info) == 0 || info.dli_fname == nullptr || *info.dli_fname == '\0') return "a module in memory";
  return std::filesystem::path(info.dli_fname).filename();
}

std::string list_contents(const std::vector<fatbin::Entry>& entries) {
  std::string targets;
  bool has_lto_ir = false;
  for (const fatbin::Entry& entry : entries) {
    has_lto_ir |= entry.kind == fatbin::EntryKind::lto_ir;
    const std::string name = entry.target_name() + ", ";
    if (entry.kind == fatbin::EntryKind::cubin && targets.find(name) == std::string::npos) targets += name;
  }
  if (targets.empty()) return has_lto_ir ? "only NVIDIA's LTO-IR" : "no machine code";
  return cuvee::format("only NVIDIA machine code ({})", targets.substr(0, targets.size() - 2));
}

void require_bearable_text(std::string_view origin, std::uint64_t size) {
  if (size <= fatbin::kMaxUnpackedSize) return;
  fail(ErrorKind::invalid_image, "{} has {} bytes, and PTX may have at most {}.", origin, size,
       fatbin::kMaxUnpackedSize);
}

}  // namespace

std::string read_module_file(const std::filesystem::path& path) {
  std::error_code seen_when_reading;
  const std::uint64_t size = std::filesystem::file_size(path, seen_when_reading);
  std::string start(kBundleMagic.size(), '\0');
  if (!seen_when_reading && size > fatbin::kMaxUnpackedSize &&
      Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).read_all(start.data(), start.size())) {
    const bool holds_modules = fatbin::is_fatbinary(start) || start.starts_with(kElfMagic) || start == kBundleMagic ||
                               fatbin::is_host_object(start);
    if (!holds_modules) require_bearable_text(path.native(), size);
  }
  return read_file(path);
}

void Image::State::add(std::string_view bytes, int compute_capability) {
  if (fatbin::is_fatbinary(bytes)) {
    add_fatbinary(bytes, compute_capability);
  } else if (bytes.starts_with(kElfMagic)) {
    add_elf(bytes);
  } else if (bytes.starts_with(kBundleMagic)) {
    add_bundle(bytes);
  } else {
    add_text(bytes);
  }
}

void Image::State::add_fatbinary(std::string_view bytes, int compute_capability) {
  std::vector<fatbin::Entry> entries = fatbin::read_entries(bytes);
  if (const fatbin::Entry* best = fatbin::best_ptx(entries, compute_capability)) {
    kind = ImageKind::ptx;
    parts.push_back({best->payload, best->compression, best->unpacked_size});
    return;
  }
  for (fatbin::Entry& entry : entries) {
    entry.payload = {};
    other_entries.push_back(entry);
  }
}

void Image::State::add_wrapper(const fatbin::Wrapper& wrapper, int compute_capability) {
  add_fatbinary(wrapper.fatbinary, compute_capability);
  if (kind == ImageKind::ptx) return;
  for (const std::string_view object : wrapper.objects) add_fatbinary(object, compute_capability);
}

void Image::State::add_elf(std::string_view bytes) {
  if (bytes.size() < sizeof(Elf64_Ehdr)) fail(ErrorKind::invalid_image, "{} is an ELF file that is cut short.", origin);
  const auto header = load<Elf64_Ehdr>(bytes.data());
  if (header.e_machine == EM_CUDA) {
    add_cubin(bytes);
  } else if (header.e_machine == EM_AMDGPU) {
    kind = ImageKind::code_object;
    parts.push_back({.bytes = bytes, .unpacked_size = bytes.size()});
  } else {
    fail(ErrorKind::invalid_image, "{} is an ELF file, but not one for a GPU.", origin);
  }
}

// With -lineinfo, which Triton gives it, ptxas keeps its input for debuggers: each line ends in a NUL, and those of
// comments and debug data are left empty. As text, it is checked whole.
void Image::State::add_cubin(std::string_view bytes) {
  const std::vector<std::string_view> listings = fatbin::find_sections(bytes, ".nv_debug_ptx_txt");
  if (listings.size() == 1) {
    if (!is_whole_listing(bytes, listings.front())) {
      fail(ErrorKind::no_ptx,
           "cannot run the kernels from {}: it is a cubin whose PTX was written by hand with .loc, so its listing may "
           "lack instructions.\n       Load the PTX itself, or take out the .loc directives.",
           origin);
    }
    std::string& text = storage.emplace_back(listings.front());
    std::ranges::replace(text, '\0', '\n');
    add_text(text);
    return;
  }
  is_cubin = true;
  other_entries.push_back(fatbin::cubin_entry(bytes));
  other_entries.back().payload = {};
}

void Image::State::add_text(std::string_view text) {
  require_bearable_text(origin, text.size());
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail(ErrorKind::invalid_image, "{} is saved as UTF-16. Save it as UTF-8.", origin);
  }
  const auto mentions = [&](std::string_view directive) { return text.find(directive) != std::string_view::npos; };
  if (!mentions(".version") && !mentions(".target") && !mentions(".entry")) {
    fail(ErrorKind::invalid_image, "{} is not PTX, a fatbinary or an AMDGPU code object.", origin);
  }
  kind = ImageKind::ptx;
  is_text = true;
  parts.push_back({.bytes = text, .unpacked_size = text.size()});
}

void Image::State::add_bundle(std::string_view bytes) {
  const auto require_sound = [&](bool sound) {
    if (!sound) fail(ErrorKind::invalid_image, "{} is a linked module that is damaged.", origin);
  };
  const auto take = [&](std::uint64_t size) {
    require_sound(size <= bytes.size());
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  };
  const auto header = load<BundleHeader>(take(sizeof(BundleHeader)).data());
  bytes = take(header.size - sizeof header);
  kind = ImageKind::ptx;
  is_text = header.is_text != 0;
  do {
    const auto part = load<PartHeader>(take(sizeof(PartHeader)).data());
    require_sound(part.compression <= static_cast<std::uint64_t>(fatbin::Compression::zstd));
    parts.push_back({take(part.size), static_cast<fatbin::Compression>(part.compression), part.unpacked_size});
  } while (!bytes.empty());
}

void Image::State::add_from_memory(const void* data, int compute_capability) {
  if (data == nullptr) fail(ErrorKind::invalid_argument, "the module's image is a null pointer.");
  origin = file_holding(data);
  const auto* text = static_cast<const char*>(data);
  if (fatbin::points_to_wrapper(data)) {
    add_wrapper(fatbin::read_wrapper(data), compute_capability);
  } else if (fatbin::points_to_fatbinary(data)) {
    add_fatbinary(fatbin::fatbinary_at(data), compute_capability);
  } else if (std::strncmp(text, kElfMagic.data(), kElfMagic.size()) == 0) {
    add_elf(elf_at(data));
  } else if (std::strncmp(text, kBundleMagic.data(), kBundleMagic.size()) == 0) {
    add_bundle({text, load<BundleHeader>(data).size});
  } else {
    add_text(text);
  }
}

Image Image::borrow(const void* data, int compute_capability) {
  auto state = std::make_shared<State>();
  state->add_from_memory(data, compute_capability);
  return Image(std::move(state));
}

Image Image::borrow(const fatbin::Wrapper& wrapper, std::string origin, int compute_capability) {
  auto state = std::make_shared<State>();
  state->origin = std::move(origin);
  state->add_wrapper(wrapper, compute_capability);
  return Image(std::move(state));
}

Image Image::copy(const void* data, int compute_capability) {
  auto state = std::make_shared<State>();
  state->add_from_memory(data, compute_capability);
  for (Part& part : state->parts) part.bytes = state->storage.emplace_back(part.bytes);
  return Image(std::move(state));
}

Image Image::with_own_bytes() const {
  auto state = std::make_shared<State>();
  state->kind = kind();
  state->is_text = is_text();
  state->origin = origin();
  state->parts = state_->parts;
  for (Part& part : state->parts) part.bytes = state->storage.emplace_back(part.bytes);
  std::call_once(state->hash_once, [&] { state->hash = hash(); });
  return Image(std::move(state));
}

Image Image::from_bytes(std::string bytes, std::string origin, int compute_capability) {
  auto state = std::make_shared<State>();
  state->origin = std::move(origin);
  state->add(state->storage.emplace_back(std::move(bytes)), compute_capability);
  return Image(std::move(state));
}

Image Image::from_file(const std::filesystem::path& path, int compute_capability) {
  return from_bytes(read_module_file(path), path, compute_capability);
}

Image Image::link(std::span<const Image> inputs) {
  if (inputs.empty()) fail(ErrorKind::invalid_argument, "there is nothing to link.");
  if (inputs.size() == 1) return inputs.front();
  auto state = std::make_shared<State>();
  state->origin = inputs.front().origin();
  state->inputs.assign(inputs.begin(), inputs.end());
  for (const Image& input : inputs) {
    if (input.kind() == ImageKind::code_object) {
      fail(ErrorKind::unsupported, "cannot link {}: it is an AMDGPU code object, and only PTX can be linked.",
           input.origin());
    }
    if (input.kind() == ImageKind::ptx) state->kind = ImageKind::ptx;
    state->is_text |= input.is_text();
    std::ranges::copy(input.parts(), std::back_inserter(state->parts));
    std::ranges::copy(input.state_->other_entries, std::back_inserter(state->other_entries));
  }
  return Image(std::move(state));
}

std::string Image::to_bytes() const {
  require_code();
  if (kind() == ImageKind::code_object) return std::string(parts().front().bytes);
  std::string body;
  for (const Part& part : parts()) {
    body += bytes_of(PartHeader{part.bytes.size(), static_cast<std::uint64_t>(part.compression), part.unpacked_size});
    body += part.bytes;
  }
  BundleHeader header{.size = sizeof header + body.size(), .is_text = is_text() ? 1U : 0U};
  kBundleMagic.copy(header.magic, sizeof header.magic);
  return std::string(bytes_of(header)) + body;
}

ImageKind Image::kind() const { return state_->kind; }
std::span<const Image::Part> Image::parts() const { return state_->parts; }
bool Image::is_text() const { return state_->is_text; }
const std::string& Image::origin() const { return state_->origin; }

std::uint64_t Image::unpacked_size() const {
  std::uint64_t size = 0;
  for (const Part& part : parts()) size += part.unpacked_size;
  return size;
}

const Hash& Image::hash() const {
  std::call_once(state_->hash_once, [&] {
    std::string summary = cuvee::format("{} {}", static_cast<int>(kind()), is_text());
    for (const Part& part : parts()) {
      summary += cuvee::format(" {} {} {}", hash_bytes(part.bytes).hex(), static_cast<int>(part.compression),
                               part.unpacked_size);
    }
    state_->hash = hash_bytes(summary);
  });
  return state_->hash;
}

void Image::require_code(std::string_view kernel) const {
  if (kind() != ImageKind::nvidia_only) return;
  const std::vector<fatbin::Entry>& entries = state_->other_entries;
  const auto oldest = std::ranges::min_element(entries, {}, &fatbin::Entry::architecture);
  constexpr int kUsualArchitecture = 86;
  fail(ErrorKind::no_ptx,
       "cannot run {0} from {1}: it holds {2} and no PTX.\n"
       "       Rebuild it with -gencode arch=compute_{3},code=compute_{3}.{4}",
       kernel.empty() ? "the kernels" : cuvee::format("kernel {}", kernel), origin(), list_contents(entries),
       oldest == entries.end() ? kUsualArchitecture : oldest->architecture,
       state_->is_cubin ? "\n       If the program made it with NVRTC or nvJitLink, use `cuvee run`, and clear the "
                          "program's own cache."
                        : "");
}

}  // namespace cuvee::jit
