#include "libcuda-impl/api/call.h"

#include <mutex>
#include <set>
#include <system_error>

#include "libcuda-impl/api/trace.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/error_log.h"
#include "libcuda-impl/core/thread_state.h"
#include "support/error.h"
#include "support/log.h"

namespace cuvee::api {
namespace {

// A program that ignores an error may repeat the call a million times.
void tell_once(const std::string& message) {
  driver::error_log::record(message);
  static auto* const mutex = new std::mutex;
  static auto* const told = new std::set<std::size_t>;
  const std::lock_guard lock(*mutex);
  if (told->insert(std::hash<std::string>()(message)).second) log::error("{}", message);
}

CUresult result_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_argument: return CUDA_ERROR_INVALID_VALUE;
    case ErrorKind::invalid_image: return CUDA_ERROR_INVALID_IMAGE;
    case ErrorKind::no_ptx: return CUDA_ERROR_NO_BINARY_FOR_GPU;
    case ErrorKind::invalid_ptx: return CUDA_ERROR_INVALID_PTX;
    case ErrorKind::unsupported: return CUDA_ERROR_NOT_SUPPORTED;
    case ErrorKind::not_found: return CUDA_ERROR_NOT_FOUND;
    case ErrorKind::out_of_memory: return CUDA_ERROR_OUT_OF_MEMORY;
    case ErrorKind::system: return CUDA_ERROR_OPERATING_SYSTEM;
    case ErrorKind::internal: break;
  }
  return CUDA_ERROR_UNKNOWN;
}

}  // namespace

const bool tracing = log::enabled(log::Level::trace);

void report(const char* name, std::initializer_list<Traced> arguments, CUresult result, bool failed) noexcept {
  const std::string line = describe_call(name, arguments, result);
  log::trace("{}", line);
  // The runtime probes through its export tables, which is no failure of the program's.
  if (failed && result != CUDA_ERROR_NOT_READY && line.starts_with("cu")) driver::error_log::record(line);
}

CUresult admit(Mode mode) {
  if (mode == Mode::before_init) return CUDA_SUCCESS;
  if (driver::in_host_function) return CUDA_ERROR_NOT_PERMITTED;
  per_thread_default_stream = mode == Mode::per_thread;
  return driver::process_status();
}

CUresult current_error(const char* name) noexcept {
  try {
    throw;
  } catch (const driver::Failure& failure) {
    return failure.result;
  } catch (const Error& error) {
    // Programs probe for these two, and go on.
    if (error.kind() == ErrorKind::out_of_memory || error.kind() == ErrorKind::not_found) {
      log::debug("{}: {}", name, error.what());
      driver::error_log::record(error.what());
    } else {
      tell_once(error.what());
    }
    return result_for(error.kind());
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  } catch (const std::system_error& error) {
    tell_once(cuvee::format("{} failed: {}", name, error.what()));
    return CUDA_ERROR_OPERATING_SYSTEM;
  } catch (const std::exception& error) {
    tell_once(cuvee::format("{} failed, which is a fault in cuvee: {}", name, error.what()));
  } catch (...) {
    tell_once(cuvee::format("{} failed: a callback threw an exception", name));
  }
  return CUDA_ERROR_UNKNOWN;
}

CUresult unsupported(const char* name) noexcept {
  log::trace("{}(...) = CUDA_ERROR_NOT_SUPPORTED", name);
  tell_once(cuvee::format("the program called {}, which cuvee does not support.", name));
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace cuvee::api
