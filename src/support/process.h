#pragma once

#include <sys/types.h>

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

#include "support/descriptor.h"

namespace cuvee {

struct InheritedFile {
  const Descriptor& file;
  int number;  // that it has in the new process
};

// Starts one of cuvee's own programs from within the user's, with its environment less the entries that start with one
// of `hidden`. Throws ErrorKind::system.
pid_t start_helper(const std::filesystem::path& program, std::string argument,
                   std::initializer_list<std::string_view> hidden, std::initializer_list<InheritedFile> files);

// The user's program may collect the process first, so there is no status to return.
void wait_for_exit(pid_t process);

}  // namespace cuvee
