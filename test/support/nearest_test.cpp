#include "support/nearest.h"

#include <catch2/catch_test_macros.hpp>

#include <vector>

namespace {

const std::vector<std::string> kWords = {"cache", "compile", "precompile", "run"};

std::string meant(std::string_view word) { return cuvee::nearest(word, kWords).value_or("none"); }

}  // namespace

TEST_CASE("a letter that is added, dropped, changed or swapped leads back to the word") {
  for (const char* slip : {"compiile", "comple", "kompile", "complie", "COMPILE", "--compile"}) {
    CHECK(meant(slip) == "compile");
  }
  CHECK(meant("rnu") == "run");
  CHECK(meant("pre-compile") == "precompile");
}

TEST_CASE("a word that is cut short or drawn out leads back to the word") {
  CHECK(meant("pre") == "precompile");
  CHECK(meant("running") == "run");
}

TEST_CASE("a word that is near no choice gets no suggestion") {
  for (const char* other : {"", "c", "-", "install", "rat"}) CHECK(meant(other) == "none");
  CHECK(cuvee::did_you_mean("install", kWords).empty());
  CHECK(!cuvee::nearest("run", {}));
}

TEST_CASE("the stem of all choices makes no word nearer, and may be left out") {
  const std::vector<std::string> names = {"CUVEE_CC", "CUVEE_LOG"};
  CHECK(!cuvee::nearest("CUVEE_OS", names, "CUVEE_"));
  CHECK(cuvee::did_you_mean("log", names, "CUVEE_") == " Did you mean CUVEE_LOG?");
}
