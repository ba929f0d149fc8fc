#include "api/trace.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "api/errors.h"
#include "frontend/attributes.h"
#include "frontend/builtins.h"
#include "frontend/operators.h"
#include "script/language.h"
#include "support/files.h"

namespace tilework::api {
namespace {

using frontend::Object;
using frontend::ast::Operator;

thread_local Trace* currentTrace = nullptr;
std::atomic<uint64_t> tracesBegun = 0;

std::optional<Operator> operatorNamed(std::string_view name, size_t operands) {
  if (operands == 1 && name == "neg") return Operator::Negate;
  const auto [first, last] =
      operands == 1 ? std::pair(Operator::Invert, Operator::Not) : std::pair(Operator::Add, Operator::Ge);
  for (int index = static_cast<int>(first); index <= static_cast<int>(last) && (operands == 1 || operands == 2);
       ++index) {
    if (frontend::ast::symbolOf(static_cast<Operator>(index)) == name) return static_cast<Operator>(index);
  }
  return std::nullopt;
}

}  // namespace

std::shared_ptr<const SourceText> sourceFileAt(const char* path) {
  const std::string name = path != nullptr ? path : "<unknown>";
  return std::make_shared<const SourceText>(SourceText{name, readFile(name).value_or("")});
}

SourceSpan spanAt(const std::shared_ptr<const SourceText>& file, int line) {
  const std::string_view text = file->line(line);
  const size_t indent = text.empty() ? 0 : std::min(text.find_first_not_of(" \t"), text.size() - 1);
  return {file, line, static_cast<int>(indent), std::max(1, static_cast<int>(text.size() - indent))};
}

Trace::Trace(ir::Builder& builder, const frontend::Options& options)
    : b_(builder),
      tracer_(builder),
      evaluator_(builder, host_, options),
      serial_(++tracesBegun << 32),
      outer_(std::exchange(currentTrace, this)) {
  host_.context = &evaluator_;
}

Trace::~Trace() { currentTrace = outer_; }

Trace& Trace::current() {
  if (currentTrace == nullptr)
    userError(
        "no-trace",
        "tiles exist only while a kernel is traced, and on its thread; launch the function as a tilework::Kernel");
  return *currentTrace;
}

trace::Tracer::Variable Trace::own(tw_variable variable) const {
  if ((variable ^ serial_) >= tracer_.variableCount())
    userError("no-trace", "this tile belongs to another kernel, or to an earlier trace of this one");
  return static_cast<trace::Tracer::Variable>(variable);
}

tw_argument Trace::declare(Object value) {
  return {.kind = TW_VARIABLE, .value = {.u64 = handleOf(tracer_.declare(std::move(value)))}};
}

tw_variable Trace::copy(tw_variable from) {
  return handleOf(from == 0 ? tracer_.declare(frontend::Unbound{}) : tracer_.copy(own(from)));
}

void Trace::assign(tw_variable to, tw_variable from) { tracer_.assign(own(to), own(from)); }

void Trace::release(tw_variable variable) {
  if (currentTrace != nullptr && (variable ^ currentTrace->serial_) < currentTrace->tracer_.variableCount())
    currentTrace->tracer_.release(static_cast<trace::Tracer::Variable>(variable));
}

ir::Shape Trace::shapeOf(tw_variable variable) {
  const Object& value = tracer_.read(own(variable));
  if (const auto* window = value.as<lang::Window>()) return window->block;
  if (const auto* tile = value.as<lang::Tile>()) return tile->shape;
  userError("bad-trace", "{} has no shape", describe(value));
}

Object Trace::objectOf(const tw_argument& argument, int depth) {
  if (argument.kind == TW_VARIABLE) return tracer_.read(own(argument.value.u64));
  if (argument.kind == TW_FUNCTION) {
    const tw_function function = required(static_cast<const tw_function*>(argument.value.pointer), "function");
    return script::wrap(script::Native(
        "a C++ function",
        [this, function](script::Interpreter&, const frontend::Arguments& given) {
          return callBack(function, given.positional);
        },
        true));
  }
  if (argument.kind != TW_TUPLE || depth > frontend::kMaxTupleDepth) return constantOf(argument, depth);
  frontend::Objects items;
  for (const tw_argument& item : argumentsAt(argument.value.pointer, argument.count))
    items.push_back(objectOf(item, depth + 1));
  return Object::tuple(std::move(items));
}

Object Trace::callBack(tw_function function, const frontend::Objects& arguments) {
  const ir::Location caller = b_.location;
  Object result;
  tracer_.withinFunction([&] {
    std::vector<tw_argument> variables;
    for (const Object& argument : arguments) variables.push_back(declare(argument));
    tw_variable returned = 0;
    rethrow(required(function.call, "call")(function.user, variables.data(), variables.size(), &returned));
    result = tracer_.read(own(returned));
  });
  b_.location = caller;
  return result;
}

template <typename Action>
tw_variable Trace::at(tw_place place, Action action) {
  std::shared_ptr<const SourceText>& file = files_[place.file != nullptr ? place.file : ""];
  if (!file) file = sourceFileAt(place.file);
  ir::Location& location = locations_[{file.get(), place.line}];
  if (!location) location = b_.fn.addLocation(spanAt(file, place.line));
  b_.location = location;
  try {
    return handleOf(action());
  } catch (Error& error) {
    error.locate(b_.fn[location]);
    throw;
  }
}

Object Trace::apply(std::string_view function, frontend::Arguments arguments) {
  frontend::Objects& operands = arguments.positional;
  if (const std::optional<Operator> op = operatorNamed(function, operands.size())) {
    return operands.size() == 1 ? applyUnary(evaluator_, *op, operands[0])
                                : applyBinary(evaluator_, *op, operands[0], operands[1]);
  }
  if (function == "[]" && operands.size() == 2) return subscript(evaluator_, operands[0], operands[1]);
  Object callee = frontend::attribute(evaluator_, script::languagePackage(), "language");
  if (function.starts_with('.') && !operands.empty()) {
    callee = operands.front();
    operands.erase(operands.begin());
    function.remove_prefix(1);
  }
  for (bool hasMore = true; hasMore;) {
    const size_t dot = function.find('.');
    callee = frontend::attribute(evaluator_, callee, function.substr(0, dot));
    hasMore = dot != std::string_view::npos;
    function.remove_prefix(hasMore ? dot + 1 : 0);
  }
  return evaluator_.call(callee, std::move(arguments));
}

tw_variable Trace::call(tw_place place, std::string_view function, Arguments arguments, tw_type type) {
  return at(place, [&] {
    frontend::Arguments given;
    for (const tw_argument& argument : arguments) {
      argument.name != nullptr ? void(given.keywords.emplace_back(argument.name, objectOf(argument)))
                               : given.positional.push_back(objectOf(argument));
    }
    Object result = apply(function, std::move(given));
    if (const auto* tile = result.as<lang::Tile>(); type != 0 && (tile == nullptr || tile->dtype != dtypeOf(type))) {
      userError("type-mismatch", "'{}' gives {}, where C++ expects a tile of {}", function, describe(result),
                dtypeOf(type).name());
    }
    return tracer_.declare(std::move(result));
  });
}

tw_variable Trace::control(tw_place place, int step, Arguments arguments) {
  const auto given = [&](size_t index) -> const tw_argument& {
    if (index >= arguments.size())
      userError("bad-trace", "step {} of control flow takes more than {} arguments", step, arguments.size());
    return arguments[index];
  };
  const auto bound = [&](size_t index) {
    Object value = objectOf(given(index));
    const auto* tile = value.as<lang::Tile>();
    if (tile != nullptr ? tile->dtype.isInt() && tile->size() == 1 : asInteger(b_.fn, value).has_value()) return value;
    userError("invalid-argument", "a range is made of integer scalars, not {}", describe(value));
  };
  return at(place, [&]() -> trace::Tracer::Variable {
    switch (step) {
      case TW_BEGIN_FOR: {
        constexpr int64_t kMostStages = 64;
        if (asInteger(b_.fn, bound(2)) == 0) userError("zero-step", "a range's step cannot be zero");
        const auto stages =
            static_cast<int>(std::clamp<int64_t>(asInteger(b_.fn, bound(3)).value_or(0), 0, kMostStages));
        return tracer_.beginFor({bound(0), bound(1), bound(2), false, stages}, dtypeOf(given(4).type));
      }
      case TW_BEGIN_WHILE: return tracer_.beginWhile();
      case TW_BEGIN_IF: return tracer_.beginIf(objectOf(given(0)));
      case TW_WHILE_TEST: tracer_.testWhile(own(given(0).value.u64), objectOf(given(1))); break;
      case TW_ELSE: tracer_.beginElse(own(given(0).value.u64)); break;
      case TW_END: tracer_.end(own(given(0).value.u64)); break;
      case TW_RETURN_IF: tracer_.returnIf(objectOf(given(0))); break;
      default: userError("bad-trace", "{} is no step of control flow", step);
    }
    return 0;
  });
}

}  // namespace tilework::api

