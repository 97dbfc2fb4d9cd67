#pragma once

#include <map>

#include "libcuda-impl/core/failure.h"

namespace cuvee::driver {

// Attributes of a stream or a kernel node that tune NVIDIA's caches and schedulers. They cannot change a result, so
// they are only kept for the program to read back.
class LaunchHints {
 public:
  static bool is_hint(CUlaunchAttributeID id) {
    switch (id) {
      case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
      case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
      case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
      case CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING:
      case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION:
      case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      case CU_LAUNCH_ATTRIBUTE_PRIORITY:
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
      case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY: return true;
      default: return false;
    }
  }

  CUlaunchAttributeValue get(CUlaunchAttributeID id) const {
    require(is_hint(id));
    if (const auto found = values_.find(id); found != values_.end()) return found->second;
    CUlaunchAttributeValue unset{};
    if (id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY) unset.syncPolicy = CU_SYNC_POLICY_AUTO;
    return unset;
  }

  void set(CUlaunchAttributeID id, const CUlaunchAttributeValue& value) {
    require(is_hint(id));
    values_[id] = value;
  }

 private:
  std::map<CUlaunchAttributeID, CUlaunchAttributeValue> values_;
};

}  // namespace cuvee::driver
