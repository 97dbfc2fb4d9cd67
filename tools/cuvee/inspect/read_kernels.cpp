// Finds each module's kernels, and the forms that each is made of. A kernel with a form of a family that cuvee does
// not run fails here. It parses no function's body, but for PTX that the driver would check whole.

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "cuvee/inspect/inspection.h"
#include "cuvee/inspect/skim_forms.h"
#include "cuvee/workers.h"
#include "fatbin/search.h"
#include "fatbin/unpack.h"
#include "ptx-parser/module.h"

namespace cuvee::commands::inspection {
namespace {

struct KnownForm {
  std::string name;
  std::uint32_t number;
  std::string refusal;  // if the table of forms has one
};

// Besides instructions, it numbers whatever else decides whether a kernel translates: special registers, the functions
// that a module lacks, and a kernel's directives.
class FormNumbers {
 public:
  const KnownForm& get(std::string_view name) {
    const std::lock_guard lock(mutex_);
    if (const auto found = forms_.find(name); found != forms_.end()) return found->second;
    KnownForm form{std::string(name), static_cast<std::uint32_t>(forms_.size())};
    if (const std::vector<ptx::Form> rows = ptx::find_forms(name); !rows.empty() && rows.front().row->unchecked) {
      form.refusal = "cuvee does not implement it";
    }
    return forms_.emplace(name, std::move(form)).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, KnownForm, std::less<>> forms_;
};

class PtxReader {
 public:
  PtxReader(const ptx::Module& module, FormNumbers& numbers) : module_(module), numbers_(numbers) {}

  void add_forms(const ptx::Function& source, Kernel& kernel) {
    std::vector<const ptx::Function*> reached = {&source};
    std::set<const ptx::Function*> seen = {&source};
    std::map<std::string_view, Use> uses;
    bool calls_pointer = false;
    for (std::size_t next = 0; next < reached.size(); ++next) {
      const Contents& contents = contents_of(*reached[next]);
      kernel.size += reached[next]->text.size();
      calls_pointer |= contents.calls_pointer;
      for (const Use& use : contents.uses) uses.emplace(use.form->name, use);
      std::ranges::copy_if(contents.callees, std::back_inserter(reached),
                           [&](auto* callee) { return seen.insert(callee).second; });
    }
    for (const auto& [name, use] : uses) {
      kernel.forms.push_back(use.form->number);
      if (!use.form->refusal.empty()) kernel.lacks.push_back({use.form->name, use.form->refusal, place_of(use)});
    }
    if (!kernel.lacks.empty()) kernel.state = State::fails;
    // Only the translator knows what such a kernel reaches or asks for, so no other speaks for it.
    if (calls_pointer || source.tuning.reqnctapercluster || module_.address_size() != 64) kernel.forms.clear();
  }

 private:
  struct Use {
    const KnownForm* form;
    std::string_view text;  // in the module
  };

  struct Contents {
    std::vector<Use> uses;  // the first of each form
    std::vector<const ptx::Function*> callees;
    bool calls_pointer = false;
  };

  struct LastUse {
    const KnownForm* form = nullptr;
    const Contents* in = nullptr;
  };

  const Contents& contents_of(const ptx::Function& function) {
    const auto [entry, is_new] = contents_.try_emplace(&function);
    Contents& contents = entry->second;
    if (!is_new) return contents;
    const auto note = [&](std::string_view name) {
      LastUse& last = last_uses_[name];
      if (last.form == nullptr) last.form = &numbers_.get(name);
      if (std::exchange(last.in, &contents) != &contents) contents.uses.push_back({last.form, name});
    };
    skim_forms(function.text, [&](std::string_view form, std::string_view operands) {
      note(form);
      if (form.starts_with("mov.")) {
        // Compilers read special registers in no other way. An ordinary one counts by its letters.
        const std::string_view source = operands.substr(operands.rfind(' ') + 1);
        if (source.starts_with('%')) note(source.substr(0, source.find_last_not_of("0123456789}") + 1));
      } else if (form.starts_with("call")) {
        const ptx::Function* callee = nullptr;
        skim_words(operands,
                   [&](std::string_view word) { callee = callee != nullptr ? callee : module_.find_function(word); });
        if (callee != nullptr) callee->has_body ? contents.callees.push_back(callee) : note(callee->name);
        contents.calls_pointer |= callee == nullptr;
      }
    });
    return contents;
  }

