#include "libcuda-impl/core/condition.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "libcuda-impl/core/failure.h"

namespace cuvee::driver {
namespace {

struct Table {
  std::mutex mutex;
  std::unordered_map<CUgraphConditionalHandle, std::weak_ptr<Condition>> conditions;
};

Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

std::atomic_ref<unsigned> value_in(const hsa::Buffer& memory) {
  return std::atomic_ref(*reinterpret_cast<unsigned*>(memory.data()));
}

}  // namespace

std::shared_ptr<Condition> Condition::create(CUcontext context, unsigned default_value, bool resets_at_launch) {
  auto condition = std::make_shared<Condition>(context, default_value, resets_at_launch);
  const std::lock_guard lock(table().mutex);
  table().conditions[condition->handle()] = condition;
  return condition;
}

std::shared_ptr<Condition> Condition::get(CUgraphConditionalHandle handle) {
  const std::lock_guard lock(table().mutex);
  const auto found = table().conditions.find(handle);
  std::shared_ptr<Condition> condition = found != table().conditions.end() ? found->second.lock() : nullptr;
  require(condition != nullptr);
  return condition;
}

Condition::Condition(CUcontext context, unsigned default_value, bool resets_at_launch)
    : context_(context),
      default_value_(default_value),
      resets_at_launch_(resets_at_launch),
      memory_(hsa::Buffer::on_host(sizeof(unsigned))) {
  reset();
}

Condition::~Condition() {
  const std::lock_guard lock(table().mutex);
  table().conditions.erase(handle());
}

unsigned Condition::value() const { return value_in(memory_); }

void Condition::reset() { value_in(memory_) = default_value_; }

}  // namespace cuvee::driver
