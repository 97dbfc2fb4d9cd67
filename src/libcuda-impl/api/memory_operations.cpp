#include "libcuda-impl/core/memory_operations.h"

#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/capture.h"

namespace cuvee::api {
namespace {

// Waits and writes have the same layout, and a 32-bit value is the low half of a 64-bit one.
void run_one(CUstreamBatchMemOpType type, CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  CUstreamBatchMemOpParams operation{
      .waitValue = {.operation = type, .address = address, .value64 = value, .flags = flags}};
  api::cuStreamBatchMemOp_v2(stream, 1, &operation, 0);
}

}  // namespace

void cuStreamBatchMemOp_v2(CUstream handle, unsigned count, CUstreamBatchMemOpParams* first, unsigned flags) {
  const auto stream = stream_from(handle);
  const std::span<const CUstreamBatchMemOpParams> operations = array(first, count);
  require(flags == 0 && count < 256);
  if (!capture::includes(*stream)) return run(*stream, operations);
  check(operations);
  capture::add(*stream, MemoryOperationsWork{stream->context().handle(), {operations.begin(), operations.end()}});
}

void cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  run_one(CU_STREAM_MEM_OP_WAIT_VALUE_32, stream, address, value, flags);
}

void cuStreamWaitValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  run_one(CU_STREAM_MEM_OP_WAIT_VALUE_64, stream, address, value, flags);
}

void cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  run_one(CU_STREAM_MEM_OP_WRITE_VALUE_32, stream, address, value, flags);
}

void cuStreamWriteValue64_v2(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  run_one(CU_STREAM_MEM_OP_WRITE_VALUE_64, stream, address, value, flags);
}

}  // namespace cuvee::api
