#include "ptx-to-llvm/snippet.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <random>

#include "ptx-parser/example.h"
#include "ptx-to-llvm/harness.h"
#include "support/format.h"

namespace cuvee::test {

const Field kPattern = [] {
  Field field{};
  for (unsigned index = 0; index < field.bytes.size(); ++index) field.bytes[index] = 0x93 + 37 * index;
  return field;
}();

namespace {

constexpr std::size_t kFormsPerRow = 40;
constexpr std::size_t kSnippetsPerKernel = 48;

struct Named {
  std::string name;
  Snippet snippet;
};

std::string kernel_text(std::span<const Named> snippets) {
  std::string pattern;
  for (const std::uint8_t byte : kPattern.bytes) pattern += cuvee::format("{}{}", pattern.empty() ? "" : ",", byte);
  std::string text = ".const .align 32 .b8 constants[32] = {" + pattern + R"(};
    .func (.reg .b32 out) triple(.reg .b32 in) { mul.lo.u32 out, in, 3; ret.uni; mov.b32 out, 0; ret; }
    .entry k(.param .align 32 .b8 pattern[32], .param .u64 cells) {
    .shared .align 32 .b8 tile[1536];
    .local .align 32 .b8 stack[32];
    .reg .pred %p, %q; .reg .b16 %h<8>; .reg .b32 %t, %r<8>; .reg .b64 %cell, %shared, %local, %at, %d<8>; .reg .b128 %w<2>;
    mov.u32 %t, %tid.x;
    ld.param.u64 %cell, [cells]; mad.wide.u32 %cell, %t, 128, %cell;
    mov.u64 %shared, tile; mad.wide.u32 %shared, %t, 32, %shared;
    mov.u64 %local, stack;
  )";
  for (const Named& named : snippets) {
    text += cuvee::format("{{\n{}\n}}\nadd.u64 %cell, %cell, {};\n", named.snippet.ptx, kSnippetThreads * sizeof(Cell));
  }
  return module_text(text + "}");
}

std::string hex(const Cell& cell) {
  std::string text;
  for (const Field* field : {&cell.memory, &cell.b, &cell.c, &cell.result}) {
    for (unsigned word = 0; word < 8; ++word) text += cuvee::format(" {:08x}", field->get(4, word));
    text += '\n';
  }
  return text;
}

void run(std::span<const Named> snippets) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<Cell> before(snippets.size() * kSnippetThreads);
  for (std::byte& byte : std::as_writable_bytes(std::span(before))) byte = static_cast<std::byte>(random());
  const auto cells_of = [](std::vector<Cell>& all, std::size_t index) {
    return std::span(all).subspan(index * kSnippetThreads, kSnippetThreads);
  };
  for (std::size_t index = 0; index < snippets.size(); ++index) {
    if (const auto& prepare = snippets[index].snippet.prepare) prepare(cells_of(before, index));
  }
  std::vector<Cell> expected = before;
  for (std::size_t index = 0; index < snippets.size(); ++index)
    snippets[index].snippet.model(cells_of(expected, index));

  for (const std::string_view gpu : kGpus) {
    INFO("on " << gpu << ", in the kernel from " << snippets.front().name << " to " << snippets.back().name);
    std::vector<Cell> actual = before;
    Program(gpu, kernel_text(snippets)).run("k", {.block = {kSnippetThreads}}, {kPattern, actual});
    for (std::size_t index = 0; index < snippets.size(); ++index) {
      const std::span<Cell> cells = cells_of(actual, index);
      const auto [got, wanted] = std::ranges::mismatch(cells, cells_of(expected, index));
      const bool right = got == cells.end();
      INFO((right ? ""
                  : cuvee::format("{}\n{}\nthread {} has\n{}and not\n{}", snippets[index].name,
                                  snippets[index].snippet.ptx, got - cells.begin(), hex(*got), hex(*wanted))));
      CHECK(right);
    }
  }
}

void check_refused(const ptx::Form& form) {
  const Compiled compiled = compile(kGpus[0], ptx::example_module(ptx::example_instruction(form, false), "sm_120a"));
  CHECK_FALSE(compiled.succeeded);
  CHECK_THAT(compiled.text, Catch::Matchers::ContainsSubstring("cannot translate " + form.spelling));
}

}  // namespace

std::function<void(std::span<Cell>)> each_cell(std::function<void(Cell&)> model) {
  return [model = std::move(model)](std::span<Cell> cells) { std::ranges::for_each(cells, model); };
}

std::string registers(unsigned size, unsigned count, unsigned first) {
  const char letter = size == 2 ? 'h' : size == 4 ? 'r' : size == 8 ? 'd' : 'w';
  std::string list;
  for (unsigned index = 0; index < count; ++index)
    list += cuvee::format("{}%{}{}", index > 0 ? ", " : "", letter, first + index);
  return count == 1 ? list : "{" + list + "}";
}

std::string load_field(unsigned offset, unsigned size, unsigned count, unsigned first) {
  std::string code;
  for (unsigned index = 0; index < count; ++index) {
    code += cuvee::format("ld.global.b{} {}, [%cell+{}];", size * 8, registers(size, 1, first + index),
                          offset + index * size);
  }
  return code;
}

std::string store_field(unsigned offset, unsigned size, unsigned count) {
  std::string code;
  for (unsigned index = 0; index < count; ++index) {
    code += cuvee::format("st.global.b{} [%cell+{}], {};", size * 8, offset + index * size, registers(size, 1, index));
  }
  return code;
}

std::string with_memory_in(ptx::Space space, bool generic, const std::string& code) {
  const std::string_view name = ptx::name_of(space);
  const std::string point = generic ? cuvee::format("cvta.{}.u64", name) : "mov.u64";
  if (space == ptx::Space::global) return point + " %at, %cell;\n" + code;
  const auto copy = [](std::string_view from, std::string_view source, std::string_view to,
                       std::string_view destination) {
    return cuvee::format(
        "\nld.{0}.v2.b64 {{%d4, %d5}}, [%{1}]; ld.{0}.v2.b64 {{%d6, %d7}}, [%{1}+16];"
        "st.{2}.v2.b64 [%{3}], {{%d4, %d5}}; st.{2}.v2.b64 [%{3}+16], {{%d6, %d7}};\n",
        from, source, to, destination);
  };
  return copy("global", "cell", name, name) + cuvee::format("{} %at, %{};\n", point, name) + code +
         copy(name, name, "global", "cell");
}

void check_family(std::string_view family, SnippetMaker make, unsigned variants) {
  const bool everything = std::getenv("CUVEE_TEST_FORMS") != nullptr;
  std::vector<Named> snippets;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.family != family) continue;
    bool refused_one = false;
    for (const ptx::Form& form : ptx::enumerate_forms(row, everything ? SIZE_MAX : kFormsPerRow)) {
      for (unsigned variant = 0; variant < variants; ++variant) {
        // The position varies what one variant alone would not.
        if (std::optional<Snippet> snippet = make(form, variants > 1 ? variant : snippets.size())) {
          snippets.push_back({form.spelling, std::move(*snippet)});
        } else if (variant == 0 && !std::exchange(refused_one, true)) {
          check_refused(form);
        }
      }
    }
  }
  REQUIRE_FALSE(snippets.empty());
  keep_sample(snippets);
  for (std::size_t first = 0; first < snippets.size(); first += kSnippetsPerKernel) {
    run(std::span(snippets).subspan(first, std::min(kSnippetsPerKernel, snippets.size() - first)));
  }
}

}  // namespace cuvee::test
