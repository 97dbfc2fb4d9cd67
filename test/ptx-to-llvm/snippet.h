// Runs the forms that work on memory or across threads. Each is a snippet of PTX and a model of it on the host, and
// both work on a cell of random bytes for each thread of one block.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "ptx-parser/form.h"

namespace cuvee::test {

// One whole warp and half of another.
constexpr unsigned kSnippetThreads = 48;

struct Field {
  std::array<std::uint8_t, 32> bytes;

  std::uint64_t get(unsigned size, unsigned index = 0) const {
    std::uint64_t value = 0;
    std::memcpy(&value, &bytes[index * size], size);
    return value;
  }
  void set(unsigned size, unsigned index, std::uint64_t value) { std::memcpy(&bytes[index * size], &value, size); }
  bool operator==(const Field&) const = default;
};

// At 0, 32, 64 and 96 from the global address in %cell.
struct Cell {
  Field memory, b, c, result;
  bool operator==(const Cell&) const = default;
};

// A snippet has these registers: %t for its thread's number; %cell; %shared and %local for 32 bytes of its own in each
// of those spaces, the first being `tile + 32 * %t`; %at for an address; and %p, %q, %h0-7, %r0-7, %d0-7 and %w0-1 of
// 1, 16, 32, 64 and 128 bits. `constants`, in .const, and the kernel's parameter `pattern` both hold kPattern. The
// function `triple` takes and returns a 32-bit register.
struct Snippet {
  std::string ptx;
  std::function<void(std::span<Cell>)> model;
  std::function<void(std::span<Cell>)> prepare;  // may change the random bytes first
};

extern const Field kPattern;

// For a model in which threads have nothing to do with each other.
std::function<void(std::span<Cell>)> each_cell(std::function<void(Cell&)> model);

// `count` registers of `size` bytes as an operand, and code that moves them from or to a field at `offset`.
std::string registers(unsigned size, unsigned count, unsigned first = 0);
std::string load_field(unsigned offset, unsigned size, unsigned count, unsigned first = 0);
std::string store_field(unsigned offset, unsigned size, unsigned count);

// Runs `code` with %at pointing to the cell's `memory` or to a copy of it in `space`, which is copied back afterwards.
std::string with_memory_in(ptx::Space space, bool generic, const std::string& code);

// Gives a snippet for a form, or nothing: for variant 0 because cuvee must refuse the form, and for a later one
// because the form needs no more.
using SnippetMaker = std::optional<Snippet> (*)(const ptx::Form& form, unsigned variant);

// Checks the forms of every row in the family on both GPUs: all of them if CUVEE_TEST_FORMS is set, and otherwise a
// sample of each large row that uses all its modifiers.
void check_family(std::string_view family, SnippetMaker make, unsigned variants = 1);

}  // namespace cuvee::test
