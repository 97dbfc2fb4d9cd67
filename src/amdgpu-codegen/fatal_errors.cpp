#include "amdgpu-codegen/fatal_errors.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/ErrorHandling.h>

#include <csetjmp>
#include <string>

#include "support/error.h"

namespace cuvee::codegen {
namespace {

bool catching = false;
std::jmp_buf way_out;
std::string fatal_reason;

void on_fatal_error(void* /*user*/, const char* reason, bool /*crash_report*/) {
  fatal_reason = reason;
  std::longjmp(way_out, 1);
}

}  // namespace

void catch_fatal_errors(const std::function<void()>& work) {
  if (catching) {
    work();
    return;
  }
  const llvm::ScopedFatalErrorHandler handler(on_fatal_error);
  catching = true;
  const llvm::scope_exit done([] { catching = false; });
  if (setjmp(way_out) != 0) fail(ErrorKind::internal, "LLVM gave up: {}", fatal_reason);
  work();
}

}  // namespace cuvee::codegen
