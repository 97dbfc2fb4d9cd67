// The interpreter's interface, on a page table of the test's own.

#include "gpu-sim/isa/interpreter.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <elf.h>

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "snippets.h"
#include "support/files.h"

namespace cuvee::sim::test {
namespace {

using Catch::Matchers::ContainsSubstring;

constexpr u64 kCode = 0x100000, kArguments = 0x200000, kData = 0x300000, kPage = 4096;

// The bytes of a code object's section.
std::span<const std::byte> section(const std::string& code_object, std::string_view name, u64* address = nullptr) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(code_object.data());
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&code_object[header->e_shoff]), header->e_shnum);
  const char* names = &code_object[sections[header->e_shstrndx].sh_offset];
  const auto found = std::ranges::find_if(sections, [&](const auto& each) { return names + each.sh_name == name; });
  REQUIRE(found != sections.end());
  if (address != nullptr) *address = found->sh_addr;
  return std::as_bytes(std::span(code_object)).subspan(found->sh_offset, found->sh_size);
}

// A gfx1100 with one snippet, whose array of registers is at kData.
struct Machine : GpuMemory {
  explicit Machine(const Snippet& snippet) {
    map(kCode, 4 * kPage).executable = true;
    std::memcpy(map(kArguments, kPage).host, &kData, sizeof kData);
    map(kData, kPage);
    load(snippet);
  }

  Mapping& map(u64 address, u64 size) {
    const auto bytes = std::make_shared<std::vector<std::byte>>(size);
    return mappings.emplace_back(Mapping{address, size, bytes->data(), true, false, bytes});
  }

  void load(const Snippet& snippet) {
    const std::string code_object = assemble({"gfx1100"}, {snippet});
    u64 address = 0;
    for (const char* name : {".text", ".rodata"}) {
      const auto bytes = section(code_object, name, &address);
      std::ranges::copy(bytes, mappings[0].host + address);
    }
    info.descriptor_address = kCode + address;
  }

  std::optional<Mapping> find(u64 address) const override {
    const auto found = std::ranges::find_if(mappings, [&](const auto& m) { return address - m.address < m.size; });
    return found == mappings.end() ? std::nullopt : std::optional(*found);
  }

  u32& word(u64 address) const { return *reinterpret_cast<u32*>(find(address)->host + address % kPage); }

  // All workgroups, on one Workgroup object.
  std::optional<Fault> run() {
    const Dispatch dispatch(interpreter, info);
    Workgroup workgroup(dispatch);
    for (u64 index = 0; index < dispatch.workgroup_count(); ++index) {
      workgroup.start(index);
      if (workgroup.run(kTimeSlice) != Progress::finished) return workgroup.fault();
    }
    statistics = workgroup.statistics();
    return std::nullopt;
  }

  std::vector<Mapping> mappings;
  Interpreter interpreter{gpu_target("gfx1100"), *this};
  DispatchInfo info = {.kernel_name = "sample", .kernarg_address = kArguments, .group_segment_size = 256};
  Statistics statistics;
};

// Until the first word is not zero.
std::string poll(const std::string& pause) {
  return "again:" + pause + "; global_load_b32 v0, v31, s[100:101] glc; s_waitcnt 0; v_cmp_eq_u32 VCC, 0, v0;" +
         "s_cbranch_vccnz again";
}

}  // namespace

TEST_CASE("a workgroup that polls memory gives way, says whether it slept, and can be resumed") {
  const bool sleeps = GENERATE(false, true);
  Machine machine({poll(sleeps ? "s_sleep 1" : "s_nop 0")});
  const Dispatch dispatch(machine.interpreter, machine.info);
  Workgroup workgroup(dispatch);
  workgroup.start(0);
  for (int slice = 0; slice < 3; ++slice) CHECK(workgroup.run(100) == (sleeps ? Progress::waiting : Progress::running));
  machine.word(kData) = 1;
  CHECK(workgroup.run(100) == Progress::finished);
}

TEST_CASE("a running workgroup faults on memory that has been unmapped under it") {
  Machine machine({poll("s_nop 0")});
  const Dispatch dispatch(machine.interpreter, machine.info);
  Workgroup workgroup(dispatch);
  workgroup.start(0);
  REQUIRE(workgroup.run(100) == Progress::running);
  machine.mappings.pop_back();
  machine.flush_translations();
  REQUIRE(workgroup.run(100) == Progress::failed);
  CHECK(workgroup.fault().kind == FaultKind::memory);
  CHECK(workgroup.fault().address == kData);
}

TEST_CASE("an access may cross into the next mapping, and faults where there is none") {
  Machine machine(
      {"v_mov_b32 v2, 4092; global_load_b64 v[0:1], v2, s[100:101]; s_waitcnt 0; v_swap_b32 v0, v1;"
       "global_store_b64 v2, v[0:1], s[100:101]"});
  std::optional<Fault> fault = machine.run();
  REQUIRE(fault);
  CHECK((fault->kind == FaultKind::memory && fault->address == kData + kPage && !fault->write && !fault->mapped));
  CHECK_THAT(fault->message, ContainsSubstring("kernel sample: cannot read address 0x301000") &&
                                 ContainsSubstring("`global_load_b64 v[0:1], v2, s[100:101]`") &&
                                 ContainsSubstring("block (0, 0, 0), thread (0, 0, 0)"));

  machine.map(kData + kPage, kPage).writable = false;
  fault = machine.run();
  REQUIRE(fault);
  CHECK((fault->address == kData + kPage && fault->write && fault->mapped));

  machine.mappings.back().writable = true;
  machine.word(kData + kPage - 4) = 1;
  machine.word(kData + kPage) = 2;
  CHECK(!machine.run());
  CHECK((machine.word(kData + kPage - 4) == 2 && machine.word(kData + kPage) == 1));
}

