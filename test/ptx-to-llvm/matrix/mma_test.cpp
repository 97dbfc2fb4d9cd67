#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/matrix/batch.h"
#include "support/format.h"

namespace cuvee::test::matrix {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::Equals;
using ptx::Form;
using ptx::Mod;
using Matrices = std::vector<Matrix>;  // one for each product that the form makes

// Calls `visit` with each element and its first bit in the warp's registers.
template <class Visit>
void for_each_element(const Form& form, char which, Matrices& matrices, Visit visit) {
  const unsigned count = matrices.size() * matrices[0].elements.size() / kLanes;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned i = 0; i < count; ++i) {
      const Position at = position_in(form, which, lane, i);
      visit(matrices[at.product].at(at.row, at.column), (lane * count + i) * ptx::bit_size(matrices[0].type));
    }
  }
}

struct Fragment {
  char which;
  Matrices matrices;
  std::string registers;
  std::string sparsity;    // of a sparse A: the instruction's last two operands
  unsigned stored_at = 0;  // of a D
};

// Writes instructions of one form into a batch.
class Products {
 public:
  Products(Batch& batch, const Form& form, bool extremes) : batch_(batch), form_(form), extremes_(extremes) {}

  Fragment input(char which) {
    Fragment fragment = declare(which);
    for (Matrix& matrix : fragment.matrices) matrix = random_matrix(form_, which, extremes_, random_);
    Words words = space_for(fragment);
    if (which == 'a' && form_.which({Mod::sp, Mod::sp_ordered_metadata})) {
      words = make_sparse(fragment);
    } else {
      const unsigned bits = ptx::bit_size(fragment.matrices[0].type);
      for_each_element(form_, which, fragment.matrices,
                       [&](std::uint64_t value, unsigned at) { set_bits(words, at, bits, value); });
    }
    batch_.load(fragment.registers, batch_.place(words));
    return fragment;
  }

  Fragment multiply(const Fragment& a, const Fragment& b, const Fragment& c) {
    Fragment d = declare('d');
    d.stored_at = batch_.place(space_for(d));
    batch_.add(cuvee::format("{} {}, {}, {}, {}{};", form_.spelling, d.registers, a.registers, b.registers, c.registers,
                             a.sparsity));
    products_.push_back({a, b, c, d});
    return d;
  }

  // Each result is checked against its own C, which may be another result.
  void finish() {
    for (const auto& [a, b, c, d] : products_) batch_.store(d.registers, d.stored_at);
    batch_.expect([form = form_, products = products_](const Words& memory, const Words&) mutable {
      std::string errors;
      for (auto& [a, b, c, d] : products) {
        for (Fragment* fragment : {&c, &d}) fetch_result(form, *fragment, memory);
        for (unsigned index = 0; index < d.matrices.size() && errors.empty(); ++index) {
          errors = product_errors(form, a.matrices[index], b.matrices[index], c.matrices[index], d.matrices[index]);
        }
      }
      return errors;
    });
  }

 private:
  static Words space_for(const Fragment& fragment) {
    const Matrix& matrix = fragment.matrices[0];
    return Words(fragment.matrices.size() * matrix.elements.size() * ptx::bit_size(matrix.type) / 32);
  }

  static void fetch_result(const Form& form, Fragment& fragment, const Words& memory) {
    if (fragment.which != 'd') return;
    for_each_element(form, 'd', fragment.matrices, [&](std::uint64_t& value, unsigned at) {
      value = get_bits(memory, fragment.stored_at * 8 + at, ptx::bit_size(form.type()));
    });
  }

  Fragment declare(char which) {
    const ptx::OperandRule& rule = form_.operands[which == 'd' ? 0 : which - 'a' + 1];
    return {which, Matrices(product_count(form_), zero_matrix(form_, which)),
            batch_.registers(rule.count, ptx::bit_size(rule.type))};
  }

