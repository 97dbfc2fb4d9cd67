#include "libcuda-impl/core/handle.h"

#include <sys/mman.h>

#include <deque>
#include <mutex>

namespace cuvee::driver::handles {
namespace {

struct Slot {
  std::mutex mutex;
  std::shared_ptr<void> object;
  std::atomic<Type> type = nullptr;
  const void* owner = nullptr;
};

constexpr std::size_t kCapacity = std::size_t{1} << 21;
constexpr std::size_t kResting = 4096;

struct Table {
  // Only address space: pages are touched as slots come into use.
  void* memory = mmap(nullptr, kCapacity * sizeof(Slot), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  Slot* slots = static_cast<Slot*>(memory);
  std::atomic<std::size_t> used{0};
  std::mutex mutex;
  std::deque<Slot*> retired;

  Slot* take() {
    const std::lock_guard lock(mutex);
    if (retired.size() > kResting) {
      Slot* slot = retired.front();
      retired.pop_front();
      return slot;
    }
    require(memory != MAP_FAILED && used < kCapacity, CUDA_ERROR_OUT_OF_MEMORY);
    Slot* slot = new (slots + used) Slot;
    ++used;
    return slot;
  }
};

Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

template <class Predicate>
void retire_if(Slot& slot, Predicate matches) {
  // Outlives the locks: its destructor may retire other handles.
  std::shared_ptr<void> object;
  {
    const std::lock_guard lock(slot.mutex);
    if (slot.type == nullptr || !matches()) return;
    object.swap(slot.object);
    slot.type = nullptr;
  }
  const std::lock_guard lock(table().mutex);
  table().retired.push_back(&slot);
}

}  // namespace

void* publish(std::shared_ptr<void> object, Type type, const void* owner) {
  Slot* slot = table().take();
  const std::lock_guard lock(slot->mutex);
  slot->object = std::move(object);
  slot->type = type;
  slot->owner = owner;
  return slot;
}

std::shared_ptr<void> find(const void* handle, Type type) {
  Table& all = table();
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(handle) - reinterpret_cast<std::uintptr_t>(all.slots);
  if (offset % sizeof(Slot) != 0 || offset / sizeof(Slot) >= all.used) return nullptr;
  Slot& slot = all.slots[offset / sizeof(Slot)];
  // Each launch asks whether its function is a CUkernel.
  if (slot.type.load(std::memory_order_relaxed) != type) return nullptr;
  const std::lock_guard lock(slot.mutex);
  return slot.type == type ? slot.object : nullptr;
}

void replace(void* handle, std::shared_ptr<void> object) {
  auto& slot = *static_cast<Slot*>(handle);
  const std::lock_guard lock(slot.mutex);
  slot.object.swap(object);
}

void retire(void* handle, const void* object) {
  auto& slot = *static_cast<Slot*>(handle);
  retire_if(slot, [&] { return slot.object.get() == object; });
}

void retire_owned_by(const void* owner) {
  for (std::size_t i = 0; i < table().used; ++i) {
    Slot& slot = table().slots[i];
    retire_if(slot, [&] { return slot.owner == owner; });
  }
}

}  // namespace cuvee::driver::handles
