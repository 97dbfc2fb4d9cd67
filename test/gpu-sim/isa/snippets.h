#pragma once

// Hand-written pieces of assembly, each made into a kernel that loads v0 to v23 of every work-item from an array,
// runs the piece, and stores them back. v30 is the work-item's index, s[100:101] the array and v31 the offset in it.
//
// A piece has ; between instructions. So that it serves every target, it may write VCC, EXEC and MASK (one or two
// SGPRs from s20) for lane masks and _bW for their size, and .l is dropped but on RDNA3.

#include <catch2/generators/catch_generators.hpp>

#include <array>
#include <string>
#include <vector>

#include "device.h"
#include "gpu-sim/kfd/harness.h"
#include "support/gpu_target.h"

#define EACH_TARGET GENERATE(Target{"gfx1030", 32}, Target{"gfx1030", 64}, Target{"gfx1100", 32}, Target{"gfx1100", 64})

namespace cuvee::sim::test {

struct Target {
  std::string gpu;
  u32 wave_size = 32;

  u32 major() const { return gpu_target(gpu).major; }
  bool is_rdna3() const { return major() == 11; }
  bool has_architected_scratch() const { return major() >= 11 || gpu == "gfx942"; }
};

// Each has 256 bytes of LDS, and 64 of scratch if it asks for it.
struct Snippet {
  std::string code;
  bool scratch = false;
  std::string directives;  // for the kernel descriptor
};

using Registers = std::array<u32, 24>;

// A code object in which the kernel of snippet N is called snippetN.
std::string assemble(const Target& target, const std::vector<Snippet>& snippets);

class Snippets {
 public:
  Snippets(const Target& target, const std::vector<Snippet>& snippets);

  // One workgroup, with a work-item for each element.
  Outcome run(std::size_t index, std::vector<Registers>& work_items);

  // Requires that the kernel completes.
  std::vector<Registers> results(std::size_t index, std::vector<Registers> work_items);

 private:
  const TestGpu& gpu_;
  Program program_;
  std::unique_ptr<TestQueue> queue_;
};

}  // namespace cuvee::sim::test
