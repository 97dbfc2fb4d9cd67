#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <numeric>
#include <set>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/matrix/batch.h"
#include "support/format.h"

namespace cuvee::test::matrix {
namespace {

using Catch::Matchers::Equals;
using ptx::Form;
using ptx::Mod;
using ptx::Opcode;

Words random_words(std::size_t count, std::mt19937_64& random) {
  Words words(count);
  for (std::uint32_t& word : words) word = random();
  return words;
}

// Rows of 16 bytes lie in a random order. The lanes that give no row have a wild address.
void add_rows_case(Batch& batch, const Form& form, std::mt19937_64& random) {
  const bool is_load = form.opcode == Opcode::ldmatrix;
  const unsigned count = form.operands[is_load ? 0 : 1].count;
  Words row_offsets(kLanes);
  for (unsigned lane = 0; lane < kLanes; ++lane) row_offsets[lane] = lane * 16;
  std::ranges::shuffle(row_offsets, random);
  std::fill(row_offsets.begin() + 8 * count, row_offsets.end(), 0x7654321);

  const unsigned rows = batch.place(random_words(kLanes * 4, random));
  const unsigned fragment = batch.place(random_words(kLanes * count, random));
  const std::string registers = batch.registers(count, 32);
  batch.load("{word}", batch.place(row_offsets));
  const bool is_generic = form.space() == ptx::Space::generic;
  batch.add(is_generic ? "cvt.u64.u32 at, word; add.u64 generic_row, at, generic;" : "add.u32 word, word, shared;");
  const std::string address = cuvee::format("[{}+{}]", is_generic ? "generic_row" : "word", rows);
  if (!is_load) batch.load(registers, fragment);
  batch.add(cuvee::format("{} {}, {};", form.spelling, is_load ? registers : address, is_load ? address : registers));
  if (is_load) batch.store(registers, fragment);

  batch.expect([=](const Words& global, const Words& shared) {
    for (unsigned element = 0; element < kLanes * count * 2; ++element) {
      const unsigned lane = element / 2 / count, matrix = element / 2 % count;
      unsigned row = lane / 4, column = lane % 4 * 2 + element % 2;
      if (form.has(Mod::trans)) std::swap(row, column);
      const unsigned byte = rows + row_offsets[8 * matrix + row] + 2 * column;
      if (get_bits(global, fragment * 8 + element * 16, 16) != get_bits(shared, byte * 8, 16)) {
        return cuvee::format("{}: lane {}, matrix {}", form.spelling, lane, matrix);
      }
    }
    return std::string();
  });
}

TEST_CASE("ldmatrix and stmatrix move the rows that the lanes name") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  Batch batch(gpu);
  for (const Opcode opcode : {Opcode::ldmatrix, Opcode::stmatrix}) {
    for (const Form& form : forms_of(opcode)) add_rows_case(batch, form, random);
  }
  CAPTURE(gpu);
  CHECK_THAT(batch.finish(), Equals(""));
}

TEST_CASE("movmatrix transposes") {
  Batch batch(GENERATE(from_range(kGpus)));
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const Words matrix = random_words(kLanes, random);
  const unsigned offset = batch.place(matrix);
  batch.load("{word}", offset);
  batch.add("movmatrix.sync.aligned.m8n8.trans.b16 word, word;");
  batch.store("{word}", offset);
  batch.expect([=](const Words& global, const Words&) {
    for (unsigned element = 0; element < 64; ++element) {
      const unsigned mirrored = element % 8 * 8 + element / 8;
      if (get_bits(global, offset * 8 + element * 16, 16) != get_bits(matrix, mirrored * 16, 16)) return "wrong";
    }
    return "";
  });
  CHECK_THAT(batch.finish(), Equals(""));
}

// A matrix as a wmma.load or wmma.store finds it in memory.
struct Stored {
  const Form* form;
  Matrix matrix;
  unsigned stride = 0;
  unsigned offset = 0;

  std::size_t first_bit(unsigned row, unsigned column) const {
    const unsigned element = form->has(Mod::row) ? row * stride + column : column * stride + row;
    return offset * 8 + element * ptx::bit_size(matrix.type);
  }
};

// Gives every load and store its turn with a product that it suits.
class WmmaCases {
 public:
  explicit WmmaCases(std::string_view gpu) : batch_(gpu), transfers_(forms_of(Opcode::wmma_load)) {
    for (const Form& form : forms_of(Opcode::wmma_store)) transfers_.push_back(form);
    for (const Form& form : transfers_) unused_.insert(form.spelling);
  }

  bool has_unused_transfer(const Form& product) const {
    return std::ranges::any_of(std::string_view("abcd"),
                               [&](char which) { return unused_.contains(choose(product, which).spelling); });
  }

