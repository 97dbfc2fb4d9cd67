// Each problem that `cuvee doctor` finds in files, on a machine that is a scratch folder.
#include "cuvee/doctor/checks.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <sys/stat.h>
#include <unistd.h>

#include "cuvee/doctor/anonymiser.h"
#include "support/helpers.h"

namespace cuvee::doctor {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::Matches;

// Root may open anything, so it plays nobody.
class OrdinaryUser {
 public:
  OrdinaryUser() { REQUIRE((!was_root_ || (setegid(kNobody) == 0 && seteuid(kNobody) == 0))); }
  OrdinaryUser(const OrdinaryUser&) = delete;
  ~OrdinaryUser() {
    if (was_root_ && (seteuid(0) != 0 || setegid(0) != 0)) std::abort();
  }

 private:
  static constexpr uid_t kNobody = 65534;
  bool was_root_ = geteuid() == 0;
};

class Variable {
 public:
  Variable(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  Variable(const Variable&) = delete;
  ~Variable() { unsetenv(name_); }

 private:
  const char* name_;
};

std::string summary(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += finding.verdict == Verdict::ok ? "ok: " : finding.verdict == Verdict::warning ? "warning: " : "problem: ";
    text += finding.text + " => " + finding.fix + ";";
  }
  return text;
}

struct FakeMachine {
  fs::path add(const fs::path& name, std::string_view contents = "", mode_t mode = 0644) const {
    fs::path path = root / name;
    fs::create_directories(path.parent_path());
    fs::remove(path);
    write_file(path, contents);
    REQUIRE(chmod(path.c_str(), mode) == 0);
    return path;
  }

  void add_to_bus(std::string_view vendor, std::string_view kind, const std::string& driver) {
    const fs::path device = "sys/bus/pci/devices/" + std::to_string(++count);
    add(device / "vendor", vendor);
    add(device / "class", kind);
    if (!driver.empty()) fs::create_symlink("../../drivers/" + driver, root / device / "driver");
  }

  // As Linux lists a node. The processor's has zeros.
  void add_node(int version, int minor) {
    add(cuvee::format("sys/class/kfd/kfd/topology/nodes/{}/properties", ++count),
        cuvee::format("simd_count 192\ngfx_target_version {}\ndrm_render_minor {}\n", version, minor));
    if (minor != 0) add(cuvee::format("dev/dri/renderD{}", minor));
    add("dev/kfd");
  }

  std::string driver() const { return summary(check_kernel_driver(machine)); }