TEST_CASE("a store that ends beyond its mapping is reported as a write") {
  Machine machine({"v_mov_b32 v2, 4094; global_store_b32 v2, v0, s[100:101]"});
  const std::optional<Fault> fault = machine.run();
  REQUIRE(fault);
  CHECK((fault->address == kData + kPage && fault->write));
}

TEST_CASE("memory that is not executable cannot be run") {
  Machine machine({"s_setpc_b64 s[100:101]"});
  const std::optional<Fault> fault = machine.run();
  REQUIRE(fault);
  CHECK((fault->kind == FaultKind::memory && fault->execute && fault->address == kData));
}

TEST_CASE("rewritten code takes effect when the instruction cache is invalidated, and not before") {
  Machine machine({"v_mov_b32 v0, 1"});
  REQUIRE(!machine.run());
  machine.load({"v_mov_b32 v0, 2"});
  REQUIRE(!machine.run());
  CHECK(machine.word(kData) == 1);
  machine.interpreter.invalidate_code(kCode + kPage, 4);
  REQUIRE(!machine.run());
  CHECK(machine.word(kData) == 2);
}

TEST_CASE("a workgroup does not inherit the registers or the LDS of the one before") {
  Machine machine({"v_mov_b32 v0, v25; v_mov_b32 v25, 0; ds_load_b32 v1, v9; ds_store_b32 v9, v9"});
  machine.info.grid_size = {2, 1, 1};
  REQUIRE(!machine.run());
  CHECK(machine.word(kData) != 0);
  CHECK(machine.word(kData + 4) != 0);
}

TEST_CASE("instructions are counted by class, once per wave, and the last workgroup may be partial") {
  Machine plain({""});
  Machine longer(
      {"s_mov_b32 s10, 3; loop: v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 0; ds_store_b32 v0, v0; s_nop 0;"
       "s_sub_u32 s10, s10, 1; s_cbranch_scc0 loop"});
  for (Machine* machine : {&plain, &longer}) {
    machine->info.grid_size = {50, 1, 1};
    machine->info.workgroup_size = {40, 1, 1};
    REQUIRE(!machine->run());
  }
  REQUIRE(longer.statistics.waves == 3);
  const std::array<u64, kInstructionClassNames.size()> per_wave = {4, 5, 0, 0, 0, 4, 4, 0, 4};
  for (std::size_t i = 0; i < per_wave.size(); ++i) {
    CAPTURE(kInstructionClassNames[i]);
    CHECK(longer.statistics.by_class[i] - plain.statistics.by_class[i] == 3 * per_wave[i]);
  }
}

TEST_CASE("the calling thread's rounding mode neither matters nor changes") {
  Machine machine({"v_mov_b32 v0, 1; v_add_f32 v0, 1.0, v0"});
  std::fesetround(FE_UPWARD);
  const std::optional<Fault> fault = machine.run();
  const int afterwards = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(!fault);
  CHECK(machine.word(kData) == 0x3f800000);
  CHECK(afterwards == FE_UPWARD);
}

TEST_CASE("a packet that gives a kernel less than its descriptor needs is an error") {
  Machine machine({"", true});
  CHECK_THAT(machine.run().value().message, ContainsSubstring("0 bytes of scratch per lane; it needs 64"));
  machine.info.private_segment_size = 64;
  CHECK_THAT(machine.run().value().message, ContainsSubstring("the queue has 0 bytes of scratch per wave"));
  machine.info.scratch_bytes_per_wave = 64 * 32;
  CHECK(!machine.run());
  machine.info.group_segment_size = 252;
  CHECK_THAT(machine.run().value().message, ContainsSubstring("252 bytes of LDS; it needs 256"));
}

TEST_CASE("a workgroup whose registers do not fit in the SIMDs is an error") {
  Machine machine({""});
  machine.word(machine.info.descriptor_address + 48) |= 31;  // 256 VGPRs
  machine.info.workgroup_size = {1024, 1, 1};
  CHECK_THAT(machine.run().value().message, ContainsSubstring("32 waves with 256 VGPRs each does not fit"));
  machine.info.workgroup_size = {512, 1, 1};
  CHECK(!machine.run());
}

TEST_CASE("the instructions that the simulator cannot execute are listed, each once") {
  const std::string code_object =
      assemble({"gfx1100"}, {{"v_mullit_f32 v0, v0, v0, v0; .long 0xffffffff; s_nop 0; ds_gws_barrier v0 gds;"
                              "v_mullit_f32 v1, v1, v1, v1"}});
  CHECK(unsupported_instructions(gpu_target("gfx1100"), 32, section(code_object, ".text")) ==
        std::vector<std::string>{".long 0xffffffff", "ds_gws_barrier", "v_mullit_f32"});

  for (const std::string gpu : {"gfx1030", "gfx1100"}) {
    const std::string compiled = read_file(own_folder() / (gpu + "-wave32.co"));
    const auto unsupported = unsupported_instructions(gpu_target(gpu), 32, section(compiled, ".text"));
    CAPTURE(unsupported);
    CHECK(unsupported.empty());
  }
}

}  // namespace cuvee::sim::test
