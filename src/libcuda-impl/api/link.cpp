#include <mutex>

#include "jit/compiler.h"
#include "jit/link_inputs.h"
#include "libcuda-impl/api/images.h"
#include "libcuda-impl/api/jit_options.h"
#include "support/files.h"

namespace cuvee::api {
namespace {

std::vector<jit::Image> images_in(CUjitInputType type, std::string_view bytes, const std::string& name) {
  if (type == CU_JIT_INPUT_NVVM)
    fail(ErrorKind::unsupported, "cannot link {}: cuLink takes no NVVM IR. Use nvJitLink.", name);
  const int capability = settings().compute_capability;
  if (type > CU_JIT_INPUT_FATBINARY) return jit::images_in_host_object(bytes, name, capability);
  if (type == CU_JIT_INPUT_PTX) bytes = bytes.substr(0, bytes.find('\0'));
  return {jit::Image::from_bytes(std::string(bytes), name, capability)};
}

std::string contents_of(const char* path) {
  try {
    return jit::read_module_file(path);
  } catch (const Error& error) {
    require(error.kind() != ErrorKind::not_found, CUDA_ERROR_FILE_NOT_FOUND);
    throw;
  }
}

// Linking only gathers the inputs' PTX and checks that it fits together. Kernels are still compiled one by one, on
// first use, so the "cubin" that the program gets holds PTX.
class Link : public Handled<Link, CUlinkState> {
 public:
  explicit Link(const JitOptions& options) : options_(options) {}

  void add(CUjitInputType type, const std::string& name, const std::function<std::string()>& read) {
    require(type >= 0 && type < CU_JIT_NUM_INPUT_TYPES);
    const std::lock_guard lock(mutex_);
    options_.run([&] {
      std::ranges::copy(images_in(type, read(), name), std::back_inserter(inputs_));
      return "";
    });
  }

  std::string& complete() {
    const std::lock_guard lock(mutex_);
    options_.run([&] {
      const jit::Image linked = jit::Image::link(inputs_);
      linked.require_code();
      const jit::ModuleDescription description = jit::compiler().describe(linked);
      output_ = linked.to_bytes();
      return options_.summary(linked, description);
    });
    return output_;
  }

 private:
  const JitOptions options_;
  std::mutex mutex_;
  std::vector<jit::Image> inputs_;
  std::string output_;
};

}  // namespace

void cuLinkCreate_v2(unsigned count, CUjit_option* options, void** values, CUlinkState* link) {
  CUlinkState& result = out(link);
  result = std::make_shared<Link>(JitOptions(count, options, values))->publish();
}

void cuLinkAddData_v2(CUlinkState link, CUjitInputType type, void* data, size_t size, const char* name, unsigned count,
                      CUjit_option* options, void** values) {
  require(data != nullptr && size != 0);
  JitOptions(count, options, values).run([&] {
    Link::get(link)->add(type, name != nullptr ? name : "a linker input",
                         [&] { return std::string(static_cast<const char*>(data), size); });
    return "";
  });
}

void cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char* path, unsigned count, CUjit_option* options,
                      void** values) {
  JitOptions(count, options, values).run([&] {
    Link::get(link)->add(type, std::string(text(path)), [&] { return contents_of(path); });
    return "";
  });
}

void cuLinkComplete(CUlinkState link, void** image, size_t* size) {
  std::string& bytes = Link::get(link)->complete();
  out(image) = bytes.data();
  store_if_wanted(size, bytes.size());
}

void cuLinkDestroy(CUlinkState link) { Link::get(link)->retire(); }

}  // namespace cuvee::api
