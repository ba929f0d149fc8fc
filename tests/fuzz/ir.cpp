// IR text. What parses and verifies must print as text that reads back the same.
#include "fuzzing.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"

void tilework::readInput(std::string_view bytes) {
  ir::Function fn;
  if (!accepts([&] { ir::verify(fn = ir::parse(bytes)); })) return;
  const std::string text = ir::print(fn, {.locations = true});
  TW_CHECK(ir::print(ir::parse(text), {.locations = true}) == text);
}
