// The files of CUVEE_DUMP_DIR, which CUVEE_REPLACE_DIR takes back. Users keep them, so docs/tuning.md fixes the format.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "jit/image.h"
#include "support/gpu_target.h"
#include "support/launch_facts.h"

namespace cuvee::jit {

inline constexpr std::array<std::string_view, 3> kDumpExtensions = {".ptx", ".ll", ".s"};

// KERNEL-HASH-ARCH-VARIANT, without an extension.
std::string dump_name(const Image& image, std::string_view kernel, const GpuTarget& target, const LaunchFacts& facts);

struct DumpFile {
  std::string text;  // all of it, less a byte-order mark and carriage returns
  bool is_edited = true;
  // CompiledKernel::atomic_pointers, unless the file has lost its first line.
  std::optional<std::vector<std::uint32_t>> atomic_pointers;
};

// Throws for a file that cannot be read, or has a later release's format.
DumpFile read_dump_file(const std::filesystem::path& path);

// Puts a first line before the text. A file that has been edited is left as it is.
void write_dump_file(const std::filesystem::path& path, std::string_view text,
                     const std::vector<std::uint32_t>& atomic_pointers);

// Throws if files cannot be written there.
void make_dump_folder(const std::filesystem::path& folder);

// Warns of an edited dump whose name no launch can ask for, and of a folder that would replace nothing, unless it is
// about to get the dumps. Throws if it cannot be read.
void review_replacements(const std::filesystem::path& folder, const std::filesystem::path& dump_folder);

// The file in `folder` that stands for the kernel with this dump name, or an empty path. It warns of one that was meant
// for the kernel and has another name, and throws if there are several to choose from.
std::filesystem::path find_replacement(const std::filesystem::path& folder, const std::string& name);

}  // namespace cuvee::jit
