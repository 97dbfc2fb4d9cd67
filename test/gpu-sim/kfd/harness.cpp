#include "gpu-sim/kfd/harness.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <deque>

#include "gpu-sim/attach.h"
#include "support/error.h"
#include "support/files.h"

namespace cuvee::sim::test {
namespace {

// Only so that a broken simulator fails a test and does not hang it.
constexpr std::chrono::seconds kPatience{120};

constexpr const char* kChildVariable = "CUVEE_TEST_CHILD";

std::atomic<bool> has_faulted = false;
hsa_amd_gpu_memory_fault_info_t last_fault;

std::string path_of(int file) { return cuvee::format("/proc/self/fd/{}", file); }

// Collects standard error, so that tests can read what the simulator says.
class Messages {
 public:
  Messages() { dup2(file_, STDERR_FILENO); }

  std::string take() {
    std::string text = read_file(path_of(file_)).substr(taken_);
    taken_ += text.size();
    return text;
  }

 private:
  int file_ = memfd_create("messages", MFD_CLOEXEC);
  std::size_t taken_ = 0;
};

Messages& messages() {
  static Messages instance;
  return instance;
}

hsa_amd_memory_pool_t find_pool(hsa_agent_t agent, std::uint32_t flag) {
  std::vector<hsa_amd_memory_pool_t> pools;
  const auto collect = [](hsa_amd_memory_pool_t pool, void* list) {
    static_cast<decltype(pools)*>(list)->push_back(pool);
    return HSA_STATUS_SUCCESS;
  };
  check(hsa_amd_agent_iterate_memory_pools(agent, collect, &pools));
  for (const hsa_amd_memory_pool_t pool : pools) {
    std::uint32_t flags = 0;
    hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if ((flags & flag) != 0) return pool;
  }
  fail(ErrorKind::not_found, "an agent has no memory pool with flag {}", flag);
}

std::deque<TestGpu> start_gpus() {
  const char* const names = "gfx1030,gfx1100,gfx900,gfx906,gfx908,gfx942,gfx1010,gfx1151,gfx1201,gfx90a";
  char error[256];
  void* rocr = dlopen("libhsa-runtime64.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!cuvee_sim_attach(rocr, names, stats_path().c_str(), error, sizeof error)) {
    fail(ErrorKind::system, "{}", std::string_view(error));
  }
  check(hsa_init());
  messages();
  const auto note_fault = [](const hsa_amd_event_t* event, void*) {
    last_fault = event->memory_fault;
    has_faulted = true;
    return HSA_STATUS_SUCCESS;
  };
  check(hsa_amd_register_system_event_handler(note_fault, nullptr));

  std::vector<hsa_agent_t> agents;
  const auto collect = [](hsa_agent_t agent, void* list) {
    static_cast<decltype(agents)*>(list)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  };
  check(hsa_iterate_agents(collect, &agents));
  std::deque<TestGpu> gpus;
  for (std::size_t index = 1; index < agents.size(); ++index) {
    char name[64] = {};
    check(hsa_agent_get_info(agents[index], HSA_AGENT_INFO_NAME, name));
    gpus.push_back({.name = name,
                    .agent = agents[index],
                    .cpu = agents[0],
                    .device_pool = find_pool(agents[index], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED),
                    .host_pool = find_pool(agents[0], HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT)});
  }
  return gpus;
}

std::shared_ptr<void> allocate(hsa_amd_memory_pool_t pool, std::size_t size) {
  void* memory = nullptr;
  check(hsa_amd_memory_pool_allocate(pool, std::max<std::size_t>(size, 1), 0, &memory));
  return {memory, hsa_amd_memory_pool_free};
}

void copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent, std::size_t size) {
  if (size == 0) return;
  const TestSignal done;
  check(hsa_amd_memory_async_copy(to, to_agent, from, from_agent, size, 0, nullptr, done.handle));
  const Outcome outcome = wait_for(done);
  if (!outcome.completed) fail(ErrorKind::system, "a copy failed: {}", outcome.message);
}

// The start of code object v5's hidden arguments.
struct HiddenArguments {
  std::uint32_t block_count[3];
  std::uint16_t group_size[3], remainder[3];
  std::uint64_t reserved[2], global_offset[3];
  std::uint16_t grid_dimensions;
};

// Catch2 gives these characters a meaning on its command line.
std::string test_filter(const std::string& name) {
  std::string filter;
  for (const char letter : name) {
    if (std::string_view("\\,[]*\"~").find(letter) != std::string_view::npos) filter += '\\';
    filter += letter;
  }
  return filter;
}

}  // namespace

