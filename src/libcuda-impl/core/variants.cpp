#include "libcuda-impl/core/variants.h"

#include "jit/compiler.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/module.h"
#include "support/error.h"

namespace cuvee::driver {

// The driver's own kernels take blocks of many sizes, and gain nothing from knowing them.
Variants::Variants(Module& module, const jit::KernelDescription& kernel)
    : module_(module),
      kernel_(kernel),
      specialises_(module.library().image().kind() == jit::ImageKind::ptx && !module.library().is_drivers_own()) {}

const Variants::Choice& Variants::add_choice(const BlockSize& block) {
  const std::lock_guard lock(mutex_);
  const std::size_t count = choice_count_;
  const bool fixes_block = specialises_ && count < kMaxBlockSizes;
  const LaunchFacts facts{
      .block = fixes_block ? block : BlockSize{}, .grid_is_short = fixes_block, .atomics_stay_on_gpu = specialises_};
  // Another thread may have been first.
  for (const Choice& known : std::span(choices_).first(count)) {
    if (known.facts.block == block || known.facts == facts) return known;
  }
  choices_[count] = {facts, &compile(facts)};
  choice_count_.store(count + 1, std::memory_order_release);
  return choices_[count];
}

KernelCode& Variants::get(const LaunchFacts& facts) {
  const std::lock_guard lock(mutex_);
  return compile(specialises_ ? facts : LaunchFacts());
}

KernelCode& Variants::reference(std::uint32_t threads) {
  if (KernelCode* known = reference_.load(std::memory_order_acquire)) return *known;
  const std::lock_guard lock(mutex_);
  if (KernelCode* known = reference_.load()) return *known;
  return compile(specialises_ ? jit::likely_facts(kernel_, survey(), threads) : LaunchFacts());
}

std::uint64_t Variants::most_static_shared() {
  if (!specialises_) return reference().layout().group_segment_size;
  const std::lock_guard lock(mutex_);
  return survey().most_static_shared;
}

KernelCode& Variants::compile(const LaunchFacts& facts) {
  Outcome& outcome = outcomes_[facts];
  if (outcome.error) std::rethrow_exception(outcome.error);
  if (outcome.code) return *outcome.code;
  try {
    const GpuTarget& target = *module_.context().device().gpu().target;
    const auto likely = [&] {
      if (!specialises_) return jit::LikelyKernels();
      return jit::LikelyKernels{module_.likely_kernels(), kernel_.has_bounds() ? BlockSize() : facts.block};
    };
    outcome.code = std::make_unique<KernelCode>(
        module_, jit::compiler().compile(module_.library().image(), kernel_.name, target, facts, likely));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory && error.kind() != ErrorKind::system) {
      outcome.error = std::current_exception();
    }
    throw;
  }
  if (reference_.load() == nullptr) reference_.store(outcome.code.get(), std::memory_order_release);
  return *outcome.code;
}

const jit::KernelSurvey& Variants::survey() {
  if (!survey_) survey_ = jit::compiler().survey(module_.library().image(), kernel_.name);
  return *survey_;
}

}  // namespace cuvee::driver
