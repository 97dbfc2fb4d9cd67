#include "cuvee-worker/loaded_module.h"

#include <algorithm>

#include "cuvee-worker/grid_group.h"
#include "cuvee-worker/link_ptx.h"
#include "fatbin/unpack.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

constexpr std::size_t kMaxModules = 32;
constexpr std::size_t kMaxText = std::size_t{48} << 20;

ptx::Module parse(const jit::Image::Part& part, const std::string& name) {
  return ptx::Module(fatbin::unpack_text(part.bytes, part.compression, part.unpacked_size), name);
}

ptx::Module parse_and_link(const jit::ImageContents& contents, const std::string& origin) {
  const bool is_whole = contents.parts.size() == 1;
  std::vector<ptx::Module> parts;
  parts.reserve(contents.parts.size());
  for (const jit::Image::Part& part : contents.parts) {
    parts.push_back(parse(part, is_whole ? origin : cuvee::format("{} (part {})", origin, parts.size() + 1)));
  }
  if (std::optional<ptx::Module> added = grid_group_functions(parts)) parts.push_back(std::move(*added));
  if (parts.size() <= 1) return std::move(parts.at(0));
  // Now, while a mistake still has the line number that its author knows.
  if (contents.is_text) std::ranges::for_each(parts, &ptx::Module::check);
  return ptx::Module(link_ptx(parts), origin + " (linked)");
}

}  // namespace

const LoadedModule* RecentModules::find(const Hash& image) {
  const auto found = std::ranges::find(modules_, image, &LoadedModule::image);
  if (found == modules_.end()) return nullptr;
  modules_.splice(modules_.begin(), modules_, found);
  return &modules_.front();
}

void RecentModules::forget_bodies() const {
  if (!modules_.empty() && modules_.front().ptx) modules_.front().ptx->forget_bodies();
}

const LoadedModule& RecentModules::add(const Hash& image, const std::string& origin,
                                       const jit::ImageContents& contents) {
  LoadedModule module{.image = image, .is_text = contents.is_text};
  if (contents.kind == jit::ImageKind::code_object) {
    // Copied, because LLVM reads an ELF file in place and wants it aligned.
    module.code_object = codegen::read_code_object(std::string(contents.parts.at(0).bytes));
  } else {
    module.ptx = parse_and_link(contents, origin);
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