void check(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS) return;
  const char* text = "no description";
  hsa_status_string(status, &text);
  fail(ErrorKind::system, "HSA status {:#x}: {}", static_cast<int>(status), text);
}

std::string stats_path() {
  static const int file = memfd_create("stats", MFD_CLOEXEC);
  return path_of(file);
}

TestGpu& TestGpu::named(std::string_view target) {
  static std::deque<TestGpu> gpus = start_gpus();
  for (TestGpu& gpu : gpus) {
    if (gpu.name == target) return gpu;
  }
  fail(ErrorKind::not_found, "ROCr lists no {}", target);
}

std::shared_ptr<void> TestGpu::allocate_device(std::size_t size) const { return allocate(device_pool, size); }

std::shared_ptr<void> TestGpu::allocate_host(std::size_t size) const {
  std::shared_ptr<void> memory = allocate(host_pool, size);
  check(hsa_amd_agents_allow_access(1, &agent, nullptr, memory.get()));
  return memory;
}

void TestGpu::write(void* device, const void* host, std::size_t size) const {
  const std::shared_ptr<void> staging = allocate_host(size);
  std::memcpy(staging.get(), host, size);
  copy(device, agent, staging.get(), cpu, size);
}

void TestGpu::read(void* host, const void* device, std::size_t size) const {
  const std::shared_ptr<void> staging = allocate_host(size);
  copy(staging.get(), cpu, device, agent, size);
  std::memcpy(host, staging.get(), size);
}

Program::Program(const TestGpu& gpu, std::string_view code_object) : gpu_(gpu) {
  hsa_code_object_reader_t reader;
  check(hsa_code_object_reader_create_from_memory(code_object.data(), code_object.size(), &reader));
  check(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable_));
  check(hsa_executable_load_agent_code_object(executable_, gpu.agent, reader, nullptr, nullptr));
  check(hsa_executable_freeze(executable_, nullptr));
  check(hsa_code_object_reader_destroy(reader));
}

Program::~Program() { hsa_executable_destroy(executable_); }

Kernel Program::kernel(const std::string& name) const {
  hsa_executable_symbol_t symbol;
  check(hsa_executable_get_symbol_by_name(executable_, (name + ".kd").c_str(), &gpu_.agent, &symbol));
  Kernel kernel{.gpu = &gpu_};
  const auto query = [&](hsa_executable_symbol_info_t attribute, void* value) {
    check(hsa_executable_symbol_get_info(symbol, attribute, value));
  };
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel.descriptor);
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &kernel.kernarg_size);
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &kernel.group_segment_size);
  query(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &kernel.private_segment_size);
  return kernel;
}

void Arguments::append(const void* value, std::size_t size, std::size_t alignment) {
  const std::size_t offset = (bytes_.size() + alignment - 1) / alignment * alignment;
  bytes_.resize(offset + size);
  std::memcpy(bytes_.data() + offset, value, size);
}

Outcome wait_for(const TestSignal& signal, const std::atomic<hsa_status_t>* queue_error) {
  constexpr std::uint64_t kNanosecondsPerTry = 5'000'000;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  Outcome outcome;
  while (!outcome.completed && !outcome.memory_fault && outcome.queue_error == HSA_STATUS_SUCCESS) {
    if (std::chrono::steady_clock::now() > deadline) fail(ErrorKind::internal, "the GPU hangs: {}", messages().take());
    outcome.completed = hsa_signal_wait_scacquire(signal.handle, HSA_SIGNAL_CONDITION_EQ, 0, kNanosecondsPerTry,
                                                  HSA_WAIT_STATE_BLOCKED) == 0;
    if (queue_error != nullptr) outcome.queue_error = *queue_error;
    if (!outcome.completed && has_faulted) outcome.memory_fault = last_fault;
  }
  outcome.message = messages().take();
  if (!outcome.message.empty()) UNSCOPED_INFO(outcome.message);
  return outcome;
}