  Words make_sparse(Fragment& a) {
    const unsigned selectors = (ptx::bit_size(form_.type(1)) >= 16 ? 8 : 4) / form_.operands[1].count;
    const unsigned selector = random_() % selectors;
    const SparseFragment sparse = prune(a.matrices[0], selector, random_);
    const std::string metadata = batch_.registers(1, 32);
    batch_.load(metadata, batch_.place(sparse.metadata));
    a.sparsity = cuvee::format(", {}, {}", metadata.substr(1, metadata.size() - 2), selector);
    return sparse.values;
  }

  Batch& batch_;
  const Form& form_;
  bool extremes_;
  std::mt19937_64 random_{std::hash<std::string>{}(form_.spelling)};
  std::vector<std::array<Fragment, 4>> products_;
};

// Two tiles side by side and two deep, in the winding order that libraries use.
void add_block(Batch& batch, const Form& form, bool extremes) {
  Products products(batch, form, extremes);
  const Fragment near = products.input('a'), far = products.input('a');
  const Fragment left = products.multiply(near, products.input('b'), products.input('c'));
  const Fragment right = products.multiply(near, products.input('b'), products.input('c'));
  products.multiply(far, products.input('b'), right);
  products.multiply(far, products.input('b'), left);
  products.finish();
}

bool suits_matrix_hardware(const Form& form) {
  const unsigned bits = ptx::bit_size(form.type(1));
  return form.shape.m == 16 && form.shape.k >= 16 && (bits == 8 || bits == 16);
}

// Where a sparse A has no element, the manual does not say whether an infinity in B counts.
bool can_have_extremes(const Form& form) {
  return !ptx::is_float(form.type()) || !form.which({Mod::sp, Mod::sp_ordered_metadata});
}

TEST_CASE("every mma multiplies the manual's fragments") {
  const std::string_view gpu = GENERATE(from_range(kGpus));
  Batch batch(gpu);
  for (const Form& form : forms_of(ptx::Opcode::mma)) {
    if (!takes_next_case()) continue;
    Products products(batch, form, can_have_extremes(form));
    products.multiply(products.input('a'), products.input('b'), products.input('c'));
    products.finish();
  }
  CAPTURE(gpu);
  CHECK_THAT(batch.finish(), Equals(""));
}

TEST_CASE("tiles that share their A give the same products on the matrix hardware") {
  Batch batch("gfx1100");
  for (const Form& form : forms_of(ptx::Opcode::mma)) {
    if (suits_matrix_hardware(form) && !form.has(Mod::sp)) add_block(batch, form, can_have_extremes(form));
  }
  CHECK_THAT(batch.finish(), Equals(""));
}

const Form& halves_form() {
  static const Form form = ptx::find_forms("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32").at(0);
  return form;
}

TEST_CASE("RDNA4 and each CDNA have their matrix instructions for each type") {
  const std::string_view gpu = GENERATE("gfx1201", "gfx908", "gfx90a", "gfx942");
  for (const std::string_view rest :
       {"k16.row.col.f32.f16.f16.f32", "k16.row.col.f16.f16.f16.f16", "k16.row.col.f32.bf16.bf16.f32",
        "k16.row.col.s32.s8.s8.s32", "k32.row.col.satfinite.s32.s8.s8.s32"}) {
    const Form form = ptx::find_forms(cuvee::format("mma.sync.aligned.m16n8{}", rest)).at(0);
    Batch batch(gpu, true);
    Products products(batch, form, false);
    const Fragment a = products.input('a');
    for (int tile = 0; tile < 3; ++tile) products.multiply(a, products.input('b'), products.input('c'));
    products.finish();
    CAPTURE(gpu, rest);
    CHECK_THAT(compile(gpu, batch.module()).text, ContainsSubstring(gpu == "gfx1201" ? "v_wmma" : "v_mfma"));
    CHECK_THAT(batch.finish(), Equals(""));
  }
}

