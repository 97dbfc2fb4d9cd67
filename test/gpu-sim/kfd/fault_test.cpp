#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "gpu-sim/kfd/test_kernels.h"

namespace cuvee::sim::test {
namespace {

using Catch::Matchers::ContainsSubstring;

void check_fault(const Outcome& outcome, const TestGpu& gpu, const void* address, const std::string& message) {
  CHECK_FALSE(outcome.completed);
  REQUIRE(outcome.memory_fault);
  CHECK(outcome.memory_fault->agent.handle == gpu.agent.handle);
  CHECK(outcome.memory_fault->virtual_address / 4096 == reinterpret_cast<std::uint64_t>(address) / 4096);
  CHECK(outcome.memory_fault->fault_reason_mask == HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT);
  CHECK_THAT(outcome.message, ContainsSubstring(message));
}

// `test` gets a function that stores to an address and checks that this faults.
void with_faulting_store(const std::string& target, const auto& test) {
  in_own_process(target, [&] {
    TestGpu& gpu = TestGpu::named(target);
    const Program program = test_kernels(gpu);
    TestQueue queue(gpu);
    // Made first, so that nothing is allocated between a test's free and its store.
    auto packet = queue.packet(program.kernel("store"), {}, Arguments(nullptr, 1U));
    const TestSignal done;
    packet.completion_signal = done.handle;
    test(gpu, [&](void* address) {
      *static_cast<void**>(packet.kernarg_address) = address;
      queue.submit(packet);
      check_fault(queue.wait(done), gpu, address, "store");
    });
  });
}

TEST_CASE("a kernel that runs past a small allocation faults") {
  with_faulting_store(EACH_GPU, [](TestGpu& gpu, const auto& store) {
    const DeviceArray<char> before(gpu, 4096), memory(gpu, 4096), after(gpu, 4096);
    store(memory.data() + 4096);
  });
}

TEST_CASE("a kernel that uses freed memory faults") {
  with_faulting_store("gfx1100", [](TestGpu& gpu, const auto& store) {
    const DeviceArray<int> neighbour(gpu, 1);
    void* freed = gpu.allocate_device(4).get();
    store(freed);
  });
}

TEST_CASE("a kernel cannot reach ordinary host memory") {
  with_faulting_store("gfx1100", [](TestGpu&, const auto& store) {
    int word = 0;
    store(&word);
    CHECK(word == 0);
  });
}

TEST_CASE("a kernel cannot reach locked memory by its host address") {
  with_faulting_store("gfx1100", [](TestGpu& gpu, const auto& store) {
    int word = 0;
    void* locked = nullptr;
    check(hsa_amd_memory_lock(&word, sizeof word, &gpu.agent, 1, &locked));
    store(&word);
  });
}

TEST_CASE("a kernel cannot reach memory that was mapped only to another GPU") {
  with_faulting_store("gfx1100", [](TestGpu&, const auto& store) {
    const DeviceArray<int> foreign(TestGpu::named("gfx1030"), 1);
    store(foreign.data());
  });
}

TEST_CASE("an atomic that PCIe lacks works on device memory, and is refused on the host's") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu);
  const DeviceArray<std::uint32_t> own(gpu, std::vector{1U});
  CHECK(run(program.kernel("set_bits"), {}, own, 6U).completed);
  CHECK(own.read()[0] == 7);
  const SharedWord word(gpu);
  const Outcome outcome = run(program.kernel("set_bits"), {}, word.address(), 6U);
  CHECK_FALSE(outcome.completed);
  CHECK_THAT(outcome.message, ContainsSubstring("across PCIe"));
}

TEST_CASE("a dispatch that would leave stale arguments in the caches is refused") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const Program program = test_kernels(gpu);
  TestQueue queue(gpu);
  auto packet = queue.packet(program.kernel("nothing"), {}, Arguments());
  packet.header &= ~(3 << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE);
  CHECK_THAT(queue.run(packet).message, ContainsSubstring("acquire fence"));
}

TEST_CASE("freeing host memory under a running kernel faults the GPU and not the process") {
  in_own_process("freed", [] {
    const TestGpu& gpu = TestGpu::named("gfx1100");
    const Program program = test_kernels(gpu);
    auto flag = std::make_unique<SharedWord>(gpu);
    const void* address = flag->address();
    TestQueue queue(gpu);
    const TestSignal done;
    auto packet = queue.packet(program.kernel("meet"), {}, Arguments(address, 2U));
    packet.completion_signal = done.handle;
    queue.submit(packet);
    for (int round = 0; round < 1000 && flag->load() == 0; ++round) let_the_gpu_work(program);
    flag.reset();
    check_fault(queue.wait(done), gpu, address, "meet");
  });
}

