// An ELF object, which is loaded and relocated but never run.
#include "fuzzing.h"
#include "llvm/loader.h"

void tilework::readInput(std::string_view bytes) {
  accepts([&] { llvm::LoadedObject(bytes).find("kernel"); });
}
