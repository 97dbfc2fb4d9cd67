#include "jit/protocol.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <type_traits>

namespace cuvee::jit {
namespace {

// Raise the last byte when a message changes: a running program can meet the worker of a newer installation.
constexpr std::uint64_t kFrameMagic = 0x6375'7665'6500'0003;
constexpr std::uint64_t kMaxFrameSize = std::uint64_t{4} << 30;

// Each message's fields, in the order in which they are stored. One list serves to write and to read.
auto fields(Hash& m) { return std::tie(m.high, m.low); }
auto fields(Build& m) { return std::tie(m.id, m.stamps, m.llvm_path, m.llvm_stamp); }
auto fields(Image::Part& m) { return std::tie(m.bytes, m.compression, m.unpacked_size); }
auto fields(ImageContents& m) { return std::tie(m.kind, m.is_text, m.parts); }
auto fields(Parameter& m) { return std::tie(m.offset, m.size); }
auto fields(Relocation& m) { return std::tie(m.offset, m.variable, m.addend, m.size, m.shift); }
auto fields(KernelArgument& m) { return std::tie(m.kind, m.offset, m.size); }
auto fields(ModuleDescription& m) { return std::tie(m.ptx_version, m.ptx_target, m.kernels, m.variables); }
auto fields(CompiledKernel& m) { return std::tie(m.code_object, m.layout, m.variables, m.atomic_pointers); }
auto fields(KernelSurvey& m) { return std::tie(m.most_static_shared, m.has_rows, m.instructions); }
auto fields(BlockSize& m) { return std::tie(m[0], m[1], m[2]); }
auto fields(LaunchFacts& m) { return std::tie(m.block, m.grid_is_short, m.atomics_stay_on_gpu, m.resident_waves); }

auto fields(Request& m) {
  return std::tie(m.task, m.image, m.origin, m.kernel, m.target, m.lanes, m.facts, m.dump_stem, m.output, m.inputs,
                  m.replacement);
}

auto fields(Reply& m) {
  return std::tie(m.status, m.body, m.error, m.is_last, m.stamps, m.process, m.cpu_microseconds, m.peak_memory);
}

auto fields(KernelDescription& m) {
  return std::tie(m.name, m.parameters, m.max_threads, m.required_block, m.min_blocks, m.max_registers, m.ptx_size);
}

auto fields(VariableDescription& m) {
  return std::tie(m.name, m.space, m.size, m.alignment, m.managed, m.initial_bytes, m.relocations);
}

auto fields(KernelLayout& m) {
  return std::tie(m.name, m.descriptor_symbol, m.arguments, m.kernarg_size, m.kernarg_alignment, m.group_segment_size,
                  m.private_segment_size, m.uses_dynamic_stack, m.vgprs, m.sgprs, m.wave_size, m.max_block_size,
                  m.required_block);
}

template <class T>
concept Text = std::is_convertible_v<T, std::string_view>;
template <class T>
concept List = !Text<T> && requires(T list) { list.emplace_back(); };

template <class T>
void write(std::string& bytes, const T& value) {
  if constexpr (std::is_scalar_v<T>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (Text<T>) {
    write(bytes, static_cast<std::uint32_t>(value.size()));
    bytes.append(value);
  } else if constexpr (List<T>) {
    write(bytes, static_cast<std::uint32_t>(value.size()));
    for (const auto& item : value) write(bytes, item);
  } else {
    std::apply([&](const auto&... field) { (write(bytes, field), ...); }, fields(const_cast<T&>(value)));
  }
}

[[noreturn]] void garbled() { fail(ErrorKind::internal, "a message of the compile worker is garbled."); }

std::string_view take(std::string_view& bytes, std::size_t size) {
  if (size > bytes.size()) garbled();
  const std::string_view taken = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return taken;
}

template <class T>
void read(std::string_view& bytes, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = take(bytes, 1)[0] != 0;
  } else if constexpr (std::is_scalar_v<T>) {
    std::memcpy(&value, &take(bytes, sizeof value).front(), sizeof value);
  } else if constexpr (Text<T> || List<T>) {
    std::uint32_t size = 0;
    read(bytes, size);
    if constexpr (Text<T>) {
      value = take(bytes, size);
    } else {
      // Grown item by item, so that a wrong count runs out of bytes before it runs out of memory.
      while (value.size() < size) read(bytes, value.emplace_back());
    }
  } else {
    std::apply([&](auto&... field) { (read(bytes, field), ...); }, fields(value));
  }
}

// Not write(), which would raise SIGPIPE in the program.
bool send_all(const Descriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

}  // namespace

std::string file_stamp(const std::filesystem::path& path) {
  // Not the inode or its time of change, which differ between containers and when a package manager adds a link.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return cuvee::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

template <class Message>
std::string encode(const Message& message) {
  std::string bytes;
  write(bytes, message);
  return bytes;
}

template <class Message>
Message decode(std::string_view bytes) {
  Message message;
  read(bytes, message);
  if (!bytes.empty()) garbled();
  return message;
}

template std::string encode(const Build&);
template std::string encode(const CompiledKernel&);
template std::string encode(const ImageContents&);
template std::string encode(const KernelSurvey&);
template std::string encode(const ModuleDescription&);
template std::string encode(const Reply&);
template std::string encode(const Request&);
template Build decode(std::string_view);
template CompiledKernel decode(std::string_view);
template ImageContents decode(std::string_view);
template KernelSurvey decode(std::string_view);
template ModuleDescription decode(std::string_view);
template Reply decode(std::string_view);
template Request decode(std::string_view);

bool send_frame(const Descriptor& socket, std::string_view bytes) {
  if (bytes.size() >= kMaxFrameSize) fail(ErrorKind::invalid_image, "the module is larger than 4 GiB.");
  const std::uint64_t header[2] = {kFrameMagic, bytes.size()};
  return send_all(socket, {reinterpret_cast<const char*>(header), sizeof header}) && send_all(socket, bytes);
}

std::optional<std::string> receive_frame(const Descriptor& socket) {
  std::uint64_t header[2];
  if (!socket.read_all(reinterpret_cast<char*>(header), sizeof header)) return {};
  if (header[0] != kFrameMagic || header[1] >= kMaxFrameSize) {
    fail(ErrorKind::internal, "the compile worker belongs to another version of cuvee. Start the program again.");
  }
  std::string bytes(header[1], '\0');
  if (!socket.read_all(bytes.data(), bytes.size())) return {};
  return bytes;
}

}  // namespace cuvee::jit
