// Printing at run time.
#pragma once

#include <string>
#include <vector>

#include "lang/tile.h"

namespace tilework::lang {

/// Prints a line for each element of each tile in order, with the program's id and the element's index.
void print(ir::Builder& b, const std::string& label, const std::vector<Tile>& tiles, bool inHex);

}  // namespace tilework::lang
