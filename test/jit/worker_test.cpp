// The workers as processes. Their task here is the cheapest one: to describe a code object.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <thread>

#include "jit/fixture.h"
#include "jit/protocol.h"
#include "jit/worker_pool.h"
#include "jit/worker_process.h"

namespace cuvee::jit {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using test::error_of;

struct WorkerFixture : Fixture {
  WorkerFixture() {
    options.cache_dir.clear();
    write_worker(cuvee::format("export {}", mark()));
  }

  bool works(Compiler& compiler) const { return compiler.describe(native).find_kernel("padded") != nullptr; }

  // For what changes the whole process.
  bool works_in_a_process_after(const std::function<void()>& change) const {
    const pid_t child = fork();
    if (child == 0) {
      change();
      Compiler compiler(options);
      const bool first = works(compiler);
      // If a closed stream's number had been reused for the worker, this would garble the next request.
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dprintf(stream, " ");
      _exit(first && works(compiler) && starts() == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status == 0;
  }

  const Image native = image("amdgpu-codegen/native.co");
};

Descriptor watch(pid_t process) { return Descriptor(static_cast<int>(syscall(SYS_pidfd_open, process, 0))); }

// Long enough for the busiest machine, and shorter than a worker's rest.
bool ends(const Descriptor& process) {
  pollfd event{.fd = process.get(), .events = POLLIN};
  return poll(&event, 1, 30'000) == 1;
}

}  // namespace

TEST_CASE_METHOD(WorkerFixture, "a worker serves task after task, and ends with its pool") {
  std::optional<Compiler> compiler(options);
  CHECK(works(*compiler));
  CHECK(error_of([&] { compiler->compile(native, "missing", gfx1100); }).kind() == ErrorKind::not_found);
  CHECK(works(*compiler));
  CHECK(starts() == 1);
  const Descriptor worker = watch(find_worker());
  compiler.reset();
  CHECK(ends(worker));
}

TEST_CASE_METHOD(WorkerFixture, "many threads share no more workers than allowed") {
  options.max_workers = 2;
  Compiler compiler(options);
  std::atomic<int> answers = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 20; ++round) answers += works(compiler);
    });
  }
  threads.clear();
  CHECK(answers == 160);
  CHECK(starts() <= 2);
}

