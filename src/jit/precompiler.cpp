#include "jit/precompiler.h"

#include "support/error.h"

namespace cuvee::jit {

Precompiler::Precompiler(const Compiler::Options& options)
    : options_(options),
      pool_(options.worker, options.max_workers),
      cache_(options.cache_dir, options.cache_size, options.worker, pool_),
      stand_ins_(cache_) {
  if (options.cache_dir.empty()) {
    fail(ErrorKind::system, "there is no cache to fill. Set CUVEE_CACHE_DIR, and unset CUDA_CACHE_DISABLE.");
  }
}

ModuleDescription Precompiler::describe(const Image& image) {
  const Request request{.task = Task::describe};
  const Hash key = cache_.key(request, image);
  const std::optional<std::string> known = find(key);
  return decode<ModuleDescription>(known ? *known : run({request, key}, image));
}

std::vector<Precompiler::Job> Precompiler::missing(const Image& image, const std::string& kernel,
                                                   std::span<const GpuTarget* const> targets) {
  std::vector<Job> jobs;
  const auto need = [&](const Request& request, const Hash& key) {
    if (!find(key)) jobs.push_back({request, key});
  };
  const Request survey{.task = Task::survey, .kernel = kernel};
  if (image.kind() == ImageKind::ptx) need(survey, cache_.key(survey, image));
  for (const GpuTarget* target : targets) {
    const Request request = StandIns::general(
        {.task = Task::compile, .kernel = kernel, .target = std::string(target->name), .lanes = options_.lanes});
    need(request, stand_ins_.key(request, image));
    for (const Request& wanted : stand_ins_.wanted(request, image)) need(wanted, cache_.key(wanted, image));
  }
  return jobs;
}

std::string Precompiler::run(const Job& job, const Image& image) {
  Reply reply = pool_.run(job.request, &image);
  // A full cache drops a sixteenth of itself, the oldest first, and so would begin to drop this run's entries.
  if (bytes_ + reply.body.size() > options_.cache_size - options_.cache_size / 16) {
    fail(ErrorKind::system, "the kernels do not fit in the cache. Raise CUVEE_CACHE_SIZE, here and for the program.");
  }
  cache_.put(job.key, reply);
  if (!find(job.key)) {
    fail(ErrorKind::system,
         "cannot keep kernels in the cache in {}. Make room there, or set CUVEE_CACHE_DIR to a folder of your own.",
         options_.cache_dir.string());
  }
  return std::move(reply.body);
}

std::optional<std::string> Precompiler::find(const Hash& key) {
  std::optional<std::string> found = cache_.get(key);
  if (found) bytes_ += sizeof(Hash) + found->size();
  return found;
}

}  // namespace cuvee::jit
