// Runs the tests of instructions. If it ran them all, it then fails for each form that none of them ran.
// `cuvee doctor --selftest` calls it with --list-parts and --part NAME.
#include <catch2/catch_config.hpp>
#include <catch2/catch_session.hpp>

#include <cstdlib>
#include <iostream>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/ledger.h"

namespace {

constexpr int kSkipped = 77;

int run_with(std::initializer_list<const char*> arguments) {
  return Catch::Session().run(static_cast<int>(arguments.size()), arguments.begin());
}

// A test that used no GPU, or whose sample is empty, says nothing about the card.
int run_part(std::string_view name) {
  std::string filter;
  for (const char letter : name)
    filter.append(std::string_view(",[]*~\"\\").find(letter) != name.npos ? "\\" : "") += letter;
  const int status = run_with({"instructions", filter.c_str(), "--rng-seed=1"});
  const bool failed = status != 0 && status != Catch::AllTestsSkippedExitCode;
  return failed ? 1 : cuvee::test::has_used_a_gpu() ? 0 : kSkipped;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  if (first == "--list-parts") {
    return run_with({"instructions", "~[selection]~[refused]", "--list-tests", "--verbosity=quiet", "--order=decl"});
  }
  if (first == "--part" && argc == 3) return run_part(argv[2]);

  Catch::Session session;
  if (const int status = session.run(argc, argv); status != 0) return status;
  const Catch::ConfigData& options = session.configData();
  const char* forms = std::getenv("CUVEE_TEST_FORMS");
  const bool every_form = forms != nullptr && std::string_view(forms) == "all";
  const bool ran_a_part =
      session.config().hasTestFilters() || options.listTests || options.showHelp || cuvee::test::is_sampled();
  if (ran_a_part || (forms != nullptr && !every_form)) return 0;

  const std::vector<std::string> missing = cuvee::test::forms_never_run(every_form);
  for (const std::string& form : missing) std::cout << form << " is translated, but no test ran it on every GPU\n";
  return missing.empty() ? 0 : 1;
}
