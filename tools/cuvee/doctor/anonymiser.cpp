#include "cuvee/doctor/anonymiser.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

namespace cuvee::doctor {
namespace {

constexpr std::size_t kNone = std::string::npos;

bool is_in_word(const std::string& text, std::size_t index) {
  return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
}

// ROCr writes a serial number after GPU-, and CUDA a UUID.
void hide_gpu_identifiers(std::string& text) {
  constexpr std::string_view kPrefix = "GPU-";
  for (std::size_t at = text.find(kPrefix); at != kNone; at = text.find(kPrefix, at)) {
    at += kPrefix.size();
    const std::size_t end = std::min(text.find_first_not_of("0123456789abcdefABCDEF-", at), text.size());
    if (end > at && !is_in_word(text, end)) text.replace(at, end - at, "<id>");
  }
}

bool is_of_the_system(std::string_view path) {
  constexpr std::array kFolders{"/dev/", "/sys/", "/proc/", "/etc/", "/lib/", "/lib64/", "/usr/lib", "/opt/rocm"};
  return std::ranges::any_of(kFolders, [&](std::string_view folder) { return path.starts_with(folder); });
}

// A folder's name may hold spaces, so a path runs to the last slash before any punctuation.
void hide_folders(std::string& text) {
  for (std::size_t at = text.find('/'); at != kNone; at = text.find('/', at + 1)) {
    if (at > 0 && std::string_view(" \t\n=:;,'\"`(>").find(text[at - 1]) == kNone) continue;
    const std::size_t end = std::min({text.find_first_of("\n:;,\"`", at), text.find(" /", at), text.size()});
    const std::string_view path = std::string_view(text).substr(at, end - at);
    const std::size_t name = path.rfind('/');
    if (name > 0 && !path.starts_with("/ ") && !is_of_the_system(path)) {
      const bool is_below_placeholder = at > 0 && text[at - 1] == '>';
      const std::string_view placeholder = is_below_placeholder ? "/..." : "...";
      text.replace(at, name, placeholder);
      at += placeholder.size();
    }
  }
}

}  // namespace

Anonymiser Anonymiser::for_this_machine() {
  Anonymiser anonymiser;
  for (const auto& [name, placeholder] : {std::pair{"USER", "<user>"},
                                          {"LOGNAME", "<user>"},
                                          {"SUDO_USER", "<user>"},
                                          {"HOME", "<home>"},
                                          {"HOSTNAME", "<host>"}}) {
    if (const char* value = std::getenv(name)) anonymiser.hide(value, placeholder);
  }
  if (const passwd* user = getpwuid(geteuid())) {
    anonymiser.hide(user->pw_name, "<user>");
    anonymiser.hide(user->pw_dir, "<home>");
  }
  if (utsname system{}; uname(&system) == 0) {
    const std::string host = system.nodename;
    anonymiser.hide(host, "<host>");
    anonymiser.hide(host.substr(0, host.find('.')), "<host>");
  }
  return anonymiser;
}

void Anonymiser::hide(std::string secret, std::string placeholder) {
  while (secret.ends_with('/')) secret.pop_back();
  if (secret.empty()) return;
  const auto shorter =
      std::ranges::find_if(secrets_, [&](const auto& other) { return other.first.size() < secret.size(); });
  secrets_.emplace(shorter, std::move(secret), std::move(placeholder));
}

std::string Anonymiser::operator()(const std::string& text) const {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    const auto is_here = [&](const auto& entry) {
      const std::string& secret = entry.first;
      return text.compare(at, secret.size(), secret) == 0 && !is_in_word(text, at - 1) &&
             !is_in_word(text, at + secret.size());
    };
    if (const auto found = std::ranges::find_if(secrets_, is_here); found != secrets_.end()) {
      result += found->second;
      at += found->first.size();
    } else {
      result += text[at++];
    }
  }
  hide_gpu_identifiers(result);
  hide_folders(result);
  return result;
}

}  // namespace cuvee::doctor
