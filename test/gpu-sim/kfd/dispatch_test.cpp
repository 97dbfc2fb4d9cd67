#include <catch2/catch_test_macros.hpp>
#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

#include "gpu-sim/kfd/test_kernels.h"

namespace cuvee::sim::test {
namespace {

using Words = std::vector<std::uint32_t>;

Words scrambled(std::size_t count) {
  Words words(count);
  for (std::uint32_t index = 0; index < count; ++index) words[index] = index * 2654435761U >> 7;
  return words;
}

void check_table_kernel(TestQueue& queue, const Kernel& kernel) {
  REQUIRE(kernel.private_segment_size > 0);
  Words expected = scrambled(3 * 96);
  const DeviceArray values(*kernel.gpu, expected);
  REQUIRE(queue.run(queue.packet(kernel, {{3}, {96}}, Arguments(values))).completed);
  for (std::uint32_t index = 0; std::uint32_t& word : expected) word = (word % 16) * (word % 16) + index++;
  CHECK(values.read() == expected);
}

TEST_CASE("a kernel over many workgroups matches the host") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu, EACH_WAVE_SIZE);
  constexpr std::uint32_t kCount = 50001;
  std::vector<float> x(kCount), y(kCount);
  for (std::uint32_t index = 0; index < kCount; ++index) {
    x[index] = 1.0F / (index + 1);
    y[index] = index * 0.37F;
  }
  const DeviceArray device_x(gpu, x), device_y(gpu, y);
  REQUIRE(run(program.kernel("saxpy"), {{kCount / 105 + 1}, {105}}, device_y, device_x, 3.3F, kCount).completed);
  for (std::uint32_t index = 0; index < kCount; ++index) y[index] = std::fma(3.3F, x[index], y[index]);
  CHECK((device_y.read() == y));
}

TEST_CASE("every work-item of a three-dimensional grid runs, and can read its packet") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu, EACH_WAVE_SIZE);
  Words expected;
  for (std::uint32_t z = 0; z < 4 * 3; ++z) {
    for (std::uint32_t y = 0; y < 2 * 5; ++y) {
      for (std::uint32_t x = 0; x < 3 * 7; ++x) expected.push_back(z << 20 | y << 10 | x);
    }
  }
  const DeviceArray<std::uint32_t> out(gpu, expected.size());
  REQUIRE(run(program.kernel("positions"), {{3, 2, 4}, {7, 5, 3}}, out).completed);
  CHECK(out.read() == expected);
}

TEST_CASE("workgroups on several threads add up through dynamic LDS and atomics") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu, EACH_WAVE_SIZE);
  const Words words = scrambled(24 * 1024);
  const DeviceArray values(gpu, words), total(gpu, Words{0});
  REQUIRE(run(program.kernel("sum"), {{24}, {1024}, 4096}, total, values).completed);
  CHECK(total.read()[0] == std::accumulate(words.begin(), words.end(), 0U));
}

TEST_CASE("a code object's variable starts with its initial value and keeps what kernels store") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu, EACH_WAVE_SIZE);
  const SharedWord word(gpu);
  for (int round = 0; round < 2; ++round) REQUIRE(run(program.kernel("count"), {}, word.address()).completed);
  CHECK(word.load() == 42);
}

TEST_CASE("a queue gets scratch from ROCr, gets more, and gives a huge grant back") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu, EACH_WAVE_SIZE);
  TestQueue queue(gpu);
  for (const char* name : {"small_table", "medium_table", "small_table", "huge_table", "huge_table", "small_table"}) {
    CAPTURE(name);
    check_table_kernel(queue, program.kernel(name));
  }
}

TEST_CASE("more scratch than a wave can have is an error of the queue") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Outcome outcome = run(test_kernels(gpu).kernel("nothing"), {.dynamic_stack = 1 << 20});
  CHECK_FALSE(outcome.completed);
  CHECK(outcome.queue_error == HSA_STATUS_ERROR_OUT_OF_RESOURCES);
}

TEST_CASE("as many workgroups as the card holds make progress together") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const Program program = test_kernels(gpu);
  const SharedWord arrived(gpu);
  SECTION("when they sleep while they wait") {
    CHECK(run(program.kernel("meet"), {{320}, {256}}, arrived.address(), 320U).completed);
  }
  SECTION("when they do not") {
    CHECK(run(program.kernel("meet_without_sleeping"), {{40}}, arrived.address(), 40U).completed);
  }
}

TEST_CASE("workgroups can hand work to each other many times") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const SharedWord counter(gpu);
  CHECK(run(test_kernels(gpu).kernel("take_turns"), {{7}}, counter.address(), 7U, 5000U).completed);
  CHECK(counter.load() == 35000);
}

TEST_CASE("a workgroup that the card has no room for waits for one to end") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const Program program = test_kernels(gpu);
  const SharedWord arrived(gpu);
  TestQueue queue(gpu);
  const TestSignal done;
  // With 64 KiB of LDS, each of the 96 compute units holds one.
  auto packet = queue.packet(program.kernel("meet"), {{97}, {}, 65536}, Arguments(arrived.address(), 97U));
  packet.completion_signal = done.handle;
  queue.submit(packet);
  for (int round = 0; round < 1000 && arrived.load() < 96; ++round) let_the_gpu_work(program);
  let_the_gpu_work(program);
  CHECK(arrived.load() == 96);
  arrived.store(97);
  CHECK(queue.wait(done).completed);
  CHECK(arrived.load() == 98);
}

TEST_CASE("code loaded where other code was is the code that runs") {
  const TestGpu& gpu = TestGpu::named("gfx1100");
  const SharedWord word(gpu, 1);
  for (const int wave_size : {32, 64, 32, 64}) {
    REQUIRE(run(test_kernels(gpu, wave_size).kernel("multiply_add"), {}, word.address(), 3U, 1U).completed);
  }
  CHECK(word.load() == 121);
}

TEST_CASE("each dispatch appends its name and counts to the statistics") {
  const TestGpu& gpu = TestGpu::named(EACH_GPU);
  const int wave_size = EACH_WAVE_SIZE;
  const Program program = test_kernels(gpu, wave_size);
  const std::size_t known = read_file(stats_path()).size();
  REQUIRE(run(program.kernel("nothing"), {{5}, {128}}).completed);

  const auto line = nlohmann::json::parse(read_file(stats_path()).substr(known));
  const int waves = 5 * 128 / wave_size;
  CHECK(line.at("kernel") == "nothing");
  CHECK(line.at("gpu") == gpu.name);
  CHECK(line.at("waves") == waves);
  CHECK(line.at("instructions") == waves);  // s_endpgm
  CHECK(line.at("valu") == 0);
}

}  // namespace
}  // namespace cuvee::sim::test
