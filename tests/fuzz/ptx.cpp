// PTX text, through the reader and the simulator's decoder.
#include "fuzzing.h"
#include "sim/simulator.h"

void tilework::readInput(std::string_view bytes) {
  accepts([&] { const sim::Module module(bytes); });
}
