#include "bindings.h"

NB_MODULE(_core, module) {
  using namespace tilework::python;
  module.doc() = "Tilework's compiler and runtime.";
  bindErrors();
}
