// What a program and its compile workers say to each other. The program sends a Request and gets a Reply. If that asks
// for the image, the program sends it, and gets the final Reply.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/description.h"
#include "jit/image.h"
#include "support/descriptor.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/lane_policy.h"

namespace cuvee::jit {

// The worker's one argument.
constexpr std::string_view kServe = "--serve";
constexpr std::string_view kServeWhenIdle = "--serve-when-idle";

// An idle worker runs only on a core that nothing else wants.
enum class Priority : std::uint8_t { normal, idle };

enum class Task : std::uint8_t {
  identify,  // gives a Build
  describe,  // gives a ModuleDescription
  compile,   // gives a CompiledKernel

  // For offline compilation, where one file holds several kernels and their variables.
  compile_piece,  // gives one kernel, in a form that only `join` reads
  join,           // gives the file that holds `inputs`
  assemble,       // gives the code object of the assembly text in `inputs`

  link,  // gives the text of the one PTX module that the image's parts make

  survey,   // gives a KernelSurvey
  excerpt,  // gives the module's text, less its other kernels
};

enum class Output : std::uint8_t { unoptimized_ir, ir, assembly, code_object };

struct Request {
  Task task = Task::identify;
  Hash image;
  std::string origin;  // for messages
  std::string kernel;  // for `join`: empty to keep even the variables that no kernel uses
  std::string target;
  LanePolicy lanes = LanePolicy::checked;
  LaunchFacts facts;
  std::string dump_stem;  // if not empty, `compile` writes this path with .ptx, .ll and .s added
  Output output = Output::code_object;
  std::vector<std::string> inputs;
  std::string replacement;  // if not empty, the file that `compile` makes the kernel from
};

struct ImageContents {
  ImageKind kind = ImageKind::ptx;
  bool is_text = false;
  std::vector<Image::Part> parts;  // views of the bytes that this was decoded from
};

struct Reply {
  enum class Status : std::uint8_t { done, failed, needs_image };

  Status status = Status::done;
  std::string body;  // the task's result, or the error's message
  ErrorKind error = ErrorKind::internal;
  bool is_last = false;                // the worker no longer trusts its own state, and ends
  Hash stamps;                         // as in Build
  std::uint32_t process = 0;           // the worker's
  std::uint64_t cpu_microseconds = 0;  // of this task
  std::uint64_t peak_memory = 0;       // of the worker so far, in bytes
};

// Which compiler a worker is. `id` covers the worker's own bytes and the LLVM library that it loaded.
struct Build {
  Hash id;
  Hash stamps;            // of those files, which a worker knows without reading them
  std::string llvm_path;  // empty if LLVM is part of the worker
  std::string llvm_stamp;
};

// Changes when the file is replaced. Empty if there is no such file.
std::string file_stamp(const std::filesystem::path& path);

// For the types above, and those of description.h. Bytes that do not decode throw ErrorKind::internal.
template <class Message>
std::string encode(const Message& message);
template <class Message>
Message decode(std::string_view bytes);

// Each fails when the other side is gone.
bool send_frame(const Descriptor& socket, std::string_view bytes);
std::optional<std::string> receive_frame(const Descriptor& socket);

}  // namespace cuvee::jit
