#include <mutex>

#include "jit/compiler.h"
#include "libcuda-impl/api/images.h"
#include "libcuda-impl/api/jit_options.h"

namespace cuvee::api {
namespace {

// Linking only gathers the inputs' PTX and checks that it fits together. Kernels are still compiled one by one, on
// first use, so the "cubin" that the program gets holds PTX.
class Link : public Handled<Link, CUlinkState> {
 public:
  explicit Link(const JitOptions& options) : options_(options) {}

  void add(CUjitInputType type, const std::function<jit::Image()>& image) {
    require(type >= 0 && type < CU_JIT_NUM_INPUT_TYPES);
    const std::lock_guard lock(mutex_);
    options_.run([&] {
      if (type > CU_JIT_INPUT_FATBINARY) {
        fail(ErrorKind::unsupported, "cuvee links PTX and fatbinaries, not object files, archives or NVVM IR.");
      }
      inputs_.push_back(image());
    });
  }

  std::string& complete() {
    const std::lock_guard lock(mutex_);
    options_.run([&] {
      const jit::Image linked = jit::Image::link(inputs_);
      linked.require_code();
      jit::compiler().describe(linked);
      output_ = linked.to_bytes();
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
  std::string_view bytes(static_cast<const char*>(data), size);
  if (type == CU_JIT_INPUT_PTX) bytes = bytes.substr(0, bytes.find('\0'));
  const auto image = [&] {
    return jit::Image::from_bytes(std::string(bytes), name != nullptr ? name : "a linker input",
                                  settings().compute_capability);
  };
  JitOptions(count, options, values).run([&] { Link::get(link)->add(type, image); });
}

void cuLinkAddFile_v2(CUlinkState link, CUjitInputType type, const char* path, unsigned count, CUjit_option* options,
                      void** values) {
  JitOptions(count, options, values).run([&] { Link::get(link)->add(type, [&] { return image_in_file(path); }); });
}

void cuLinkComplete(CUlinkState link, void** image, size_t* size) {
  std::string& bytes = Link::get(link)->complete();
  out(image) = bytes.data();
  store_if_wanted(size, bytes.size());
}

void cuLinkDestroy(CUlinkState link) { Link::get(link)->retire(); }

}  // namespace cuvee::api
