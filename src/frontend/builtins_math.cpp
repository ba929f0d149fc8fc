// Builtins that compute: elementwise functions, reductions, scans and the matrix product.
#include <algorithm>
#include <array>

#include "frontend/call.h"
#include "ir/expression.h"
#include "lang/arithmetic.h"
#include "lang/device_call.h"
#include "lang/dot.h"
#include "lang/elementwise.h"
#include "lang/marks.h"
#include "lang/reduce.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using ir::Opcode;
using lang::Extreme;
using lang::Tile;
using lang::Tiles;

/// Converts in the order given, so that the ops come out the same under every C++ compiler.
template <typename... Names>
std::array<Tile, sizeof...(Names)> tilesOf(const Call& call, Names... names) {
  return {call.tile(names)...};
}

template <Opcode function, bool exact = false>
Object math(const Call& call) {
  return lang::math(call.b, function, call.tile("x"), exact);
}

template <lang::BinaryOp op>
Object binary(const Call& call) {
  return lang::binary(call.b, op, call.operand("x"), call.operand("y"));
}

template <Extreme which>
Object extreme(const Call& call) {
  const auto [x, y] = tilesOf(call, "x", "y");
  return lang::extreme(call.b, which, x, y, call.flag("propagate_nan"));
}

Object clamp(const Call& call) {
  const auto [x, low, high] = tilesOf(call, "x", "min", "max");
  return lang::clamp(call.b, x, low, high, call.flag("propagate_nan"));
}

Object fma(const Call& call) {
  const auto [x, y, z] = tilesOf(call, "x", "y", "z");
  return lang::fma(call.b, x, y, z);
}

Object divide(const Call& call, bool exact) {
  const auto [x, y] = tilesOf(call, "x", "y");
  return lang::divide(call.b, x, y, exact);
}

Object mulHigh(const Call& call) {
  const auto [x, y] = tilesOf(call, "x", "y");
  return lang::mulHigh(call.b, x, y);
}

Object where(const Call& call) {
  return lang::where(call.b, call.tile("condition"), call.operand("x"), call.operand("y"));
}

lang::Along along(const Call& call) { return {call.optionalInteger("axis"), call.flag("keep_dims")}; }

lang::Combiner combinerOf(const Call& call, std::string_view name = "combine_fn") {
  return [&call, name](const Tiles& scalars) {
    const Object returned = call.context.call(call[name], {{scalars.begin(), scalars.end()}});
    Tiles results;
    for (const Object& item : returned.is<Tuple>() ? returned.as<Tuple>()->items : Objects{returned}) {
      if (!item.is<Tile>()) userError("invalid-combiner", "the combining function returns {}", describe(item));
      results.push_back(*item.as<Tile>());
    }
    return results;
  };
}

Object likeInput(const Call& call, const Tiles& results) {
  return call["input"].is<Tuple>() ? Object::tuple({results.begin(), results.end()}) : results.front();
}

Object reduce(const Call& call) {
  return likeInput(call, lang::reduce(call.b, call.tiles("input"), along(call), combinerOf(call)));
}

Object scan(const Call& call) {
  return likeInput(
      call, lang::scan(call.b, call.tiles("input"), call.integer("axis"), call.flag("reverse"), combinerOf(call)));
}

Object mapElementwise(const Call& call) {
  const Tiles results = lang::mapElements(call.b, call.tiles("args"), call.optionalInteger("pack").value_or(1),
                                          combinerOf(call, "scalar_fn"));
  return results.size() == 1 ? results.front() : Object::tuple({results.begin(), results.end()});
}

ir::Value marked(ir::Builder& b, const Tile& tile, std::string_view mark) {
  ir::Op& hint = b.fn[b.create(ir::Opcode::Hint, {tile.id}, {tile.type()}, {0, 1, 1, 1})];
  hint.text = mark;
  return hint.result();
}

/// Which elements share a register is left open, so a result can only be undefined if one of its own arguments is.
void separateElements(ir::Builder& b, const Tiles& arguments, Tiles& results) {
  ir::Value isUndefined = b.constant({ir::Scalar::I1, results.front().shape}, 0);
  for (const Tile& argument : arguments) {
    const ir::Expression flags(
        b, marked(b, lang::broadcastTo(b, argument, results.front().shape), lang::marks::kIsUndefined));
    isUndefined = flags.bits().differs(0) | isUndefined;
  }
  for (Tile& result : results) result.id = b.select(isUndefined, result.id, marked(b, result, lang::marks::kUnpacked));
}

Object inlineAssembly(const Call& call) {
  lang::Assembly assembly{call.text("asm"), call.text("constraints"), {}, call.flag("is_pure"), call.integer("pack")};
  const Tuple* several = call["dtype"].as<Tuple>();
  for (const Object& type : several != nullptr ? several->items : Objects{call.dtype("dtype")}) {
    if (!type.is<lang::DType>()) call.refuse("dtype", "a dtype or a tuple of them", call["dtype"]);
    assembly.results.push_back(*type.as<lang::DType>());
  }
  const Tiles arguments = call.tiles("args");
  Tiles results = lang::applyAssembly(call.b, assembly, arguments, call.context.options.gpuCapability > 0);
  if (assembly.pack > 1 && call.context.options.marksForChecker) separateElements(call.b, arguments, results);
  return several != nullptr ? Object::tuple({results.begin(), results.end()}) : results.front();
}

