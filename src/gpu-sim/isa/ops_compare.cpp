// Vector comparisons. One function per type serves all conditions: each is a set of the four possible outcomes.

#include <span>
#include <string>

#include "gpu-sim/isa/semantics.h"

namespace cuvee::sim::isa {
namespace {

enum Outcome : u8 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

// Indexed by the set of outcomes. RDNA2 writes "tru" for "t".
constexpr std::string_view kFloatConditions[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                                 "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"};
constexpr std::string_view kIntegerConditions[] = {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};

void add_condition(OpcodeTable& table, Opcode opcode, std::string_view condition, std::string_view type) {
  const std::string name = std::string(condition).append("_").append(type);
  table.add("v_cmp_*", opcode, name);
  opcode.traits |= kWritesExec;
  table.add("v_cmpx_*", opcode, name);
}

void add_conditions(OpcodeTable& table, Opcode opcode, std::span<const std::string_view> conditions,
                    std::string_view type) {
  for (u32 outcomes = 0; outcomes < conditions.size(); ++outcomes) {
    opcode.control = outcomes;
    add_condition(table, opcode, conditions[outcomes], type);
  }
  if (is_float(opcode.signature.sources[0])) add_condition(table, opcode, "tru", type);
}

template <class T>
Opcode compare_op() {
  return vector_op([](T a, T b, Control outcomes) {
    return (outcomes.bits & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered)) != 0;
  });
}

// The position in v_cmp_class's mask: the two NaNs, then from minus infinity up to plus infinity.
template <class T>
u32 class_of(T value) {
  if (is_nan(value)) return is_signalling(value) ? 0 : 1;
  const u32 size = is_zero(value) ? 0 : is_tiny(value) ? 1 : is_finite(value) ? 2 : 3;
  return is_negative(value) ? 5 - size : 6 + size;
}

template <class T>
void add_float_comparisons(OpcodeTable& table, std::string_view type) {
  using Classes = std::conditional_t<sizeof(T) == 2, u16, u32>;
  add_conditions(table, compare_op<T>(), kFloatConditions, type);
  const auto is_of_class = [](T a, Classes classes) { return bit(classes, class_of(a)); };
  add_condition(table, vector_op(is_of_class, kKeepsInputDenormals), "class", type);
}

}  // namespace

void add_compare_opcodes(OpcodeTable& table) {
  add_float_comparisons<Half>(table, "f16");
  add_float_comparisons<float>(table, "f32");
  add_float_comparisons<double>(table, "f64");
  add_conditions(table, compare_op<i16>(), kIntegerConditions, "i16");
  add_conditions(table, compare_op<u16>(), kIntegerConditions, "u16");
  add_conditions(table, compare_op<i32>(), kIntegerConditions, "i32");
  add_conditions(table, compare_op<u32>(), kIntegerConditions, "u32");
  add_conditions(table, compare_op<i64>(), kIntegerConditions, "i64");
  add_conditions(table, compare_op<u64>(), kIntegerConditions, "u64");
}

}  // namespace cuvee::sim::isa
