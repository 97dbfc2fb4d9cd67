#include "ptx-to-llvm/special_registers.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/MDBuilder.h>

#include <numeric>

#include "ptx-to-llvm/launch_bounds.h"
#include "ptx-to-llvm/unit.h"
#include "support/format.h"
#include "support/gpu_clock.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

// Offsets among the hidden arguments of code object v5, and in the dispatch packet.
constexpr unsigned kBlockCounts = 0;
constexpr unsigned kBlockSizes = 12;
constexpr unsigned kGridSyncWorkspace = 88;
constexpr unsigned kPacketPrivateSegmentSize = 24;
constexpr unsigned kPacketGroupSegmentSize = 28;

// RDNA's cycle counter wraps after 20 bits, which breaks loops that wait for a number of cycles. The constant clock is
// wide enough, and is scaled to a nominal 2 GHz.
constexpr unsigned kCycleMhz = 2000;
constexpr unsigned kNanosecondMhz = 1000;

// Cooperative groups keep their state for tiles of several warps at %reserved_smem_offset_1.
constexpr unsigned kReservedSharedSize = 512;
constexpr unsigned kReservedSharedOffsets[] = {0, 64};

constexpr unsigned kMaxWarpIds = 64;

Value* call(Builder& b, Intrinsic::ID id) { return b.CreateIntrinsic(id, {}); }

llvm::LoadInst* load_constant(Builder& b, Value* base, unsigned offset, unsigned bits) {
  llvm::LoadInst* value = b.CreateLoad(b.getIntNTy(bits), b.CreateConstInBoundsGEP1_32(b.getInt8Ty(), base, offset));
  value->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(b.getContext(), {}));
  return value;
}

Value* thread_index(Builder& b, unsigned axis) {
  constexpr Intrinsic::ID kIds[] = {Intrinsic::amdgcn_workitem_id_x, Intrinsic::amdgcn_workitem_id_y,
                                    Intrinsic::amdgcn_workitem_id_z};
  const std::optional<BlockSize> block = known_block(*b.GetInsertBlock()->getModule());
  if (block && (*block)[axis] <= 1) return b.getInt32(0);
  llvm::CallInst* index = b.CreateIntrinsic(kIds[axis], {});
  if (block) index->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, (*block)[axis])});
  return index;
}

Value* block_index(Builder& b, unsigned axis) {
  constexpr Intrinsic::ID kIds[] = {Intrinsic::amdgcn_workgroup_id_x, Intrinsic::amdgcn_workgroup_id_y,
                                    Intrinsic::amdgcn_workgroup_id_z};
  llvm::CallInst* index = b.CreateIntrinsic(kIds[axis], {});
  index->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, most_blocks(*index->getModule(), axis))});
  return index;
}

Value* block_count(Builder& b, unsigned axis) {
  llvm::LoadInst* count = load_constant(b, hidden_arguments(b), kBlockCounts + 4 * axis, 32);
  const llvm::APInt most(32, most_blocks(*count->getModule(), axis));
  count->setMetadata(llvm::LLVMContext::MD_range, llvm::MDBuilder(b.getContext()).createRange({32, 1}, most + 1));
  return count;
}

Value* block_size(Builder& b, unsigned axis) {
  if (const auto block = known_block(*b.GetInsertBlock()->getModule())) return b.getInt32((*block)[axis]);
  return b.CreateZExt(load_constant(b, hidden_arguments(b), kBlockSizes + 2 * axis, 16), b.getInt32Ty());
}

Value* warp_index(Builder& b) {
  Value* row = b.CreateAdd(b.CreateMul(thread_index(b, 2), block_size(b, 1)), thread_index(b, 1));
  return b.CreateUDiv(b.CreateAdd(b.CreateMul(row, block_size(b, 0)), thread_index(b, 0)), b.getInt32(Warp::kSize));
}

// The fields of hardware registers that say where a wave runs, from the innermost.
struct Field {
  unsigned hardware_register, offset, bits;
};

llvm::SmallVector<Field> processor_fields(const GpuTarget& target) {
  constexpr unsigned kHwId = 4, kXccId = 20, kHwId1 = 23;
  // The workgroup processor or compute unit, its shader array, and its shader engine.
  if (target.is_rdna()) return {{kHwId1, 10, 4}, {kHwId1, 16, 1}, {kHwId1, 18, 3}};
  if (target.matrix_unit != MatrixUnit::cdna3_mfma) return {{kHwId, 8, 8}};
  // CDNA3 has one array in each of four engines, on each of eight dies.
  return {{kHwId, 8, 4}, {kHwId, 13, 2}, {kXccId, 0, 3}};
}

Value* processor_id(Builder& b, const GpuTarget& target) {
  Value* id = b.getInt32(0);
  const llvm::SmallVector<Field> fields = processor_fields(target);
  for (const auto [hardware_register, offset, bits] : llvm::reverse(fields)) {
    Value* place = b.getInt32(hardware_register | offset << 6 | (bits - 1) << 11);
    id = b.CreateOr(b.CreateShl(id, bits), b.CreateIntrinsic(Intrinsic::amdgcn_s_getreg, {}, {place}));
  }
  return id;
}

