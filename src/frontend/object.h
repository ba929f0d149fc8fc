// What an expression in a kernel evaluates to: a run-time tile, or anything known at compile time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "frontend/limits.h"
#include "lang/tile.h"
#include "lang/window.h"

namespace tilework::frontend {

namespace ast {
struct Function;
}

struct Builtin;
struct Method;
struct Range;
struct Slice;
struct Tuple;

/// Something that only the Host understands.
class HostObject {
 public:
  virtual ~HostObject() = default;
  /// Equal for two wrappers of one object.
  virtual const void* identity() const = 0;
  virtual std::string text() const = 0;
};

/// A function written in the language.
class Definition {
 public:
  std::shared_ptr<const ast::Function> syntax;
  std::shared_ptr<const HostObject> origin;  ///< The Host's own handle on it. Null in the prelude.
  /// Gives its operators and calls other meanings than Triton's; see vocabulary.cpp.
  std::shared_ptr<const HostObject> vocabulary;
  /// For a nested function, tells which run of the function around it made it.
  int maker = 0;
  /// The names that it has captured for good: its parameters' defaults, and the variables of a finished comprehension.
  std::vector<std::string> settled;
};

struct None {};

/// The state of a name that has no value. Expressions never evaluate to it.
struct Unbound {
  std::string reason;  ///< Why a name that had a value has lost it.
};

/// The `tl` of the prelude.
struct LanguageModule {};

/// The `.type` of a tile that is no scalar, or of a block pointer.
struct BlockType {
  lang::DType element;
  ir::Shape shape;
  bool isPointedTo = false;
};

/// Immutable, and cheap to copy.
class Object {
  template <typename T>
  using Shared = std::shared_ptr<const T>;
  using Variant = std::variant<None, Unbound, lang::Literal, std::string, lang::DType, BlockType, lang::Tile,
                               LanguageModule, const Builtin*, Shared<Tuple>, Shared<Slice>, Shared<Range>,
                               Shared<Method>, Shared<lang::Window>, Shared<Definition>, Shared<HostObject>>;

  template <typename T>
  static constexpr bool kIsShared =
      std::is_same_v<T, Tuple> || std::is_same_v<T, Slice> || std::is_same_v<T, Range> || std::is_same_v<T, Method> ||
      std::is_same_v<T, lang::Window> || std::is_same_v<T, Definition> || std::is_same_v<T, HostObject>;

 public:
  Object();
  Object(Unbound value);
  Object(lang::Literal value);
  Object(std::string value);
  Object(lang::DType value);
  Object(BlockType value);
  Object(lang::Tile value);
  Object(LanguageModule value);
  Object(const Builtin& value);
  Object(Slice value);
  Object(Range value);
  Object(Method value);
  Object(lang::Window value);
  Object(Shared<Definition> value);
  Object(Shared<HostObject> value);
  static Object boolean(bool value) { return lang::Literal(value); }
  static Object integer(lang::Integer value) { return lang::Literal(value); }
  static Object real(double value) { return lang::Literal(value); }
  static Object tuple(std::vector<Object> items, std::vector<std::string> fields = {});
  /// With the fields and the class of `like`.
  static Object tuple(std::vector<Object> items, const Tuple& like);

  // Defined out of line, so that one file compiles the variant's many cases.
  Object(const Object& other);
  Object(Object&& other) noexcept;
  Object& operator=(const Object& other);
  Object& operator=(Object&& other) noexcept;
  ~Object();

  /// Null unless it is a T.
  template <typename T>
  const T* as() const {
    if constexpr (std::is_same_v<T, Builtin>) {
      const auto* held = std::get_if<const Builtin*>(&value_);
      return held != nullptr ? *held : nullptr;
    } else if constexpr (kIsShared<T>) {
      const auto* held = std::get_if<Shared<T>>(&value_);
      return held != nullptr ? held->get() : nullptr;
    } else {
      return std::get_if<T>(&value_);
    }
  }
  template <typename T>
  bool is() const {
    return as<T>() != nullptr;
  }

  /// Whether there is no run-time value in it.
  bool isConstant() const;

 private:
  Variant value_;
};

using Objects = std::vector<Object>;

/// Lists and aggregates are tuples too.
struct Tuple {
  Objects items;
  std::vector<std::string> fields;  ///< Of a named tuple.
  Object type;                      ///< The Host's class of a named tuple or an aggregate, if it is known.
  bool isAggregate = false;         ///< Its constants stay constants, and only its class gives it items.
  int64_t weight = 1;               ///< How many objects it holds, at any depth.
  int depth = 1;
  std::shared_ptr<const HostObject> list;  ///< The mark of a Host that tells its lists from tuples.
};

struct Slice {
  Object start;
  Object stop;
  Object step;
};

struct Range {
  Object start;
  Object stop;
  Object step;
  bool isUnrolled = false;
  int stages = 0;
};

/// A function with its first argument.
struct Method {
  Object function;
  Object self;
};

struct Arguments {
  Objects positional;
  std::vector<std::pair<std::string_view, Object>> keywords;
};

/// Throws if a string of that size is past the limit.
void checkStringSize(size_t bytes);

/// As Python's `str` would give it.
std::string toString(const Object& object);
/// For error messages: "the number 3", "a run-time fp32[16]".
std::string describe(const Object& object);

/// Whether both are one run-time value, or equal constants of one type.
bool isSame(const Object& left, const Object& right);
/// Whether both have one structure, with tiles of equal types and the same constants.
bool isAlike(const Object& left, const Object& right);

/// Rebuilds an object with each of its tiles replaced, in a fixed order.
Object mapTiles(const Object& object, const std::function<lang::Tile(const lang::Tile&)>& replace);
ir::Values valuesIn(const Object& object);

/// Turns numbers, also those in tuples, into run-time scalars of their own types.
Object materialize(ir::Builder& b, const Object& object);

}  // namespace tilework::frontend
