// Runs PTX text on the simulated GPUs, through the driver API of the libcuda.so.1 that was just built.
//
//   const auto gpu = GENERATE(from_range(kGpus));
//   std::vector<std::uint32_t> out(32);
//   Program(gpu, module_text(".entry k(.param .u64 out, .param .u32 n) {...}")).run("k", {.block = {32}}, {out, 7U});
#pragma once

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ptx-parser/module.h"

namespace cuvee::test {

// Those that CUVEE_TEST_GPUS names, or else gfx1030 and gfx1100. A test may also use one GPU of each other family.
// With CUVEE_TEST_CARD=ARCH there is only the first GPU that CUDA programs see.
extern const std::vector<std::string_view> kGpus;
std::vector<std::string_view> card_or(std::vector<std::string_view> gpus);
// A Program does this, but it must not first happen within an assertion.
void skip_without(std::string_view gpu);
bool has_used_a_gpu();

// CUVEE_TEST_SHARE=N runs one case in N, the same ones every time.
bool is_sampled();
bool takes_next_case();

template <class T>
void keep_sample(std::vector<T>& cases) {
  std::erase_if(cases, [](const T&) { return !takes_next_case(); });
}

// `body` after a header for the newest PTX.
std::string module_text(std::string_view body);

struct Extent {
  unsigned x = 1, y = 1, z = 1;
};

struct Launch {
  Extent grid, block;
  unsigned dynamic_shared_bytes = 0;
};

// A vector becomes a pointer to a copy on the GPU, and unless it is const gets the copy back. The rest go by value.
struct Argument {
  template <class T>
  Argument(std::vector<T>& buffer)
      : source(buffer.data()), destination(buffer.data()), size(buffer.size() * sizeof(T)) {}
  template <class T>
  Argument(const std::vector<T>& buffer) : source(buffer.data()), size(buffer.size() * sizeof(T)) {}
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Argument(const T& value) : source(&value), size(sizeof(T)), by_value(true) {}

  const void* source;
  void* destination = nullptr;
  std::size_t size;
  bool by_value = false;
};

// The message has the call and the name of its result, such as CUDA_ERROR_NOT_SUPPORTED.
struct DriverError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A module on one GPU. Whatever fails throws a DriverError. After a fault in a kernel, that GPU runs nothing more.
class Program {
 public:
  Program(std::string_view gpu, const std::string& ptx);
  Program(const Program&) = delete;
  ~Program();

  // Compiles the kernel, runs it and waits for it.
  void run(const std::string& kernel, const Launch& launch, std::initializer_list<Argument> arguments) const;

 private:
  std::string gpu_;
  ptx::Module module_ptx_;
  void* context_;
  void* module_ = nullptr;
};

struct Compiled {
  bool succeeded = false;
  std::string text;  // the output, or else the messages
};

// `cuvee compile`, of every kernel in the module. `emit` is "asm" or "ll".
Compiled compile(std::string_view gpu, const std::string& ptx, std::string_view emit = "asm");

}  // namespace cuvee::test
