// /// app
// conda_alone = ["libcurand=10.4.0", "libcurand-dev=10.4.0"]
// package = "libcurand"
// nvcc = ["-lcurand"]
// kernels = ["XORWOW", "MRG32k3a", "Mtgp32", "MT19937", "Philox", "gen_quasiI", "gen_quasi_scrambled"]
// ///
//
// Each of cuRAND's generators on the GPU against the same generator on the host.

#include <curand.h>

#include <numbers>

#include "support/cases.h"

namespace {

constexpr std::size_t kCount = 6000;  // more than one round of a generator's threads

struct Kind {
  const char* name;
  curandRngType_t type;
  bool has_offset = true;
};

constexpr Kind kKinds[] = {
    {"xorwow", CURAND_RNG_PSEUDO_XORWOW},
    {"mrg32k3a", CURAND_RNG_PSEUDO_MRG32K3A},
    {"mtgp32", CURAND_RNG_PSEUDO_MTGP32, false},
    {"mt19937", CURAND_RNG_PSEUDO_MT19937, false},
    {"philox", CURAND_RNG_PSEUDO_PHILOX4_32_10},
    {"sobol32", CURAND_RNG_QUASI_SOBOL32},
    {"scrambled_sobol32", CURAND_RNG_QUASI_SCRAMBLED_SOBOL32},
    {"sobol64", CURAND_RNG_QUASI_SOBOL64},
    {"scrambled_sobol64", CURAND_RNG_QUASI_SCRAMBLED_SOBOL64},
};

// MTGP32's host generator rounds its normal doubles to single precision, and the GPU's does not. So these come from the
// host's bits, by the formula in curand_normal_static.h: the point with that fraction of the distribution below it.
curandStatus_t normal_from_bits(curandGenerator_t host, double* values, std::size_t count, double mean,
                                double deviation) {
  std::vector<unsigned> bits(count);
  const curandStatus_t status = curandGenerate(host, bits.data(), count);
  std::ranges::transform(bits, values, [&](unsigned word) {
    const double fraction = std::ldexp(std::min(word, ~word) + 0.5, -32);
    double low = 0, high = 8;
    for (int step = 0; step < 60; ++step) {
      const double middle = (low + high) / 2;
      (std::erfc(middle / std::numbers::sqrt2) / 2 > fraction ? low : high) = middle;
    }
    return mean + deviation * (word < ~word ? -low : low);
  });
  return status;
}

// Each comparison goes on where the last one stopped, so it also checks the state that the kernels leave.
class Pair {
 public:
  explicit Pair(const Kind& kind) : kind_(kind) {}
  Pair(const Pair&) = delete;
  ~Pair() {
    if (device_ != nullptr) curandDestroyGenerator(device_);
    if (host_ != nullptr) curandDestroyGenerator(host_);
  }

  template <class T, class... Parameters>
  void compare(const char* distribution, double tolerance,
               curandStatus_t (*generate)(curandGenerator_t, T*, std::size_t, Parameters...),
               std::type_identity_t<Parameters>... parameters) {
    cases::run(std::string(kind_.name) + "_" + distribution, [&] {
      if (device_ == nullptr) create();
      const check::DeviceArray<T> actual(kCount);
      std::vector<T> expected(kCount);
      CHECK_OK(generate(device_, actual, kCount, parameters...));
      auto on_host = generate;
      if constexpr (std::is_same_v<decltype(generate), decltype(&normal_from_bits)>) {
        if (kind_.type == CURAND_RNG_PSEUDO_MTGP32 && generate == curandGenerateNormalDouble)
          on_host = normal_from_bits;
      }
      CHECK_OK(on_host(host_, expected.data(), kCount, parameters...));
      CHECK(check::same(actual.read(), expected, tolerance));
    });
  }

 private:
  void create() {
    REQUIRE_OK(curandCreateGenerator(&device_, kind_.type));
    REQUIRE_OK(curandCreateGeneratorHost(&host_, kind_.type));
    for (curandGenerator_t generator : {device_, host_}) {
      if (kind_.type >= CURAND_RNG_QUASI_DEFAULT) {
        CHECK_OK(curandSetQuasiRandomGeneratorDimensions(generator, 3));
      } else {
        CHECK_OK(curandSetPseudoRandomGeneratorSeed(generator, 0x123456789abc));
      }
      if (kind_.has_offset) CHECK_OK(curandSetGeneratorOffset(generator, 1000));
    }
  }

  Kind kind_;
  curandGenerator_t device_ = nullptr, host_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  for (const Kind& kind : kKinds) {
    Pair pair(kind);
    if (kind.type >= CURAND_RNG_QUASI_SOBOL64) {
      pair.compare("bits", 0, curandGenerateLongLong);
    } else {
      pair.compare("bits", 0, curandGenerate);
    }
    // The GPU fuses the scaling's multiply and add, and has its own logarithm and sine.
    pair.compare("uniform", 1.2e-7, curandGenerateUniform);
    pair.compare("uniform_double", 2.3e-16, curandGenerateUniformDouble);
    pair.compare("normal", 1e-4, curandGenerateNormal, 1, 2);
    pair.compare("normal_double", 1e-12, curandGenerateNormalDouble, 1, 2);
    pair.compare("log_normal", 1e-4, curandGenerateLogNormal, 0, 0.5);
    pair.compare("poisson", 0, curandGeneratePoisson, 12.5);
  }
  return check::summary();
}
