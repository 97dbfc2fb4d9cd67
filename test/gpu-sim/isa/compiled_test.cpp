// Kernels that clang builds, run through ROCr, against the same source on the host.

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <ctime>
#include <iostream>
#include <random>

#include "expressions.h"
#include "gpu-sim/kfd/harness.h"
#include "routines.h"
#include "support/files.h"
#include "support/format.h"

namespace cuvee::sim::test {
namespace {

// The code objects that meson.build makes of kernels.hip.
#define EACH_BUILD                                                                                           \
  GENERATE(as<std::string>(), "gfx1030-wave32", "gfx1030-wave64", "gfx1100-wave32", "gfx1100-wave64-fake16", \
           "gfx900-wave64", "gfx908-wave64", "gfx942-wave64", "gfx1010-wave32", "gfx1151-wave32", "gfx1201-wave32")

struct Build {
  explicit Build(const std::string& name)
      : gpu(TestGpu::named(name.substr(0, name.find('-')))), program(gpu, read_file(own_folder() / (name + ".co"))) {}

  template <class... Values>
  void run(const std::string& kernel, const Shape& shape, const Values&... values) const {
    REQUIRE(test::run(program.kernel(kernel), shape, values...).completed);
  }

  const TestGpu& gpu;
  Program program;
};

std::vector<u32> random_words(std::size_t count) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<u32> words(count);
  std::ranges::generate(words, random);
  return words;
}

// Exponents and mantissas at and near their ends, where rounding, overflow and denormals happen.
u64 hard_float(std::mt19937_64& random, int exponent_bits, int mantissa_bits) {
  const u64 exponents = u64{1} << exponent_bits, mantissas = u64{1} << mantissa_bits, near = random() % 4;
  const u64 exponent_choices[] = {random(), near, -1 - near, exponents / 2 - 2 + near, exponents / 2 + random() % 34};
  const u64 mantissa_choices[] = {random(), random(), near, -1 - near, random() << (mantissa_bits - 3)};
  const u64 sign_and_exponent = random() % 2 * exponents + exponent_choices[random() % 5] % exponents;
  return sign_and_exponent * mantissas + mantissa_choices[random() % 5] % mantissas;
}

u64 hard_input(std::mt19937_64& random, u32 kind) {
  switch (kind) {
    case 0: return random();
    case 1: return (u64{1} << random() % 64) * (random() % 3 - 1) + random() % 3 - 1;
    case 2: return hard_float(random, 5, 10) << 16 | hard_float(random, 5, 10);
    case 3: return hard_float(random, 8, 23);
    default: return hard_float(random, 11, 52);
  }
}

std::vector<u64> hard_inputs(u32 count) {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed)
  std::vector<u64> inputs;
  for (u32 i = 0; i < count; ++i) {
    const u64 first = hard_input(random, i % 5);
    inputs.insert(inputs.end(), {first, i % 16 == 0 ? first : hard_input(random, i % 5), hard_input(random, i % 5)});
  }
  return inputs;
}

#define SOURCE_TEXT(...) #__VA_ARGS__,
constexpr const char* kExpressions[] = {EXPRESSIONS(SOURCE_TEXT)};

void check_expressions(const Build& build, const std::string& kernel, const Shape& shape, u32 count) {
  const std::vector<u64> inputs = hard_inputs(count);
  std::vector<u64> expected(std::size(kExpressions) * count);
  for (u32 i = 0; i < count; ++i) evaluate(&inputs[3 * i], &expected[i], count);
  const DeviceArray<u64> results(build.gpu, expected.size());
  build.run(kernel, shape, DeviceArray(build.gpu, inputs), results, count);

  const std::vector<u64> actual = results.read();
  for (std::size_t expression = 0; expression < std::size(kExpressions); ++expression) {
    const std::size_t first = expression * count;
    u32 i = 0;
    while (i + 1 < count && actual[first + i] == expected[first + i]) ++i;
    INFO(cuvee::format("{} with a = {:#x}, b = {:#x}, c = {:#x}", kExpressions[expression], inputs[3 * i],
                       inputs[3 * i + 1], inputs[3 * i + 2]));
    CHECK(actual[first + i] == expected[first + i]);
  }
}

template <class T>
void check_quotients_and_roots(const std::vector<T>& in, const std::vector<T>& out) {
  const auto right = [&](std::size_t i) {
    return result_bits(out[i]) == result_bits(in[i] / in[i + 1]) &&
           result_bits(out[i + 1]) == result_bits(std::sqrt(in[i]));
  };
  std::size_t i = 0;
  while (i + 2 < in.size() && right(i)) i += 2;
  INFO(cuvee::format("{:a} / {:a} gave {:a}, and the first's root {:a}", in[i], in[i + 1], out[i], out[i + 1]));
  CHECK(right(i));
}

