// How the time to look up a pointer or a handle grows with the number that are alive. It is a plain CUDA program.

#include <cuda.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <vector>

namespace {

constexpr std::size_t kMostAlive = 1'000'000;
constexpr std::size_t kBytes = 256;
constexpr std::size_t kLookUps = 200'000;
constexpr std::size_t kHotSet = 64;
constexpr int kRuns = 5;

void insist(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "lookups: %s failed\n", what);
  std::exit(1);
}

double thread_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

// The median time of `look_up` on items drawn at random: from all, or from `distinct` of them, which stay in the
// caches.
template <class Item, class LookUp>
double time_per_call(const std::vector<Item>& alive, std::size_t distinct, LookUp look_up) {
  static std::mt19937_64 random(std::random_device{}());
  std::vector<Item> drawn(kLookUps);
  for (std::size_t i = 0; i < drawn.size(); ++i) {
    drawn[i] = i < distinct ? alive[random() % alive.size()] : drawn[random() % distinct];
  }
  std::vector<double> times;
  for (int run = 0; run < kRuns; ++run) {
    const double start = thread_nanoseconds();
    for (const Item item : drawn) look_up(item);
    times.push_back((thread_nanoseconds() - start) / kLookUps);
  }
  std::ranges::sort(times);
  return times[kRuns / 2];
}

void look_up_pointer(CUdeviceptr allocation) {
  CUdeviceptr start = 0;
  const CUresult result = cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, allocation + kBytes / 2);
  insist(result == CUDA_SUCCESS && start == allocation, "cuPointerGetAttribute");
}

void look_up_handle(CUevent event) { insist(cuEventQuery(event) == CUDA_SUCCESS, "cuEventQuery"); }

}  // namespace

int main() {
  CUcontext context = nullptr;
  insist(cuInit(0) == CUDA_SUCCESS && cuCtxCreate(&context, nullptr, 0, 0) == CUDA_SUCCESS, "starting CUDA");
  std::vector<CUdeviceptr> allocations;
  std::vector<CUevent> events;
  std::printf("Nanoseconds a call\n\n");
  std::printf("| Alive | `cuMemAlloc` | Pointer, of %zu | Pointer, any | Handle, of %zu | Handle, any |\n", kHotSet,
              kHotSet);
  std::printf("|--:|--:|--:|--:|--:|--:|\n");
  for (std::size_t alive = 100; alive <= kMostAlive; alive *= 10) {
    const auto added = static_cast<double>(alive - allocations.size());
    const double start = thread_nanoseconds();
    while (allocations.size() < alive) insist(cuMemAlloc(&allocations.emplace_back(), kBytes) == 0, "cuMemAlloc");
    const double allocating = (thread_nanoseconds() - start) / added;
    while (events.size() < alive) insist(cuEventCreate(&events.emplace_back(), 0) == 0, "cuEventCreate");
    std::printf("| %zu | %.0f | %.0f | %.0f | %.0f | %.0f |\n", alive, allocating,
                time_per_call(allocations, kHotSet, look_up_pointer),
                time_per_call(allocations, kLookUps, look_up_pointer), time_per_call(events, kHotSet, look_up_handle),
                time_per_call(events, kLookUps, look_up_handle));
    std::fflush(stdout);
  }
}
