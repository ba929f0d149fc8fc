// PTX text as plain data. It records what was written; giving instructions a meaning is left to its readers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/source.h"

namespace tilework::ptx {

struct Operand {
  enum class Kind : uint8_t {
    Name,     ///< A register, variable, label or function, plus `bits` as an offset. "_" discards a result.
    Integer,  ///< `bits` in two's complement.
    Float32,  ///< 0f3F800000
    Float64,  ///< 0d3FF0000000000000 or 1.0
    Address,  ///< [a+4] or [map, {x, y}]
    Vector,   ///< {a, b}
    List,     ///< (a, b)
    Pair,     ///< a|b
  };

  Kind kind = Kind::Name;
  bool negated = false;  ///< !p
  std::string_view name;
  uint64_t bits = 0;
  std::vector<Operand> elements;
};

/// What the last .loc said. Line 0 means unknown.
struct Origin {
  int file = 0;
  int line = 0;
  int column = 0;

  bool operator==(const Origin&) const = default;
};

struct Instruction {
  std::optional<Operand> guard;
  std::string_view opcode;                  ///< "ld"
  std::vector<std::string_view> modifiers;  ///< "global", "v4", "b32"
  std::vector<Operand> operands;
  int scope = 0;
  int line = 0;
  std::string_view text;
  Origin origin;
};

struct Variable {
  std::string_view name;
  std::string_view space;  ///< "reg", "param", "shared", "local", "global" or "const".
  bool isPredicate = false;
  int elementBytes = 0;
  int alignment = 0;
  uint64_t elements = 1;  ///< 0 for an array of unknown size.
  int rangeSize = 0;      ///< %r<8> declares %r0 to %r7.
  std::vector<uint64_t> initializer;

  uint64_t bytes() const { return elements * elementBytes; }
};

/// A function's body, or a pair of braces within it.
struct Scope {
  int parent = -1;
  std::map<std::string_view, Variable> variables;
  std::map<std::string_view, Variable> ranges;  ///< By their prefix, which may name a variable too.
  std::map<std::string_view, uint32_t> labels;  ///< The index of the instruction that follows.
};

struct Function {
  std::string_view name;
  bool isEntry = false;
  std::vector<Variable> parameters;
  std::map<std::string_view, std::vector<uint64_t>> directives;  ///< "reqntid" to {128}, and so on.
  std::vector<Scope> scopes;                                     ///< Empty for a mere declaration.
  std::vector<Instruction> instructions;
};

/// Every view above points into `source`.
struct Module {
  std::shared_ptr<const SourceText> source;
  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::map<int, std::string> files;
};

}  // namespace tilework::ptx