std::vector<float> small_numbers(std::size_t count) {
  std::vector<float> numbers;
  for (const u32 word : random_words(count)) numbers.push_back(static_cast<float>(word % 2001) / 300 - 3);
  return numbers;
}

}  // namespace

TEST_CASE("expressions on the vector unit give the host's results") {
  const std::string name = EACH_BUILD;
  CAPTURE(name);
  constexpr u32 kCount = 5000;
  check_expressions(Build(name), "evaluate_per_lane", {{kCount / 96 + 1}, {96}}, kCount);
}

TEST_CASE("expressions on the scalar unit give the host's results") {
  const std::string name = EACH_BUILD;
  CAPTURE(name);
  constexpr u32 kCount = 600;
  check_expressions(Build(name), "evaluate_per_wave", {{kCount}, {1}}, kCount);
}

TEST_CASE("the division and square root sequences round correctly over the whole range") {
  const Build build("gfx1100-wave32");
  constexpr u32 kCount = 1 << 18;
  std::mt19937_64 random(3);  // NOLINT(bugprone-random-generator-seed)
  std::vector<float> floats(2 * kCount);
  std::vector<double> doubles(2 * kCount);
  for (float& value : floats) value = std::bit_cast<float>(static_cast<u32>(hard_float(random, 8, 23)));
  for (double& value : doubles) value = std::bit_cast<double>(hard_float(random, 11, 52));
  const DeviceArray<float> float_results(build.gpu, floats.size());
  const DeviceArray<double> double_results(build.gpu, doubles.size());
  build.run("divide", {{kCount / 256}, {256}}, DeviceArray(build.gpu, floats), float_results,
            DeviceArray(build.gpu, doubles), double_results);
  check_quotients_and_roots(floats, float_results.read());
  check_quotients_and_roots(doubles, double_results.read());
}

TEST_CASE("divergent loops, local arrays, recursion, indirect calls and spills give the host's results") {
  const std::string name = EACH_BUILD;
  CAPTURE(name);
  const Build build(name);
  const std::vector<u32> seeds = random_words(2 * 105);
  std::vector<u32> expected;
  for (const u32 seed : seeds) {
    for (u32 routine = 0; routine < kRoutineCount; ++routine) expected.push_back(run_routine(routine, seed));
  }
  const DeviceArray<u32> results(build.gpu, expected.size());
  build.run("run_routines", {.groups = {2}, .group_size = {105}, .dynamic_stack = 2048}, DeviceArray(build.gpu, seeds),
            results);
  CHECK(results.read() == expected);
}

TEST_CASE("a tiled matrix product through LDS gives the host's result") {
  const Build build(EACH_BUILD);
  constexpr u32 kSize = 48;
  const std::vector<float> a = small_numbers(kSize * kSize), b(a.rbegin(), a.rend());
  std::vector<float> expected(a.size());
  for (u32 i = 0; i < expected.size(); ++i) {
    for (u32 k = 0; k < kSize; ++k) {
      expected[i] = std::fma(a[i / kSize * kSize + k], b[k * kSize + i % kSize], expected[i]);
    }
  }
  const DeviceArray<float> c(build.gpu, a.size());
  build.run("multiply_matrices", {{kSize / 16, kSize / 16}, {16, 16}}, DeviceArray(build.gpu, a),
            DeviceArray(build.gpu, b), c, kSize);
  CHECK(c.read() == expected);
}

TEST_CASE("a scan across the wave hands out ranges that neither overlap nor leave gaps") {
  const Build build(EACH_BUILD);
  std::vector<u32> lengths = random_words(7 * 105);
  for (u32& length : lengths) length %= 4;
  const DeviceArray<u32> starts(build.gpu, lengths.size()), next(build.gpu, std::vector<u32>{0});
  build.run("claim_ranges", {{7}, {105}}, DeviceArray(build.gpu, lengths), starts, next);

  std::vector<u32> owners(next.read()[0]);
  const std::vector<u32> claimed = starts.read();
  for (u32 i = 0; i < lengths.size(); ++i) {
    for (u32 offset = 0; offset < lengths[i]; ++offset) ++owners.at(claimed[i] + offset);
  }
  CHECK(owners == std::vector<u32>(owners.size(), 1));
}

