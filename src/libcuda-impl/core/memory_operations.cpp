#include "libcuda-impl/core/memory_operations.h"

#include <algorithm>
#include <thread>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/stream.h"
#include "libcuda-impl/core/transfer.h"

namespace cuvee::driver {
namespace {

using Wait = CUstreamBatchMemOpParams::CUstreamMemOpWaitValueParams_st;
using Write = CUstreamBatchMemOpParams::CUstreamMemOpWriteValueParams_st;

bool is_wait(CUstreamBatchMemOpType type) {
  return type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
}

bool is_write(CUstreamBatchMemOpType type) {
  return type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
}

std::uint32_t width_of(CUstreamBatchMemOpType type) {
  return type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64 ? 8 : 4;
}

template <class Operation>
Fill fill_for(const Operation& operation) {
  const std::uint32_t width = width_of(operation.operation);
  return {{operation.address, 0, 0, true}, {width}, width == 8 ? operation.value64 : operation.value, width};
}

template <class Word>
bool satisfies(Word found, Word wanted, unsigned condition) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: return static_cast<std::make_signed_t<Word>>(found - wanted) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return found == wanted;
    case CU_STREAM_WAIT_VALUE_AND: return (found & wanted) != 0;
    default: return static_cast<Word>(~(found | wanted)) != 0;
  }
}

template <class Word>
Word read(Context& context, const Allocation& allocation, std::uint64_t address) {
  if (allocation.host != nullptr) {
    return __atomic_load_n(reinterpret_cast<Word*>(allocation.host + allocation.offset_of(address)), __ATOMIC_ACQUIRE);
  }
  Word word = 0;
  const Copy copy{{reinterpret_cast<std::uint64_t>(&word)}, {address}, {sizeof word}};
  run(*context.service_stream(), copy, Blocking::yes);
  return word;
}

// The host polls. A hardware queue that did would hold up the other streams on it, perhaps the writer among them.
void wait_for_value(Stream& stream, const Wait& wait) {
  const AllocationPtr allocation = address_space().find(wait.address);
  require(allocation != nullptr);
  stream.enqueue(HostTask{[wait, allocation, &context = stream.context()](CUresult) {
    const auto satisfied = [&] {
      context.check();
      return width_of(wait.operation) == 8
                 ? satisfies(read<cuuint64_t>(context, *allocation, wait.address), wait.value64, wait.flags)
                 : satisfies(read<cuuint32_t>(context, *allocation, wait.address), wait.value, wait.flags);
    };
    using std::chrono::microseconds;
    for (microseconds pause(5); !satisfied(); pause = std::min(pause * 2, microseconds(500))) {
      std::this_thread::sleep_for(pause);
    }
    ++completions_seen;
  }});
}

// A fence releases at system scope: the first the earlier work, and the second the value.
void write_value(Stream& stream, const Write& write) {
  if (write.flags != CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER) stream.ordered_fence();
  run(stream, fill_for(write), Blocking::never);
  stream.fence();
}

}  // namespace

void check(std::span<const CUstreamBatchMemOpParams> operations) {
  for (const CUstreamBatchMemOpParams& operation : operations) {
    if (is_wait(operation.operation)) {
      require((operation.waitValue.flags & CU_STREAM_WAIT_VALUE_FLUSH) == 0, CUDA_ERROR_NOT_SUPPORTED);
      require(operation.waitValue.flags <= CU_STREAM_WAIT_VALUE_NOR);
      check(fill_for(operation.waitValue));
    } else if (is_write(operation.operation)) {
      require(operation.writeValue.flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
      check(fill_for(operation.writeValue));
    } else {
      require(operation.operation != CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES, CUDA_ERROR_NOT_SUPPORTED);
      require(operation.operation == CU_STREAM_MEM_OP_BARRIER);
    }
  }
}

void run(Stream& stream, std::span<const CUstreamBatchMemOpParams> operations) {
  check(operations);
  for (const CUstreamBatchMemOpParams& operation : operations) {
    if (is_wait(operation.operation)) {
      wait_for_value(stream, operation.waitValue);
    } else if (is_write(operation.operation)) {
      write_value(stream, operation.writeValue);
    } else {
      stream.ordered_fence();
    }
  }
}

}  // namespace cuvee::driver
