# Everything that building, testing and linting cuvee needs. `./dev` makes this environment, and adds cuda-nvml-dev.
name: cuvee
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - clangxx=22
  - gxx_linux-64=14
  - meson
  - ninja
  - pkg-config
  - ccache
  - patchelf
  - python
  - tqdm
  # Libraries
  - llvmdev=22
  - lld=22
  - rocr-runtime=6.3.3
  - elfutils
  - spdlog
  - zstd
  - zlib
  - lz4-c
  - xxhash
  - cli11
  - nlohmann_json
  - cuda-driver-dev
  - cuda-nvrtc-dev
  - libnvjitlink-dev=13.0
  - libcublas-dev
  # Tests and examples
  - catch2
  - libpng
  - cuda-version=13.0
  - cuda-nvcc=13.0
  - cuda-cuobjdump
  - cuda-cudart-dev
  - libcurand-dev
  # Benchmarks
  - rocm-device-libs=6.4.3
  - matplotlib-base
  # Lint
  - clang-tools=22
  - ruff
  - mypy
  - types-tqdm
