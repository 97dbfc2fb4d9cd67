#include "jit/progress.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "jit/fixture.h"
#include "support/descriptor.h"

namespace cuvee::jit {
namespace {

using namespace std::chrono_literals;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::EndsWith;
using Catch::Matchers::Matches;

// A terminal or a pipe, and what has come out of it.
class Output {
 public:
  static Output terminal(const char* kind = "xterm") {
    setenv("TERM", kind, 1);
    Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
    REQUIRE(unlockpt(screen.get()) == 0);
    Descriptor file(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY));
    return {std::move(screen), std::move(file)};
  }

  static Output pipe() {
    int ends[2];
    REQUIRE(::pipe(ends) == 0);
    return {Descriptor(ends[0]), Descriptor(ends[1])};
  }

  int file() const { return file_.get(); }

  const std::string& until(std::string_view text) {
    pollfd event{.fd = screen_.get(), .events = POLLIN};
    for (char byte = 0; !seen_.ends_with(text); seen_ += byte) {
      REQUIRE((poll(&event, 1, 60'000) == 1 && screen_.read_all(&byte, 1)));
    }
    return seen_;
  }

  std::string all() {
    REQUIRE(file_.write_all("|"));
    return until("|").substr(0, seen_.size() - 1);
  }

 private:
  Output(Descriptor screen, Descriptor file) : screen_(std::move(screen)), file_(std::move(file)) {}

  Descriptor screen_;
  Descriptor file_;
  std::string seen_;
};

}  // namespace

TEST_CASE("a long wait shows on a terminal, keeps the cursor where it is, and is erased") {
  Output output = Output::terminal();
  Progress progress(output.file(), 1ms);
  {
    const Progress::Wait wait(progress);
    {
      const Progress::Wait another(progress);
    }
    CHECK_THAT(output.until("compiling kernels: 1 done"), ContainsSubstring("\0337"));
  }
  CHECK_THAT(output.all(), EndsWith("\0338\033[K") && !ContainsSubstring("\n") && !ContainsSubstring("\r"));
}

TEST_CASE("a short wait shows nothing") {
  Output output = Output::terminal();
  Progress progress(output.file(), 1h);
  {
    const Progress::Wait wait(progress);
    std::this_thread::sleep_for(20ms);
  }
  CHECK(output.all().empty());
}

TEST_CASE("short waits that follow each other count as one") {
  Output output = Output::terminal();
  Progress progress(output.file(), 200ms);
  for (int round = 0; round < 60; ++round) {
    const Progress::Wait wait(progress);
    std::this_thread::sleep_for(10ms);
  }
  CHECK_THAT(output.all(), ContainsSubstring("compiling kernels"));
}

TEST_CASE("a terminal that cannot move its cursor gets one plain line") {
  Output output = Output::terminal("dumb");
  Progress progress(output.file(), 1ms);
  {
    const Progress::Wait wait(progress);
    output.until("\n");
    std::this_thread::sleep_for(300ms);
  }
  CHECK(output.all() == "cuvee: compiling kernels\r\n");
}

TEST_CASE_METHOD(Fixture, "a kernel that takes over two seconds shows on standard error, only if that is a terminal") {
  options.cache_dir.clear();
  write_worker("sleep 2.6");
  const Image native = image("amdgpu-codegen/native.co");
  const auto shown_on = [&](Output output) {
    const Descriptor usual(dup(STDERR_FILENO));
    dup2(output.file(), STDERR_FILENO);
    Compiler(options).compile(native, "padded", gfx1100);
    dup2(usual.get(), STDERR_FILENO);
    return output.all();
  };
  CHECK_THAT(shown_on(Output::terminal()), Matches("[^:]*cuvee: compiling kernels: 0 done in [2-9] s.*"));
  CHECK(shown_on(Output::pipe()).empty());
}

}  // namespace cuvee::jit
