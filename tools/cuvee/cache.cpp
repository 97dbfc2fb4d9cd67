#include "cache/store.h"
#include "cuvee/commands.h"
#include "cuvee/words.h"
#include "support/format.h"
#include "support/settings.h"

namespace cuvee::commands {
namespace {

std::string readable_size(std::uint64_t bytes) {
  if (bytes < 1024) return cuvee::format("{} bytes", bytes);
  double amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGT";
  for (; amount >= 1024 && unit[1] != '\0'; ++unit) amount /= 1024;
  return cuvee::format("{:.1f} {}iB", amount, *unit);
}

int say(const std::string& text) {
  print(text + "\n");
  return 0;
}

int say_no_cache() {
  return say("There is no cache: CUDA_CACHE_DISABLE is 1, or none of CUVEE_CACHE_DIR, XDG_CACHE_HOME and HOME is set.");
}

cache::Store store() { return {settings().cache_dir, settings().cache_size}; }

}  // namespace

int cache_info() {
  if (settings().cache_dir.empty()) return say_no_cache();
  const cache::Usage usage = store().usage();
  return say(cuvee::format("folder:  {}\nentries: {}\nsize:    {}\nlimit:   {}", settings().cache_dir.string(),
                           usage.entries, readable_size(usage.bytes), readable_size(settings().cache_size)));
}

int cache_clear() {
  if (settings().cache_dir.empty()) return say_no_cache();
  const cache::Usage removed = store().clear();
  return say(cuvee::format("Removed {} {} ({}) from {}.", removed.entries, removed.entries == 1 ? "entry" : "entries",
                           readable_size(removed.bytes), settings().cache_dir.string()));
}

}  // namespace cuvee::commands
