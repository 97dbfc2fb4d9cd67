#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "libcuda-impl/core/kernel_code.h"
#include "support/launch_facts.h"

namespace cuvee::driver {

// The machine code that has been compiled for one function. The first few block sizes that it is launched with get
// code of their own, and all later ones share code for any size. The compiler may answer with a stand-in, which
// suits these facts among others (jit/stand_ins.h).
class Variants {
 public:
  static constexpr std::size_t kMaxBlockSizes = 4;

  Variants(Module& module, const jit::KernelDescription& kernel);

  // The facts that a launch tries first, and their code. Only a block size that is new takes a lock.
  struct Choice {
    LaunchFacts facts;
    KernelCode* code = nullptr;
  };
  const Choice& for_block(const BlockSize& block) {
    const std::size_t count = choice_count_.load(std::memory_order_acquire);
    for (std::size_t i = 0; i < count; ++i) {
      if (choices_[i].facts.block == block || !choices_[i].facts.knows_block()) return choices_[i];
    }
    return add_choice(block);
  }

  KernelCode& get(const LaunchFacts& facts);

  // The one whose registers and memory the program is told of: the first that was compiled. If there is none yet, it
  // is for the block that a launch is most likely to have, which has `threads` unless that is zero.
  KernelCode& reference(std::uint32_t threads = 0);

  // No variant has more static shared memory than this. It compiles nothing.
  std::uint64_t most_static_shared();

 private:
  struct Outcome {
    std::unique_ptr<KernelCode> code;
    std::exception_ptr error;
  };

  const Choice& add_choice(const BlockSize& block);

  // These need `mutex_`.
  KernelCode& compile(const LaunchFacts& facts);
  const jit::KernelSurvey& survey();

  Module& module_;
  const jit::KernelDescription& kernel_;
  const bool specialises_;

  std::array<Choice, kMaxBlockSizes + 1> choices_;
  std::atomic<std::size_t> choice_count_{0};
  std::atomic<KernelCode*> reference_{nullptr};

  std::mutex mutex_;
  std::map<LaunchFacts, Outcome> outcomes_;
  std::optional<jit::KernelSurvey> survey_;
};

}  // namespace cuvee::driver
