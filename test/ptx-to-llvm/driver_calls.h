// Calls to the driver API of the libcuda.so.1 that was just built, for tests that need more than harness.h.
#pragma once

#include <cuda.h>

#include <string_view>

// Throws a DriverError if the call fails. The indirection expands cuda.h's macros, which give symbols their versions.
#define DRIVER(function, ...) DRIVER_SYMBOL(function, __VA_ARGS__)
#define DRIVER_SYMBOL(symbol, ...) \
  cuvee::test::check_call(#symbol, cuvee::test::find_in_driver<decltype(symbol)>(#symbol)(__VA_ARGS__))

namespace cuvee::test {

void* driver_symbol(const char* symbol);
void check_call(const char* call, CUresult result);

template <class Function>
Function* find_in_driver(const char* symbol) {
  return reinterpret_cast<Function*>(driver_symbol(symbol));
}

// The one that a Program uses.
CUcontext context_of(std::string_view gpu);

}  // namespace cuvee::test
