// The undocumented function tables through which NVIDIA's runtime and libraries call the driver.
//
// The tables' identifiers and layouts were published by the ZLUDA project. The slots that cuBLAS and cuFFT use, and
// what the parameters mean, are inferred from the calls that the libraries make.

#include <pthread.h>
#include <unistd.h>

#include <map>

#include "libcuda-impl/api/call.h"
#include "libcuda-impl/api/handshake.h"
#include "libcuda-impl/api/images.h"
#include "libcuda-impl/core/function.h"
#include "support/log.h"

namespace cuvee::api {
namespace {

constexpr std::string_view kRuntimeTable = "6bd5fb6c5bf4e74a8987d93912fd9df9";
constexpr std::string_view kHandshakeTable = "d4082055bde6704b8d34ba123c66e1f2";

using Table = std::vector<void*>;
const std::map<std::string_view, Table>& tables();

void get_primary_context(CUcontext* context, CUdevice device) { out(context) = device_at(device).primary_handle(); }

void load_wrapper(CUmodule* module, const void* wrapper) {
  CUmodule& result = out(module);
  result = Module::load(*current_context(), image_at(wrapper, true))->handle();
}

void load_fatbinary(const void* fatbinary, CUmodule* module) { load_wrapper(module, fatbinary); }

void acknowledge() {}

// The runtime reads these as flags that say which of its calls a profiler wants to hear of.
template <std::size_t kCount>
void get_tool_flags(void** flags, std::size_t* count) {
  static std::uint32_t none[kCount];
  *flags = none;
  *count = kCount;
}

void put_value(CUcontext context, void* key, void* value, ContextStorage::Destructor destructor) {
  context_from(context)->storage().put(key, value, destructor);
}

void remove_value(CUcontext context, void* key) { context_from(context)->storage().remove(key); }

// The runtime begins nearly every call with this.
CUresult fetch_value(void** value, CUcontext context, void* key) {
  return context_from(context)->storage().fetch(key, &out(value)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void check_context(CUcontext, std::uint32_t* answer, void**) { out(answer) = 0; }

void shake_hands(std::uint32_t version, std::uint64_t time, Digest* digest) {
  std::vector<Challenge::Device> gpus;
  for (const auto& device : devices()) {
    const hsa::Gpu& gpu = device->gpu();
    gpus.push_back({gpu.uuid, gpu.pci_domain, gpu.pci_bus, gpu.pci_device});
  }
  const Table& own_table = tables().at(kHandshakeTable);
  out(digest) = answer({kDriverVersion, version, static_cast<std::uint32_t>(getpid()),
                        static_cast<std::uint32_t>(pthread_self()), address_of(tables().at(kRuntimeTable).data()),
                        address_of(own_table.data()), address_of(own_table[1]), time, gpus});
}

void get_stream_token(CUcontext context, CUstream stream, void** token) {
  const bool is_legacy = stream == nullptr || stream == CU_STREAM_LEGACY;
  out(token) =
      reinterpret_cast<void*>((is_legacy ? context_from(context)->legacy_stream() : stream_from(stream))->id());
}

void get_stream_id(CUcontext, void* token, std::uint64_t* id) { out(id) = address_of(token); }

// This one returns 1 for success.
int for_each_function(CUcontext, CUmodule handle, void (*visit)(void* user, CUfunction), void* user) noexcept {
  try {
    const auto module = Module::get(handle);
    for (const auto& kernel : module->library().description().kernels)
      visit(user, module->function(kernel.name)->handle());
    return 1;
  } catch (...) {
    current_error("listing a module's functions");
    return 0;
  }
}

CUresult unknown_slot() { return unsupported("an undocumented function of the driver"); }

template <class Function>
void* raw(Function* function) {
  return reinterpret_cast<void*>(function);
}

// Wraps an implementation as the exported functions are wrapped.
template <auto kFunction, Mode kMode = Mode::legacy>
void* wrapped() {
  return []<class Result, class... Arguments>(Result (*)(Arguments...)) {
    return raw(+[](Arguments... arguments) { return call("export table", kMode, kFunction, arguments...); });
  }(kFunction);
}

// Slot 0 holds the table's size in bytes, unless it is given a function.
Table table(std::size_t size, const std::map<std::size_t, void*>& functions) {
  Table slots(size, raw(unknown_slot));
  slots[0] = reinterpret_cast<void*>(size * sizeof(void*));
  for (const auto& [index, function] : functions) slots[index] = function;
  return slots;
}

const std::map<std::string_view, Table>& tables() {
  void* const succeed = wrapped<acknowledge, Mode::before_init>();
  static const auto* const all = new std::map<std::string_view, Table>{
      {kRuntimeTable, table(13, {{1, wrapped<load_wrapper>()},
                                 {2, wrapped<get_primary_context>()},
                                 {6, wrapped<load_wrapper>()},
                                 {7, succeed},
                                 {8, wrapped<load_fatbinary>()},
                                 {12, succeed}})},
      {"a094798c2e742e7493f20800200c0a66", table(7, {{2, raw(get_tool_flags<1024>)}, {6, raw(get_tool_flags<14>)}})},
      {"42d85a8123f6cb478298f6e78a3aecdc", table(4, {{2, wrapped<api::cuCtxGetCurrent>()}})},
      {"c693336e1121df11a8c368f355d89593",
       table(4, {{0, wrapped<put_value>()}, {1, wrapped<remove_value>()}, {2, wrapped<fetch_value>()}})},
      {"263e88607cd2614392f6bbd5006dfa7e", table(4, {{2, wrapped<check_context>()}, {3, succeed}})},
      {kHandshakeTable, table(3, {{1, wrapped<shake_hands>()}})},
      {"21318c60971432488ca641ff7324c8f2",
       table(64, {{4, wrapped<api::cuCtxGetId>()}, {39, wrapped<get_stream_id>()}, {51, wrapped<get_stream_token>()}})},
      {"6e163fbeb958444d835ce182aff1991e", table(16, {{7, raw(for_each_function)}})},
  };
  return *all;
}

}  // namespace

CUresult cuGetExportTable(const void** table, const CUuuid* id) {
  std::string name;
  for (const char byte : deref(id).bytes) name += cuvee::format("{:02x}", static_cast<unsigned char>(byte));
  const auto found = tables().find(name);
  out(table) = found != tables().end() ? found->second.data() : nullptr;
  // The runtime asks for tables that it can do without.
  if (*table == nullptr) log::debug("there is no export table {}", name);
  return *table != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace cuvee::api
