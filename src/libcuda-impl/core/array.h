#pragma once

#include <vector>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/texel_format.h"
#include "libcuda-impl/core/transfer.h"

namespace cuvee::driver {

// Device memory with rows and slices back to back. Layers and the faces of a cube are slices.
class Array : public Handled<Array, CUarray> {
 public:
  // A level or a plane lies in the memory of its whole, which alone may destroy it.
  enum class Role { whole, level, plane };

  // It lasts until destroy(), or until its context ends.
  static std::shared_ptr<Array> create(const std::shared_ptr<Context>& context, const CUDA_ARRAY3D_DESCRIPTOR& shape);
  Array(const CUDA_ARRAY3D_DESCRIPTOR& shape, Role role);
  void destroy();

  const CUDA_ARRAY3D_DESCRIPTOR& shape() const { return shape_; }
  const TexelFormat& format() const { return format_; }
  bool is_whole() const { return role_ == Role::whole; }
  bool is_level() const { return role_ == Role::level; }
  bool is_cube() const { return (shape_.Flags & CUDA_ARRAY3D_CUBEMAP) != 0; }
  unsigned layers() const;
  const Allocation& memory() const { return *memory_; }

  // Of an array with a planar format, which has no texels but theirs.
  const std::vector<std::shared_ptr<Array>>& planes() const { return planes_; }

  abi::ImageLevel layout() const;
  // Each throws unless all the bytes are inside.
  Region box(std::size_t x_bytes, std::size_t y, std::size_t z, const Extent& extent) const;
  Region range(std::size_t offset, std::size_t size) const;

 private:
  friend class MipmappedArray;

  // Gives the arrays one allocation, and their handles.
  static AllocationPtr place(const std::shared_ptr<Context>& context, std::span<const std::shared_ptr<Array>> arrays);
  Extent extent() const;
  std::size_t size() const;
  std::uint64_t address() const;

  CUDA_ARRAY3D_DESCRIPTOR shape_;
  TexelFormat format_;
  Role role_;
  AllocationPtr memory_;
  std::size_t offset_ = 0;
  std::vector<std::shared_ptr<Array>> planes_;
};

class MipmappedArray : public Handled<MipmappedArray, CUmipmappedArray> {
 public:
  static std::shared_ptr<MipmappedArray> create(const std::shared_ptr<Context>& context, CUDA_ARRAY3D_DESCRIPTOR shape,
                                                unsigned levels);
  void destroy();

  const std::vector<std::shared_ptr<Array>>& levels() const { return levels_; }
  const Allocation& memory() const { return levels_.front()->memory(); }

 private:
  std::vector<std::shared_ptr<Array>> levels_;
};

}  // namespace cuvee::driver
