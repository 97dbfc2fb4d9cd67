// Arranging deferred tiles before they are computed.
#pragma once

#include <vector>

#include "ptx-to-llvm/matrix/tiles.h"

namespace cuvee::translate {

// A matrix unit makes 16 x 16 results and a tile is 16 x 8. Joins the tiles that it can do into pairs with the same A.
// Assumes that equal factors are one value.
void pair_tiles(llvm::Function& function, const GpuTarget& target);

// Half used, a unit still beats arithmetic in lanes. Only RDNA3's is no faster with bytes than its dot products.
bool suits_matrix_unit(const GpuTarget& target, const Tile& tile);

// Of the tiles that are left to the lanes, those that follow each other with nothing that needs one of them to be done.
// Each run can be computed at its last tile, in any order.
using Run = llvm::SmallVector<llvm::Instruction*>;
std::vector<Run> form_runs(llvm::Function& function, const GpuTarget& target);

}  // namespace cuvee::translate
