#include "support/device_services.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#include "support/format.h"

namespace cuvee::abi {
namespace {

// A kernel can overwrite the ring, so a record that ends early reads as zeros.
class RecordReader {
 public:
  explicit RecordReader(std::span<const Word> words) : words_(words) {}

  Word number() {
    if (words_.empty()) return 0;
    const Word value = words_.front();
    words_ = words_.subspan(1);
    return value;
  }

  std::string string() {
    const auto* bytes = reinterpret_cast<const char*>(words_.data());
    std::string text(bytes, std::find(bytes, bytes + words_.size_bytes(), '\0'));
    words_ = words_.subspan(std::min(words_.size(), text.size() / sizeof(Word) + 1));
    return text;
  }

 private:
  std::span<const Word> words_;
};

template <class T>
std::string print_one(const std::string& conversion, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, conversion.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

// The conversion with its stars filled in, and only the length modifier that fits the value given to snprintf.
std::string host_conversion(std::string_view written, Conversion::Argument argument, RecordReader& record) {
  std::string result;
  for (const char letter : written.substr(0, written.size() - 1)) {
    if (letter == '*') {
      const int value = static_cast<int>(record.number());
      if (value < 0 && result.back() == '.') {
        result.pop_back();  // a negative precision counts as none
      } else {
        result += std::to_string(value);
      }
    } else if (!is_one_of(letter, argument == Conversion::int32 ? "ljztL" : "hljztL")) {
      result += letter;
    }
  }
  if (argument == Conversion::int64 && written.back() != 'p') result += "ll";
  return result + written.back();
}

std::string convert(std::string_view written, Conversion::Argument argument, RecordReader& record) {
  if (argument == Conversion::none) return std::string(written == "%%" ? "%" : written);
  const std::string conversion = host_conversion(written, argument, record);
  if (argument == Conversion::string) return print_one(conversion, record.string().c_str());
  const Word bits = record.number();
  if (argument == Conversion::int32) return print_one(conversion, static_cast<int>(bits));
  if (argument == Conversion::float64) return print_one(conversion, std::bit_cast<double>(bits));
  return written.back() == 'p' ? print_one(conversion, reinterpret_cast<void*>(bits)) : print_one(conversion, bits);
}

std::string format_print(RecordReader record) {
  const std::string pattern = record.string();
  std::string text;
  for (const char* at = pattern.c_str(); *at != '\0';) {
    if (*at != '%') {
      text += *at++;
      continue;
    }
    const Conversion conversion = scan_conversion(at + 1);
    text += convert({at, conversion.end}, conversion.argument, record);
    at = conversion.end;
  }
  return text;
}

std::string format_assertion(RecordReader record) {
  const std::string file = record.string();
  const Word line = record.number();
  const std::string function = record.string();
  Word place[6];
  for (Word& index : place) index = record.number();
  return cuvee::format("{}:{}: {}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n", file, line,
                       function, place[0], place[1], place[2], place[3], place[4], place[5], record.string());
}

}  // namespace

std::size_t message_ring_size(std::size_t bytes) {
  return sizeof(MessageRing) + std::bit_ceil(std::max(bytes, sizeof(Word)));
}

MessageRing& make_message_ring(std::span<std::byte> memory) {
  std::memset(memory.data(), 0, memory.size());
  return *new (memory.data())
      MessageRing{.capacity = std::bit_floor((memory.size() - sizeof(MessageRing)) / sizeof(Word))};
}

Messages drain(MessageRing& ring) {
  Word* const words = reinterpret_cast<Word*>(&ring + 1);
  Messages messages;
  std::vector<Word> record;
  for (Word tail = ring.tail;;) {
    const Word first = std::atomic_ref(words[tail % ring.capacity]).load(std::memory_order_acquire);
    const Word length = first >> 8;
    if (length == 0 || length > ring.capacity) break;
    record.resize(length);
    for (Word& word : record) word = std::exchange(words[tail++ % ring.capacity], 0);
    std::atomic_ref(ring.tail).store(tail, std::memory_order_release);

    const RecordReader reader(std::span(record).subspan(1));
    if (static_cast<MessageKind>(first & 0xff) == MessageKind::assertion) {
      messages.assertions += format_assertion(reader);
    } else {
      messages.printed += format_print(reader);
    }
  }
  messages.dropped = std::atomic_ref(ring.dropped).exchange(0);
  messages.assert_failed = std::atomic_ref(ring.assertions).load() != 0;
  messages.failure = static_cast<abi::Failure>(std::atomic_ref(ring.failure).load());
  return messages;
}

Heap make_heap(std::uint64_t bytes) {
  // Each block has a granule of its own for its length. One more lets a single block have all of `bytes`.
  const Word granules = (bytes + kHeapGranule - 1) / kHeapGranule + 1;
  const Word bitmap_end = sizeof(Heap) + (granules + 63) / 64 * sizeof(Word);
  return {.granules = granules, .data_offset = (bitmap_end + 255) / 256 * 256};
}

}  // namespace cuvee::abi