unsigned processor_ids(const GpuTarget& target) {
  unsigned count = 1;
  for (const Field& field : processor_fields(target)) count <<= field.bits;
  return count;
}

Value* clock_at(Lowering& op, unsigned mhz) {
  Builder& b = op.builder();
  const unsigned own = steady_clock_mhz(op.target()), common = std::gcd(mhz, own);
  Value* scaled = b.CreateMul(call(b, Intrinsic::readsteadycounter), b.getInt64(mhz / common));
  return own == common ? scaled : b.CreateUDiv(scaled, b.getInt64(own / common));
}

// `bits` shifted up by the lane's number.
Value* lane_mask(Lowering& op, int bits) {
  return op.builder().CreateShl(op.builder().getInt32(bits), op.warp().lane_id());
}

Value* reserved_shared(Lowering& op, unsigned offset) {
  Value* base = op.to_integer(own_shared(op.unit().ir(), "cuvee.reserved_shared", kReservedSharedSize, 16));
  return op.builder().CreateAdd(base, op.builder().getInt32(offset));
}

Value* total_shared_size(Builder& b) {
  return load_constant(b, call(b, Intrinsic::amdgcn_dispatch_ptr), kPacketGroupSegmentSize, 32);
}

}  // namespace

Value* hidden_arguments(Builder& builder) { return call(builder, Intrinsic::amdgcn_implicitarg_ptr); }

Value* scratch_size(Builder& b) {
  return load_constant(b, call(b, Intrinsic::amdgcn_dispatch_ptr), kPacketPrivateSegmentSize, 32);
}

Value* threads_in_block(Builder& b) {
  Value* threads = block_size(b, 0);
  for (const unsigned axis : {1, 2}) threads = b.CreateMul(threads, block_size(b, axis));
  return threads;
}

Value* read_special_register(Lowering& op, const ptx::Operand& operand) {
  using enum ptx::Special;
  Builder& b = op.builder();
  const unsigned index = operand.index;
  const bool has_axis = index < 3;  // .w reads as zero
  Value* const zero = b.getInt32(0);
  switch (operand.special) {
    case tid: return has_axis ? thread_index(b, index) : zero;
    case ntid: return has_axis ? block_size(b, index) : zero;
    // Every cluster is one block.
    case ctaid:
    case clusterid: return has_axis ? block_index(b, index) : zero;
    case nctaid:
    case nclusterid: return has_axis ? block_count(b, index) : zero;
    case is_explicit_cluster:
    case cluster_ctaid:
    case cluster_ctarank: return zero;
    case cluster_nctaid:
    case cluster_nctarank: return b.getInt32(has_axis ? 1 : 0);

    case laneid: return op.warp().lane_id();
    case lanemask_eq: return lane_mask(op, 1);
    case lanemask_ge: return lane_mask(op, -1);
    case lanemask_gt: return lane_mask(op, -2);
    case lanemask_lt: return b.CreateNot(lane_mask(op, -1));
    case lanemask_le: return b.CreateNot(lane_mask(op, -2));
    case warpid: return warp_index(b);
    case nwarpid: return b.getInt32(kMaxWarpIds);
    case smid: return processor_id(b, op.target());
    case nsmid: return b.getInt32(processor_ids(op.target()));
    case gridid: return call(b, Intrinsic::amdgcn_dispatch_id);

    case clock:
    case clock64: return clock_at(op, kCycleMhz);
    case clock_hi: return b.CreateLShr(clock_at(op, kCycleMhz), 32);
    case globaltimer:
    case globaltimer_lo: return clock_at(op, kNanosecondMhz);
    case globaltimer_hi: return b.CreateLShr(clock_at(op, kNanosecondMhz), 32);

    // 1 and 2 are the high and low half of a cooperative launch's workspace. No launch sets the others.
    case envreg:
      if (index != 1 && index != 2) return zero;
      return load_constant(b, hidden_arguments(b), kGridSyncWorkspace + (index == 1 ? 4 : 0), 32);

    case reserved_smem_offset_begin: return reserved_shared(op, 0);
    case reserved_smem_offset_: return reserved_shared(op, kReservedSharedOffsets[index]);
    case reserved_smem_offset_end: return reserved_shared(op, kReservedSharedSize);
    case reserved_smem_offset_cap: return b.getInt32(kReservedSharedSize);
    case total_smem_size:
    case aggr_smem_size: return total_shared_size(b);
    case dynamic_smem_size: {
      Value* total = total_shared_size(b);
      return b.CreateSub(total, op.to_integer(op.unit().dynamic_shared(1)));
    }
    default: op.refuse(cuvee::format("cuvee does not implement %{}", ptx::name_of(operand.special)));
  }
}

}  // namespace cuvee::translate
