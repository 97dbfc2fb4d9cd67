#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cuvee {

// Each throws an Error that names the file and the cause.
std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);
// Readers see the old file or the new one, whole, even if the writer is killed.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

// The folder of the library or program that this code is linked into. cuvee's parts find each other from there.
const std::filesystem::path& own_folder();

}  // namespace cuvee
