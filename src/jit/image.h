#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fatbin/container.h"
#include "support/hash.h"

namespace cuvee::jit {

enum class ImageKind {
  ptx,          // as text or in a fatbinary; several parts if they have to be linked
  code_object,  // AMDGPU machine code
  nvidia_only,  // a cubin or a fatbinary without PTX
};

// What a program hands to cuModuleLoad or cuLibraryLoadData: recognised and bounds-checked, but neither unpacked nor
// parsed. Immutable, cheap to copy, and safe to use from any thread.
class Image {
 public:
  // One PTX module or code object, as it is stored.
  struct Part {
    std::string_view bytes;
    fatbin::Compression compression = fatbin::Compression::none;
    std::uint64_t unpacked_size = 0;
  };

  // `data` points to a fatbinary wrapper, a fatbinary, an ELF file, or PTX text that ends in a NUL. Borrowed bytes
  // must outlive the image. `compute_capability` (86 is 8.6) chooses among a fatbinary's entries.
  // All of these throw ErrorKind::invalid_image.
  static Image borrow(const void* data, int compute_capability);
  static Image copy(const void* data, int compute_capability);
  static Image from_bytes(std::string bytes, std::string origin, int compute_capability);
  static Image from_file(const std::filesystem::path& path, int compute_capability);  // also throws not_found
  static Image borrow(const fatbin::Wrapper& wrapper, std::string origin, int compute_capability);

  // One module made of all the inputs' PTX, as for cuLinkComplete.
  static Image link(std::span<const Image> inputs);

  // The same module in one piece, which all the functions above take. For a program to keep, as it would a cubin.
  std::string to_bytes() const;

  // The same PTX, which outlives what was borrowed.
  Image with_own_bytes() const;

  ImageKind kind() const;
  std::span<const Part> parts() const;
  std::uint64_t unpacked_size() const;  // of them all

  // Whether the program passed PTX as text. Such PTX may be hand-written, so it is checked whole when it is described.
  bool is_text() const;

  // For messages: the name of the file that the bytes came from, where that is known.
  const std::string& origin() const;

  // Of the parts as stored. Computed on first use.
  const Hash& hash() const;

  // If the image has nothing for an AMD GPU, throws ErrorKind::no_ptx with advice on how to rebuild it.
  // `kernel` is named in the message, and may be empty.
  void require_code(std::string_view kernel = {}) const;

 private:
  struct State;
  explicit Image(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// The bytes of a file that should hold modules. Text past the limit is refused unread.
std::string read_module_file(const std::filesystem::path& path);

}  // namespace cuvee::jit
