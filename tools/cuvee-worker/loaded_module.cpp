#include "cuvee-worker/loaded_module.h"

#include <algorithm>

#include "fatbin/unpack.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

constexpr std::size_t kMaxModules = 32;
constexpr std::size_t kMaxText = std::size_t{48} << 20;

ptx::Module parse(const std::string& origin, const std::vector<jit::Image::Part>& parts) {
  if (parts.size() != 1) fail(ErrorKind::unsupported, "cuvee cannot link several PTX modules.");
  return ptx::Module(fatbin::unpack_text(parts[0].bytes, parts[0].compression, parts[0].unpacked_size), origin);
}

}  // namespace

const LoadedModule* RecentModules::find(const Hash& image) {
  const auto found = std::ranges::find(modules_, image, &LoadedModule::image);
  if (found == modules_.end()) return nullptr;
  modules_.splice(modules_.begin(), modules_, found);
  return &modules_.front();
}

const LoadedModule& RecentModules::add(const Hash& image, const std::string& origin,
                                       const jit::ImageContents& contents) {
  LoadedModule module{.image = image, .is_text = contents.is_text};
  if (contents.kind == jit::ImageKind::code_object) {
    // Copied, because LLVM reads an ELF file in place and wants it aligned.
    module.code_object = codegen::read_code_object(std::string(contents.parts.at(0).bytes));
  } else {
    module.ptx = parse(origin, contents.parts);
  }
  modules_.push_front(std::move(module));

  std::size_t count = 0;
  std::size_t text = 0;
  for (const LoadedModule& kept : modules_) {
    if (kept.ptx) text += kept.ptx->text().size();
    if (count == kMaxModules || (count > 0 && text > kMaxText)) break;
    ++count;
  }
  while (modules_.size() > count) modules_.pop_back();
  return modules_.front();
}

}  // namespace cuvee::worker
