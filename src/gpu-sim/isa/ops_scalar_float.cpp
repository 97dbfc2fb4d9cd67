// Floating-point arithmetic on scalar registers, from RDNA3.5 on. It gives what the vector ALU gives.

#include <string>

#include "gpu-sim/isa/semantics.h"

namespace cuvee::sim::isa {
namespace {

Opcode uniform(Opcode opcode, InstructionClass category = InstructionClass::salu) {
  opcode.execute = execute_uniform;
  opcode.category = category;
  return opcode;
}

}  // namespace

void add_scalar_float_opcodes(OpcodeTable& table) {
  const auto add = [&](const std::string& name) { table.add("s_" + name, uniform(*table.find("v_" + name))); };
  for (const std::string type : {"_f16", "_f32"}) {
    for (const char* name : {"add", "sub", "mul", "fmac", "fmaak", "fmamk", "min", "max", "min_num", "max_num",
                             "minimum", "maximum", "ceil", "floor", "trunc", "rndne"}) {
      add(name + type);
    }
    for (const char* condition :
         {"lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt"}) {
      add(std::string("cmp_") + condition + type);
    }
    for (const char* name : {"exp", "log", "rcp", "rsq", "sqrt"}) {
      table.add("v_s_*", uniform(*table.find("v_" + (name + type)), InstructionClass::valu), name + type);
    }
  }
  for (const char* name : {"f32_i32", "f32_u32", "i32_f32", "u32_f32", "f16_f32", "f32_f16", "pk_rtz_f16_f32"}) {
    add(std::string("cvt_") + name);
  }
  table.add("s_cvt_hi_f32_f16", uniform(vector_op([](HalfPair a, Mode mode) -> float {
              return mode.has(Mode::kOtherDenormalsIn) ? a.high() : flushed(a.high());
            })));
}

}  // namespace cuvee::sim::isa
