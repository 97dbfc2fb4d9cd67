// Writes beside each instruction what it was translated from.
#pragma once

#include <span>
#include <string>

namespace llvm {
class Module;
class Pass;
}  // namespace llvm

namespace cuvee::codegen {

// An instruction whose debug location has line N came from what this holds at N - 1.
using Listing = std::span<const std::string>;

// With comments in place of the debug locations, unless the listing is empty.
std::string print_ir(const llvm::Module& module, Listing listing = {});

// `printer` is the back end's last pass. The listing must outlive it.
void add_line_comments(llvm::Pass& printer, Listing listing);

}  // namespace cuvee::codegen
