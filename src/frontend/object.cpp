#include "frontend/object.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "frontend/ast.h"
#include "frontend/builtins.h"
#include "frontend/literals.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::Literal;
using lang::Tile;
using lang::Window;

using TileRelation = bool (*)(const Tile&, const Tile&);

template <typename T, typename Test>
bool both(const Object& left, const Object& right, Test test) {
  return left.is<T>() && right.is<T>() && test(*left.as<T>(), *right.as<T>());
}

bool sameConstant(const Object& left, const Object& right) {
  const auto sameNumber = [](const Literal& x, const Literal& y) {
    return x.kind == y.kind && x.integer == y.integer &&
           std::bit_cast<uint64_t>(x.real) == std::bit_cast<uint64_t>(y.real);
  };
  const auto sameType = [](const BlockType& x, const BlockType& y) {
    return x.element == y.element && x.shape == y.shape && x.isPointedTo == y.isPointedTo;
  };
  const auto sameDefinition = [](const Definition& x, const Definition& y) { return x.syntax == y.syntax; };
  const auto sameHostObject = [](const HostObject& x, const HostObject& y) { return x.identity() == y.identity(); };
  const auto sameAddress = [](const auto& x, const auto& y) { return &x == &y; };
  return (left.is<None>() && right.is<None>()) || (left.is<LanguageModule>() && right.is<LanguageModule>()) ||
         both<Literal>(left, right, sameNumber) || both<std::string>(left, right, std::equal_to()) ||
         both<lang::DType>(left, right, std::equal_to()) || both<BlockType>(left, right, sameType) ||
         both<Definition>(left, right, sameDefinition) || both<HostObject>(left, right, sameHostObject) ||
         both<Builtin>(left, right, sameAddress) || both<Slice>(left, right, sameAddress);
}

bool related(const Object& left, const Object& right, TileRelation relation) {
  const auto recurse = [&](const Object& x, const Object& y) { return related(x, y, relation); };
  const auto all = [](const auto& xs, const auto& ys, auto test) {
    return std::equal(xs.begin(), xs.end(), ys.begin(), ys.end(), test);
  };
  const auto tuples = [&](const Tuple& x, const Tuple& y) {
    return (!(x.isAggregate || y.isAggregate) || isSame(x.type, y.type)) && all(x.items, y.items, recurse);
  };
  const auto windows = [&](const Window& x, const Window& y) {
    return x.block == y.block && x.padsWithNan == y.padsWithNan && relation(x.base, y.base) &&
           all(x.extents, y.extents, relation) && all(x.strides, y.strides, relation) &&
           all(x.offsets, y.offsets, relation);
  };
  const auto ranges = [&](const Range& x, const Range& y) {
    return x.isUnrolled == y.isUnrolled && recurse(x.start, y.start) && recurse(x.stop, y.stop) &&
           recurse(x.step, y.step);
  };
  const auto methods = [&](const Method& x, const Method& y) {
    return isSame(x.function, y.function) && recurse(x.self, y.self);
  };
  return both<Tile>(left, right, relation) || both<Tuple>(left, right, tuples) || both<Window>(left, right, windows) ||
         both<Range>(left, right, ranges) || both<Method>(left, right, methods) || sameConstant(left, right);
}

template <typename Change>
Object mapItems(const Tuple& tuple, Change change) {
  Objects items;
  items.reserve(tuple.items.size());
  for (const Object& item : tuple.items) items.push_back(change(item));
  return Object::tuple(std::move(items), tuple);
}

std::string showNumber(const Literal& number) {
  if (number.kind == lang::NumberKind::Bool) return number.integer != 0 ? "True" : "False";
  return number.kind == lang::NumberKind::Int ? lang::toString(number.integer) : showFloat(number.real);
}

}  // namespace

Object::Object() = default;
Object::Object(Unbound value) : value_(std::move(value)) {}
Object::Object(Literal value) : value_(value) {}
Object::Object(std::string value) : value_(std::move(value)) { checkStringSize(as<std::string>()->size()); }
Object::Object(lang::DType value) : value_(value) {}
Object::Object(BlockType value) : value_(std::move(value)) {}
Object::Object(Tile value) : value_(std::move(value)) {}
Object::Object(LanguageModule value) : value_(value) {}
Object::Object(const Builtin& value) : value_(std::in_place_type<const Builtin*>, &value) {}
Object::Object(Slice value) : value_(std::make_shared<const Slice>(std::move(value))) {}
Object::Object(Range value) : value_(std::make_shared<const Range>(std::move(value))) {}
Object::Object(Method value) : value_(std::make_shared<const Method>(std::move(value))) {}
Object::Object(Window value) : value_(std::make_shared<const Window>(std::move(value))) {}
Object::Object(Shared<Definition> value) : value_(std::move(value)) {}
Object::Object(Shared<HostObject> value) : value_(std::move(value)) {}
Object::Object(const Object& other) = default;
Object::Object(Object&& other) noexcept = default;
Object& Object::operator=(const Object& other) = default;
Object& Object::operator=(Object&& other) noexcept = default;
Object::~Object() = default;

