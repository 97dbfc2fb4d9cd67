#include "jit/compile_ahead.h"

#include <catch2/catch_test_macros.hpp>
#include <sched.h>

#include <csignal>

#include "jit/fixture.h"

namespace cuvee::jit {
namespace {

using namespace std::chrono_literals;

struct AheadFixture : Fixture {
  AheadFixture() {
    options.max_ahead = 1;
    options.ahead_waits_for_idle_core = false;
    write_guessing_worker("");
  }

  // At the usual priority, so that a busy machine does not hold the test up. `prelude` runs for guesses alone.
  void write_guessing_worker(std::string_view prelude) const {
    write_worker(
        cuvee::format("if [ $1 = {} ]; then export {}; set -- {}; {}\nfi", kServeWhenIdle, mark(), kServe, prelude));
  }

  CompiledKernel launch(Compiler& compiler, std::string_view kernel, std::vector<std::string> next = {}) const {
    return compiler.compile(module, kernel, gfx1100, facts_for(kBlock), [&] {
      LikelyKernels likely{.block = kBlock};
      for (const std::string& name : next) likely.kernels.push_back(description.find_kernel(name));
      return likely;
    });
  }

  static LaunchFacts facts_for(const BlockSize& block) {
    LaunchFacts facts = likely_facts({}, {});
    facts.block = block;
    return facts;
  }

  bool is_cached(std::string_view kernel, const BlockSize& block = kBlock) const {
    WorkerPool pool(folder / "missing", 1);
    AnswerCache cache(options.cache_dir, options.cache_size, options.worker, pool);
    const Request request{
        .task = Task::compile, .kernel = std::string(kernel), .target = "gfx1100", .facts = facts_for(block)};
    return cache.get(cache.key(request, module)).has_value();
  }

  bool becomes_cached(std::string_view kernel, const BlockSize& block = kBlock) const {
    for (int round = 0; round < 6000 && !is_cached(kernel, block); ++round) std::this_thread::sleep_for(10ms);
    return is_cached(kernel, block);
  }

  static std::string text() {
    std::string giant;
    for (std::uint64_t line = 0; line <= CompileAhead::kMaxInstructions; ++line) giant += "ret;";
    return ".version 8.0\n.target sm_80\n.address_size 64\n"
           ".entry first() { ret; }\n"
           ".entry second() { ret; }\n"
           ".entry third() { ret; }\n"
           ".entry bounded() .maxntid 64 { ret; }\n"
           ".entry rows() { .reg .b32 %r; mov.u32 %r, %tid.y; ret; }\n"
           ".entry refused() .reqnctapercluster 2 { ret; }\n"
           ".entry giant() {" +
           giant + "}\n";
  }

  static constexpr BlockSize kBlock{96, 1, 1};
  std::string bytes = text();
  const Image module = Image::from_bytes(bytes, "k.ptx", 86);
  const ModuleDescription description = Compiler({.worker = real_worker()}).describe(module);
};

}  // namespace

TEST_CASE_METHOD(AheadFixture, "a miss has the likely kernels compiled, each for the block that suits it") {
  Compiler compiler(options);
  launch(compiler, "first", {"second", "bounded", "rows"});
  CHECK(becomes_cached("second"));
  CHECK(becomes_cached("bounded", {64, 1, 1}));
  CHECK(becomes_cached("rows", {32, 8, 1}));
  CHECK(!is_cached("third"));
  CHECK(launch(compiler, "second").layout.name == "second");
  CHECK(starts() == 2);
}

TEST_CASE_METHOD(AheadFixture, "a hit guesses at nothing") {
  Compiler earlier(options);
  launch(earlier, "first");
  Compiler compiler(options);
  compiler.compile(module, "first", gfx1100, facts_for(kBlock), []() -> LikelyKernels { throw "asked"; });
  CHECK(starts() == 1);
}

TEST_CASE_METHOD(AheadFixture, "a giant and a kernel that fails are passed over") {
  Compiler compiler(options);
  launch(compiler, "first", {"giant", "refused", "second"});
  REQUIRE(becomes_cached("second"));
  CHECK(!is_cached("giant"));
  CHECK(test::error_of([&] { launch(compiler, "refused"); }).kind() == ErrorKind::unsupported);
}

TEST_CASE_METHOD(AheadFixture, "a guess outlives the module's bytes") {
  const std::filesystem::path go = folder / "go";
  write_guessing_worker(cuvee::format("until [ -e '{}' ]; do sleep 0.01; done", go.string()));
  Compiler compiler(options);
  const Image borrowed = Image::borrow(bytes.c_str(), 86);
  compiler.compile(borrowed, "first", gfx1100, {},
                   [&] { return LikelyKernels{{description.find_kernel("second")}, kBlock}; });
  std::ranges::fill(bytes, '?');
  write_file(go, "");
  CHECK(becomes_cached("second"));
}

TEST_CASE_METHOD(AheadFixture, "a kernel that is needed does not wait for a guess that gets no core") {
  Compiler compiler(options);
  launch(compiler, "first", {"second"});
  REQUIRE(becomes_cached("second"));
  const pid_t starved = find_worker();
  kill(starved, SIGSTOP);
  // With its survey in the cache, the guess goes straight to compiling.
  compiler.survey(module, "third");
  launch(compiler, "rows", {"third"});
  CHECK(launch(compiler, "third").layout.name == "third");
  kill(starved, SIGCONT);
}

TEST_CASE_METHOD(AheadFixture, "without a cache, or without workers for it, nothing is compiled ahead") {
  SECTION("no cache") { options.cache_dir.clear(); }
  SECTION("no workers") { options.max_ahead = 0; }
  Compiler compiler(options);
  compiler.compile(module, "first", gfx1100, {}, []() -> LikelyKernels { throw "asked"; });
  CHECK(starts() == 1);
}

TEST_CASE("a worker for guesses has the lowest priority") {
  const Image native = Fixture::image("amdgpu-codegen/native.co");
  WorkerPool pool(Fixture::real_worker(), 1, WorkerPool::usual_time_limit(), Priority::idle);
  CHECK(sched_getscheduler(pool.run({.task = Task::describe}, &native).process) == SCHED_IDLE);
}

}  // namespace cuvee::jit
