#pragma once

// The memory that device code and libcuda share for printf, assert and malloc. The device library is compiled for the
// GPU with no standard library, so this header includes nothing.
namespace cuvee::abi {

using Word = unsigned long long;

// A kernel's hidden printf-buffer argument points to this header, in fine-grained host memory. A ring of `capacity`
// words follows it. A thread reserves words by advancing `head`, fills them, and writes the record's first word last.
// The host zeroes what it has read and advances `tail`, so it can read while kernels run.
struct MessageRing {
  Word capacity;  // a power of two
  Word head;
  Word tail;
  Word dropped;     // records that found no room
  Word assertions;  // that failed, whether or not their records found room
  Word failure;     // a Failure, set before the trap
};

// What the checks that cuvee adds to a kernel can find.
enum class Failure : Word { none, missed_meeting, stack_overflow };

// A stack of no fixed size counts as full when it has less room than this many times the kernel's fixed size.
constexpr unsigned kSpareFrames = 2;

// A record's first word is its length in words, shifted up by 8, over its kind. In the words that follow, a number
// takes one word, and a string its bytes up to and including a NUL.
enum class MessageKind : unsigned char {
  print = 1,  // the format, then its arguments
  assertion,  // file, line, function, block x y z, thread x y z, expression
};

// A kernel's hidden heap argument points to this header, in device memory. A bitmap with a bit per granule follows it,
// and the granules start `data_offset` bytes after the header's start.
struct Heap {
  Word granules;
  Word data_offset;
  Word cursor;  // where the next search starts
};
constexpr Word kHeapGranule = 16;

// One conversion of a printf format. The device walks the format to pack the arguments, and the host to unpack them.
struct Conversion {
  enum Argument { none, int32, int64, float64, string };
  const char* end;  // one past the conversion's letter
  int stars;        // int arguments that come first, for a width or precision of '*'
  Argument argument;
};

constexpr bool is_one_of(char letter, const char* set) {
  while (*set != '\0' && *set != letter) ++set;
  return *set != '\0';
}

// `at` points just past the '%'.
constexpr Conversion scan_conversion(const char* at) {
  int stars = 0;
  bool wide = false;
  for (; is_one_of(*at, "-+ #0123456789.*"); ++at) stars += *at == '*' ? 1 : 0;
  for (; is_one_of(*at, "hljztL"); ++at) wide = wide || *at != 'h';
  if (*at == '\0') return {at, 0, Conversion::none};
  if (is_one_of(*at, "diouxX")) return {at + 1, stars, wide ? Conversion::int64 : Conversion::int32};
  if (is_one_of(*at, "aAeEfFgG")) return {at + 1, stars, Conversion::float64};
  if (*at == 'c') return {at + 1, stars, Conversion::int32};
  if (*at == 'p') return {at + 1, stars, Conversion::int64};
  if (*at == 's') return {at + 1, stars, Conversion::string};
  return {at + 1, 0, Conversion::none};
}

}  // namespace cuvee::abi