Object callDevice(const Call& call) {
  const lang::DeviceFunction function{call.text("source"), call.text("name"), call.optionalDType("dtype")};
  const Options& options = call.context.options;
  const Tile result =
      lang::callDevice(call.b, function, call.tiles("args"), options.compileCuda, options.gpuCapability > 0);
  return function.result ? result : Object();
}

Object sum(const Call& call) { return lang::sum(call.b, call.tile("input"), along(call), call.optionalDType("dtype")); }

Object cumsum(const Call& call) {
  return lang::cumsum(call.b, call.tile("input"), call.optionalInteger("axis").value_or(0), call.flag("reverse"),
                      call.optionalDType("dtype"));
}

Object cumprod(const Call& call) {
  return lang::cumprod(call.b, call.tile("input"), call.optionalInteger("axis").value_or(0), call.flag("reverse"));
}

template <Extreme which>
Object reduceExtreme(const Call& call) {
  if (!call.flag("return_indices")) return lang::reduceExtreme(call.b, which, call.tile("input"), along(call));
  const auto [value, index] = lang::findExtreme(call.b, which, call.tile("input"), along(call));
  return Object::tuple({value, index});
}

template <Extreme which>
Object indexOfExtreme(const Call& call) {
  return lang::findExtreme(call.b, which, call.tile("input"), along(call)).second;
}

ir::DotPrecision precisionOf(const Call& call) {
  using ir::DotPrecision;
  // The two bf16 schemes get the nearest precision that is at least as exact.
  constexpr std::array kPrecisions{DotPrecision::Ieee, DotPrecision::Tf32, DotPrecision::Tf32x3, DotPrecision::Tf32x3,
                                   DotPrecision::Ieee};
  const std::optional<size_t> named = call.choice("input_precision", {"ieee", "tf32", "tf32x3", "bf16x3", "bf16x6"});
  if (named) return kPrecisions[*named];
  return call.has("allow_tf32") && !call.flag("allow_tf32") ? DotPrecision::Ieee : call.context.options.dotPrecision;
}

Object dot(const Call& call) {
  const auto [left, right] = tilesOf(call, "input", "other");
  const int64_t impreciseTerms =
      std::clamp<int64_t>(call.optionalInteger("max_num_imprecise_acc").value_or(-1), -1, 1 << 30);
  return lang::dot(
      call.b, left, right,
      {call.optionalTile("acc"), call.optionalDType("out_dtype"), precisionOf(call), static_cast<int>(impreciseTerms)});
}

}  // namespace

Builtins mathBuiltins() {
  constexpr std::string_view kExtreme = "input axis? return_indices? return_indices_tie_break_left? keep_dims?";
  return {
      {"add", "x y sanitize_overflow?", binary<lang::BinaryOp::Add>},
      {"sub", "x y sanitize_overflow?", binary<lang::BinaryOp::Sub>},
      {"mul", "x y sanitize_overflow?", binary<lang::BinaryOp::Mul>},
      {"where", "condition x y", where},
      {"minimum", "x y propagate_nan?", extreme<Extreme::Min>},
      {"maximum", "x y propagate_nan?", extreme<Extreme::Max>},
      {"clamp", "x min max propagate_nan?", clamp},
      {"abs", "x", [](const Call& call) -> Object { return lang::abs(call.b, call.tile("x")); }},
      {"fma", "x y z", fma},
      {"fdiv", "x y ieee_rounding?", [](const Call& call) { return divide(call, call.flag("ieee_rounding")); }},
      {"div_rn", "x y", [](const Call& call) { return divide(call, true); }},
      {"umulhi", "x y", mulHigh},
      {"sqrt", "x", math<Opcode::Sqrt>},
      {"sqrt_rn", "x", math<Opcode::Sqrt, true>},
      {"rsqrt", "x", math<Opcode::Rsqrt>},
      {"exp", "x", math<Opcode::Exp>},
      {"exp2", "x", math<Opcode::Exp2>},
      {"log", "x", math<Opcode::Log>},
      {"log2", "x", math<Opcode::Log2>},
      {"sin", "x", math<Opcode::Sin>},
      {"cos", "x", math<Opcode::Cos>},
      {"tanh", "x", math<Opcode::Tanh>},
      {"erf", "x", math<Opcode::Erf>},
      {"floor", "x", math<Opcode::Floor>},
      {"ceil", "x", math<Opcode::Ceil>},
      {"map_elementwise", "scalar_fn *args pack?", mapElementwise},
      {"inline_asm_elementwise", "asm constraints args dtype is_pure pack", inlineAssembly},
      {"call_device", "source name args dtype?", callDevice},
      {"reduce", "input axis combine_fn keep_dims?", reduce},
      {"associative_scan", "input axis combine_fn reverse?", scan},
      {"sum", "input axis? keep_dims? dtype?", sum},
      {"min", kExtreme, reduceExtreme<Extreme::Min>},
      {"max", kExtreme, reduceExtreme<Extreme::Max>},
      {"argmin", "input axis tie_break_left? keep_dims?", indexOfExtreme<Extreme::Min>},
      {"argmax", "input axis tie_break_left? keep_dims?", indexOfExtreme<Extreme::Max>},
      {"cumsum", "input axis? reverse? dtype?", cumsum},
      {"cumprod", "input axis? reverse?", cumprod},
      {"dot", "input other acc? input_precision? allow_tf32? max_num_imprecise_acc? out_dtype?", dot},
  };
}

}  // namespace tilework::frontend
