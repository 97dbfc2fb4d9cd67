#include "libnvjitlink-impl/link.h"

#include <algorithm>
#include <charconv>
#include <memory>

#include "fatbin/container.h"
#include "fatbin/host_object.h"
#include "fatbin/writer.h"
#include "jit/compiler.h"
#include "support/error.h"

namespace cuvee::nvjitlink {
namespace {

constexpr std::string_view kLtoMagic = "\xED\x43\x4E\x7F";
constexpr std::string_view kBitcodeMagic = "BC\xC0\xDE";

bool has_entry(std::string_view fatbinary, fatbin::EntryKind kind) {
  return std::ranges::count(fatbin::read_entries(fatbinary), kind, &fatbin::Entry::kind) != 0;
}

}  // namespace

Link::Link(const loader::LayeredLibrary& library, std::span<const char* const> options)
    : library_(library), options_(options.begin(), options.end()) {
  // It would have the result made in several pieces.
  std::erase_if(options_, [](std::string_view option) { return option.starts_with("-split-compile-extended"); });
  for (const std::string_view option : options_) {
    lto_ |= option == "-lto";
    if (option.starts_with("-arch=")) {
      std::from_chars(option.data() + (option.find('_') + 1), option.data() + option.size(), architecture_);
    }
  }
}

nvJitLinkResult Link::open(nvJitLinkHandle* handle, std::vector<const char*> more_options) const {
  for (const std::string& option : options_) more_options.push_back(option.c_str());
  if (lto_) more_options.push_back("-ptx");
  return CUVEE_ORIGINAL(library_, nvJitLinkCreate)(handle, more_options.size(), more_options.data());
}

nvJitLinkResult Link::create(nvJitLinkHandle* handle) {
  const nvJitLinkResult result = open(handle, {});
  handle_ = *handle;
  return result;
}

// The bytes say what an input is. Its stated type may be a cubin that NVRTC or an earlier link gave as a fatbinary.
nvJitLinkResult Link::add(nvJitLinkInputType type, std::string_view bytes, const std::string& name) {
  if (type == NVJITLINK_INPUT_INDEX) fail(ErrorKind::unsupported, "cannot link {}: cuvee reads no index files.", name);
  if (fatbin::is_fatbinary(bytes)) return add_fatbinary(bytes, name);
  if (fatbin::is_host_object(bytes)) {
    for (const std::string_view fatbinary : fatbin::linkable_fatbinaries(bytes)) {
      if (const nvJitLinkResult result = add_fatbinary(fatbinary, name)) return result;
    }
    return NVJITLINK_SUCCESS;
  }
  if (type == NVJITLINK_INPUT_LTOIR || bytes.starts_with(kLtoMagic) || bytes.starts_with(kBitcodeMagic)) {
    return add_lto(type, bytes, name);
  }
  const bool is_binary = bytes.starts_with('\177');
  add_ptx(is_binary ? bytes : bytes.substr(0, bytes.find('\0')), name);
  return NVJITLINK_SUCCESS;
}

nvJitLinkResult Link::add_fatbinary(std::string_view bytes, const std::string& name) {
  if (lto_ && has_entry(bytes, fatbin::EntryKind::lto_ir)) return add_lto(NVJITLINK_INPUT_FATBIN, bytes, name);
  add_ptx(bytes, name);
  return NVJITLINK_SUCCESS;
}

nvJitLinkResult Link::add_lto(nvJitLinkInputType type, std::string_view bytes, const std::string& name) {
  const LtoInput& input = lto_inputs_.emplace_back(type, std::string(bytes), name);
  const nvJitLinkResult result =
      CUVEE_ORIGINAL(library_, nvJitLinkAddData)(handle_, type, input.bytes.data(), input.bytes.size(), name.c_str());
  if (result != NVJITLINK_SUCCESS) lto_inputs_.pop_back();
  return result;
}

void Link::add_ptx(std::string_view bytes, const std::string& name) {
  const jit::Image image = jit::Image::from_bytes(std::string(bytes), name, architecture_);
  image.require_code();
  ptx_inputs_.push_back(image);
}

nvJitLinkResult Link::compile_lto(nvJitLinkHandle handle, std::string& ptx) const {
  if (const nvJitLinkResult result = CUVEE_ORIGINAL(library_, nvJitLinkComplete)(handle)) return result;
  std::size_t size = 0;
  if (const nvJitLinkResult result = CUVEE_ORIGINAL(library_, nvJitLinkGetLinkedPtxSize)(handle, &size)) return result;
  ptx.assign(size, '\0');
  const nvJitLinkResult result = CUVEE_ORIGINAL(library_, nvJitLinkGetLinkedPtx)(handle, ptx.data());
  ptx.resize(ptx.find_last_not_of('\0') + 1);
  return result;
}

// The first handle takes its inputs for the whole program, and would drop the functions that only PTX inputs call.
nvJitLinkResult Link::compile_lto_for_linking(std::string& ptx) {
  nvJitLinkHandle handle = nullptr;
  const auto destroy = [&](nvJitLinkHandle* owned) { CUVEE_ORIGINAL(library_, nvJitLinkDestroy)(owned); };
  const std::unique_ptr<nvJitLinkHandle, decltype(destroy)> owner(&handle, destroy);
  nvJitLinkResult result = open(&handle, {"-Xnvvm=--device-c"});
  for (const auto& [type, bytes, name] : lto_inputs_) {
    if (result != NVJITLINK_SUCCESS) break;
    result = CUVEE_ORIGINAL(library_, nvJitLinkAddData)(handle, type, bytes.data(), bytes.size(), name.c_str());
  }
  if (result == NVJITLINK_SUCCESS) result = compile_lto(handle, ptx);
  errors_ += error_log_of(handle);
  return result;
}

nvJitLinkResult Link::complete() {
  std::string ptx;
  if (!lto_inputs_.empty()) {
    const nvJitLinkResult result = ptx_inputs_.empty() ? compile_lto(handle_, ptx) : compile_lto_for_linking(ptx);
    if (result != NVJITLINK_SUCCESS) return result;
  }
  if (ptx.empty() || !ptx_inputs_.empty()) {
    std::vector<jit::Image> inputs = ptx_inputs_;
    if (!ptx.empty()) inputs.push_back(jit::Image::from_bytes(fatbin::wrap_ptx(ptx), "the LTO-IR", architecture_));
    ptx = jit::compiler().linked_ptx(jit::Image::link(inputs));
  }
  cubin_ = fatbin::wrap_ptx(ptx);
  return NVJITLINK_SUCCESS;
}

void Link::log_error(std::string_view message) { errors_.append("cuvee: ").append(message).append("\n"); }

std::string Link::error_log_of(nvJitLinkHandle handle) const {
  std::size_t size = 0;
  if (CUVEE_ORIGINAL(library_, nvJitLinkGetErrorLogSize)(handle, &size) != NVJITLINK_SUCCESS || size == 0) return {};
  std::string log(size + 1, '\0');
  CUVEE_ORIGINAL(library_, nvJitLinkGetErrorLog)(handle, log.data());
  return log.substr(0, log.find('\0'));
}

std::string Link::error_log() const {
  const std::string log = error_log_of(handle_) + errors_;
  return log.empty() ? log : log + '\0';
}

}  // namespace cuvee::nvjitlink
