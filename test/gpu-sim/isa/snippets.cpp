#include "snippets.h"

#include <catch2/catch_test_macros.hpp>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "support/files.h"
#include "support/format.h"

namespace cuvee::sim::test {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

std::string for_target(std::string code, const Target& target) {
  const bool narrow = target.wave_size == 32;
  replace_all(code, ";", "\n");
  replace_all(code, "VCC", narrow ? "vcc_lo" : "vcc");
  replace_all(code, "EXEC", narrow ? "exec_lo" : "exec");
  replace_all(code, "MASK", narrow ? "s20" : "s[20:21]");
  replace_all(code, "_bW", narrow ? "_b32" : "_b64");
  if (!target.is_rdna3()) {
    for (const std::string end : {",", " ", "\n"}) replace_all(code, ".l" + end, end);
  }
  return code;
}

std::string body(const Snippet& snippet, const Target& target) {
  std::string code = cuvee::format(
      "s_load_dwordx2 s[100:101], {}; s_mov_b64 s[98:99], exec; v_and_b32 v30, 0x3ff, v0; v_mul_u32_u24 v31, {}, v30; "
      "s_waitcnt 0;",
      target.has_architected_scratch() ? "s[0:1]" : "s[4:5]", sizeof(Registers));
  std::string stores;
  for (u32 i = 0; i < Registers().size(); i += 4) {
    code += cuvee::format("global_load_dwordx4 v[{}:{}], v31, s[100:101] offset:{};", i, i + 3, 4 * i);
    stores += cuvee::format("global_store_dwordx4 v31, v[{}:{}], s[100:101] offset:{};", i, i + 3, 4 * i);
  }
  code += "s_waitcnt 0;" + snippet.code + ";s_waitcnt 0; s_mov_b64 exec, s[98:99];" + stores + "s_endpgm;";
  return for_target(code, target);
}

std::string descriptor(const Snippet& snippet, const Target& target) {
  std::string text = cuvee::format(
      ".amdhsa_next_free_vgpr {}; .amdhsa_next_free_sgpr 102; .amdhsa_kernarg_size 8;"
      ".amdhsa_user_sgpr_kernarg_segment_ptr 1; .amdhsa_group_segment_fixed_size 256;"
      ".amdhsa_private_segment_fixed_size {}; {} {:d}; {};",
      target.gpu == "gfx90a" || target.gpu == "gfx942" ? 40 : 32, snippet.scratch ? 64 : 0,
      target.has_architected_scratch() ? ".amdhsa_enable_private_segment"
                                       : ".amdhsa_system_sgpr_private_segment_wavefront_offset",
      snippet.scratch, snippet.directives);
  if (target.major() >= 10) text += cuvee::format(".amdhsa_wavefront_size32 {:d};", target.wave_size == 32);
  if (target.gpu == "gfx90a" || target.gpu == "gfx942") text += ".amdhsa_accum_offset 32;";
  if (text.find("denorm_mode_32") == std::string::npos) text += ".amdhsa_float_denorm_mode_32 3;";
  // So s[0:3] is the scratch resource, s[6:7] the base of scratch, and s9 the wave's offset in it.
  if (!target.has_architected_scratch())
    text += ".amdhsa_user_sgpr_private_segment_buffer 1; .amdhsa_user_sgpr_flat_scratch_init 1;";
  replace_all(text, ";", "\n");
  return text;
}

// What it writes to standard error goes to a file.
bool succeeds(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& argument) { return argument.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  int status = -1;
  if (posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) waitpid(child, &status, 0);
  posix_spawn_file_actions_destroy(&actions);
  return status == 0;
}

}  // namespace

std::string assemble(const Target& target, const std::vector<Snippet>& snippets) {
  std::string text;
  for (std::size_t i = 0; i < snippets.size(); ++i) {
    text += cuvee::format(
        ".text\n.protected snippet{0}\n.globl snippet{0}\n.p2align 8\n.type snippet{0},@function\nsnippet{0}:\n{1}\n"
        ".rodata\n.p2align 6\n.amdhsa_kernel snippet{0}\n{2}\n.end_amdhsa_kernel\n",
        i, body(snippets[i], target), descriptor(snippets[i], target));
  }
  const std::string stem = own_folder() / cuvee::format("snippets-{}", getpid());
  write_file(stem + ".s", text);
  const char* const wave_size = target.wave_size == 64 ? "-mwavefrontsize64" : "-mno-wavefrontsize64";
  const bool assembled = succeeds({CLANG, "--target=amdgcn-amd-amdhsa", "-mcpu=" + target.gpu, wave_size,
                                   "-mcode-object-version=5", stem + ".s", "-o", stem + ".co"},
                                  stem + ".log");
  INFO(read_file(stem + ".log"));
  std::string code_object = assembled ? read_file(stem + ".co") : "";
  for (const char* extension : {".s", ".co", ".log"}) std::filesystem::remove(stem + extension);
  REQUIRE(assembled);
  return code_object;
}

Snippets::Snippets(const Target& target, const std::vector<Snippet>& snippets)
    : gpu_(TestGpu::named(target.gpu)), program_(gpu_, assemble(target, snippets)) {}

Outcome Snippets::run(std::size_t index, std::vector<Registers>& work_items) {
  // Not the host's memory, which takes only some atomics.
  const DeviceArray memory(gpu_, work_items);
  if (!queue_) queue_ = std::make_unique<TestQueue>(gpu_);
  const Shape shape = {.group_size = {static_cast<u32>(work_items.size())}};
  Outcome outcome =
      queue_->run(queue_->packet(program_.kernel(cuvee::format("snippet{}", index)), shape, Arguments(memory)));
  if (!outcome.completed) queue_.reset();
  if (outcome.completed) work_items = memory.read();
  return outcome;
}

std::vector<Registers> Snippets::results(std::size_t index, std::vector<Registers> work_items) {
  REQUIRE(run(index, work_items).completed);
  return work_items;
}

}  // namespace cuvee::sim::test
