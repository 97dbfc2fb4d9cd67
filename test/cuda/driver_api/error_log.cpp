#include <algorithm>
#include <cstring>

#include "harness.h"

namespace {

constexpr std::size_t kWholeLog = 25600;

// NVIDIA's driver logs only some failures, and this is one of them.
void fail() {
  CUdevice device = 0;
  CHECK_STATUS(cuDeviceGet(&device, -7), CUDA_ERROR_INVALID_DEVICE);
}

std::string dump(CUlogIterator* iterator, std::size_t size = kWholeLog) {
  std::string text(size, 'x');
  CHECK_OK(cuLogsDumpToMemory(iterator, text.data(), &size, 0));
  CHECK(std::strlen(text.c_str()) == size);
  return text.substr(0, size);
}

}  // namespace

TEST("error-log", "the log has what failed since an iterator, which moves on") {
  CUlogIterator iterator = 0;
  fail();
  CHECK_OK(cuLogsCurrent(&iterator, 0));
  CHECK(dump(&iterator).empty());
  fail();
  CUlogIterator before = iterator;
  const std::string line = dump(&iterator);
  CHECK(line.find("-7") != std::string::npos && line.ends_with('\n'));
  CHECK(dump(&iterator).empty() && dump(nullptr).size() > line.size());
  CHECK_OK(cuLogsDumpToFile(&before, "errors.log", 0));
  CHECK(contents_of("errors.log") == line && before == iterator);
  CHECK_STATUS(cuLogsCurrent(&iterator, 1), CUDA_ERROR_INVALID_VALUE);
}

TEST("error-log", "what does not fit is left out, oldest first, with a note") {
  CUlogIterator start = 0;
  CHECK_OK(cuLogsCurrent(&start, 0));
  for (int count = 0; count < 500; ++count) fail();
  CUlogIterator iterator = start;
  const std::string all = dump(&iterator), some = dump(&(iterator = start), 400);
  CHECK(std::ranges::count(all, '\n') <= 101 && all.find("-7") > all.find('\n'));
  CHECK(some.find("-7") > some.find('\n') && all.ends_with(some.substr(some.find('\n'))));
  char tiny[4];
  std::size_t size = sizeof tiny;
  CHECK_STATUS(cuLogsDumpToMemory(nullptr, tiny, &size, 0), CUDA_ERROR_INVALID_VALUE);
  CHECK(size == 0);
}

TEST("error-log", "a callback hears of failures until it is removed") {
  std::string heard;
  const auto listen = [](void* text, CUlogLevel level, char* message, size_t length) {
    if (level == CU_LOG_LEVEL_ERROR) static_cast<std::string*>(text)->append(message, length);
  };
  CUlogsCallbackHandle handle = nullptr;
  REQUIRE_OK(cuLogsRegisterCallback(listen, &heard, &handle));
  fail();
  CHECK(heard.find("-7") != std::string::npos);
  CHECK_OK(cuLogsUnregisterCallback(handle));
  heard.clear();
  fail();
  CHECK(heard.empty());
  CHECK_STATUS(cuLogsUnregisterCallback(handle), CUDA_ERROR_INVALID_VALUE);
}

TEST("bad-images", "the error log says why an image was refused") {
  CUmodule module = nullptr;
  CHECK_STATUS(cuModuleLoadData(&module, ".version 7.0\n.target sm_70\n.address_size 64\n.entry k() { frobnicate; }"),
               CUDA_ERROR_INVALID_PTX);
  CHECK(dump(nullptr).find("frobnicate") != std::string::npos);
}
