#include "cuvee/doctor/report.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <thread>

#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"

namespace cuvee::doctor {
namespace {

constexpr int kFormat = 1;

// From a line such as `KEY="value"` or `key : value`.
std::string value_in(const char* file, std::string_view key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (!line.starts_with(key)) continue;
    std::erase(line, '"');
    return line.substr(std::min(line.find_first_not_of("=: \t", key.size()), line.size()));
  }
  return "unknown";
}

}  // namespace

Report::Report(std::filesystem::path path) : path_(std::move(path)) {
  const auto create = [&](int how) { return open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | how, 0666); };
  int file = -1;
  if (!path_.empty()) {
    file = create(O_TRUNC);
  } else {
    for (int number = 1; number == 1 || (file < 0 && errno == EEXIST); ++number) {
      path_ = number == 1 ? "cuvee-selftest.txt" : cuvee::format("cuvee-selftest-{}.txt", number);
      file = create(O_EXCL);
    }
  }
  if (file < 0)
    fail(ErrorKind::system, "cannot write {}: {}. Name another file with --report.", path_.string(),
         std::strerror(errno));
  file_ = Descriptor(file);
  anonymise_.hide(installed_file("libcuda.so.1").parent_path(), "<cuvee>");
  add(cuvee::format("cuvee selftest report, format {}\n\n", kFormat));
}

void Report::describe_machine() {
  utsname system{};
  uname(&system);
  add(cuvee::format("cuvee:      {}\n", CUVEE_VERSION));
  add(cuvee::format("system:     {}, Linux {}, glibc {}\n", value_in("/etc/os-release", "PRETTY_NAME"),
                    std::string_view(system.release), gnu_get_libc_version()));
  add(cuvee::format("processor:  {}, {} threads, {} of memory\n", value_in("/proc/cpuinfo", "model name"),
                    std::thread::hardware_concurrency(), value_in("/proc/meminfo", "MemTotal")));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    for (const char* start :
         {"CUVEE_SIM=", "CUVEE_SIM_BUS=", "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=", "HSA_", "ROCR_"}) {
      if (variable.starts_with(start)) add(cuvee::format("variable:   {}\n", variable));
    }
  }
}

void Report::add(const std::string& text) {
  if (!file_.write_all(without_control_codes(anonymise_(text)))) {
    fail(ErrorKind::system, "cannot write {}: {}", path_.string(), std::strerror(errno));
  }
  fsync(file_.get());
}

}  // namespace cuvee::doctor