  std::string place_of(const Use& use) const {
    const ptx::Location location =
        module_.locate({static_cast<std::uint32_t>(use.text.data() - module_.text().data())});
    return cuvee::format("{}:{}:{}", module_.name(), location.line, location.column);
  }

  const ptx::Module& module_;
  FormNumbers& numbers_;
  std::unordered_map<const ptx::Function*, Contents> contents_;
  std::unordered_map<std::string_view, LastUse> last_uses_;
};

std::string text_of(const jit::Image& image, jit::WorkerPool& pool) {
  if (image.parts().size() > 1) return pool.run({.task = jit::Task::link}, &image).body;
  const jit::Image::Part& part = image.parts().front();
  return fatbin::unpack_text(part.bytes, part.compression, part.unpacked_size);
}

void read_ptx(Module& module, Check check, FormNumbers& numbers, jit::WorkerPool& pool) {
  const jit::Image& image = module.found.image;
  const ptx::Module source(text_of(image, pool), image.origin());
  PtxReader reader(source, numbers);
  if (image.is_text() && check != Check::none) source.check();
  for (const ptx::Function& function : source.functions()) {
    if (!function.is_kernel || !function.has_body) continue;
    Kernel& kernel = module.kernels.emplace_back(std::string(function.name));
    if (check != Check::none) reader.add_forms(function, kernel);
  }
}

// Those for different GPUs have the same kernels, as a rule. Null if there is none, or PTX to read in its place.
const fatbin::Entry* smallest_cubin(std::span<const fatbin::Entry> entries) {
  const fatbin::Entry* smallest = nullptr;
  for (const fatbin::Entry& entry : entries) {
    if (entry.kind == fatbin::EntryKind::ptx) return nullptr;
    if (entry.kind != fatbin::EntryKind::cubin) continue;
    if (smallest == nullptr || entry.unpacked_size < smallest->unpacked_size) smallest = &entry;
  }
  return smallest;
}

void read_cubin(Module& module, const fatbin::Entry* entry) {
  if (entry == nullptr) return;
  const std::string cubin = fatbin::unpack(entry->payload, entry->compression, entry->unpacked_size);
  for (std::string& name : fatbin::kernels_in_cubin(cubin)) module.kernels.push_back({std::move(name), State::no_ptx});
}

void read_module(Module& module, Check check, FormNumbers& numbers, jit::WorkerPool& pool) {
  const jit::Image& image = module.found.image;
  const std::span fatbinaries = module.found.fatbinaries;
  if (image.kind() == jit::ImageKind::nvidia_only) {
    const fatbin::Entry* cubin = smallest_cubin(fatbinaries.front());
    // LTO-IR has no names that could be read.
    if (cubin == nullptr && !fatbinaries.front().empty()) image.require_code();
    if (!module.is_unread) read_cubin(module, cubin);
  } else if (image.kind() == jit::ImageKind::ptx) {
    read_ptx(module, check, numbers, pool);
    if (fatbinaries.size() > 1) {
      for (const auto& object : fatbinaries.subspan(1)) read_cubin(module, smallest_cubin(object));
    }
  } else {
    const jit::Reply reply = pool.run({.task = jit::Task::describe}, &image);
    for (jit::KernelDescription& kernel : jit::decode<jit::ModuleDescription>(reply.body).kernels) {
      module.kernels.push_back({std::move(kernel.name)});
    }
  }
}

}  // namespace

void leave_largest_cubins_unread(Inspection& inspection) {
  constexpr std::uint64_t kMostToUnpack = 128 << 20;
  std::multimap<std::uint64_t, Module*> by_size;
  for (Module& module : inspection.modules) {
    if (module.found.image.kind() != jit::ImageKind::nvidia_only) continue;
    if (const fatbin::Entry* cubin = smallest_cubin(module.found.fatbinaries.front()))
      by_size.emplace(cubin->unpacked_size, &module);
  }
  std::uint64_t total = 0;
  for (const auto& [size, module] : by_size)
    module->is_unread = (total += std::min(size, kMostToUnpack + 1)) > kMostToUnpack;
}

void read_kernels(Inspection& inspection, jit::WorkerPool& pool) {
  FormNumbers numbers;
  on_all_cores(inspection.modules.size(), [&](std::size_t index) {
    Module& module = inspection.modules[index];
    try {
      read_module(module, inspection.check, numbers, pool);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::system) throw;
      module.error = error.what();
    }
  });
}

}  // namespace cuvee::commands::inspection
