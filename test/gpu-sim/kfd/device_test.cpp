#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <dlfcn.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>

#include "gpu-sim/attach.h"
#include "gpu-sim/kfd/test_kernels.h"

namespace cuvee::sim::test {
namespace {

using Catch::Matchers::ContainsSubstring;

template <class T>
T agent_info(const TestGpu& gpu, int attribute) {
  T value{};
  check(hsa_agent_get_info(gpu.agent, static_cast<hsa_agent_info_t>(attribute), &value));
  return value;
}

std::size_t memory_gib(const TestGpu& gpu) {
  std::size_t bytes = 0;
  check(hsa_amd_memory_pool_get_info(gpu.device_pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &bytes));
  return (bytes + (1 << 29)) >> 30;
}

std::string attach_error(const char* library, const char* gpus, const char* stats) {
  char error[256] = "";
  CHECK_FALSE(cuvee_sim_attach(dlopen(library, RTLD_NOW), gpus, stats, error, sizeof error));
  return error;
}

std::vector<std::uint8_t> pattern(std::size_t size) {
  std::vector<std::uint8_t> bytes(size);
  for (std::size_t index = 0; index < size; ++index) bytes[index] = index * 7 + index / 251;
  return bytes;
}

TEST_CASE("ROCr sees each GPU with the figures of a real card") {
  const TestGpu& rdna2 = TestGpu::named("gfx1030");
  CHECK(agent_info<std::uint32_t>(rdna2, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) == 80);
  CHECK(memory_gib(rdna2) == 16);
  const TestGpu& rdna3 = TestGpu::named("gfx1100");
  CHECK(agent_info<std::uint32_t>(rdna3, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT) == 96);
  CHECK(agent_info<std::uint32_t>(rdna3, HSA_AGENT_INFO_WAVEFRONT_SIZE) == 32);
  CHECK(agent_info<std::array<std::uint32_t, 4>>(rdna3, HSA_AGENT_INFO_CACHE_SIZE)[1] == 6 << 20);
  CHECK(memory_gib(rdna3) == 24);
  const auto product = agent_info<std::array<char, 64>>(rdna3, HSA_AMD_AGENT_INFO_PRODUCT_NAME);
  CHECK_THAT(product.data(), ContainsSubstring("7900 XTX") && ContainsSubstring("simulated"));
  CHECK(agent_info<std::uint32_t>(rdna2, HSA_AMD_AGENT_INFO_BDFID) !=
        agent_info<std::uint32_t>(rdna3, HSA_AMD_AGENT_INFO_BDFID));
}

TEST_CASE("attaching says what is wrong with its arguments") {
  in_own_process("unattached", [] {
    const char* rocr = "libhsa-runtime64.so.1";
    CHECK_THAT(attach_error(rocr, "gfx1100,gfx42", nullptr), ContainsSubstring("'gfx42' is not a GPU"));
    CHECK_THAT(attach_error(rocr, "", nullptr), ContainsSubstring("It knows gfx"));
    CHECK_THAT(attach_error(rocr, "gfx1100", "/dev/null/stats"), ContainsSubstring("/dev/null/stats"));
    CHECK_THAT(attach_error("libm.so.6", "gfx1100", nullptr), ContainsSubstring("not ROCr"));
    TestGpu::named("gfx1100");
    CHECK_THAT(attach_error(rocr, "gfx1100", nullptr), ContainsSubstring("attached already"));
  });
}

TEST_CASE("attaching changes neither the program's files nor its environment") {
  const bool had_driver = access("/dev/kfd", F_OK) == 0;
  TestGpu::named("gfx1100");
  CHECK((access("/dev/kfd", F_OK) == 0) == had_driver);
  CHECK(std::getenv("HSA_DISABLE_FRAGMENT_ALLOCATOR") == nullptr);
}

TEST_CASE("ROCr shuts down and starts again") {
  in_own_process("restart", [] {
    const TestGpu& gpu = TestGpu::named("gfx1100");
    CHECK(run(test_kernels(gpu).kernel("nothing"), {}).completed);
    CHECK(hsa_shut_down() == HSA_STATUS_SUCCESS);
    CHECK(hsa_init() == HSA_STATUS_SUCCESS);
  });
}

TEST_CASE("the copy engine moves any number of bytes both ways") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const std::vector<std::uint8_t> bytes = pattern(GENERATE(1, 4097, (9 << 20) + 3));
  CHECK((DeviceArray(gpu, bytes).read() == bytes));
}

TEST_CASE("the copy engine's ring wraps around") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  constexpr std::size_t kCopies = 12000;  // of over 100 bytes of commands each, in a ring of 1 MiB
  const std::vector<std::uint8_t> bytes = pattern(kCopies);
  const std::shared_ptr<void> host = gpu.allocate_host(kCopies);
  std::memcpy(host.get(), bytes.data(), kCopies);
  const DeviceArray<std::uint8_t> device(gpu, kCopies);
  const TestSignal done(kCopies);
  for (std::size_t index = 0; index < kCopies; ++index) {
    check(hsa_amd_memory_async_copy(device.data() + index, gpu.agent, static_cast<char*>(host.get()) + index, gpu.cpu,
                                    1, 0, nullptr, done.handle));
  }
  REQUIRE(wait_for(done).completed);
  CHECK((device.read() == bytes));
}

