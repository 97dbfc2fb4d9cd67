#include "support/device_services.h"

#include <catch2/catch_test_macros.hpp>

#include <cstring>
#include <vector>

using namespace cuvee::abi;

namespace {

// A ring of eight words, and the device's side of it.
class Ring {
 public:
  Ring()
      : memory_(message_ring_size(64) / sizeof(Word)),
        ring_(make_message_ring(std::as_writable_bytes(std::span(memory_)))) {}

  void print(const char (&format)[8], std::vector<Word> words, bool finished = true) {
    words.insert(words.begin(), 2, 0);
    std::memcpy(&words[1], format, sizeof format);
    if (finished) words[0] = words.size() << 8 | static_cast<Word>(MessageKind::print);
    for (const Word word : words) memory_[sizeof(MessageRing) / sizeof(Word) + ring_.head++ % ring_.capacity] = word;
  }

  std::string drained() { return drain(ring_).printed; }

 private:
  std::vector<Word> memory_;
  MessageRing& ring_;
};

}  // namespace

TEST_CASE("a message that wraps round the ring's end is read whole") {
  Ring ring;
  for (Word round = 0; round < 5; ++round) {
    ring.print("%d, %x;", {round, 255});
    ring.print("plain;.", {});
    CHECK(ring.drained() == std::to_string(round) + ", ff;plain;.");
  }
}

TEST_CASE("draining stops at a message that a thread is still writing") {
  Ring ring;
  ring.print("first..", {});
  ring.print("second.", {}, false);
  ring.print("third..", {});
  CHECK(ring.drained() == "first..");
}

TEST_CASE("a format cannot make the host read past its message or write to memory") {
  Ring ring;
  ring.print("%s%n|%d", {});
  CHECK(ring.drained() == "%n|0");
}
