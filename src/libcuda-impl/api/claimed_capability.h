#pragma once

namespace cuvee::api {

// The compute capability (86 is 8.6) to report to the code that made this thread's current call.
int claimed_capability();

}  // namespace cuvee::api
