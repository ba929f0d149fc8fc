#include "frontend/annotation.h"

namespace tilework::frontend {

Annotation parseAnnotation(std::string_view text) {
  using lang::DType;
  if (text.size() > 1 && (text[0] == '"' || text[0] == '\'')) text = text.substr(1, text.size() - 2);
  if (text.find("constexpr") != std::string_view::npos) return {.isConstexpr = true};
  if (text == "int") return {.dtype = DType::Int32};
  if (text == "float") return {.dtype = DType::Float32};
  const bool isPointer = text.ends_with(')') && text.find("pointer_type(") != std::string_view::npos;
  if (isPointer) text.remove_suffix(1);
  const std::optional<DType> named = DType::parse(text.substr(text.find_last_of(".(") + 1));
  return {.dtype = named && isPointer ? named->pointer() : named};
}

}  // namespace tilework::frontend
