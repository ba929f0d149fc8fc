// Builtins that steer compilation, and those of Python's own that kernels may call.
#include <algorithm>
#include <cmath>

#include "frontend/attributes.h"
#include "frontend/call.h"
#include "frontend/literals.h"
#include "frontend/operators.h"
#include "lang/arithmetic.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::Literal;
using lang::NumberKind;
using lang::Tile;

constexpr int kMaxStages = 64;

const Objects& variadic(const Call& call, std::string_view name) { return call[name].as<Tuple>()->items; }

Range rangeOf(const Call& call) {
  for (const std::string_view name : {"arg1", "arg2", "step"}) {
    const Tile* tile = call[name].as<Tile>();
    const Literal* number = call[name].as<Literal>();
    const bool isInteger = tile != nullptr ? tile->dtype.isInt() && tile->size() == 1
                                           : number != nullptr && number->kind != NumberKind::Float;
    if (isInteger || (name != "arg1" && !call.has(name))) continue;
    userError("invalid-argument", "a range is made of integer scalars, not {}", describe(call[name]));
  }
  const Object step = call.has("step") ? call["step"] : Object::integer(1);
  if (step.is<Literal>() && !isTrue(call.context, step)) userError("zero-step", "a range's step cannot be zero");
  return call.has("arg2") ? Range{call["arg1"], call["arg2"], step} : Range{Object::integer(0), call["arg1"], step};
}

constexpr const char* kRangeParameters =
    "arg1 arg2? step? num_stages? loop_unroll_factor? disallow_acc_multi_buffer? flatten? warp_specialize? "
    "disable_licm?";

Object pipelinedRange(const Call& call) {
  Range range = rangeOf(call);
  if (call.has("num_stages"))
    range.stages = static_cast<int>(std::clamp<int64_t>(call.integer("num_stages"), 1, kMaxStages));
  return range;
}

Object staticRange(const Call& call) {
  Range range = rangeOf(call);
  range.isUnrolled = true;
  return range;
}

Object staticAssert(const Call& call) {
  if (call.flag("cond")) return {};
  userError("static-assert", "static assertion failed{}", call.has("msg") ? ": " + toString(call["msg"]) : "");
}

Object staticPrint(const Call& call) {
  Arguments arguments;
  for (const Object& value : variadic(call, "values")) arguments.positional.emplace_back(toString(value));
  for (const std::string_view name : {"sep", "end", "file", "flush"}) arguments.keywords.emplace_back(name, call[name]);
  return call.context.host.callPython("print", arguments);
}

Object onlyAType(const Call& call) {
  userError("not-callable", "{} is for annotations and isinstance, and cannot be called", call.builtin.title());
}

Object inPython(const Call& call, Objects arguments, std::string_view function = {}) {
  for (const Object& argument : arguments) {
    if (argument.isConstant()) continue;
    userError("not-constexpr", "{}() takes constants, not {}; convert a tile with .to()", call.builtin.name,
              describe(argument));
  }
  return call.context.host.callPython(function.empty() ? call.builtin.name : function, {std::move(arguments)});
}

template <lang::Extreme which>
Object extreme(const Call& call) {
  const Objects& given = variadic(call, "values");
  const Objects values = given.size() == 1 ? itemsOf(call.context, given.front()) : given;
  if (values.empty()) userError("argument-mismatch", "{}() needs at least one value", call.builtin.name);
  Object best = values.front();
  for (size_t i = 1; i < values.size(); ++i) {
    const bool isMax = which == lang::Extreme::Max;
    if (best.is<Tile>() || values[i].is<Tile>()) {
      best = call.context.call(languageMember(isMax ? "maximum" : "minimum").value(),
                               {{best, values[i], call["propagate_nan"]}});
    } else if (isTrue(call.context,
                      applyBinary(call.context, isMax ? ast::Operator::Gt : ast::Operator::Lt, values[i], best))) {
      best = values[i];
    }
  }
  return best;
}

Object toFloat(const Call& call) {
  if (const auto* number = call["x"].as<Literal>()) return Object::real(number->toDouble());
  const std::string* text = call["x"].as<std::string>();
  const std::optional<double> parsed = text != nullptr ? parseFloat(*text) : std::nullopt;
  return parsed ? Object::real(*parsed) : inPython(call, {call["x"]});
}

Object toInt(const Call& call) {
  if (call.has("base")) return inPython(call, {call["x"], call["base"]});
  const Literal* number = call["x"].as<Literal>();
  if (number != nullptr && number->kind != NumberKind::Float) return Object::integer(number->integer);
  const bool fits = number != nullptr && std::fabs(number->real) < 0x1p100;
  return fits ? Object::integer(static_cast<lang::Integer>(number->real)) : inPython(call, {call["x"]});
}

Object absolute(const Call& call) {
  if (const Tile* tile = call["x"].as<Tile>()) return lang::abs(call.b, *tile);
  const Literal* number = call["x"].as<Literal>();
  if (number == nullptr) return inPython(call, {call["x"]});
  return applyUnary(call.context, std::signbit(number->toDouble()) ? ast::Operator::Negate : ast::Operator::Plus,
                    *number);
}

Object length(const Call& call) {
  const Tuple* tuple = call["x"].as<Tuple>();
  return tuple != nullptr ? Object::integer(tuple->items.size()) : inPython(call, {call["x"]});
}

