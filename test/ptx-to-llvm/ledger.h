// Keeps track of the forms that the tests have run, so that none can be added to the parser's table untested.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptx-parser/module.h"

namespace cuvee::test {

// Notes the instructions of a kernel that has just run, and of the module's device functions.
void note_run(std::string_view gpu, const ptx::Module& module, std::string_view kernel);

// The forms that cuvee translates, but that some GPU has not run. Unless `every_form` is set, a large row is done when
// each of its modifiers has run.
std::vector<std::string> forms_never_run(bool every_form);

}  // namespace cuvee::test
