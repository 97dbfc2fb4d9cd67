#include "support/launch_log.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/descriptor.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::launch_log {
namespace {

// The file is a row of these, each followed by `size` bytes and padding. The kind is written last, and zero ends it.
struct Frame {
  std::uint32_t kind;
  std::uint32_t size;
};
constexpr std::uint32_t kProcess = 0x10c0'0001, kCode = 0x10c0'0002, kLaunch = 0x10c0'0003;

constexpr std::uint64_t kLeastGrowth = 64 << 10, kMostGrowth = 4 << 20;

constexpr std::size_t framed(std::size_t size) { return sizeof(Frame) + (size + 7) / 8 * 8; }

}  // namespace

Writer::Writer(const std::filesystem::path& folder, const Process& process) : path_(folder / "XXXXXX") {
  if (!Descriptor(mkostemp(path_.data(), O_CLOEXEC))) {
    fail(ErrorKind::system, "cannot write in {}: {}", folder.string(), std::strerror(errno));
  }
  process_ = reinterpret_cast<Process*>(append(kProcess, &process, sizeof process));
}

std::uint32_t Writer::add(const Code& code, std::string_view kernel) {
  append(kCode, &code, sizeof code, kernel);
  return codes_++;
}

Launch& Writer::add(const Launch& launch) {
  return *reinterpret_cast<Launch*>(append(kLaunch, &launch, sizeof launch));
}

std::byte* Writer::append(std::uint32_t kind, const void* record, std::size_t size, std::string_view text) {
  const std::size_t length = framed(size + text.size());
  if (used_ + length > size_) map_more(length);
  auto* frame = reinterpret_cast<Frame*>(next_);
  std::byte* body = next_ + sizeof(Frame);
  std::memcpy(body, record, size);
  text.copy(reinterpret_cast<char*>(body + size), text.size());
  frame->size = size + text.size();
  __atomic_store_n(&frame->kind, kind, __ATOMIC_RELEASE);
  next_ += length;
  used_ += length;
  return body;
}

// The file is opened anew, since the program may have closed it. Its blocks are reserved, or a full disk would be a
// SIGBUS. Earlier mappings stay, for the launches that have yet to finish.
void Writer::map_more(std::size_t size) {
  const std::uint64_t start = used_ - used_ % getpagesize();
  const std::uint64_t end = used_ + size + std::clamp(used_, kLeastGrowth, kMostGrowth);
  const Descriptor file(open(path_.c_str(), O_RDWR | O_CLOEXEC));
  const int error = file ? posix_fallocate(file.get(), size_, end - size_) : errno;
  void* mapped =
      error == 0 ? mmap(nullptr, end - start, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), start) : MAP_FAILED;
  if (mapped == MAP_FAILED) {
    if (process_ != nullptr) process_->ran_out_of_room = true;
    fail(ErrorKind::system, "cannot write {}: {}", path_, std::strerror(error != 0 ? error : errno));
  }
  next_ = static_cast<std::byte*>(mapped) + (used_ - start);
  size_ = end;
}

Log read(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  const auto require = [&](bool holds) {
    if (!holds) fail(ErrorKind::invalid_image, "a log of launches is damaged, or is from another version of cuvee.");
  };
  Log log;
  Frame frame{};
  for (std::size_t at = 0; at + sizeof frame <= bytes.size(); at += framed(frame.size)) {
    std::memcpy(&frame, &bytes[at], sizeof frame);
    const std::string_view body = std::string_view(bytes).substr(at + sizeof frame, frame.size);
    if (frame.kind == 0 || body.size() < frame.size) break;
    const auto take = [&]<class Record>(Record& record) {
      require(body.size() >= sizeof record);
      body.copy(reinterpret_cast<char*>(&record), sizeof record);
      return body.substr(sizeof record);
    };
    if (frame.kind == kCode) {
      Code code;
      const std::string_view kernel = take(code);
      code.gpu.back() = '\0';
      log.codes.push_back({code, std::string(kernel)});
    } else if (frame.kind == kLaunch) {
      require(take(log.launches.emplace_back()).empty() && log.launches.back().code < log.codes.size());
    } else {
      require(frame.kind == kProcess && take(log.process).empty());
      log.process.name.back() = '\0';
    }
  }
  return log;
}

}  // namespace cuvee::launch_log
