#pragma once

namespace cuvee::loader {

// Absolute paths of the libraries that lie beside this one.
struct OwnFiles {
  static constexpr int kMaxPath = 512;  // glibc ignores an LD_AUDIT of more than 255 characters

  char driver[kMaxPath];
  char management[kMaxPath];
  char compiler_layer[kMaxPath];
  char cublas_layer[kMaxPath];
};

// False if this library does not know where it is.
bool find_own_files();
OwnFiles& own_files();

}  // namespace cuvee::loader
