#include <catch2/catch_test_macros.hpp>

#include <cstring>
#include <future>

#include "hsa/choice.h"
#include "hsa/executable.h"
#include "hsa/queue.h"
#include "support/error.h"
#include "support/files.h"

using namespace cuvee;
using namespace cuvee::hsa;
using namespace std::chrono_literals;

namespace {

const Gpu& gpu() { return hsa::system().gpus.at(0); }

void await(const Signal& signal) {
  while (!signal.wait(1s)) {
  }
}

struct Fixture {
  Buffer total = Buffer::on_host(sizeof(int));
  Executable executable{gpu(), read_file(own_folder() / "kernels.co"), {{{"total", total.address()}}}};
  std::atomic<bool> abandoned{false};
  std::promise<hsa_status_t> error;
  Queue queue{gpu(), false, abandoned, [this](Queue&, hsa_status_t status) { error.set_value(status); }};

  int& sum() const { return *reinterpret_cast<int*>(total.data()); }

  void dispatch(const char* symbol, int amount, std::size_t kernarg_size = 512) {
    std::byte* kernargs = queue.allocate_kernargs(kernarg_size, 16);
    std::memcpy(kernargs, &amount, sizeof amount);
    queue.dispatch({executable.kernel_object(symbol), kernargs, {1, 1, 1}, {1, 1, 1}});
  }

  void finish() {
    Signal done;
    done.arm();
    queue.barrier(nullptr, &done);
    await(done);
  }
};

ErrorKind kind_of_error(auto action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  FAIL("nothing was thrown");
  return {};
}

}  // namespace

TEST_CASE("the system has the GPU that CUVEE_SIM names") {
  REQUIRE(hsa::system().gpus.size() == 1);
  CHECK(gpu().target->name == "gfx1100");
  CHECK(gpu().lds_size == 64 << 10);
  CHECK(gpu().simds_per_compute_unit == 2);
  CHECK(kind_of_error([] { Buffer::on_device(gpu(), gpu().memory_size * 2); }) == ErrorKind::out_of_memory);
}

TEST_CASE("the kernel driver's list tells whether an old ROCr would miss a GPU") {
  const std::filesystem::path nodes = own_folder() / "nodes";
  std::filesystem::remove_all(nodes);
  CHECK(processors_in(nodes).empty());
  const auto add = [&](const char* node, const char* version) {
    std::filesystem::create_directories(nodes / node);
    write_file(nodes / node / "properties", cuvee::format("simd_count 8\ngfx_target_version {}\nhive_id 0\n", version));
  };
  add("0", "0");
  add("1", "90010");
  CHECK(processors_in(nodes) == std::vector<std::string>{"gfx90a"});
  add("2", "100305");
  CHECK_FALSE(has_recent_gpu(processors_in(nodes)));
  add("3", "110001");
  CHECK(has_recent_gpu(processors_in(nodes)));
}

TEST_CASE("a copy waits for its signal, and reaches locked memory") {
  std::vector<int> host{1, 2, 3, 4};
  const LockedMemory locked(host.data(), 16);
  const Buffer device = Buffer::on_device(gpu(), 16);
  Signal go, up, down;
  for (Signal* signal : {&go, &up, &down}) signal->arm();
  start_copy({device.address(), &gpu()}, {locked.gpu_address()}, 8, &go, up);
  start_copy({locked.gpu_address() + 8}, {device.address(), &gpu()}, 8, &up, down);
  CHECK_FALSE(up.wait(1ms));
  host[0] = 9;
  go.complete();
  await(down);
  CHECK(host == std::vector{9, 2, 9, 2});
}

TEST_CASE("the loader's refusals are errors") {
  CHECK(kind_of_error([] { Executable(gpu(), read_file(own_folder() / "kernels.co"), {}); }) ==
        ErrorKind::invalid_image);
  CHECK(kind_of_error([] { Fixture().executable.kernel_object("missing.kd"); }) == ErrorKind::not_found);
}

TEST_CASE_METHOD(Fixture, "a writer waits for packets and arguments to be used before it overwrites them") {
  for (const auto& [launches, kernarg_size] : {std::pair{Queue::kPackets + 100, 4}, {40, 64 << 10}}) {
    sum() = 0;
    Signal go;
    go.arm();
    queue.barrier(&go, nullptr);
    auto writer = std::async(std::launch::async, [&] {
      for (std::uint32_t i = 1; i <= launches; ++i) dispatch("add.kd", static_cast<int>(i), kernarg_size);
    });
    CHECK(writer.wait_for(50ms) == std::future_status::timeout);
    go.complete();
    writer.get();
    finish();
    CHECK(sum() == static_cast<int>(launches * (launches + 1) / 2));
  }
}

TEST_CASE_METHOD(Fixture, "a failed queue tells its kernel, and once abandoned holds up no writer") {
  dispatch("add.kd", 1);
  dispatch("trap.kd", 0);
  dispatch("add.kd", 1);
  CHECK(error.get_future().get() == HSA_STATUS_ERROR_EXCEPTION);
  CHECK(queue.current_kernel_object() == executable.kernel_object("trap.kd"));
  abandoned = true;
  for (std::uint32_t i = 0; i < 2 * Queue::kPackets; ++i) dispatch("add.kd", 1);
  CHECK(queue.position() == 3);
}
