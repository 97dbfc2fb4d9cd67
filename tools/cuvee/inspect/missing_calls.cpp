// Holds the symbols that files import against those that libcuda exports.

#include <algorithm>
#include <set>

#include "cuvee/inspect/inspection.h"

namespace cuvee::commands::inspection {
namespace {

struct Call {
  std::string_view symbol;
  std::string_view missing_feature;  // empty if it works
  bool is_missing_in_every_version;
};

// In order of their symbols.
constexpr Call kCalls[] = {
#include "driver_calls.inc"
};

const Call* find_call(std::string_view symbol) {
  const Call* found = std::ranges::lower_bound(kCalls, symbol, {}, &Call::symbol);
  return found != std::end(kCalls) && found->symbol == symbol ? found : nullptr;
}

// The runtime's functions are named after the driver's that they call, but take the newest version of each.
std::string_view feature_behind_runtime(std::string_view symbol) {
  if (symbol == "cudaDeviceFlushGPUDirectRDMAWrites") symbol = "cudaFlushGPUDirectRDMAWrites";
  const Call* call = find_call("cu" + std::string(symbol.substr(4, symbol.find('_') - 4)));
  return call != nullptr && call->is_missing_in_every_version ? call->missing_feature : "";
}

bool looks_like_drivers(std::string_view symbol) {
  return symbol.size() > 2 && symbol.starts_with("cu") && symbol[2] >= 'A' && symbol[2] <= 'Z';
}

}  // namespace

void find_missing_calls(Inspection& inspection) {
  std::set<std::string_view> defined;
  for (const CudaFile& file : inspection.loaded.files()) {
    std::ranges::copy_if(file.linkage().exports, std::inserter(defined, defined.end()), looks_like_drivers);
  }
  for (const CudaFile& file : inspection.loaded.files()) {
    const fatbin::Linkage& linkage = file.linkage();
    const bool links_driver = std::ranges::count(linkage.needed, "libcuda.so.1") != 0;
    for (const std::string_view symbol : linkage.imports) {
      if (!symbol.starts_with("cu") || defined.contains(symbol)) continue;
      std::string_view feature;
      if (const Call* call = find_call(symbol)) {
        feature = call->missing_feature;
      } else if (symbol.starts_with("cuda")) {
        feature = feature_behind_runtime(symbol);
      } else if (links_driver && looks_like_drivers(symbol) && !symbol.starts_with("cuFile")) {
        feature = "not in CUDA 13.0's driver";
      }
      if (!feature.empty()) inspection.missing_calls.push_back({std::string(symbol), std::string(feature), &file});
    }
  }
  std::ranges::stable_sort(inspection.missing_calls, {}, &MissingCall::name);
}

}  // namespace cuvee::commands::inspection