TestQueue::TestQueue(const TestGpu& gpu, std::uint32_t size) {
  const auto note_error = [](hsa_status_t status, hsa_queue_t*, void* self) {
    static_cast<TestQueue*>(self)->error_ = status;
  };
  check(hsa_queue_create(gpu.agent, size, HSA_QUEUE_TYPE_MULTI, note_error, this, UINT32_MAX, UINT32_MAX, &handle));
}

TestQueue::~TestQueue() { hsa_queue_destroy(handle); }

hsa_kernel_dispatch_packet_t TestQueue::packet(const Kernel& kernel, const Shape& shape, const Arguments& arguments) {
  const auto [x, y, z] = shape.group_size;
  const HiddenArguments hidden{.block_count = {shape.groups.x, shape.groups.y, shape.groups.z},
                               .group_size = {std::uint16_t(x), std::uint16_t(y), std::uint16_t(z)},
                               .grid_dimensions = 3};
  const std::size_t hidden_offset = (arguments.bytes().size() + 7) / 8 * 8;
  arguments_.push_back(
      kernel.gpu->allocate_host(std::max<std::size_t>(hidden_offset + sizeof hidden, kernel.kernarg_size)));
  auto* kernarg = static_cast<std::byte*>(arguments_.back().get());
  std::copy(arguments.bytes().begin(), arguments.bytes().end(), kernarg);
  std::memcpy(kernarg + hidden_offset, &hidden, sizeof hidden);

  hsa_kernel_dispatch_packet_t packet = {};
  packet.header = packet_header(HSA_PACKET_TYPE_KERNEL_DISPATCH, true);
  packet.setup = 3;
  packet.workgroup_size_x = x;
  packet.workgroup_size_y = y;
  packet.workgroup_size_z = z;
  packet.grid_size_x = shape.groups.x * x;
  packet.grid_size_y = shape.groups.y * y;
  packet.grid_size_z = shape.groups.z * z;
  packet.private_segment_size = kernel.private_segment_size + shape.dynamic_stack;
  packet.group_segment_size = kernel.group_segment_size + shape.dynamic_lds;
  packet.kernel_object = kernel.descriptor;
  packet.kernarg_address = kernarg;
  return packet;
}

std::uint64_t TestQueue::place(const void* packet) {
  constexpr std::size_t kWords = 16;
  const std::uint64_t index = hsa_queue_add_write_index_relaxed(handle, 1);
  while (index - hsa_queue_load_read_index_scacquire(handle) >= handle->size) usleep(100);
  std::uint32_t words[kWords];
  std::memcpy(words, packet, sizeof words);
  std::uint32_t* slot = static_cast<std::uint32_t*>(handle->base_address) + index % handle->size * kWords;
  std::copy(words + 1, words + kWords, slot + 1);
  std::atomic_ref(slot[0]).store(words[0]);
  return index;
}

Outcome TestQueue::run(hsa_kernel_dispatch_packet_t packet) {
  const TestSignal done;
  packet.completion_signal = done.handle;
  submit(packet);
  return wait(done);
}

std::uint16_t packet_header(hsa_packet_type_t type, bool barrier_bit) {
  return type | barrier_bit << HSA_PACKET_HEADER_BARRIER |
         HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

Outcome run(const Kernel& kernel, const Shape& shape, const Arguments& arguments) {
  TestQueue queue(*kernel.gpu);
  return queue.run(queue.packet(kernel, shape, arguments));
}

void in_own_process(const std::string& key, const std::function<void()>& body) {
  if (const char* wanted = std::getenv(kChildVariable)) {
    if (key == wanted) body();
    return;
  }
  std::string program = "/proc/self/exe";
  std::string filter = test_filter(Catch::getResultCapture().getCurrentTestName());
  char* const command[] = {program.data(), filter.data(), nullptr};
  std::string variable = cuvee::format("{}={}", kChildVariable, key);
  std::vector<char*> environment = {variable.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) environment.push_back(*entry);
  environment.push_back(nullptr);

  const int output = memfd_create("child", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, command[0], &actions, nullptr, command, environment.data()) == 0) waitpid(child, &status, 0);
  posix_spawn_file_actions_destroy(&actions);
  const std::string report = read_file(path_of(output));
  close(output);

  INFO("in the process for " << key << ":\n" << report);
  CHECK(status == 0);
  CHECK(report.find("All tests passed") != std::string::npos);
}

}  // namespace cuvee::sim::test
