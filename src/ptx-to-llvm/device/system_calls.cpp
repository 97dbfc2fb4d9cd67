// The functions that PTX expects of the driver: vprintf, __assertfail, malloc, free and cudaGraphSetConditional. clang
// compiles this file to AMDGPU bitcode, which is linked into the kernels that call them. Every loop here is lock-free,
// so lanes that run in lock step cannot block each other.

#include "support/device_abi.h"

namespace {

using cuvee::abi::Conversion;
using cuvee::abi::Failure;
using cuvee::abi::Heap;
using cuvee::abi::kHeapGranule;
using cuvee::abi::MessageKind;
using cuvee::abi::MessageRing;
using cuvee::abi::Word;

// Offsets among the hidden arguments of code object v5.
constexpr int kPrintfBuffer = 72;
constexpr int kHeap = 96;

// In the dispatch packet, and in the kernel descriptor that it points to.
constexpr int kPacketKernelObject = 32;
constexpr int kDescriptorProperties = 56;
constexpr Word kUsesDynamicStack = 1 << 11;

template <class T>
T* hidden_pointer(int offset) {
  using Slots = const Word [[clang::address_space(4)]]*;
  using Global = T [[clang::address_space(1)]]*;
  return (T*)reinterpret_cast<Global>(((Slots)__builtin_amdgcn_implicitarg_ptr())[offset / sizeof(Word)]);
}

Word* slot(MessageRing& ring, Word position) {
  return reinterpret_cast<Word*>(&ring + 1) + (position & (ring.capacity - 1));
}

// Writes a record's words up to `end`, and only counts the rest.
struct RecordWriter {
  MessageRing* ring;
  Word position;
  Word end;  // another thread may lengthen a string between the count and the copy

  void number(Word value) {
    if (position < end) *slot(*ring, position) = value;
    ++position;
  }

