// /// app
// conda = ["libcudnn=9.20.0", "libcudnn-dev=9.20.0", "cuda-version=13.0"]
// nvcc = ["-lcudnn"]
// kernels = ["softmax", "pooling", "conv"]
// ///
//
// A few of cuDNN's layers, through its older interface, against loops on the host.

#include <cudnn.h>

#include "support/cases.h"

namespace {

using check::DeviceArray;
using check::random_values;

constexpr int kImages = 2, kChannels = 8, kSide = 10, kPixels = kSide * kSide, kAll = kImages * kChannels * kPixels;
constexpr float kOne = 1, kZero = 0;

cudnnHandle_t dnn() {
  static cudnnHandle_t handle = nullptr;
  if (handle == nullptr) REQUIRE_OK(cudnnCreate(&handle));
  return handle;
}

cudnnTensorDescriptor_t images(int side) {
  cudnnTensorDescriptor_t tensor = nullptr;
  CHECK_OK(cudnnCreateTensorDescriptor(&tensor));
  CHECK_OK(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, kImages, kChannels, side, side));
  return tensor;
}

// Calls `element(image, channel, y, x)` for each.
template <class Element>
std::vector<float> tabulate(int side, const Element& element) {
  std::vector<float> values(kImages * kChannels * side * side);
  for (int index = 0; float& value : values) {
    const int plane = index / (side * side);
    value = element(plane / kChannels, plane % kChannels, index / side % side, index % side);
    ++index;
  }
  return values;
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  const auto in = random_values<float>(kAll, -1, 1);
  const auto at = [&](int image, int channel, int y, int x) {
    return in[(image * kChannels + channel) * kPixels + y * kSide + x];
  };
  const DeviceArray<float> input(in);

  cases::run("softmax", [&] {
    const DeviceArray<float> out(kAll);
    CHECK_OK(cudnnSoftmaxForward(dnn(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne, images(kSide), input,
                                 &kZero, images(kSide), out));
    const auto expected = tabulate(kSide, [&](int image, int channel, int y, int x) {
      double sum = 0;
      for (int other = 0; other < kChannels; ++other) sum += std::exp(at(image, other, y, x));
      return std::exp(at(image, channel, y, x)) / sum;
    });
    CHECK(check::same(out.read(), expected, 1e-6));
  });

  cases::run("pooling", [&] {
    const DeviceArray<float> out(kAll / 4);
    cudnnPoolingDescriptor_t pooling = nullptr;
    CHECK_OK(cudnnCreatePoolingDescriptor(&pooling));
    CHECK_OK(cudnnSetPooling2dDescriptor(pooling, CUDNN_POOLING_MAX, CUDNN_NOT_PROPAGATE_NAN, 2, 2, 0, 0, 2, 2));
    CHECK_OK(cudnnPoolingForward(dnn(), pooling, &kOne, images(kSide), input, &kZero, images(kSide / 2), out));
    const auto expected = tabulate(kSide / 2, [&](int image, int channel, int y, int x) {
      const auto pixel = [&](int down, int across) { return at(image, channel, 2 * y + down, 2 * x + across); };
      return std::max({pixel(0, 0), pixel(0, 1), pixel(1, 0), pixel(1, 1)});
    });
    CHECK(check::same(out.read(), expected));
  });

  // With the algorithm that the library likes best.
  cases::run("convolution", [&] {
    constexpr int kOutSide = kSide - 2;
    const auto weights = random_values<float>(kChannels * kChannels * 9, -1, 1);
    const auto expected = tabulate(kOutSide, [&](int image, int channel, int y, int x) {
      double sum = 0;
      for (int tap = 0; tap < kChannels * 9; ++tap) {
        sum += weights[channel * kChannels * 9 + tap] * at(image, tap / 9, y + tap / 3 % 3, x + tap % 3);
      }
      return sum;
    });
    cudnnFilterDescriptor_t filter = nullptr;
    CHECK_OK(cudnnCreateFilterDescriptor(&filter));
    CHECK_OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, kChannels, kChannels, 3, 3));
    cudnnConvolutionDescriptor_t convolution = nullptr;
    CHECK_OK(cudnnCreateConvolutionDescriptor(&convolution));
    CHECK_OK(cudnnSetConvolution2dDescriptor(convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    cudnnConvolutionFwdAlgoPerf_t best{};
    int found = 0;
    CHECK_OK(cudnnGetConvolutionForwardAlgorithm_v7(dnn(), images(kSide), filter, convolution, images(kOutSide), 1,
                                                    &found, &best));
    const DeviceArray<float> device_weights(weights), out(expected.size());
    const DeviceArray<char> workspace(best.memory + 1);
    CHECK_OK(cudnnConvolutionForward(dnn(), &kOne, images(kSide), input, filter, device_weights, convolution, best.algo,
                                     workspace, best.memory, &kZero, images(kOutSide), out));
    CHECK(check::same(out.read(), expected, 2e-2));  // it may use TF32
  });
  return check::summary();
}
