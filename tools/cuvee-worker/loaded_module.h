#pragma once

#include <list>
#include <optional>
#include <string>

#include "amdgpu-codegen/code_object.h"
#include "jit/protocol.h"
#include "ptx-parser/module.h"

namespace cuvee::worker {

// An image, unpacked and parsed. It has either `ptx` or `code_object`.
struct LoadedModule {
  Hash image;
  bool is_text = false;
  std::optional<ptx::Module> ptx;
  std::optional<codegen::CodeObjectInfo> code_object;
};

// A program tends to ask for several kernels of a module, with other modules' in between.
class RecentModules {
 public:
  // The result is valid until the next add().
  const LoadedModule* find(const Hash& image);
  const LoadedModule& add(const Hash& image, const std::string& origin, const jit::ImageContents& contents);

  // Of the module that was used last.
  void forget_bodies() const;

 private:
  std::list<LoadedModule> modules_;  // the one used last is at the front
};

}  // namespace cuvee::worker