  OrdinaryUser user;
  test::ScratchFolder root;
  Machine machine{.root = root.path()};
  int count = 0;
};

TEST_CASE_METHOD(FakeMachine, "each cause of a missing /dev/kfd has its own fix") {
  add_to_bus("0x10de", "0x030000", "nvidia");
  add_to_bus("0x1002", "0x040300", "snd_hda_intel");
  const auto with_card = [&](const std::string& bound_to) {
    add_to_bus("0x1002", "0x030000", bound_to);
    return driver();
  };
  CHECK_THAT(driver(), Matches("problem: .*no AMD GPU on the bus => .*--sim gfx1100;"));
  SECTION("an old card") { CHECK_THAT(with_card("radeon"), Matches("problem: .*too old => .*Vega.*")); }
  SECTION("a card for a guest") {
    CHECK_THAT(with_card("vfio-pci"), Matches("problem: .* => Unbind it from vfio-pci.*"));
  }
  SECTION("no module") { CHECK_THAT(with_card(""), Matches("problem: .* => sudo modprobe amdgpu.*")); }
  SECTION("no compute in the kernel") { CHECK_THAT(with_card("amdgpu"), Matches("problem: .* => .*CONFIG_HSA_AMD.*")); }
  SECTION("a container") {
    add("sys/class/kfd/kfd/dev");
    CHECK_THAT(with_card("amdgpu"), Matches("problem: .* => .*--device /dev/kfd.*"));
  }
  SECTION("WSL") {
    add("dev/dxg");
    CHECK_THAT(driver(), ContainsSubstring("problem: this is WSL"));
  }
}

TEST_CASE_METHOD(FakeMachine, "the fix for a closed device depends on the user's groups") {
  add_node(110000, 128);
  CHECK_THAT(driver(), Matches("ok: .*lists 1 GPU => ;"));
  for (const std::string device : {"dev/dri/renderD128", "dev/kfd"}) {
    const std::string refused = "problem: this user cannot open /" + device;
    // Its owner is shut out, and its group is not.
    add(device, "", 0060);
    machine.session_groups = machine.account_groups = {};
    CHECK_THAT(driver(), Matches(refused + cuvee::format(".* => sudo usermod -aG .*--group-add {};", getegid())));
    machine.account_groups = {getegid()};
    CHECK_THAT(driver(), Matches(refused + ".* => Log out and in again.*"));
    machine.session_groups = {getegid()};
    CHECK_THAT(driver(), Matches(refused + ".* => .*SELinux.*"));
    add(device, "", 0);
    CHECK_THAT(driver(), Matches(refused + ".* => Add a udev rule.*KERNEL==\"(kfd|renderD128)\".*"));
  }
}

TEST_CASE_METHOD(FakeMachine, "a GPU that cannot be used is a problem only if there is no other") {
  add_node(0, 0);
  CHECK_THAT(driver(), Matches("problem: .*lists no GPU.* => .*dmesg.*"));
  add_node(80003, 128);
  CHECK_THAT(driver(), Matches("problem: it has a gfx803 GPU.* => .*gpus.md.*"));
  add_node(90010, 129);
  CHECK_THAT(driver(), Matches("warning: it has a gfx803 GPU.*;ok: .*2 GPUs => ;"));
  fs::remove(root / "dev/dri/renderD128");
  CHECK_THAT(driver(), Matches("warning: there is no /dev/dri/renderD128 => .*--device /dev/dri;.*ok: .*"));
  fs::remove(root / "dev/dri/renderD129");
  CHECK_THAT(driver(), ContainsSubstring("problem: there is no /dev/dri/renderD129"));
}

TEST_CASE_METHOD(FakeMachine, "a file of the installation may be missing or not executable") {
  for (const char* name : {"libcuda.so.1", "libcuvee-loader-x86_64.so", "cuvee-probe"}) add(name, "", 0755);
  CHECK_THAT(summary(check_installation(root.path())), Matches("problem: .*cuvee-worker.* => Install cuvee again.*"));
  add("cuvee-worker");
  CHECK_THAT(summary(check_installation(root.path())), Matches("problem: .*cuvee-worker.* => .*noexec.*"));
  add("cuvee-worker", "", 0755);
  CHECK_THAT(summary(check_installation(root.path())), Matches("ok: .*"));
}

TEST_CASE_METHOD(FakeMachine, "another libcuda gets a warning only where it comes before cuvee's") {
  const std::string own = add("cuvee/libcuda.so.1").parent_path(), theirs = add("usr/lib/libcuda.so.1").parent_path();
  const auto others = [&](const std::string& search) {
    const Variable path("LD_LIBRARY_PATH", search);
    return summary(check_other_drivers(machine, own));
  };
  CHECK(others("") == "ok: none => ;");
  CHECK(others(own + ":" + theirs) == "ok: none => ;");
  CHECK_THAT(others("/nowhere:" + theirs + ":" + own),
             Matches("warning: LD_LIBRARY_PATH leads to .*usr/lib.* => .*cuvee run.*"));
  using namespace std::string_view_literals;
  add("etc/ld.so.cache", "glibc-ld.so.cache1.1\0libcuda.so.1\0/usr/lib/libcuda.so.1\0"sv);
  CHECK_THAT(others(""), Matches("ok: /usr/lib/libcuda.so.1 can stay.*"));
  add("etc/ld.so.preload", theirs + "/libcuda.so.1\n");
  CHECK_THAT(others(""), Matches("warning: .* => Take it out of /etc/ld.so.preload.;"));
  const Variable preload("LD_PRELOAD", "libm.so.6 " + theirs + "/libcuda.so.1");
  CHECK_THAT(others(""), ContainsSubstring("Take it out of LD_PRELOAD"));
}

TEST_CASE_METHOD(FakeMachine, "a cache that would not be used gets a warning") {
  const auto cache = [&](const char* name) { return summary(check_cache(root / name)); };
  CHECK_THAT(cache("not/made/yet"), Matches("ok: .*|warning: the disk .*"));
  add("file");
  CHECK_THAT(cache("file/cuvee"), Matches("warning: .*/file is not a folder.* => .*CUVEE_CACHE_DIR.*"));
  fs::create_directory(root / "folder");
  fs::permissions(root / "folder", fs::perms::all);
  CHECK_THAT(cache("folder"), Matches("warning: other users can write.* => .*chmod o-w.*"));
  fs::permissions(root / "folder", fs::perms::owner_read | fs::perms::owner_exec);
  CHECK_THAT(cache("folder/cuvee"), Matches("warning: cannot write to .*/folder:.* => Make it writable.*"));
  // Something that root owns.
  fs::create_symlink("/", root / "ledger");
  CHECK_THAT(cache("."), ContainsSubstring("filled by another user"));
  const Variable disabled("CUDA_CACHE_DISABLE", "1");
  CHECK_THAT(summary(check_cache({})), Matches("warning: .* => unset CUDA_CACHE_DISABLE;"));
}

TEST_CASE("variables that get in the way are named") {
  const Variable other_chip("HSA_OVERRIDE_GFX_VERSION", "10.3.0"), mistyped("CUVEE_LANES", "cheked");
  CHECK_THAT(summary(check_variables()),
             Matches(".*CUVEE_LANES=cheked.*checked.* => unset HSA_OVERRIDE_GFX_VERSION;.*"));
}

TEST_CASE("names, folders and identifiers are hidden, and the rest of a line stays") {
  Anonymiser anonymise;
  anonymise.hide("ann", "<user>");
  anonymise.hide("/home/ann/", "<home>");
  anonymise.hide("user", "<host>");
  anonymise.hide("/", "<home>");
  CHECK(anonymise("ann@user cannot plan") == "<user>@<host> cannot plan");
  CHECK(anonymise("/home/ann/thesis/rocm/libhsa.so: no such file") == "<home>/.../libhsa.so: no such file");
  CHECK(anonymise("in /mnt/Acme Corp/lib/a.so and /srv/b/c.so") == "in .../a.so and .../c.so");
  CHECK(anonymise("GPU-4a5b6c7d8e9f0011,GPU-0000ffff-1234-5678-9abc-def012345678.") == "GPU-<id>,GPU-<id>.");
  for (const char* kept :
       {"/dev/dri/renderD128", "/opt/rocm-6.4.1/lib/a.so", "[3/40] a / b / c", "../test/a.cpp:7", "GPU-friendly"}) {
    CHECK(anonymise(kept) == kept);
  }
}

}  // namespace
}  // namespace cuvee::doctor
