// On a chip without dot products, one of four bytes takes four multiplications that pick their own bytes, and two sums.
// LLVM finds those too if it is given shifts and masks, but takes minutes over the thousands in a matrix kernel.
//
// Assumes that the chip is a Vega or an RDNA1, and that no product clamps. Guarantees that no llvm.amdgcn.sudot4 is
// left.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>

#include "amdgpu-codegen/late_passes.h"
#include "support/format.h"

namespace cuvee::codegen {
namespace {

using llvm::Value;
using namespace llvm::PatternMatch;

// $0 is the result, $1 to $3 are spare, $4 and $5 are the factors, and $6 is the sum so far.
llvm::InlineAsm* dot_product(llvm::Type* word, bool a_signed, bool b_signed) {
  std::string text;
  for (unsigned byte = 0; byte < 4; ++byte) {
    text += cuvee::format(
        "v_mul_i32_i24_sdwa ${0}, {1}, {2} dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_{0} src1_sel:BYTE_{0}\n\t",
        byte, a_signed ? "sext($4)" : "$4", b_signed ? "sext($5)" : "$5");
  }
  text += "v_add3_u32 $0, $0, $1, $6\n\tv_add3_u32 $0, $0, $2, $3";
  auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word, word), {word, word, word}, false);
  return llvm::InlineAsm::get(type, text, "=&v,=&v,=&v,=&v,v,v,v", /*hasSideEffects=*/false);
}

}  // namespace

void emulate_dot_products(llvm::Function& function) {
  for (llvm::Instruction& dot : llvm::make_early_inc_range(llvm::instructions(function))) {
    Value *a = nullptr, *b = nullptr, *sum = nullptr;
    std::uint64_t a_signed = 0, b_signed = 0;
    if (!match(&dot,
               m_Intrinsic<llvm::Intrinsic::amdgcn_sudot4>(m_ConstantInt(a_signed), m_Value(a), m_ConstantInt(b_signed),
                                                           m_Value(b), m_Value(sum), m_Zero()))) {
      continue;
    }
    llvm::IRBuilder<> builder(&dot);
    llvm::CallInst* call = builder.CreateCall(dot_product(dot.getType(), a_signed != 0, b_signed != 0), {a, b, sum});
    call->setDoesNotAccessMemory();
    call->setDoesNotThrow();
    call->addFnAttr(llvm::Attribute::WillReturn);
    dot.replaceAllUsesWith(builder.CreateExtractValue(call, 0));
    dot.eraseFromParent();
  }
}

}  // namespace cuvee::codegen
