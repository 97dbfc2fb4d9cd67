// A PTX module, typed and checked. Every name is a view into the module, and every pointer lives as long as it does.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ptx-parser/form.h"
#include "ptx-parser/names.h"

namespace cuvee::ptx {

struct Function;
struct Variable;

// A place in the module's text. Module::locate gives its line and column.
struct Place {
  uint32_t offset = 0;
};

enum class Linkage : uint8_t { internal, visible, weak, common, external };

// Bytes [first_byte, first_byte + size) of the address of `target` plus `addend` go at `offset` in a variable.
struct Relocation {
  uint64_t offset = 0;
  const Variable* target = nullptr;
  int64_t addend = 0;
  uint8_t size = 8;
  uint8_t first_byte = 0;  // not 0 only under a mask, as in 0xff00(x)
  bool generic = false;    // generic(x), not the address within x's state space
};

// A variable, a parameter or a returned value.
struct Variable {
  enum class Owner : uint8_t {
    module,     // in Module::variables
    parameter,  // in Signature::params
    result,     // in Signature::returns
    body,       // in Body::variables
  };

  // Of a kernel parameter with .ptr.
  struct Pointee {
    Space space = Space::generic;
    uint32_t alignment = 4;
  };

  // A field of a .texref, .samplerref or .surfref initialiser: filter_mode = nearest.
  struct Field {
    std::string_view name, value;
  };

  std::string_view name;
  Place place;
  Owner owner = Owner::module;
  uint32_t index = 0;  // in its owner's list
  Space space = Space::global;
  Linkage linkage = Linkage::internal;
  Type type = Type::none;  // of one scalar
  uint32_t vector_width = 1;
  uint32_t alignment = 1;  // as declared, or else natural
  uint64_t size = 0;       // in bytes
  bool is_array = false;
  bool is_unsized = false;  // x[], as dynamic shared memory is. Its size is 0
  bool is_managed = false;

  // The first bytes of the initial value, with function addresses filled in. The rest, up to `size`, is zero.
  std::string initializer;
  std::vector<Relocation> relocations;
  std::vector<Field> fields;

  std::optional<Pointee> pointee;
  uint32_t offset = 0;  // of a kernel parameter, in the argument buffer

  // Of a parameter or result in Space::reg: its index in Body::registers. A vector's elements follow each other.
  uint32_t first_register = 0;

  bool is_extern() const { return linkage == Linkage::external; }
};

struct Signature {
  std::vector<Variable> returns;
  std::vector<Variable> params;
  bool is_noreturn = false;
};

// Dimensions that are left out are 1.
using Dimensions = std::array<uint32_t, 3>;

struct Tuning {
  std::optional<Dimensions> maxntid, reqntid, reqnctapercluster;
  std::optional<uint32_t> minnctapersm, maxnreg, maxclusterrank;
  bool explicitcluster = false;
  bool blocksareclusters = false;
};

// One for each name: a declaration and its definition are merged, and an .alias is another name for its target.
struct Function : Signature {
  std::string_view name;
  Place place;
  uint32_t index = 0;  // in Module::functions
  Linkage linkage = Linkage::internal;
  bool is_kernel = false;
  bool has_body = false;
  uint32_t param_size = 0;  // of a kernel: where its last parameter ends
  Tuning tuning;
  uint64_t address = 0;   // what a pointer to it holds: a multiple of 16, not 0, unique in the module
  std::string_view text;  // of the whole definition
};

enum class OperandKind : uint8_t {
  none,            // an optional operand that was left out: each operand of a form has a fixed position
  reg,             // `index` in Body::registers
  immediate,       // `bits`
  special,         // `special`, and `index` for its component (x is 0) or number. `type` may be narrower than it
  variable,        // the address of `variable` in its own state space, plus `offset`. In a call list: the variable
  function,        // `function`
  address,         // [base() + offset]
  image,           // [a, b, c] of a texture or surface: `elements` are the image, a sampler or none, and a vector
  vector,          // {elements}
  pair,            // elements[0]|elements[1]
  sink,            // _
  label,           // `index` in Body::labels
  list,            // (elements) of a call
  prototype,       // `index` in Body::prototypes
  call_targets,    // `index` in Body::call_targets
  branch_targets,  // `index` in Body::branch_targets
};

// A video instruction's .b0, .h1, .h10 or .b3210.
struct Selector {
  uint8_t bits = 0;                // 8 for .b, 16 for .h, and 0 if none was written
  uint8_t count = 0;               // of digits
  std::array<uint8_t, 4> parts{};  // the digits from the right: .b3210 is {0, 1, 2, 3}
};

struct Operand {
  OperandKind kind = OperandKind::none;

  // What the form expects here. A register has this size, or a larger one in ld, st and cvt, but may be declared with
  // another type. The elements of a vector have this type too, except where mov packs or unpacks: there they have the
  // bit type of their own size. An address has none, and a register that is its base has the type it was declared with.
  Type type = Type::none;