using namespace tilework::api;

tw_error* tw_trace_call(tw_place place, const char* function, const tw_argument* arguments, size_t count, tw_type type,
                        tw_variable* result) {
  return guarded([&] {
    required(result, "result") =
        Trace::current().call(place, &required(function, "function"), argumentsAt(arguments, count), type);
  });
}

tw_error* tw_trace_control(tw_place place, int step, const tw_argument* arguments, size_t count, tw_variable* result) {
  return guarded(
      [&] { required(result, "result") = Trace::current().control(place, step, argumentsAt(arguments, count)); });
}

tw_error* tw_trace_copy(tw_variable from, tw_variable* result) {
  return guarded([&] { required(result, "result") = Trace::current().copy(from); });
}

tw_error* tw_trace_assign(tw_variable to, tw_variable from) {
  return guarded([&] { Trace::current().assign(to, from); });
}

void tw_trace_release(tw_variable variable) { Trace::release(variable); }

tw_error* tw_trace_shape(tw_variable variable, int* shape, int capacity, int* rank) {
  return guarded([&] {
    const tilework::ir::Shape found = Trace::current().shapeOf(variable);
    if (std::ssize(found) > capacity)
      tilework::userError("bad-argument", "the tile has {} axes, and there is room for {}", found.size(), capacity);
    if (!found.empty()) std::ranges::copy(found, &required(shape, "shape"));
    required(rank, "rank") = static_cast<int>(found.size());
  });
}
