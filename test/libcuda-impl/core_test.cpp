#include <catch2/catch_test_macros.hpp>

#include <set>
#include <utility>

#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/handle.h"
#include "libcuda-impl/core/occupancy.h"

using namespace cuvee;
using namespace cuvee::driver;

namespace {

struct Apple : Handled<Apple, Apple*> {
  Apple() = default;
};
struct Pear : Handled<Pear, Pear*> {
  Pear() = default;
};

template <class T>
std::shared_ptr<T> make() {
  return std::make_shared<T>();
}

}  // namespace

TEST_CASE("a handle keeps its object until it is retired, and is of one type") {
  auto apple = make<Apple>();
  const std::weak_ptr<Apple> watched = apple;
  Apple* handle = std::exchange(apple, nullptr)->publish();
  CHECK(Apple::find(handle) == watched.lock());
  CHECK(Pear::find(handle) == nullptr);
  Apple::get(handle)->retire();
  CHECK(watched.expired());
  CHECK_THROWS_AS(Apple::get(handle), Failure);
}

TEST_CASE("an owner's handles are retired together") {
  const int owner = 0;
  const Apple* owned = make<Apple>()->publish(&owner);
  const Apple* other = make<Apple>()->publish();
  handles::retire_owned_by(&owner);
  CHECK(Apple::find(owned) == nullptr);
  CHECK(Apple::find(other) != nullptr);
}

TEST_CASE("retired handles rest, and are then used again") {
  std::set<const Apple*> seen;
  const auto cycle = [&](int times) {
    for (int i = 0; i < times; ++i) {
      const auto apple = make<Apple>();
      seen.insert(apple->publish());
      apple->retire();
    }
  };
  cycle(1000);
  CHECK(seen.size() == 1000);
  cycle(20000);
  CHECK(seen.size() < 10000);
}

TEST_CASE("CUDA_VISIBLE_DEVICES selects by index or UUID, up to the first bad entry") {
  const CUuuid uuids[] = {{{0x12, 0x34, 0, 0, 0x56}}, {{0x12, 0x7f}}, {{0x20}}};
  using Indices = std::vector<std::size_t>;
  CHECK(select_visible("2,0", uuids) == Indices{2, 0});
  CHECK(select_visible("0, 2,-1,1", uuids) == Indices{0, 2});
  CHECK(select_visible("GPU-127f,GPU-12340000-56", uuids) == Indices{1, 0});
  CHECK(select_visible("GPU-12", uuids).empty());
  CHECK(select_visible("3", uuids).empty());
  CHECK(select_visible("", uuids).empty());
}

// The waves per SIMD are those that LLVM reports for these register counts.
TEST_CASE("occupancy is bound by waves, registers, LDS, barriers and scratch") {
  const Multiprocessor pair{.count = 48, .simds = 4, .lds_size = 128 << 10, .max_blocks = 32};
  const auto blocks = [&](const char* gpu, std::uint32_t vgprs, std::uint32_t threads, std::uint32_t lds) {
    return resident_blocks(gpu_target(gpu), pair, {.vgprs = vgprs, .wave_size = 32}, threads, lds);
  };
  CHECK(blocks("gfx1100", 96, 128, 0) == 16);
  CHECK(blocks("gfx1100", 97, 128, 0) == 12);
  CHECK(blocks("gfx1100", 256, 128, 0) == 5);
  CHECK(blocks("gfx1030", 65, 128, 0) == 12);
  CHECK(blocks("gfx1100", 8, 33, 40 << 10) == 3);
  CHECK(blocks("gfx1100", 8, 1, 0) == 32);
  CHECK(blocks("gfx950", 8, 1, 16 << 10) == 7);

  // ROCr has 4 GiB of addresses for scratch, which is 1,024 waves at 128 KiB a lane.
  const KernelLayout spilling{.private_segment_size = 64 << 10, .vgprs = 8, .wave_size = 32};
  CHECK(resident_blocks(gpu_target("gfx1100"), pair, spilling, 128, 0, 64 << 10) == 1024 / 48 / 4);
}