  [[clang::always_inline]] void string(const char* text) {
    if (text == nullptr) text = "(null)";
    for (bool more = true; more;) {
      Word word = 0;
#pragma nounroll
      for (int shift = 0; shift < 64 && more; shift += 8) {
        more = *text != '\0';
        word |= Word{static_cast<unsigned char>(*text++)} << shift;
      }
      number(word);
    }
  }
};

bool reserve(MessageRing& ring, Word length, Word& start) {
  for (;;) {
    // The tail is read first, so that it cannot be ahead of the head.
    const Word tail = __atomic_load_n(&ring.tail, __ATOMIC_ACQUIRE);
    start = __atomic_load_n(&ring.head, __ATOMIC_RELAXED);
    if (start + length - tail > ring.capacity) return false;
    if (__atomic_compare_exchange_n(&ring.head, &start, start + length, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      return true;
    }
  }
}

// Runs `fill` twice, to measure the record and to write it. The loop keeps one copy of its code.
template <class Fill>
[[clang::always_inline]] void send(MessageKind kind, Fill fill) {
  MessageRing& ring = *hidden_pointer<MessageRing>(kPrintfBuffer);
  Word start = 0;
  Word length = 0;
#pragma nounroll
  for (int pass = 0; pass < 2; ++pass) {
    RecordWriter writer{&ring, start + 1, start + length};
    fill(writer);
    if (length != 0) break;
    length = writer.position;
    if (!reserve(ring, length, start)) {
      __atomic_fetch_add(&ring.dropped, 1, __ATOMIC_RELAXED);
      return;
    }
  }
  __atomic_store_n(slot(ring, start), length << 8 | static_cast<Word>(kind), __ATOMIC_RELEASE);
}

// The caller packs printf's arguments in one block, each at its natural alignment.
template <class T>
T take(const char*& arguments) {
  arguments = __builtin_align_up(arguments, sizeof(T));
  const T value = *reinterpret_cast<const T*>(arguments);
  arguments += sizeof(T);
  return value;
}

[[clang::always_inline]] int write_print(RecordWriter& record, const char* format, const char* arguments) {
  int count = 0;
  record.string(format);
  while (*format != '\0') {
    if (*format++ != '%') continue;
    const Conversion conversion = cuvee::abi::scan_conversion(format);
    format = conversion.end;
    if (conversion.argument == Conversion::none) continue;
    count += conversion.stars + 1;
    for (int star = 0; star < conversion.stars; ++star) record.number(take<int>(arguments));
    if (conversion.argument == Conversion::string) {
      record.string(take<const char*>(arguments));
    } else {
      record.number(conversion.argument == Conversion::int32 ? take<int>(arguments) : take<Word>(arguments));
    }
  }
  return count;
}

Word* bitmap(Heap& heap) { return reinterpret_cast<Word*>(&heap + 1); }

// The bits of granules [at, end) that lie in the bitmap word of `at`.
Word bits_from(Word at, Word end) { return (end - at >= 64 ? ~Word{0} : (Word{1} << (end - at)) - 1) << at % 64; }

Word next_word(Word at) { return (at | 63) + 1; }

void release(Heap& heap, Word start, Word end) {
  for (Word at = start; at < end; at = next_word(at)) {
    __scoped_atomic_fetch_and(&bitmap(heap)[at / 64], ~bits_from(at, end), __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
  }
}

// Marks granules [start, end) as used and returns 0, or returns the granule after a used one among them.
Word claim(Heap& heap, Word start, Word end) {
  for (Word at = start; at < end; at = next_word(at)) {
    Word* word = &bitmap(heap)[at / 64];
    const Word wanted = bits_from(at, end);
    Word seen = __scoped_atomic_load_n(word, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    do {
      if ((seen & wanted) != 0) {
        release(heap, start, at);
        return next_word(at) - __builtin_clzll(seen & wanted);
      }
    } while (!__scoped_atomic_compare_exchange_n(word, &seen, seen | wanted, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED,
                                                 __MEMORY_SCOPE_DEVICE));
  }
  return 0;
}

char* granule(Heap& heap, Word index) {
  return reinterpret_cast<char*>(&heap) + heap.data_offset + index * kHeapGranule;
}

[[clang::always_inline]] void fail(Failure why) {
  __atomic_store_n(&hidden_pointer<MessageRing>(kPrintfBuffer)->failure, static_cast<Word>(why), __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __builtin_trap();
}

}  // namespace

// PTX passes pointers as 64-bit integers. The prefix keeps LLVM from taking these for the C library's functions.
extern "C" {

// These two call nothing, so that a kernel needs no stack for them.
[[clang::noinline]] int cuvee_vprintf(Word format, Word arguments) {
  if (format == 0) return -1;
  int count = 0;
  send(MessageKind::print, [&](RecordWriter& record) {
    count = write_print(record, reinterpret_cast<const char*>(format), reinterpret_cast<const char*>(arguments));
  });
  return count;
}

[[clang::noinline]] void cuvee_assertfail(Word expression, Word file, unsigned line, Word function,
                                          Word /*char_size*/) {
  __atomic_fetch_add(&hidden_pointer<MessageRing>(kPrintfBuffer)->assertions, 1, __ATOMIC_RELEASE);
  send(MessageKind::assertion, [&](RecordWriter& record) {
    record.string(reinterpret_cast<const char*>(file));
    record.number(line);
    record.string(reinterpret_cast<const char*>(function));
    record.number(__builtin_amdgcn_workgroup_id_x());
    record.number(__builtin_amdgcn_workgroup_id_y());
    record.number(__builtin_amdgcn_workgroup_id_z());
    record.number(__builtin_amdgcn_workitem_id_x());
    record.number(__builtin_amdgcn_workitem_id_y());
    record.number(__builtin_amdgcn_workitem_id_z());
    record.string(reinterpret_cast<const char*>(expression));
  });
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  __builtin_trap();
}

[[clang::always_inline]] void cuvee_fail_missed_meeting() { fail(Failure::missed_meeting); }

// The kernel's fixed size covers any chain of calls in which no function repeats. Twice that therefore covers the rest
// of this frame and all that can follow it before the next check.
[[clang::always_inline]] void cuvee_check_stack(long long end) {
  using Constant = const Word [[clang::address_space(4)]]*;
  using Private = volatile char [[clang::address_space(5)]]*;
  const auto descriptor =
      reinterpret_cast<Constant>(((Constant)__builtin_amdgcn_dispatch_ptr())[kPacketKernelObject / sizeof(Word)]);
  // The optimiser may have done away with the recursion.
  if ((descriptor[kDescriptorProperties / sizeof(Word)] & kUsesDynamicStack) == 0) return;
  const long long fixed_size = descriptor[0] >> 32;
  volatile char in_frame = 0;
  if (reinterpret_cast<unsigned>((Private)&in_frame) + cuvee::abi::kSpareFrames * fixed_size > end)
    fail(Failure::stack_overflow);
}

// Next fit. Threads start their searches one behind the other, so in a heap with room each succeeds at once.
Word cuvee_malloc(Word bytes) {
  Heap& heap = *hidden_pointer<Heap>(kHeap);
  if (bytes > (heap.granules - 1) * kHeapGranule) return 0;
  const Word length = (bytes + kHeapGranule - 1) / kHeapGranule + 1;
  const Word first =
      __scoped_atomic_fetch_add(&heap.cursor, length, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) % heap.granules;
  bool wrapped = false;
  for (Word start = first; !wrapped || start < first;) {
    if (start + length > heap.granules) {
      if (wrapped) break;
      wrapped = true;
      start = 0;
    } else if (const Word retry = claim(heap, start, start + length)) {
      start = retry;
    } else {
      *reinterpret_cast<Word*>(granule(heap, start)) = length;
      return reinterpret_cast<Word>(granule(heap, start + 1));
    }
  }
  return 0;
}

void cuvee_free(Word address) {
  if (address == 0) return;
  Heap& heap = *hidden_pointer<Heap>(kHeap);
  const Word start = (address - reinterpret_cast<Word>(granule(heap, 1))) / kHeapGranule;
  release(heap, start, start + *reinterpret_cast<Word*>(granule(heap, start)));
}

// A conditional handle is the address of its value, in host memory. The host reads it once the kernel has ended.
void cuvee_cudaGraphSetConditional(Word handle, unsigned value) {
  __scoped_atomic_store_n(reinterpret_cast<unsigned*>(handle), value, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);
}

}  // extern "C"