TEST_CASE("a copy that runs past its allocation faults, and only that GPU stops") {
  in_own_process("copy", [] {
    const TestGpu& gpu = TestGpu::named("gfx1100");
    const DeviceArray<char> device(gpu, 4096);
    const std::shared_ptr<void> host = gpu.allocate_host(8192);
    const Program program = test_kernels(gpu);
    TestQueue queue(gpu);
    const SharedWord word(gpu);
    const TestSignal done;
    check(hsa_amd_memory_async_copy(device.data(), gpu.agent, host.get(), gpu.cpu, 4097, 0, nullptr, done.handle));
    check_fault(wait_for(done), gpu, device.data() + 4096, "a copy reached");

    queue.submit(queue.packet(program.kernel("store"), {}, Arguments(word.address(), 1U)));
    const TestGpu& other = TestGpu::named("gfx1030");
    const DeviceArray<char> other_device(other, 4);
    CHECK(hsa_amd_memory_fill(other_device.data(), 0, 1) == HSA_STATUS_SUCCESS);
    CHECK(word.load() == 0);
  });
}

TEST_CASE("one allocation can be mapped at two addresses, and one of them read-only") {
  in_own_process("virtual", [] {
    const TestGpu& gpu = TestGpu::named("gfx1100");
    const Program program = test_kernels(gpu);
    constexpr std::size_t kSize = 2 << 20;
    void* range = nullptr;
    check(hsa_amd_vmem_address_reserve_align(&range, 2 * kSize, 0, kSize, 0));
    hsa_amd_vmem_alloc_handle_t memory;
    check(hsa_amd_vmem_handle_create(gpu.device_pool, kSize, MEMORY_TYPE_PINNED, 0, &memory));
    const auto map = [&](std::size_t offset, hsa_access_permission_t permission) {
      void* address = static_cast<char*>(range) + offset;
      check(hsa_amd_vmem_map(address, kSize, 0, memory, 0));
      const hsa_amd_memory_access_desc_t access{permission, gpu.agent};
      check(hsa_amd_vmem_set_access(address, kSize, &access, 1));
      return address;
    };
    void* writable = map(0, HSA_ACCESS_PERMISSION_RW);
    void* read_only = map(kSize, HSA_ACCESS_PERMISSION_RO);

    const SharedWord word(gpu);
    REQUIRE(run(program.kernel("store"), {}, writable, 7U).completed);
    check(hsa_amd_vmem_unmap(writable, kSize));
    REQUIRE(run(program.kernel("load"), {}, word.address(), read_only).completed);
    CHECK(word.load() == 7);
    const Outcome outcome = run(program.kernel("store"), {}, read_only, 8U);
    REQUIRE(outcome.memory_fault);
    CHECK(outcome.memory_fault->fault_reason_mask == HSA_AMD_MEMORY_FAULT_READ_ONLY);
  });
}

TEST_CASE("a trap stops its queue and no other") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu, EACH_WAVE_SIZE);
  const Outcome outcome = run(program.kernel("trap"), {{8}, {64}});
  CHECK_FALSE(outcome.completed);
  CHECK(outcome.queue_error == HSA_STATUS_ERROR_EXCEPTION);
  CHECK(run(program.kernel("nothing"), {}).completed);
}

TEST_CASE("a packet that hardware would reject is an error of its queue") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const Program program = test_kernels(gpu);
  TestQueue queue(gpu);
  auto packet = queue.packet(program.kernel("nothing"), {{1, 2}, {32, 32}}, Arguments());
  const auto check_rejected = [&](hsa_status_t status, const std::string& message) {
    const Outcome outcome = queue.run(packet);
    CHECK_FALSE(outcome.completed);
    CHECK(outcome.queue_error == status);
    CHECK_THAT(outcome.message, ContainsSubstring(message));
  };

  SECTION("too few dimensions") {
    packet.setup = 1;
    check_rejected(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS, "kernel nothing: its sizes need more");
  }
  SECTION("too large a workgroup") {
    packet.workgroup_size_x = 33;
    check_rejected(HSA_STATUS_ERROR_INVALID_ARGUMENT, "not 1056");
  }
  SECTION("too much LDS") {
    packet.group_segment_size = 65537;
    check_rejected(HSA_STATUS_ERROR_INVALID_ALLOCATION, "not 65537");
  }
  SECTION("no code") {
    packet.kernel_object = 0;
    check_rejected(HSA_STATUS_ERROR_INVALID_CODE_OBJECT, "no address for a descriptor");
  }
  SECTION("misaligned arguments") {
    packet.kernarg_address = static_cast<char*>(packet.kernarg_address) + 8;
    check_rejected(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "not aligned to 16");
  }
  SECTION("a type that only a CPU takes") {
    packet.header = packet_header(HSA_PACKET_TYPE_AGENT_DISPATCH, true);
    check_rejected(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "no packet of type 4");
  }
  SECTION("an unknown vendor packet") {
    packet.header = packet_header(HSA_PACKET_TYPE_VENDOR_SPECIFIC, true);
    check_rejected(HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, "no vendor packet of format 3");
  }
}

}  // namespace
}  // namespace cuvee::sim::test
