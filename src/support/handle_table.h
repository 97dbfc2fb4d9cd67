#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

namespace cuvee {

// What cuvee keeps beside the objects of another library, by their handles. Any thread may use it, also during exit.
template <class T>
class HandleTable {
 public:
  static std::shared_ptr<T> find(const void* handle) {
    const std::lock_guard lock(instance().mutex_);
    const auto found = instance().objects_.find(handle);
    return found != instance().objects_.end() ? found->second : nullptr;
  }

  static void set(const void* handle, std::shared_ptr<T> object) {
    const std::lock_guard lock(instance().mutex_);
    instance().objects_[handle] = std::move(object);
  }

  static void erase(const void* handle) {
    const std::lock_guard lock(instance().mutex_);
    instance().objects_.erase(handle);
  }

 private:
  static HandleTable& instance() {
    static auto* const table = new HandleTable;
    return *table;
  }

  std::mutex mutex_;
  std::unordered_map<const void*, std::shared_ptr<T>> objects_;
};

}  // namespace cuvee
