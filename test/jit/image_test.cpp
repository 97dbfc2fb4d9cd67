#include "jit/image.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "support/helpers.h"

namespace cuvee::jit {
namespace {

using Catch::Matchers::ContainsSubstring;
using test::built_file;
using test::error_of;

// As in the toolkit's fatbinary_section.h.
struct Wrapper {
  int magic = 0x466243b1;
  int version = 1;
  const void* data = nullptr;
  const void* objects = nullptr;
};

}  // namespace

TEST_CASE("a pointer alone is enough to find each kind of image and its end") {
  const auto [name, kind] = GENERATE(table<std::string, ImageKind>({
      {"fatbin/sample.ptx", ImageKind::ptx},
      {"fatbin/zstd.fatbin", ImageKind::ptx},
      {"fatbin/no-ptx.fatbin", ImageKind::nvidia_only},
      {"fatbin/sample.cubin", ImageKind::nvidia_only},
      {"amdgpu-codegen/native.co", ImageKind::code_object},
  }));
  CAPTURE(name);
  const std::string followed_by_junk = read_file(built_file(name)) + std::string("\0junk", 5);
  const Image image = Image::borrow(followed_by_junk.data(), 86);
  CHECK(image.kind() == kind);
  CHECK(image.is_text() == name.ends_with(".ptx"));
  CHECK(image.hash() == Image::from_file(built_file(name), 86).hash());
}

TEST_CASE("a borrowed image refers to the program's bytes, and a copied one outlives them") {
  std::string text = read_file(built_file("fatbin/sample.ptx"));
  const std::string original = text;
  CHECK(Image::borrow(text.data(), 86).parts()[0].bytes.data() == text.data());
  const Image copied = Image::copy(text.data(), 86);
  std::ranges::fill(text, 'x');
  CHECK(copied.parts()[0].bytes == original);
}

TEST_CASE("a wrapper stands for its fatbinary") {
  const std::string fatbinary = read_file(built_file("fatbin/lz4.fatbin"));
  const Wrapper wrapper{.data = fatbinary.data()};
  CHECK(Image::borrow(&wrapper, 86).hash() == Image::borrow(fatbinary.data(), 86).hash());
}

TEST_CASE("the wrapper of relocatable device code has a part for each object file") {
  const std::string linked = read_file(built_file("fatbin/no-ptx.fatbin"));
  const std::string first = read_file(built_file("fatbin/lz4.fatbin"));
  const std::string second = read_file(built_file("fatbin/zstd.fatbin"));
  const void* objects[] = {first.data(), second.data(), nullptr};
  const Wrapper wrapper{.version = 2, .data = linked.data(), .objects = static_cast<const void*>(objects)};
  const Image image = Image::borrow(&wrapper, 86);
  CHECK(image.kind() == ImageKind::ptx);
  REQUIRE(image.parts().size() == 2);
  CHECK(image.parts()[0].compression == fatbin::Compression::lz4);
  CHECK(image.parts()[1].compression == fatbin::Compression::zstd);
}

TEST_CASE("an image without PTX says what it holds and how to rebuild it") {
  const auto message = [](std::string_view name) {
    const Image image = Image::from_bytes(read_file(built_file("fatbin") / name), "libfoo.so", 86);
    const Error error = error_of([&] { image.require_code("gemm_tn"); });
    CHECK(error.kind() == ErrorKind::no_ptx);
    return std::string(error.what());
  };
  CHECK(message("no-ptx.fatbin") ==
        "cannot run kernel gemm_tn from libfoo.so: it holds only NVIDIA machine code (sm_86, sm_90) and no PTX.\n"
        "       Rebuild it with -gencode arch=compute_86,code=compute_86.");
  CHECK_THAT(message("sample.cubin"), ContainsSubstring("(sm_86)") && ContainsSubstring("`cuvee run`"));
}

TEST_CASE("a cubin whose listing may lack an instruction is refused") {
  const Error error = error_of([] { Image::from_file(built_file("jit/shared_line.cubin"), 86); });
  CHECK(error.kind() == ErrorKind::no_ptx);
  CHECK_THAT(error.what(), ContainsSubstring(".loc"));
}

TEST_CASE("an image in a program is named after the program") {
  CHECK(Image::borrow(".version 8.0", 86).origin() == "jit_test");
}

TEST_CASE("a file of text past the limit is refused without being read") {
  const test::ScratchFolder folder;
  write_file(folder / "huge.ptx", ".version 8.0\n");
  // More than memory, if it were read. It takes no room on the disk.
  std::filesystem::resize_file(folder / "huge.ptx", std::uint64_t{1} << 40);
  const Error error = error_of([&] { Image::from_file(folder / "huge.ptx", 86); });
  CHECK(error.kind() == ErrorKind::invalid_image);
  CHECK_THAT(error.what(), ContainsSubstring("at most 1073741824"));
}

TEST_CASE("what is no image is refused") {
  const Wrapper empty;
  const Wrapper unknown{.version = 9};
  for (const void* data : std::initializer_list<const void*>{"", "P", "hello, world", &empty, &unknown}) {
    CHECK(error_of([&] { Image::borrow(data, 86); }).kind() == ErrorKind::invalid_image);
  }
  CHECK(error_of([] { Image::borrow(nullptr, 86); }).kind() == ErrorKind::invalid_argument);
  CHECK_THAT(error_of([] { Image::from_file(built_file("fatbin/libsample.so"), 86); }).what(),
             ContainsSubstring("not one for a GPU"));
  CHECK_THAT(error_of([] { Image::from_bytes(std::string("\xFF\xFE.\0v\0", 6), "k.ptx", 86); }).what(),
             ContainsSubstring("k.ptx is saved as UTF-16"));
}

}  // namespace cuvee::jit
