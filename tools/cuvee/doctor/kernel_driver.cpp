#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "cuvee/doctor/checks.h"
#include "hsa/choice.h"
#include "support/format.h"
#include "support/gpu_target.h"

namespace cuvee::doctor {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSubject = "kernel driver";
constexpr const char* kPassDevices = "In a container, pass the GPU in: --device /dev/kfd --device /dev/dri";
constexpr const char* kUseSimulator = "To try cuvee without a card, use its simulator: cuvee doctor --sim gfx1100";

Finding problem(std::string text, std::string fix) {
  return {Verdict::problem, kSubject, std::move(text), std::move(fix)};
}

bool is_there(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

std::string first_word(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

// For each AMD GPU or accelerator on the bus, the name of its driver, or an empty one.
std::vector<std::string> drivers_of_cards(const fs::path& root) {
  std::vector<std::string> drivers;
  std::error_code none;
  for (const auto& device : fs::directory_iterator(root / "sys/bus/pci/devices", none)) {
    const std::string kind = first_word(device.path() / "class");
    if (first_word(device.path() / "vendor") != "0x1002" || !(kind.starts_with("0x03") || kind.starts_with("0x12")))
      continue;
    drivers.push_back(fs::read_symlink(device.path() / "driver", none).filename());
  }
  return drivers;
}

Finding explain_missing_kfd(const fs::path& root) {
  if (is_there(root / "sys/class/kfd/kfd"))
    return problem("it is running, but there is no /dev/kfd here", kPassDevices);
  if (is_there(root / "dev/dxg")) {
    return problem("this is WSL, which has no /dev/kfd",
                   std::string("Run Linux on the machine itself. ") + kUseSimulator);
  }
  const std::vector<std::string> drivers = drivers_of_cards(root);
  if (drivers.empty()) return problem("there is no /dev/kfd, and no AMD GPU on the bus", kUseSimulator);
  if (std::ranges::count(drivers, "amdgpu") > 0) {
    return problem("amdgpu is running, but provides no /dev/kfd", "Boot a kernel that is built with CONFIG_HSA_AMD.");
  }
  if (std::ranges::count(drivers, "") > 0) {
    return problem("there is no /dev/kfd: the AMD GPU has no driver",
                   "sudo modprobe amdgpu. If that fails, `sudo dmesg` says why: look for missing firmware, and for "
                   "nomodeset or a blacklist.");
  }
  if (drivers.front() == "radeon") {
    return problem("there is no /dev/kfd: the AMD GPU is one for the radeon driver, and too old",
                   std::string("cuvee needs a Vega or a later GPU. ") + kUseSimulator);
  }
  return problem(cuvee::format("there is no /dev/kfd: the AMD GPU belongs to {}", drivers.front()),
                 cuvee::format("Unbind it from {}, and let amdgpu have it.", drivers.front()));
}

std::optional<Finding> check_access(const Machine& machine, const std::string& device) {
  const fs::path path = machine.root / device.substr(1);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return problem("there is no " + device, kPassDevices);
  // Only opening it shows what a container's rules allow.
  if (const int file = open(path.c_str(), O_RDWR | O_CLOEXEC); file >= 0) {
    close(file);
    return {};
  }
  const int cause = errno;
  std::string text = cuvee::format("this user cannot open {}: {}", device, std::strerror(cause));
  if (cause != EACCES && cause != EPERM) return problem(text, "Look for amdgpu and kfd in `sudo dmesg`, and reboot.");
  if (cause == EPERM) return problem(text, kPassDevices);

  const group* owner = getgrgid(status.st_gid);
  const std::string name = owner != nullptr ? owner->gr_name : std::to_string(status.st_gid);
  constexpr mode_t kGroupMayUse = S_IRGRP | S_IWGRP;
  if ((status.st_mode & kGroupMayUse) != kGroupMayUse || status.st_gid == 0) {
    return problem(text + ", and no group of users can",
                   cuvee::format("Add a udev rule, and reboot: KERNEL==\"{}\", GROUP=\"render\", MODE=\"0660\"",
                                 path.filename().string()));
  }
  if (std::ranges::count(machine.session_groups, status.st_gid) > 0) {
    return problem(text + ", despite being in its group",
                   "Look for a rule of SELinux or AppArmor. With rootless Podman, add --group-add keep-groups.");
  }
  if (std::ranges::count(machine.account_groups, status.st_gid) > 0) {
    return problem(text,
                   cuvee::format("Log out and in again: this session began before you joined the group {}.", name));
  }
  return problem(text, cuvee::format("sudo usermod -aG {} $USER, and log in again. In a container: --group-add {}",
                                     name, status.st_gid));
}

std::vector<std::string> render_nodes(const fs::path& nodes) {
  std::vector<std::string> devices;
  std::error_code none;
  for (const auto& node : fs::directory_iterator(nodes, none)) {
    std::ifstream properties(node.path() / "properties");
    std::string name;
    for (std::uint64_t value = 0; properties >> name >> value;) {
      if (name == "drm_render_minor" && value != 0) devices.push_back(cuvee::format("/dev/dri/renderD{}", value));
    }
  }
  std::ranges::sort(devices);
  return devices;
}

// One GPU that works is enough.
void add_for_gpus(Findings& findings, Findings troubles, std::size_t gpus) {
  for (Finding& trouble : troubles) {
    if (troubles.size() < gpus) trouble.verdict = Verdict::warning;
    findings.push_back(std::move(trouble));
  }
}

}  // namespace

Machine Machine::this_one() {
  Machine machine;
  machine.session_groups.resize(std::max(getgroups(0, nullptr), 0));
  machine.session_groups.resize(
      std::max(getgroups(std::ssize(machine.session_groups), machine.session_groups.data()), 0));
  machine.session_groups.push_back(getegid());
  if (const passwd* user = getpwuid(geteuid())) {
    int count = 0;
    getgrouplist(user->pw_name, user->pw_gid, nullptr, &count);
    machine.account_groups.resize(count);
    getgrouplist(user->pw_name, user->pw_gid, machine.account_groups.data(), &count);
  }
  return machine;
}

Findings check_kernel_driver(const Machine& machine) {
  if (!is_there(machine.root / "dev/kfd")) return {explain_missing_kfd(machine.root)};
  if (const std::optional<Finding> refusal = check_access(machine, "/dev/kfd")) return {*refusal};

  const fs::path nodes = machine.root / fs::path(hsa::kKernelsNodes).relative_path();
  const std::vector<std::string> devices = render_nodes(nodes), processors = hsa::processors_in(nodes);
  if (devices.empty()) {
    return {problem(
        "/dev/kfd lists no GPU for computing",
        std::string("`sudo dmesg | grep kfd` says why it left one out; a newer kernel may know it. ") + kPassDevices)};
  }
  Findings findings, closed, unknown;
  for (const std::string& device : devices) {
    if (const std::optional<Finding> refusal = check_access(machine, device)) closed.push_back(*refusal);
  }
  for (const std::string& processor : processors) {
    if (find_gpu_target(processor) != nullptr) continue;
    unknown.push_back(problem(cuvee::format("it has a {} GPU, which cuvee does not support", processor),
                              "docs/gpus.md lists those that it does. For a newer GPU, try a newer cuvee."));
  }
  add_for_gpus(findings, closed, devices.size());
  add_for_gpus(findings, unknown, processors.size());
  if (!has_problem(findings)) {
    findings.push_back({Verdict::ok, kSubject,
                        cuvee::format("this user may use /dev/kfd, which lists {} GPU{}", devices.size(),
                                      devices.size() == 1 ? "" : "s")});
  }
  return findings;
}

}  // namespace cuvee::doctor
