// Runs the tests of instructions. If it ran them all, it then fails for each form that none of them ran.
#include <catch2/catch_config.hpp>
#include <catch2/catch_session.hpp>

#include <cstdlib>
#include <iostream>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/ledger.h"

int main(int argc, char** argv) {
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
