// What `object.name` means.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/context.h"

namespace tilework::frontend {

/// Those that need no Host.
std::optional<Object> nativeAttribute(ir::Builder& b, const Object& object, std::string_view name);
std::optional<Object> findAttribute(Context& context, const Object& object, std::string_view name);
/// Throws if there is none.
Object attribute(Context& context, const Object& object, std::string_view name);

Object tupleOf(const ir::Shape& shape);
Object tupleOf(const std::vector<lang::Tile>& tiles);

}  // namespace tilework::frontend
