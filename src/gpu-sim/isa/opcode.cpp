#include "gpu-sim/isa/opcode.h"

#include <algorithm>

#include "support/error.h"

namespace cuvee::sim::isa {

const OpcodeTable& OpcodeTable::instance() {
  // Never destroyed: queues may still run while the process exits.
  static const OpcodeTable* const table = [] {
    auto* built = new OpcodeTable;
    add_scalar_opcodes(*built);
    add_control_opcodes(*built);
    add_integer_opcodes(*built);
    add_float_opcodes(*built);
    add_division_opcodes(*built);
    add_convert_opcodes(*built);
    add_compare_opcodes(*built);
    add_scalar_float_opcodes(*built);
    add_packed_opcodes(*built);
    add_lane_opcodes(*built);
    add_matrix_opcodes(*built);
    add_memory_opcodes(*built);
    add_atomic_opcodes(*built);
    return built;
  }();
  return *table;
}

const Opcode* OpcodeTable::find(std::string_view mnemonic) const {
  const auto found = opcodes_.find(std::string(mnemonic));
  return found == opcodes_.end() ? nullptr : &found->second;
}

void OpcodeTable::add(std::string_view names, const Opcode& opcode, std::string_view infix) {
  while (!names.empty()) {
    std::string name(names.substr(0, names.find(' ')));
    names.remove_prefix(std::min(names.size(), name.size() + 1));
    if (const auto star = name.find('*'); star != std::string::npos) name.replace(star, 1, infix);
    if (!opcodes_.emplace(name, opcode).second) fail(ErrorKind::internal, "the simulator defines {} twice", name);
  }
}

void OpcodeTable::derive(std::string_view names, std::string_view original, Syntax syntax, u16 traits) {
  Opcode opcode = opcodes_.at(std::string(original));
  opcode.syntax = syntax;
  opcode.traits |= traits;
  add(names, opcode);
}

}  // namespace cuvee::sim::isa