Object toTuple(const Call& call) {
  return Object::tuple(call.has("args") ? itemsOf(call.context, call["args"]) : Objects{});
}

bool isInstance(const Call& call, const Object& object, const Object& type) {
  if (const Tuple* types = type.as<Tuple>()) {
    return std::any_of(types->items.begin(), types->items.end(),
                       [&](const Object& one) { return isInstance(call, object, one); });
  }
  const std::string_view name = type.is<Builtin>() ? type.as<Builtin>()->name : "";
  if (name == "constexpr") return object.isConstant() && !object.is<Tuple>();
  if (name == "tuple" || name == "list") return object.is<Tuple>();
  const lang::Window* window = object.as<lang::Window>();
  const bool isDescriptor = window != nullptr && window->isDescriptor();
  if (name == "tensor") return object.is<Tile>() || (window != nullptr && !isDescriptor);
  if (name == "tensor_descriptor") return isDescriptor;
  if (const Tuple* tuple = object.as<Tuple>(); tuple != nullptr && !tuple->type.is<None>()) {
    return isTrue(call.context, inPython(call, {tuple->type, type}, "issubclass"));
  }
  return object.isConstant() && isTrue(call.context, inPython(call, {object, type}));
}

Object getAttribute(const Call& call) {
  const std::string name = toString(call["name"]);
  const Objects& fallback = variadic(call, "default");
  if (fallback.empty()) return attribute(call.context, call["object"], name);
  return findAttribute(call.context, call["object"], name).value_or(fallback.front());
}

Object hasAttribute(const Call& call) {
  return Object::boolean(findAttribute(call.context, call["object"], toString(call["name"])).has_value());
}

Object print(const Call& call) {
  Objects values = variadic(call, "values");
  if (values.empty() || !values.front().is<std::string>()) values.insert(values.begin(), std::string());
  return call.context.call(languageMember("device_print").value(), {std::move(values), {{"hex", call["hex"]}}});
}

Object hasCapability(const Call& call) {
  const lang::Integer wanted = lang::Integer{call.integer("major")} * 10 + call.optionalInteger("minor").value_or(0);
  return Object::boolean(call.context.options.gpuCapability >= std::max<lang::Integer>(wanted, 1));
}

}  // namespace

Builtins compileTimeBuiltins() {
  return {
      {"range", kRangeParameters, pipelinedRange},
      {"static_range", "arg1 arg2? step?", staticRange},
      {"static_assert", "cond msg?", staticAssert},
      {"static_print", "*values sep? end? file? flush?", staticPrint},
      {"constexpr", "value", [](const Call& call) { return call["value"]; }},
      {"pointer_type", "element_ty address_space? const?",
       [](const Call& call) -> Object {
         const lang::DType pointer = call.dtype("element_ty").pointer();
         return call.flag("const") ? pointer.asConst() : pointer;
       }},
      {"block_type", "element_ty shape",
       [](const Call& call) -> Object {
         return BlockType{call.dtype("element_ty"), call.shape("shape")};
       }},
      {"tuple", "args? type?", toTuple},
      {"slice", "start stop step?",
       [](const Call& call) -> Object {
         return Slice{call["start"], call["stop"], call["step"]};
       }},
      {"condition", "arg1 disable_licm?", [](const Call& call) { return call["arg1"]; }},
      {"is_cuda", "", [](const Call& call) { return Object::boolean(call.context.options.gpuCapability > 0); }},
      {"is_checked", "", [](const Call& call) { return Object::boolean(call.context.options.marksForChecker); }},
      {"is_hip", "", [](const Call& call) { return Object::boolean(!call.context.options.amdArchitecture.empty()); }},
      {"is_hip_cdna3", "",
       [](const Call& call) { return Object::boolean(call.context.options.amdArchitecture == "gfx942"); }},
      {"cuda_capability_geq", "major minor?", hasCapability},
      {"num_warps", "", [](const Call& call) { return Object::integer(call.context.numWarps); }},
      {"tensor", "*arguments", onlyAType},
      {"tensor_descriptor", "*arguments", onlyAType},
  };
}

Builtins pythonBuiltins() {
  return {
      // Triton ignores keywords here, and kernels have come to pass those of `tl.range`.
      {"range", kRangeParameters, [](const Call& call) -> Object { return rangeOf(call); }},
      {"min", "*values propagate_nan?", extreme<lang::Extreme::Min>},
      {"max", "*values propagate_nan?", extreme<lang::Extreme::Max>},
      {"float", "x", toFloat},
      {"int", "x base?", toInt},
      {"bool", "x", [](const Call& call) { return Object::boolean(isTrue(call.context, call["x"])); }},
      {"abs", "x", absolute},
      {"len", "x", length},
      {"tuple", "args?", toTuple},
      {"list", "args?", toTuple},
      {"isinstance", "object type",
       [](const Call& call) { return Object::boolean(isInstance(call, call["object"], call["type"])); }},
      {"getattr", "object name *default", getAttribute},
      {"hasattr", "object name", hasAttribute},
      {"print", "*values hex?", print},
      {"breakpoint", "",
       [](const Call&) -> Object {
         userError("unsupported-syntax", "a kernel can stop at breakpoint() only with TRITON_INTERPRET=1");
       }},
  };
}

}  // namespace tilework::frontend