TEST_CASE_METHOD(WorkerFixture, "a worker holds none of the program's files, and is not its child") {
  const Descriptor inheritable(open((folder / "secret").c_str(), O_CREAT | O_RDWR, 0600));
  Compiler compiler(options);
  REQUIRE(works(compiler));
  const fs::path process = fs::path("/proc") / std::to_string(find_worker());
  for (const auto& entry : fs::directory_iterator(process / "fd")) {
    const std::string file = fs::read_symlink(entry.path());
    CAPTURE(file);
    CHECK((file.starts_with("socket:") || file.starts_with("/memfd:cuvee") || file.find("pidfd") != std::string::npos));
  }
  CHECK(fs::read_symlink(process / "cwd") == "/");
  CHECK(waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE_METHOD(WorkerFixture, "a worker ends with the program, even if a forked child keeps the socket open") {
  int ready[2];
  int hold[2];
  REQUIRE(pipe(ready) + pipe(hold) == 0);
  char byte = 0;
  const pid_t program = fork();
  if (program == 0) {
    Compiler compiler(options);
    close(hold[1]);
    if (works(compiler) && fork() == 0 && write(ready[1], &byte, 1) != 1) _exit(1);
    _exit(static_cast<int>(read(hold[0], &byte, 1)));
  }
  close(ready[1]);
  const Descriptor holder(hold[1]);
  REQUIRE(read(ready[0], &byte, 1) == 1);
  const Descriptor worker = watch(find_worker());
  kill(program, SIGKILL);
  waitpid(program, nullptr, 0);
  CHECK(ends(worker));
}

TEST_CASE_METHOD(WorkerFixture, "a worker that died while it rested is replaced without an error") {
  Compiler compiler(options);
  REQUIRE(works(compiler));
  const pid_t worker = find_worker();
  const Descriptor watched = watch(worker);
  kill(worker, SIGSEGV);
  REQUIRE(ends(watched));
  CHECK(works(compiler));
  CHECK(starts() == 2);
}

TEST_CASE_METHOD(WorkerFixture, "a worker that crashes fails that kernel alone, with its last words") {
  Compiler compiler(options);
  write_worker("echo 'Assertion failed' >&2; kill -KILL $$");
  const Error error = error_of([&] { compiler.compile(native, "padded", gfx1100); });
  CHECK(error.kind() == ErrorKind::internal);
  CHECK_THAT(error.what(), ContainsSubstring("kernel padded") && ContainsSubstring("Assertion failed"));
  write_worker("");
  CHECK(works(compiler));
}

TEST_CASE_METHOD(WorkerFixture, "a crash leaves a file with the kernel, and a command that compiles it the same way") {
  write_worker(cuvee::format("[ $(wc -c <'{}') -gt 1 ] || kill -KILL $$", (folder / "starts").string()));
  const LaunchFacts facts{.block = {32, 4, 1}, .grid_is_short = true, .atomics_stay_on_gpu = true};
  const std::string message =
      error_of([&] { Compiler(options).compile(image("fatbin/sample.ptx"), "scale", gfx1100, facts); }).what();
  const std::size_t command = message.find("cuvee compile ");
  REQUIRE(command != std::string::npos);
  const std::size_t start = command + std::string_view("cuvee compile ").size();
  const fs::path file = message.substr(start, message.find(' ', start) - start);
  CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  const std::string line = cuvee::format("{}/{} >'{}'", real_worker().parent_path().string(), message.substr(command),
                                         (folder / "out").string());
  CHECK(std::system(line.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  CHECK_THAT(read_file(folder / "out"),
             ContainsSubstring("scale:") && ContainsSubstring(".max_flat_workgroup_size: 128"));
  fs::remove(file);
}

TEST_CASE_METHOD(WorkerFixture, "a worker that outgrows its memory fails its task") {
  // The task lasts until then, because nobody reads the pipe that its dump goes to.
  REQUIRE(mkfifo((folder / "stuck.ptx").c_str(), 0600) == 0);
  write_worker("export CUVEE_WORKER_MEMORY=2M");
  const Image module = image("fatbin/sample.ptx");
  const Request request{.task = Task::compile, .kernel = "scale", .target = "gfx1100", .dump_stem = folder / "stuck"};
  CHECK_THAT(error_of([&] { WorkerPool(options.worker, 1).run(request, &module); }).what(),
             ContainsSubstring("more than 2 MiB"));
}

TEST_CASE_METHOD(WorkerFixture, "a worker that hangs fails its task") {
  write_worker("exec 3<&0; cat <&3 >/dev/null & exit");
  WorkerPool pool(options.worker, 1, std::chrono::milliseconds(10));
  CHECK_THAT(error_of([&] { pool.run({.task = Task::identify}); }).what(), ContainsSubstring("no answer"));
}

TEST_CASE_METHOD(WorkerFixture, "a worker ends when it is hung up on, even in the middle of a task") {
  // Writing the dump to a pipe that nobody reads never ends.
  REQUIRE(mkfifo((folder / "stuck.ptx").c_str(), 0600) == 0);
  const Image module = image("fatbin/sample.ptx");
  std::optional<WorkerProcess> process(std::in_place, options.worker, std::chrono::seconds(1));
  const Request request{.task = Task::compile, .kernel = "scale", .target = "gfx1100", .dump_stem = folder / "stuck"};
  CHECK_THROWS_AS(process->ask(request, &module), Error);
  const Descriptor worker = watch(find_worker());
  process.reset();
  CHECK(ends(worker));
}

TEST_CASE_METHOD(WorkerFixture, "a missing worker is named") {
  fs::remove(options.worker);
  const Error error = error_of([&] { Compiler(options).describe(native); });
  CHECK(error.kind() == ErrorKind::system);
  CHECK_THAT(error.what(), ContainsSubstring(options.worker));
}

TEST_CASE_METHOD(WorkerFixture, "workers work whatever the program has done to its process") {
  SECTION("it ignores SIGCHLD") {
    CHECK(works_in_a_process_after([] { std::signal(SIGCHLD, SIG_IGN); }));
  }
  SECTION("it collects every child in a handler") {
    CHECK(works_in_a_process_after([] {
      struct sigaction action{};
      action.sa_handler = [](int) { waitpid(-1, nullptr, WNOHANG); };
      sigaction(SIGCHLD, &action, nullptr);
    }));
  }
  SECTION("it has closed its standard streams") {
    CHECK(works_in_a_process_after([] {
      for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
    }));
  }
  SECTION("its LD_LIBRARY_PATH holds another C++ runtime") {
    write_file(folder / "libstdc++.so.6", "not a library");
    CHECK(works_in_a_process_after([&] { setenv("LD_LIBRARY_PATH", folder.path().c_str(), 1); }));
  }
}

TEST_CASE_METHOD(WorkerFixture, "a worker knows which LLVM it loaded, if any") {
  WorkerPool pool(options.worker, 1);
  const auto build = decode<Build>(pool.run({.task = Task::identify}).body);
  const bool is_loaded =
      read_file(fs::path("/proc") / std::to_string(find_worker()) / "maps").find("libLLVM") != std::string::npos;
  REQUIRE(build.llvm_path.empty() == !is_loaded);
  if (!is_loaded) return;
  CHECK_THAT(build.llvm_path, ContainsSubstring("libLLVM"));
  CHECK(build.llvm_stamp.starts_with(std::to_string(fs::file_size(build.llvm_path))));
}

}  // namespace cuvee::jit