TEST_CASE("atomics from many workgroups lose no update") {
  const Build build(EACH_BUILD);
  constexpr u32 kGroups = 24, kGroupSize = 128;
  const std::vector<u32> inputs = random_words(kGroups * kGroupSize);
  const std::vector<Cells> initial(
      kCellSets, {{.all = ~0U, .least = ~0U, .product = 1}, {.all = ~u64{0}, .least = ~u64{0}, .product = 1}});
  std::vector<Cells> of_all = initial, of_first_group = initial;
  for (u32 i = 0; i < inputs.size(); ++i) {
    update_cells(of_all[inputs[i] % kCellSets], inputs[i]);
    if (i < kGroupSize) update_cells(of_first_group[inputs[i] % kCellSets], inputs[i]);
  }
  const DeviceArray in_memory(build.gpu, initial), from_lds(build.gpu, initial);
  build.run("apply_atomics", {{kGroups}, {kGroupSize}}, DeviceArray(build.gpu, inputs), in_memory, from_lds);
  CHECK(in_memory.read() == of_all);
  CHECK(from_lds.read() == of_first_group);
}

TEST_CASE("one FLAT instruction reaches global memory, LDS and scratch") {
  const Build build(EACH_BUILD);
  std::vector<u32> expected(128);
  for (u32 item = 0; item < 128; ++item) expected[item] = 13000 + (1 + item % 3 * 2) * item;
  const DeviceArray<u32> out(build.gpu, expected.size());
  build.run("generic_pointers", {{1}, {128}}, out);
  CHECK(out.read() == expected);
}

TEST_CASE("a barrier with fences orders global memory among 1024 work-items") {
  const Build build(EACH_BUILD);
  std::vector<u32> expected(1024);
  for (u32 item = 0; item < 1024; ++item) expected[item] = 3 * (1023 - item);
  const DeviceArray<u32> values(build.gpu, expected.size());
  build.run("reverse_through_memory", {{1}, {1024}}, values);
  CHECK(values.read() == expected);
}

TEST_CASE("unaligned loads and stores of every size give the host's result") {
  const Build build(EACH_BUILD);
  std::vector<Record> in(64), expected;
  std::memcpy(in.data(), random_words(64 * sizeof(Record) / 4).data(), 64 * sizeof(Record));
  for (u32 item = 0; item < 64; ++item) expected.push_back(transform(in[63 - item]));
  const DeviceArray<Record> out(build.gpu, in.size());
  build.run("copy_records", {{1}, {64}}, DeviceArray(build.gpu, in), out);
  CHECK(std::memcmp(out.read().data(), expected.data(), 64 * sizeof(Record)) == 0);
}

TEST_CASE("long arithmetic loops give the host's results") {
  const Build build(EACH_BUILD);
  constexpr u32 kCount = 128, kRounds = 500;
  const std::vector<float> bodies = small_numbers(4 * kCount);
  std::vector<float> expected_forces(3 * kCount);
  std::vector<u32> expected_words = random_words(kCount);
  const DeviceArray<float> forces(build.gpu, expected_forces.size());
  const DeviceArray words(build.gpu, expected_words);
  for (u32 i = 0; i < kCount; ++i) {
    for (u32 j = 0; j < kCount; ++j) add_attraction(&bodies[4 * i], &bodies[4 * j], &expected_forces[3 * i]);
    expected_words[i] = logistic(scrambled(expected_words[i], kRounds), kRounds);
  }
  build.run("attract", {{2}, {kCount / 2}}, DeviceArray(build.gpu, bodies), forces, kCount);
  build.run("scramble", {{2}, {kCount / 2}}, words, kRounds);
  build.run("iterate_halves", {{2}, {kCount / 2}}, words, kRounds);
  CHECK(forces.read() == expected_forces);
  CHECK(words.read() == expected_words);
}

// A measurement, which runs only when asked for by its tag.
TEST_CASE("report wave instructions per second of CPU time", "[.speed]") {
  const std::string name = EACH_BUILD;
  const Build build(name);
  const auto measure = [&](const std::string& kernel, const Shape& shape, const auto&... values) {
    const std::clock_t start = std::clock();
    build.run(kernel, shape, values...);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    const std::string stats = read_file(stats_path()), key = R"("instructions":)";
    const double millions = std::stod(stats.substr(stats.rfind(key) + key.size())) / 1e6;
    std::cout << cuvee::format("{:22} {:18} {:6.1f} million a second\n", name, kernel, millions / seconds);
  };
  constexpr u32 kBodies = 4096, kSize = 512;
  const DeviceArray numbers(build.gpu, small_numbers(kSize * kSize));
  const DeviceArray<float> out(build.gpu, kSize * kSize);
  measure("scramble", {{16}, {256}}, DeviceArray(build.gpu, random_words(4096)), 20000U);
  measure("iterate_halves", {{16}, {256}}, DeviceArray(build.gpu, random_words(4096)), 20000U);
  measure("attract", {{kBodies / 256}, {256}}, numbers, out, kBodies);
  measure("multiply_matrices", {{kSize / 16, kSize / 16}, {16, 16}}, numbers, numbers, out, kSize);
}

}  // namespace cuvee::sim::test
