#pragma once

#include <nvJitLink.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/image.h"
#include "loader/layered_library.h"

namespace cuvee::nvjitlink {

// A link that was to give a cubin, and gives a fatbinary of one PTX module instead. NVIDIA's library turns the inputs
// that are LTO-IR into PTX, and cuvee's linker joins that with the other inputs' PTX. Nothing runs ptxas.
class Link {
 public:
  Link(const loader::LayeredLibrary& library, std::span<const char* const> options);

  // Has NVIDIA's library check the options, and make the handle that the program gets. The program destroys that.
  nvJitLinkResult create(nvJitLinkHandle* handle);

  // These two also throw an Error.
  nvJitLinkResult add(nvJitLinkInputType type, std::string_view bytes, const std::string& name);
  nvJitLinkResult complete();

  // Empty until the link is complete.
  const std::string& cubin() const { return cubin_; }

  void log_error(std::string_view message);
  std::string error_log() const;  // with its NUL, unless it is empty

 private:
  struct LtoInput {
    nvJitLinkInputType type;
    std::string bytes;
    std::string name;
  };

  nvJitLinkResult open(nvJitLinkHandle* handle, std::vector<const char*> more_options) const;
  nvJitLinkResult add_fatbinary(std::string_view bytes, const std::string& name);
  nvJitLinkResult add_lto(nvJitLinkInputType type, std::string_view bytes, const std::string& name);
  void add_ptx(std::string_view bytes, const std::string& name);
  nvJitLinkResult compile_lto(nvJitLinkHandle handle, std::string& ptx) const;
  nvJitLinkResult compile_lto_for_linking(std::string& ptx);
  std::string error_log_of(nvJitLinkHandle handle) const;

  const loader::LayeredLibrary& library_;
  std::vector<std::string> options_;
  bool lto_ = false;
  int architecture_ = 0;
  nvJitLinkHandle handle_ = nullptr;
  std::vector<LtoInput> lto_inputs_;
  std::vector<jit::Image> ptx_inputs_;
  std::string errors_;
  std::string cubin_;
};

}  // namespace cuvee::nvjitlink