  bool written = false;
  bool negated = false;  // !p, or -a in vmad
  Special special{};
  Selector selector;
  uint32_t index = 0;
  uint64_t bits = 0;  // already of `type`, and zero above its size
  int64_t offset = 0;
  const Variable* variable = nullptr;
  const Function* function = nullptr;
  std::span<const Operand> elements;

  bool is(OperandKind other) const { return kind == other; }
  explicit operator bool() const { return kind != OperandKind::none; }

  // Of an address: a register, a variable, or the immediate 0. The whole offset is in the address.
  const Operand& base() const { return elements[0]; }

  // Of d{|p}, whether or not it is a pair.
  const Operand& first() const { return kind == OperandKind::pair ? elements[0] : *this; }
  const Operand* second() const { return kind == OperandKind::pair ? &elements[1] : nullptr; }
};

struct Guard {
  uint32_t reg = 0;
  bool negated = false;
};

// Operands are in the manual's order. A call always has four: the list of results, the callee (a function or a
// register), the list of arguments, and a prototype, call targets or none.
struct Instruction {
  Opcode opcode{};
  Place place;
  std::optional<Guard> guard;
  const Form* form = nullptr;
  std::span<const Operand> operands;

  bool has(Mod mod) const { return form->has(mod); }
  std::optional<Mod> which(std::initializer_list<Mod> choices) const { return form->which(choices); }
  Type type(size_t index = 0) const { return form->type(index); }
  Space space(size_t index = 0) const { return form->space(index); }
  unsigned vector_width() const { return form->vector_width; }
  std::string_view spelling() const { return form->spelling; }
  const Operand& operator[](size_t index) const { return operands[index]; }
};

// A scalar register. Each element of a vector register is one, under the vector's name.
struct Register {
  std::string_view name;
  Type type = Type::none;
};

struct Label {
  std::string_view name;
  uint32_t position = 0;   // the instruction that it precedes, or their number if it is last
  bool is_target = false;  // a branch or .branchtargets names it; the others are for debuggers
};

// A .loc. It holds from the instruction at `position` on.
struct SourceLine {
  uint32_t position = 0;
  uint32_t file = 0, line = 0, column = 0;
};

// A function's body, with its scopes flattened and its names resolved. An operand that hides arithmetic (r+4, array[r])
// has become instructions of its own.
struct Body {
  std::vector<Register> registers;  // the .reg results and parameters, and the others that are used

  // In .local, .shared and .param. One that a body declares in .global or .const is among the module's variables.
  std::deque<Variable> variables;

  std::vector<Instruction> instructions;
  std::vector<Label> labels;  // in order of position
  std::vector<Signature> prototypes;
  std::vector<std::vector<const Function*>> call_targets;
  std::vector<std::vector<uint32_t>> branch_targets;  // indices in `labels`
  std::vector<SourceLine> lines;
  std::vector<uint32_t> nounroll;  // the positions of .pragma "nounroll"

  std::vector<std::vector<Operand>> operand_storage;
};

struct Version {
  unsigned major = 0, minor = 0;
};

struct Target {
  unsigned sm = 0;  // 86 for sm_86
  char suffix = 0;  // 'a' for sm_90a, 'f' for sm_100f
  bool debug = false;
  bool texmode_independent = false;
};

struct Location {
  unsigned line = 0, column = 0;  // from 1
  std::string_view text;          // of the line
};

// Whatever finds the text invalid throws ErrorKind::invalid_ptx. Several threads may use a module at once.
class Module {
 public:
  // Parses everything but the bodies of functions. `name` is for messages.
  explicit Module(std::string text, std::string name = "module");
  Module(Module&&) noexcept;
  Module& operator=(Module&&) noexcept;
  ~Module();

  std::string_view name() const;
  std::string_view text() const;
  Version version() const;
  const Target& target() const;
  unsigned address_size() const;  // in bits

  const std::deque<Variable>& variables() const;
  const std::deque<Function>& functions() const;
  const Variable* find_variable(std::string_view name) const;
  const Function* find_function(std::string_view name) const;
  std::string_view file_name(uint32_t file) const;  // of a .file, or empty

  // Parses and checks the body of a function that has one, the first time that it is asked for.
  const Body& body(const Function& function) const;

  // Frees what body() has parsed, which is several times as large as its text. Its results are no longer valid.
  void forget_bodies() const;

  // Checks every body, without keeping them.
  void check() const;

  // The device functions that an initialiser or an instruction names, other than to call them. It parses no body.
  std::span<const Function* const> address_taken() const;

  // About how many bytes of text a function has, with all that it reaches by direct calls. It parses no body.
  size_t reached_size(const Function& function) const;

  Location locate(Place place) const;

  // "NAME:LINE:COLUMN: message", then the source line and a caret.
  std::string describe(Place place, std::string_view message) const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace cuvee::ptx
