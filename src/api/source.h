// What a kernel is made from: a jit function of a file, or a function of the host program.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontend/frontend.h"
#include "runtime/facts.h"
#include "script/program.h"
#include "tilework/trace.h"

namespace tilework::api {

struct Parameter {
  /// Any takes what it is given, as Python's parameters do. The last three are a C++ function's, and need a `type`.
  enum class Kind : uint8_t { Any, Constant, Text, Value, Number, Descriptor };

  std::string name;
  Kind kind = Kind::Any;
  std::optional<lang::DType> type;
  std::optional<script::Binding> fallback;
  runtime::Specialization specialization = runtime::Specialization::Full;
  bool isKeywordOnly = false;

  bool isConstant() const { return kind == Kind::Constant || kind == Kind::Text || kind == Kind::Number; }
};

/// Safe to use from several threads.
class Source {
 public:
  virtual ~Source() = default;

  virtual ir::Function translate(const frontend::Signature& signature, frontend::Options options) const = 0;
  /// What tuning results are stored under.
  virtual std::string identity() const = 0;

  std::string name;
  SourceSpan place;
  std::vector<Parameter> parameters;
  std::shared_ptr<script::Program> program;  ///< In which its decorators' functions run.
};

std::shared_ptr<const Source> sourceOf(std::shared_ptr<script::Program> program, const script::Kernel& kernel);

/// `owner` is kept for as long as `body` may be called.
std::shared_ptr<const Source> tracedSource(std::string name, tw_place place, std::span<const tw_parameter> parameters,
                                           tw_function body, std::shared_ptr<void> owner);

}  // namespace tilework::api
