#include "jit/answer_cache.h"

namespace cuvee::jit {

AnswerCache::AnswerCache(std::filesystem::path folder, std::uint64_t size_limit, std::filesystem::path worker,
                         WorkerPool& pool)
    : store_(std::move(folder), size_limit), worker_(std::move(worker)), pool_(pool) {}

Hash AnswerCache::key(const Request& request, const Image& image) {
  return hash_fields({build().id.bytes(), image.hash().bytes(), encode(request)});
}

void AnswerCache::put(const Hash& key, const Reply& reply) {
  // They differ if cuvee or LLVM was upgraded while the program ran.
  if (reply.stamps == build().stamps) store_.put(key, reply.body);
}

// Only a running worker knows which LLVM it loads. Its answer is cached, and holds while neither file changes.
const Build& AnswerCache::build() {
  const std::lock_guard lock(build_mutex_);
  if (build_) return *build_;
  const Hash key = hash_fields({"build", worker_.native(), file_stamp(worker_)});
  if (const std::optional<std::string> found = store_.get(key)) {
    auto known = decode<Build>(*found);
    if (file_stamp(known.llvm_path) == known.llvm_stamp) return build_.emplace(std::move(known));
  }
  const Reply reply = pool_.run({.task = Task::identify});
  build_ = decode<Build>(reply.body);
  store_.put(key, reply.body);
  return *build_;
}

}  // namespace cuvee::jit
