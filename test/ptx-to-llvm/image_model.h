// Textures and surfaces on the host, by the PTX manual and the programming guide's appendix on texture fetching.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

namespace cuvee::test {

enum class Number { unsigned_int, signed_int, real, unsigned_fraction, signed_fraction };

struct PictureFormat {
  CUarray_format format;
  Number number;
  unsigned channel_bytes, channels;
};

using Channels = std::array<double, 4>;
using Point = std::array<double, 3>;
using Index = std::array<int, 3>;

struct Picture {
  struct Level {
    Index size;  // layers and faces count as depth
    std::vector<std::uint8_t> bytes;
  };

  // With random texels. Real ones lie between -1 and 1.
  Picture(PictureFormat format, const CUDA_ARRAY3D_DESCRIPTOR& shape, unsigned level_count, std::mt19937& random);

  bool layered() const { return (shape.Flags & CUDA_ARRAY3D_LAYERED) != 0; }
  bool cube() const { return (shape.Flags & CUDA_ARRAY3D_CUBEMAP) != 0; }
  int axes() const { return shape.Height == 0 ? 1 : shape.Depth == 0 || layered() || cube() ? 2 : 3; }
  int layers() const { return layered() ? static_cast<int>(shape.Depth) / (cube() ? 6 : 1) : 0; }
  int texel_bytes() const { return static_cast<int>(format.channel_bytes * format.channels); }

  // The first of a row's bytes.
  std::size_t row(int level, int y, int z) const;
  Channels texel(int level, Index at) const;
  // sust.p of one channel.
  void store(std::size_t texel_offset, unsigned channel, std::uint32_t word);

  Channels fetch(Index at, unsigned layer, int level) const;
  Channels sample(Point at, unsigned layer, Index offset, double detail) const;
  double detail(Point at, Point along_x, Point along_y) const;
  // Nothing for the texel that a seamless cube lacks at its corner.
  std::array<std::optional<Channels>, 4> gather(Point at, unsigned layer, Index offset) const;

  PictureFormat format;
  CUDA_ARRAY3D_DESCRIPTOR shape;
  std::vector<Level> levels;
  std::optional<CUDA_TEXTURE_DESC> sampler;  // a surface has none

 private:
  struct Corner {
    double weight;
    std::optional<Channels> texel;
  };
  std::vector<Corner> footprint(int level, Point at, unsigned layer, Index offset, bool linear) const;
  std::optional<Channels> addressed(int level, Index at) const;
  int slice(unsigned layer) const;
};

// A picture as a texture or surface object of the current context.
class PictureObject {
 public:
  explicit PictureObject(const Picture& picture);
  PictureObject(const PictureObject&) = delete;
  ~PictureObject();

  std::uint64_t handle() const { return handle_; }
  // The first level's bytes, as they are now.
  std::vector<std::uint8_t> read() const;

 private:
  const Picture& picture_;
  CUmipmappedArray levels_ = nullptr;
  CUarray array_ = nullptr;
  unsigned long long handle_ = 0;
};

}  // namespace cuvee::test
