#pragma once

#include <atomic>
#include <memory>

#include "libcuda-impl/core/failure.h"

namespace cuvee::driver {

// The handles that programs hold. A handle is the address of a slot in one table, so any value can be checked in
// constant time, and a retired slot rests for thousands of creations before it means something else.
namespace handles {

using Type = const void*;

// The table shares ownership until the handle is retired, alone or with all that have the same `owner`.
void* publish(std::shared_ptr<void> object, Type type, const void* owner);
std::shared_ptr<void> find(const void* handle, Type type);
void replace(void* handle, std::shared_ptr<void> object);
void retire(void* handle, const void* object);
void retire_owned_by(const void* owner);

}  // namespace handles

// The base of a class whose objects a program knows by handles of type `Handle`.
template <class Self, class Handle, CUresult kInvalid = CUDA_ERROR_INVALID_HANDLE>
class Handled : public std::enable_shared_from_this<Self> {
 public:
  // Null for a null, retired or foreign handle.
  static std::shared_ptr<Self> find(const void* handle) {
    return std::static_pointer_cast<Self>(handles::find(handle, &type_));
  }

  static std::shared_ptr<Self> get(Handle handle) {
    std::shared_ptr<Self> object = find(handle);
    require(object != nullptr, kInvalid);
    return object;
  }

  Handle publish(const void* owner = nullptr) {
    handle_ = static_cast<Handle>(handles::publish(this->shared_from_this(), &type_, owner));
    return handle_;
  }

  // Makes this object the one behind a live handle.
  void take_over(Handle handle) {
    handle_ = handle;
    handles::replace(handle, this->shared_from_this());
  }

  // The caller must hold a reference of its own.
  void retire() {
    if (handle_ != nullptr) handles::retire(handle_, static_cast<Self*>(this));
  }

  Handle handle() const { return handle_; }

 private:
  friend Self;
  Handled() = default;

  static inline char type_;
  Handle handle_ = nullptr;
};

// A number that no other context, stream, allocation or capture of this process has had.
inline unsigned long long new_id() {
  static std::atomic<unsigned long long> last{0};
  return ++last;
}

}  // namespace cuvee::driver
