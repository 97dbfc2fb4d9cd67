// printf and assert on the device, judged by the host's C library.

#include <unistd.h>

#undef NDEBUG
#include <algorithm>
#include <cassert>
#include <sstream>
#include <string>

#include "check.h"

namespace {

// What `action` writes to the stream.
template <class Action>
std::string capture(std::FILE* stream, Action action) {
  std::FILE* file = std::tmpfile();
  std::fflush(stream);
  const int saved = dup(fileno(stream));
  dup2(fileno(file), fileno(stream));
  action();
  std::fflush(stream);
  dup2(saved, fileno(stream));
  close(saved);
  std::fseek(file, 0, SEEK_SET);
  std::string text;
  for (int letter; (letter = std::fgetc(file)) != EOF;) text += static_cast<char>(letter);
  std::fclose(file);
  return text;
}

__host__ __device__ void print_everything(int number, const char* text) {
  printf("no arguments, 100%%\n");
  printf("%d %5i|%-5u|%#x %X %o %c %hd %+d\n", -number, number, number, number, number, number, 'A' + number % 26,
         static_cast<short>(-number), number);
  printf("%d %lld %c %llu %lx\n", 1, -(1LL << 40) * number, 'x', ~0ULL, 0xabcdef012345UL);
  printf("%f %d %.3e %g %10.4f %a %G\n", number / 7.0, 2, number * 1e20, 0.5F, -1.0 / 3, 1.5, 1e-10);
  printf("%s|%12s|%-8.3s|%s|\n", text, "literal", "truncated", "");
  printf("%*d|%p\n", 6, number, reinterpret_cast<void*>(0x1234));
}

__global__ void print_once(int number) {
  __shared__ char text[9];
  for (int index = 0; index < 8; ++index) text[index] = static_cast<char>('a' + index);
  text[8] = '\0';
  print_everything(number, text);
}

__global__ void print_thread(int* arguments) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  arguments[thread] = thread % 3 == 0 ? printf("%04d %s\n", thread, "third") : printf("%04d\n", thread);
}

__global__ void fail_in_one_thread(int wrong) { assert(threadIdx.x + 100 * blockIdx.y != wrong); }

void every_conversion_prints_as_on_the_host() {
  const std::string printed = capture(stdout, [] {
    print_once<<<1, 1>>>(42);
    cudaDeviceSynchronize();
  });
  const std::string expected = capture(stdout, [] { print_everything(42, "abcdefgh"); });
  if (!CHECK(printed == expected)) std::printf("%s-- expected --\n%s", printed.c_str(), expected.c_str());
}

void each_thread_prints_its_whole_line() {
  constexpr int kThreads = 3 * 50;
  check::DeviceArray<int> arguments(kThreads);
  std::istringstream printed(capture(stdout, [&] {
    print_thread<<<3, 50>>>(arguments);
    cudaDeviceSynchronize();
  }));
  std::vector<std::string> lines, expected;
  std::vector<int> expected_arguments;
  for (std::string line; std::getline(printed, line);) lines.push_back(line);
  std::sort(lines.begin(), lines.end());
  for (int thread = 0; thread < kThreads; ++thread) {
    expected.push_back(std::to_string(10000 + thread).substr(1) + (thread % 3 == 0 ? " third" : ""));
    expected_arguments.push_back(thread % 3 == 0 ? 2 : 1);
  }
  CHECK(lines == expected);
  CHECK(check::same(arguments.read(), expected_arguments));
}

void a_failed_assertion_names_its_thread() {
  fail_in_one_thread<<<dim3(1, 2), 40>>>(99);
  CHECK_OK(cudaDeviceSynchronize());
  cudaError_t status = cudaSuccess;
  const std::string message = capture(stderr, [&] {
    fail_in_one_thread<<<dim3(1, 2), 40>>>(137);
    status = cudaDeviceSynchronize();
  });
  CHECK_STATUS(status, cudaErrorAssert);
  CHECK(message.find("printing.cu:") != std::string::npos);
  CHECK(message.find("block: [0,1,0], thread: [37,0,0] Assertion `threadIdx.x + 100 * blockIdx.y != wrong` failed.") !=
        std::string::npos);
}

}  // namespace

int main() {
  every_conversion_prints_as_on_the_host();
  each_thread_prints_its_whole_line();
  a_failed_assertion_names_its_thread();
  return check::summary();
}
