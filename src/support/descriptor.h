#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

namespace cuvee {

// Owns an open file, or nothing if it is given the -1 of a failed call.
class Descriptor {
 public:
  Descriptor() = default;
  // Takes another number in place of 0, 1 or 2: a program that has closed its standard streams may still print.
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

  // Each goes on after a signal, and returns whether it moved all the bytes.
  bool read_all(char* bytes, std::size_t size) const;
  bool write_all(std::string_view bytes) const;

 private:
  int number_ = -1;
};

}  // namespace cuvee
