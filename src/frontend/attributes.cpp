#include "frontend/attributes.h"

#include <algorithm>

#include "frontend/builtins.h"
#include "frontend/call.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::DType;
using lang::Tile;
using Found = std::optional<Object>;

/// The functions of `tl` that a tile also has as methods.
constexpr std::string_view kTileMethods =
    " abs argmax argmin associative_scan atomic_add atomic_and atomic_cas atomic_max atomic_min atomic_or atomic_xchg "
    "atomic_xor broadcast_to cast cdiv ceil cos cumprod cumsum erf exp exp2 expand_dims flip floor gather histogram "
    "item "
    "log log2 logical_and logical_or max min permute ravel reduce reduce_or reshape rsqrt sigmoid sin softmax sort "
    "split "
    "sqrt sqrt_rn squeeze store sum topk trans unsqueeze view xor_sum ";

Found methodOf(const Object& self, Found function) {
  return function ? Found(Method{std::move(*function), self}) : std::nullopt;
}

/// A method with no arguments whose answer is known already.
Object answering(bool answer) {
  static const Builtin kAnswer("dtype.is_*", "self", [](const Call& call) { return call["self"]; });
  return Method{kAnswer, Object::boolean(answer)};
}

Found tileMethod(const Object& self, std::string_view name) {
  if (name == "to") name = "cast";
  if (kTileMethods.find(strf(" {} ", name)) == std::string_view::npos) return std::nullopt;
  return methodOf(self, languageMember(name));
}

Found ofTile(ir::Builder& b, const Tile& tile, std::string_view name) {
  if (name == "dtype") return tile.dtype;
  if (name == "shape") return tupleOf(tile.shape);
  if (name == "numel") return Object::integer(tile.size());
  if (name == "type") return tile.shape.empty() ? Object(tile.dtype) : BlockType{tile.dtype, tile.shape};
  if (name == "T") return lang::transpose(b, tile);
  return tileMethod(tile, name);
}

/// The common attributes. Python's dtype class has more, which the Host provides.
Found ofDType(DType dtype, std::string_view name) {
  if (name == "scalar") return dtype;
  if (name == "is_ptr") return answering(dtype.isPointer());
  if (name == "is_block") return answering(false);
  if (name == "is_const") return answering(dtype.isConst());
  if (name == "is_int") return answering(dtype.isInt());
  if (name == "is_int_signed") return answering(dtype.isSigned());
  if (name == "is_int_unsigned") return answering(dtype.isUnsigned());
  if (name == "is_floating") return answering(dtype.isFloat());
  if (name == "is_fp8") return answering(dtype.isFloat8());
  if (name.starts_with("is_")) {
    if (const std::optional<DType> named = DType::parse(name.substr(3))) return answering(dtype == *named);
  }
  if (dtype.isPointer()) return name == "element_ty" ? Found(dtype.pointee()) : std::nullopt;
  if (name == "primitive_bitwidth") return Object::integer(dtype.bits());
  if (name == "itemsize") return Object::integer(dtype.bits() / 8);
  return std::nullopt;
}

Found ofBlockType(const BlockType& type, std::string_view name) {
  if (name == "is_ptr") return answering(type.isPointedTo);
  if (name == "is_block") return answering(!type.isPointedTo);
  if (type.isPointedTo) return name == "element_ty" ? Found(BlockType{type.element, type.shape}) : std::nullopt;
  if (name == "element_ty" || name == "scalar") return type.element;
  if (name == "shape") return tupleOf(type.shape);
  if (name == "numel") return Object::integer(ir::elementCount(type.shape));
  if (name == "nbytes") return Object::integer(ir::elementCount(type.shape) * type.element.bytes());
  return std::nullopt;
}

Found ofWindow(const Object& self, const lang::Window& window, std::string_view name) {
  if (!window.isDescriptor()) {
    if (name == "dtype" || name == "type") return BlockType{window.element(), window.block, true};
    return name == "advance" || name == "store" ? methodOf(self, languageMember(name)) : std::nullopt;
  }
  if (name == "dtype") return window.element();
  if (name == "block_shape") return tupleOf(window.block);
  if (name == "block_type") return BlockType{window.element(), window.block};
  if (name == "shape") return tupleOf(window.extents);
  if (name == "strides") return tupleOf(window.strides);
  return methodOf(self, descriptorMethod(name));
}

Found ofTuple(const Tuple& tuple, std::string_view name) {
  const auto field = std::find(tuple.fields.begin(), tuple.fields.end(), name);
  if (field != tuple.fields.end()) return tuple.items[field - tuple.fields.begin()];
  return name == "values" && !tuple.isAggregate ? Found(Object::tuple(tuple.items)) : std::nullopt;
}

}  // namespace

Object tupleOf(const ir::Shape& shape) {
  Objects extents;
  for (const int extent : shape) extents.push_back(Object::integer(extent));
  return Object::tuple(std::move(extents));
}

Object tupleOf(const std::vector<Tile>& tiles) { return Object::tuple({tiles.begin(), tiles.end()}); }

Found nativeAttribute(ir::Builder& b, const Object& object, std::string_view name) {
  if (const auto* tile = object.as<Tile>()) return ofTile(b, *tile, name);
  if (const auto* dtype = object.as<DType>()) return ofDType(*dtype, name);
  if (const auto* type = object.as<BlockType>()) return ofBlockType(*type, name);
  if (const auto* window = object.as<lang::Window>()) return ofWindow(object, *window, name);
  if (const auto* tuple = object.as<Tuple>()) return ofTuple(*tuple, name);
  if (object.is<lang::Literal>()) return tileMethod(object, name);
  return object.is<LanguageModule>() ? languageMember(name) : std::nullopt;
}

Found findAttribute(Context& context, const Object& object, std::string_view name) {
  if (const Tile* tile = object.as<Tile>(); tile != nullptr && name == "type") {
    if (const Object layout = context.layouts.of(context, tile->id); !layout.is<None>())
      return context.call(attribute(context, layout, "_type_of"), {{tile->dtype, tupleOf(tile->shape)}});
  }
  if (Found found = nativeAttribute(context.b, object, name)) return found;
  const Tuple* tuple = object.as<Tuple>();
  if (name == "type" || (tuple != nullptr && !tuple->type.is<None>())) return context.host.attribute(object, name);
  if (!object.isConstant()) return std::nullopt;
  if (Found found = context.host.attribute(object, name)) return found;
  // Constants are held unwrapped, so the `.value` of a constexpr is the object itself.
  return name == "value" ? Found(object) : std::nullopt;
}

Object attribute(Context& context, const Object& object, std::string_view name) {
  Found found = findAttribute(context, object, name);
  if (!found) userError("unknown-attribute", "{} has no attribute '{}'", describe(object), name);
  return std::move(*found);
}

}  // namespace tilework::frontend
