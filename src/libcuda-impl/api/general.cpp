#include <algorithm>
#include <map>

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/api/tables.h"

namespace cuvee::api {
namespace {

// Programs search for some of these words. The others are the error's name, in plain letters.
std::string describe(const ErrorName& error) {
  switch (error.result) {
    case CUDA_SUCCESS: return "no error";
    case CUDA_ERROR_INVALID_VALUE: return "invalid argument";
    case CUDA_ERROR_NO_DEVICE: return "no AMD GPU was found";
    case CUDA_ERROR_NO_BINARY_FOR_GPU: return "the kernel has no PTX, and no code for this GPU";
    case CUDA_ERROR_ILLEGAL_ADDRESS: return "a kernel made an illegal memory access";
    case CUDA_ERROR_ASSERT: return "a device-side assert failed";
    default: break;
  }
  std::string words(std::string_view(error.name).substr(std::string_view("CUDA_ERROR_").size()));
  for (char& letter : words) letter = letter == '_' ? ' ' : static_cast<char>(letter | 0x20);
  return words;
}

}  // namespace

CUresult cuInit(unsigned flags) {
  require(flags == 0);
  return initialize();
}

void cuDriverGetVersion(int* version) { out(version) = kDriverVersion; }

void cuGetErrorName(CUresult error, const char** name) {
  const auto found = std::ranges::find(error_names(), error, &ErrorName::result);
  out(name) = found != error_names().end() ? found->name : nullptr;
  require(*name != nullptr);
}

void cuGetErrorString(CUresult error, const char** description) {
  static const auto* const descriptions = [] {
    auto* all = new std::map<CUresult, std::string>;
    for (const ErrorName& known : error_names()) all->emplace(known.result, describe(known));
    return all;
  }();
  const auto found = descriptions->find(error);
  out(description) = found != descriptions->end() ? found->second.c_str() : nullptr;
  require(*description != nullptr);
}

void cuGetProcAddress_v2(const char* symbol, void** function, int version, cuuint64_t flags,
                         CUdriverProcAddressQueryResult* status) {
  out(function) = nullptr;
  require(version <= kDriverVersion && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  const auto variants = std::ranges::equal_range(entry_points(), text(symbol), {}, &EntryPoint::name);
  for (const EntryPoint& variant : variants) {
    const bool wanted = !variant.per_thread || flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (wanted && variant.version <= version) *function = variant.function;
  }
  store_if_wanted(status, *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS
                          : variants.empty()   ? CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND
                                               : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}

// This version has no other way to say that it found nothing.
CUresult cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags) {
  api::cuGetProcAddress_v2(symbol, function, version, flags, nullptr);
  return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// With no profiler attached, these have no effect on NVIDIA's driver either.
void cuProfilerStart() { current_context(); }

void cuProfilerStop() { current_context(); }

// The manual has it return this always, since CUDA 12.0.
CUresult cuProfilerInitialize(const char*, const char*, int) { return CUDA_ERROR_NOT_SUPPORTED; }

}  // namespace cuvee::api
