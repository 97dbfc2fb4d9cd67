// A stand-in's notes are one entry of the cache, with a line "TARGET VARIANT" for each.

#include "jit/stand_ins.h"

#include <sstream>
#include <utility>

#include "support/gpu_target.h"
#include "support/log.h"
#include "support/variant_name.h"

namespace cuvee::jit {
namespace {

// About a hundred lines. A program that sizes its blocks by its input could add some in every run.
constexpr std::size_t kMaxNotesSize = 4096;

Hash notes_key(const Hash& stand_in) { return hash_fields({"wanted", stand_in.bytes()}); }

}  // namespace

Request StandIns::general(Request request) {
  request.target = gpu_target(request.target).processor;
  request.facts = {};
  return request;
}

Hash StandIns::key(const Request& request, const Image& image) {
  return hash_fields({"stand-in", cache_.key(general(request), image).bytes()});
}

std::optional<std::string> StandIns::take(const Request& request, const Image& image) {
  // A limit on registers is a demand, where the other facts are gifts.
  if (request.task != Task::compile || request.facts.resident_waves != 0) return {};
  const Hash stand_in = key(request, image);
  std::optional<std::string> code = cache_.get(stand_in);
  if (code && request.facts != LaunchFacts()) note(request, stand_in);
  return code;
}

// The run that finds the note of an earlier one is the first to lose speed that the user could have had.
void StandIns::note(const Request& request, const Hash& stand_in) {
  const std::string variant = variant_name(request.facts);
  const std::string line = cuvee::format("{} {}\n", request.target, variant);
  log::debug("took the precompiled {} in place of its variant {}", request.kernel, variant);
  const std::lock_guard lock(mutex_);
  if (!noted_.insert(hash_fields({stand_in.bytes(), line})).second) return;
  const Hash key = notes_key(stand_in);
  const cache::FileLock claim = cache_.claim(key);
  const std::string notes = cache_.get(key).value_or("");
  if (notes.find(line) == std::string::npos) {
    if (notes.size() < kMaxNotesSize) cache_.put_note(key, notes + line);
  } else if (!std::exchange(has_warned_, true)) {
    log::warn(
        "this program runs kernels that were precompiled for any launch, which can be slower. "
        "Run `cuvee precompile` on it again to fit them to its launches.");
  }
}

std::vector<Request> StandIns::wanted(const Request& request, const Image& image) {
  std::vector<Request> requests;
  std::istringstream notes(cache_.get(notes_key(key(request, image))).value_or(""));
  for (std::string target, variant; notes >> target >> variant;) {
    const std::optional<LaunchFacts> facts = parse_variant_name(variant);
    if (!facts) continue;
    requests.push_back(request);
    requests.back().target = target;
    requests.back().facts = *facts;
  }
  return requests;
}

}  // namespace cuvee::jit