TEST_CASE("MFMA is not used where one warp of a wave may be without the other") {
  Batch batch("gfx942");
  add_block(batch, halves_form(), false);
  const Compiled compiled = compile("gfx942", batch.module());
  CHECK(compiled.succeeded);
  CHECK(count(compiled.text, "v_mfma") == 0);
}

TEST_CASE("MFMA is used where the warps of a wave meet again within one round of a loop") {
  const auto [apart, meet_again] = GENERATE(table<std::string_view, bool>({
      {"@first bra meet; nanosleep.u32 1;", true},
      {"@first bra other; nanosleep.u32 1; bar.sync 0; bra meet; other: bar.sync 0; nanosleep.u32 64;", true},
      {"@first bra next;", false},
  }));
  Batch batch("gfx942", true);
  batch.add(cuvee::format(R"(
      .reg .b32 round; .reg .pred first; mov.u32 round, 0; mov.u32 word, %tid.x; setp.lt.u32 first, word, 32;
    again:
      .pragma "nounroll";
      and.b32 word, round, 1024; setp.eq.u32 more, word, 0; @more bra next;
      bar.sync 0;
      {}
    meet:
      bar.sync 0;)",
                          apart));
  Products products(batch, halves_form(), false);
  products.multiply(products.input('a'), products.input('b'), products.input('c'));
  products.finish();
  batch.add("next: add.u32 round, round, 512; setp.lt.u32 more, round, end; @more bra again;");
  CAPTURE(apart);
  const Compiled compiled = compile("gfx942", batch.module());
  CHECK(compiled.succeeded);
  CHECK((count(compiled.text, "v_mfma") > 0) == meet_again);
  CHECK_THAT(batch.finish(), Equals(""));
}

TEST_CASE("without dot products, each product of bytes is one instruction") {
  const std::string_view types = GENERATE("s8.s8", "s8.u8", "u8.s8", "u8.u8");
  const Form form = ptx::find_forms(cuvee::format("mma.sync.aligned.m16n8k16.row.col.s32.{}.s32", types)).at(0);
  Batch batch("gfx1010");
  Products products(batch, form, true);
  products.multiply(products.input('a'), products.input('b'), products.input('c'));
  products.finish();
  CAPTURE(types);
  CHECK(count(compile("gfx1010", batch.module()).text, "v_mul_i32_i24_sdwa") == 16 * 8 * 16 / kLanes);
  CHECK_THAT(batch.finish(), Equals(""));
}

TEST_CASE("two tiles are one matrix instruction on gfx1100, and none on gfx1030") {
  Batch batch("gfx1100");
  add_block(batch, halves_form(), false);
  CHECK(count(compile("gfx1100", batch.module()).text, "v_wmma_f32_16x16x16_f16") == 2);
  const Compiled without = compile("gfx1030", batch.module());
  CHECK(without.succeeded);
  CHECK(count(without.text, "v_wmma") == 0);
}

TEST_CASE("a tile that needs the result of another with the same A still waits for it") {
  Batch batch("gfx1100");
  Products products(batch, halves_form(), false);
  const Fragment a = products.input('a');
  const Fragment first = products.multiply(a, products.input('b'), products.input('c'));
  const Fragment second = products.multiply(a, products.input('b'), first);
  products.multiply(a, products.input('b'), second);
  products.multiply(a, products.input('b'), products.input('c'));
  products.finish();
  CHECK_THAT(batch.finish(), Equals(""));
}

TEST_CASE("the matrix formats of sm_120 are refused by name") {
  const Compiled compiled = compile("gfx1100", module_text(R"(.entry k() { .reg .b32 r;
      mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32 {r, r, r, r}, {r, r, r, r}, {r, r}, {r, r, r, r}; })"));
  CHECK_FALSE(compiled.succeeded);
  CHECK_THAT(compiled.text, ContainsSubstring("cannot translate mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4"));
}

}  // namespace
}  // namespace cuvee::test::matrix