  void add(const Form& product) {
    std::vector<Stored> stored;
    std::vector<std::string> registers;
    for (const char which : {'a', 'b', 'c', 'd'}) {
      const ptx::OperandRule& rule = product.operands[which == 'd' ? 0 : which - 'a' + 1];
      registers.push_back(batch_.registers(rule.count, ptx::bit_size(rule.type)));
      stored.push_back({&choose(product, which), random_matrix(product, which, true, random_)});
      if (which == 'd') {
        batch_.add(cuvee::format("{} {}, {}, {}, {};", product.spelling, registers[3], registers[0], registers[1],
                                 registers[2]));
      }
      transfer(stored.back(), registers.back());
    }
    batch_.expect([product, stored](const Words& global, const Words& shared) mutable {
      Stored& d = stored[3];
      const Words& memory = d.form->space() == ptx::Space::global ? global : shared;
      for (unsigned row = 0; row < d.matrix.rows; ++row) {
        for (unsigned column = 0; column < d.matrix.columns; ++column) {
          d.matrix.at(row, column) = get_bits(memory, d.first_bit(row, column), ptx::bit_size(d.matrix.type));
        }
      }
      return product_errors(product, stored[0].matrix, stored[1].matrix, stored[2].matrix, d.matrix);
    });
  }

  std::string finish() {
    return batch_.finish() + (unused_.empty() || is_sampled() ? "" : "never ran: " + *unused_.begin());
  }

 private:
  const Form& choose(const Form& product, char which) const {
    const Mod matrix = std::array{Mod::a, Mod::b, Mod::c, Mod::d}[which - 'a'];
    const ptx::Type type = zero_matrix(product, which).type;
    const auto first_layout =
        std::ranges::find_if(product.mods, [](Mod mod) { return mod == Mod::row || mod == Mod::col; });
    const Form* chosen = nullptr;
    for (const Form& form : transfers_) {
      if (!form.has(matrix) || form.type() != type || !product.has(form.mods.back())) continue;
      if (which <= 'b' && !form.has(first_layout[which - 'a'])) continue;
      chosen = &form;
      if (unused_.contains(form.spelling)) break;
    }
    REQUIRE(chosen != nullptr);
    return *chosen;
  }

  // With no stride, a constant one or one in a register.
  void transfer(Stored& stored, const std::string& registers) {
    const Form& form = *stored.form;
    const Matrix& matrix = stored.matrix;
    const unsigned bits = ptx::bit_size(matrix.type), style = random_() % 3;
    const unsigned length = form.has(Mod::row) ? matrix.columns : matrix.rows;
    stored.stride = length + (style == 0 ? 0 : 256 / bits);
    Words words = random_words(matrix.elements.size() / length * stored.stride * bits / 32, random_);
    for (unsigned row = 0; row < matrix.rows; ++row) {
      for (unsigned column = 0; column < matrix.columns; ++column)
        set_bits(words, stored.first_bit(row, column), bits, matrix.at(row, column));
    }
    stored.offset = batch_.place(words);
    if (style == 2) batch_.load("{word}", batch_.place(Words(kLanes, stored.stride)));

    const std::string address = cuvee::format("[{}+{}]", ptx::name_of(form.space()), stored.offset);
    const std::string stride = style == 0 ? "" : style == 1 ? cuvee::format(", {}", stored.stride) : ", word";
    const bool is_load = form.opcode == Opcode::wmma_load;
    batch_.add(cuvee::format("{} {}, {}{};", form.spelling, is_load ? registers : address,
                             is_load ? address : registers, stride));
    unused_.erase(form.spelling);
  }

  Batch batch_;
  std::vector<Form> transfers_;
  std::set<std::string> unused_;
  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST_CASE("every wmma loads, multiplies and stores matrices") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  WmmaCases cases(gpu);
  std::vector<Form> products = forms_of(Opcode::wmma_mma);
  keep_sample(products);
  for (const Form& product : products) cases.add(product);
  for (const Form& product : products) {
    while (!is_sampled() && cases.has_unused_transfer(product)) cases.add(product);
  }
  CAPTURE(gpu);
  CHECK_THAT(cases.finish(), Equals(""));
}

TEST_CASE("a 16 x 16 accumulator of wmma is two of mma side by side") {
  Batch batch(GENERATE(from_range(kGpus)));
  Words numbers(256);
  std::iota(numbers.begin(), numbers.end(), 0);
  const unsigned matrix = batch.place(numbers), fragment = batch.place(numbers);
  const std::string registers = batch.registers(8, 32);
  batch.add(cuvee::format("wmma.load.c.sync.aligned.row.m16n16k16.global.f32 {}, [global+{}];", registers, matrix));
  batch.store(registers, fragment);
  batch.expect([=](const Words& global, const Words&) {
    const Form mma = ptx::find_forms("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32").at(0);
    for (unsigned element = 0; element < 256; ++element) {
      const Position at = position_in(mma, 'c', element / 8, element % 4);
      if (global[fragment / 4 + element] != at.row * 16 + at.column + element % 8 / 4 * 8) return "wrong";
    }
    return "";
  });
  CHECK_THAT(batch.finish(), Equals(""));
}

}  // namespace
}  // namespace cuvee::test::matrix
