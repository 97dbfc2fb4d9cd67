#include "jit/protocol.h"

#include <catch2/catch_test_macros.hpp>

#include "support/helpers.h"

namespace cuvee::jit {
namespace {

const ModuleDescription kDescription{
    .ptx_version = 87,
    .ptx_target = 120,
    .kernels = {{"kernel", {{0, 8}, {8, 4}}, 256, {4, 5, 6}, 2, 64}},
    .variables = {{"table", VariableSpace::constant, 32, 8, true, std::string("a\0b", 3), {{8, "other", -4, 1, 16}}}},
};

}  // namespace

TEST_CASE("a description arrives as it was sent") {
  const auto copy = decode<ModuleDescription>(encode(kDescription));
  const KernelDescription& kernel = *copy.find_kernel("kernel");
  CHECK(kernel.parameters == kDescription.kernels[0].parameters);
  CHECK(kernel.required_block == kDescription.kernels[0].required_block);
  CHECK(kernel.max_registers == 64);
  const VariableDescription& variable = *copy.find_variable("table");
  CHECK(variable.initial_bytes == kDescription.variables[0].initial_bytes);
  CHECK(variable.relocations == kDescription.variables[0].relocations);
}

TEST_CASE("a message that is too short or too long is refused") {
  const std::string bytes = encode(kDescription);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    REQUIRE(test::error_of([&] { decode<ModuleDescription>(bytes.substr(0, size)); }).kind() == ErrorKind::internal);
  }
  CHECK_THROWS_AS(decode<ModuleDescription>(bytes + 'x'), Error);
}

TEST_CASE("a count of billions is refused without making room for them") {
  CHECK_THROWS_AS(decode<ModuleDescription>(std::string(8, '\0') + "\xff\xff\xff\xff"), Error);
}

}  // namespace cuvee::jit