TEST_CASE("the copy engine moves a box between different pitches") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const std::uint32_t width = GENERATE(7, 16);
  const std::vector<std::uint8_t> source = pattern(64 * 8 * 4);
  const std::shared_ptr<void> host = gpu.allocate_host(source.size());
  std::memcpy(host.get(), source.data(), source.size());
  std::vector<std::uint8_t> expected(32 * 6 * 3);
  const DeviceArray device(gpu, expected);

  const hsa_pitched_ptr_t from{host.get(), 64, 64 * 8}, to{device.data(), 32, 32 * 6};
  const hsa_dim3_t from_corner{width, 2, 1}, to_corner{4, 1, 0}, box{width, 5, 3};
  const TestSignal done;
  check(hsa_amd_memory_async_copy_rect(&to, &to_corner, &from, &from_corner, &box, gpu.agent, hsaHostToDevice, 0,
                                       nullptr, done.handle));
  REQUIRE(wait_for(done).completed);
  for (std::size_t z = 0; z < box.z; ++z) {
    for (std::size_t y = 0; y < box.y; ++y) {
      std::memcpy(&expected[z * to.slice + (y + 1) * to.pitch + 4],
                  &source[(z + 1) * from.slice + (y + 2) * from.pitch + width], width);
    }
  }
  CHECK(device.read() == expected);
}

TEST_CASE("ROCr's own kernels copy and fill") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  std::vector<std::uint8_t> expected = pattern(70000);
  const DeviceArray device(gpu, expected);
  const std::size_t misalignment = GENERATE(0, 3);
  check(hsa_memory_copy(device.data() + 40000 + misalignment, device.data(), 20001));
  std::memcpy(&expected[40000 + misalignment], expected.data(), 20001);
  check(hsa_amd_memory_fill(device.data() + 8, 0x5a5a5a5a, 1001));
  std::memset(&expected[8], 0x5a, 4004);
  CHECK((device.read() == expected));
}

TEST_CASE("fresh device memory holds junk, however large and whatever it held before") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const std::size_t size = GENERATE(as<std::size_t>(), 64, 3 << 20, 20ULL << 30);
  for (int round = 0; round < 2; ++round) {
    const DeviceArray<std::byte> memory(gpu, size);
    for (const std::size_t offset : {std::size_t{0}, size / 2, size - sizeof(float)}) {
      float value = 0;
      gpu.read(&value, memory.data() + offset, sizeof value);
      CHECK(std::isnan(value));
      value = 0;
      gpu.write(memory.data() + offset, &value, sizeof value);
    }
  }
}

TEST_CASE("device memory runs out at the card's size, and comes back when freed") {
  const TestGpu& gpu = TestGpu::named("gfx1030");
  constexpr std::size_t kOverHalf = 9ULL << 30;
  const auto available = [&] { return agent_info<std::uint64_t>(gpu, HSA_AMD_AGENT_INFO_MEMORY_AVAIL); };
  const std::uint64_t before = available();
  std::shared_ptr<void> first = gpu.allocate_device(kOverHalf);
  CHECK(available() == before - kOverHalf);
  void* second = nullptr;
  CHECK(hsa_amd_memory_pool_allocate(gpu.device_pool, kOverHalf, 0, &second) == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
  first.reset();
  CHECK(gpu.allocate_device(kOverHalf) != nullptr);
}

TEST_CASE("the host cannot touch device memory") {
  const DeviceArray<int> memory(TestGpu::named("gfx1100"), 1);
  int pipe_ends[2];
  REQUIRE(pipe(pipe_ends) == 0);
  // The kernel answers EFAULT where a load would crash.
  CHECK(write(pipe_ends[1], memory.data(), sizeof(int)) == -1);
  CHECK(errno == EFAULT);
  close(pipe_ends[0]);
  close(pipe_ends[1]);
}

TEST_CASE("locked host memory has a second address, through which the GPU reaches it") {
  TestGpu& gpu = TestGpu::named(EACH_GPU);
  std::vector<std::uint32_t> words(4);
  void* locked = nullptr;
  check(hsa_amd_memory_lock(words.data(), 16, &gpu.agent, 1, &locked));
  CHECK(locked != words.data());
  CHECK(run(test_kernels(gpu).kernel("store"), {}, static_cast<std::uint32_t*>(locked) + 2, 7U).completed);
  check(hsa_amd_memory_unlock(words.data()));
  CHECK(words == std::vector<std::uint32_t>{0, 0, 7, 0});
}

TEST_CASE("memory that the process does not have cannot be locked") {
  TestGpu& gpu = TestGpu::named("gfx1100");
  void* locked = nullptr;
  CHECK(hsa_amd_memory_lock(reinterpret_cast<void*>(0x20000), 4096, &gpu.agent, 1, &locked) != HSA_STATUS_SUCCESS);
}

TEST_CASE("read-only memory cannot be locked") {
  TestGpu& gpu = TestGpu::named("gfx1100");
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (madvise(page, 4096, MADV_POPULATE_READ) != 0) SKIP("the simulator can tell only on Linux 5.14 or later");
  void* locked = nullptr;
  CHECK(hsa_amd_memory_lock(page, 4096, &gpu.agent, 1, &locked) != HSA_STATUS_SUCCESS);
  munmap(page, 4096);
}

}  // namespace
}  // namespace cuvee::sim::test