Object Object::tuple(Objects items, std::vector<std::string> fields) {
  return tuple(std::move(items), Tuple{{}, std::move(fields)});
}

Object Object::tuple(Objects items, const Tuple& like) {
  Tuple made{std::move(items), like.fields, like.type, like.isAggregate};
  made.list = like.list;
  for (const Object& item : made.items) {
    const Tuple* inner = item.as<Tuple>();
    made.weight += inner != nullptr ? inner->weight : 1;
    made.depth = std::max(made.depth, inner != nullptr ? inner->depth + 1 : 1);
  }
  if (made.weight > kMaxTupleWeight || made.depth > kMaxTupleDepth) {
    fail(ErrorKind::Limit, "tuple-too-large", "a tuple holds at most {} items, at most {} deep", kMaxTupleWeight,
         kMaxTupleDepth);
  }
  Object object;
  object.value_ = std::make_shared<const Tuple>(std::move(made));
  return object;
}

bool Object::isConstant() const { return !is<Tile>() && valuesIn(*this).empty(); }

void checkStringSize(size_t bytes) {
  if (bytes <= kMaxStringBytes) return;
  fail(ErrorKind::Limit, "constant-too-large", "a string holds at most {} bytes", kMaxStringBytes);
}

std::string toString(const Object& object) {
  if (const auto* number = object.as<Literal>()) return showNumber(*number);
  if (const auto* text = object.as<std::string>()) return *text;
  if (const auto* dtype = object.as<lang::DType>()) return dtype->name();
  if (const auto* tile = object.as<Tile>()) return lang::typeName(*tile);
  if (const auto* type = object.as<BlockType>()) return type->element.name() + lang::toString(type->shape);
  if (const auto* builtin = object.as<Builtin>()) return builtin->title();
  if (const auto* definition = object.as<Definition>()) return std::string(definition->syntax->name);
  if (const auto* foreign = object.as<HostObject>()) return foreign->text();
  if (const auto* method = object.as<Method>()) return toString(method->function);
  if (const auto* window = object.as<Window>()) {
    return strf("{} of {}{}", window->isDescriptor() ? "descriptor" : "block pointer", window->element().name(),
                lang::toString(window->block));
  }
  if (const auto* tuple = object.as<Tuple>()) {
    const std::string items = join(tuple->items, ", ", [](const Object& item) { return toString(item); });
    return strf("({}{})", items, tuple->items.size() == 1 ? "," : "");
  }
  if (object.is<Range>()) return "range";
  if (object.is<Slice>()) return "slice";
  return object.is<LanguageModule>() ? "tl" : "None";
}

std::string describe(const Object& object) {
  const std::string text = toString(object);
  if (object.is<Tile>()) return "a run-time " + text;
  if (object.is<Literal>()) return "the constant " + text;
  if (object.is<std::string>()) return strf("the string '{}'", text);
  if (object.is<lang::DType>() || object.is<BlockType>()) return "the type " + text;
  if (object.is<Tuple>()) return "the tuple " + text;
  if (object.is<Builtin>() || object.is<Definition>() || object.is<Method>()) return "the function " + text;
  return object.is<Window>() || object.is<Range>() || object.is<Slice>() ? "a " + text : text;
}

bool isSame(const Object& left, const Object& right) {
  return related(left, right, [](const Tile& x, const Tile& y) { return x.id == y.id && x.dtype == y.dtype; });
}

bool isAlike(const Object& left, const Object& right) {
  return related(left, right, [](const Tile& x, const Tile& y) { return x.hasTypeOf(y); });
}

Object mapTiles(const Object& object, const std::function<Tile(const Tile&)>& replace) {
  const auto recurse = [&](const Object& part) { return mapTiles(part, replace); };
  if (const auto* tile = object.as<Tile>()) return replace(*tile);
  if (const auto* tuple = object.as<Tuple>()) return mapItems(*tuple, recurse);
  if (const auto* method = object.as<Method>()) return Method{method->function, recurse(method->self)};
  if (const auto* range = object.as<Range>()) {
    return Range{recurse(range->start), recurse(range->stop), recurse(range->step), range->isUnrolled, range->stages};
  }
  if (!object.is<Window>()) return object;
  Window window = *object.as<Window>();
  window.base = replace(window.base);
  for (std::vector<Tile>* tiles : {&window.extents, &window.strides, &window.offsets}) {
    for (Tile& tile : *tiles) tile = replace(tile);
  }
  return window;
}

ir::Values valuesIn(const Object& object) {
  ir::Values values;
  mapTiles(object, [&](const Tile& tile) {
    values.push_back(tile.id);
    return tile;
  });
  return values;
}

Object materialize(ir::Builder& b, const Object& object) {
  if (const auto* number = object.as<Literal>()) return lang::toTile(b, *number);
  if (const auto* tuple = object.as<Tuple>(); tuple != nullptr && !tuple->isAggregate) {
    return mapItems(*tuple, [&](const Object& item) { return materialize(b, item); });
  }
  return object;
}

}  // namespace tilework::frontend
