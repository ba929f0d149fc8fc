// LLVM text in, object bytes out. Nothing links LLVM: it is looked for when the first kernel needs it.
#pragma once

#include <functional>
#include <string>

namespace tilework::llvm {

/// Compiles a module for `triple`, position-independent and without running LLVM's optimiser. As in AMD's names, the
/// triple may end in "--" and a processor. Throws the error "no-llvm", which says what was tried, if its LLVM is
/// missing.
using Provider = std::function<std::string(const std::string& text, const std::string& triple)>;

/// Offers an LLVM that the host program has, under the name that selects it. Call it before anything compiles.
void offerProvider(std::string name, Provider provider);

/// `choice` is an offered provider's name, "system" for libLLVM 16 or later from the library path, or the path of such
/// a library. If it is empty, the first of these that is present is used. Safe to call from several threads.
std::string compileToObject(const std::string& text, const std::string& triple, const std::string& choice);

}  // namespace tilework::llvm
