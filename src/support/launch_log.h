// What libcuda tells `cuvee bench` of one process. The file is mapped into that process, so that a launch makes no
// system call and whatever was written survives a crash. Only the build that wrote a log reads it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/hash.h"
#include "support/launch_facts.h"

namespace cuvee::launch_log {

// Names the folder in which each process is to write a log.
inline constexpr const char* kFolderVariable = "CUVEE_BENCH_LOGS";

// All times are nanoseconds of ROCr's system clock, which the host, its processes and its GPUs share.

struct Process {
  std::int32_t id = 0;
  bool simulated = false;
  bool ran_out_of_room = false;  // so that later launches are missing
  std::array<char, 16> name{};
};

// A kernel's machine code for one GPU.
struct Code {
  Hash module;
  std::uint64_t asked_at = 0, ready_at = 0;  // by the compiler or the cache
  std::int32_t thread = 0;                   // that waited for it
  std::uint32_t device = 0;                  // as CUDA counts them when all are visible
  std::uint32_t vgprs = 0, sgprs = 0;
  std::uint32_t static_lds = 0;
  std::array<char, 16> gpu{};
};

enum class StreamKind : std::uint32_t { legacy, created, drivers_own };

struct Launch {
  std::uint32_t code = 0;  // counting the log's codes from 0
  StreamKind stream_kind = StreamKind::legacy;
  std::uint64_t stream = 0;
  std::array<std::uint32_t, 3> grid{};
  BlockSize block{};
  std::uint32_t lds = 0;      // of a block
  std::uint32_t scratch = 0;  // of a thread
  float occupancy = 0;
  std::uint64_t signal = 0;  // that it completes, and that no other launch has meanwhile
  std::uint64_t sent_at = 0;
  std::uint64_t start = 0, end = 0;  // as the GPU stamped them; `end` is zero until the host has seen it finish
};

// For one thread at a time. What it returns stays valid until the process ends.
class Writer {
 public:
  // Makes a new file in the folder. Throws ErrorKind::system, as the others do when the file cannot grow.
  Writer(const std::filesystem::path& folder, const Process& process);

  // Returns the number by which launches refer to it.
  std::uint32_t add(const Code& code, std::string_view kernel);
  Launch& add(const Launch& launch);

  bool is_full() const { return process_->ran_out_of_room; }

 private:
  std::byte* append(std::uint32_t kind, const void* record, std::size_t size, std::string_view text = {});
  void map_more(std::size_t size);

  std::string path_;
  Process* process_ = nullptr;
  std::uint32_t codes_ = 0;
  std::byte* next_ = nullptr;
  std::uint64_t used_ = 0, size_ = 0;
};

struct Log {
  struct NamedCode : Code {
    std::string kernel;
  };
  Process process;
  std::vector<NamedCode> codes;
  std::vector<Launch> launches;
};

// As far as it has been written. Throws invalid_image if it is damaged.
Log read(const std::filesystem::path& path);

}  // namespace cuvee::launch_log
