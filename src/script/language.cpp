#include "script/language.h"

#include "frontend/builtins.h"
#include "frontend/operators.h"
#include "script/interpreter.h"
#include "script/kernels.h"
#include "script/program.h"

namespace tilework::script {
namespace {

using lang::DType;
using Member = std::optional<Object>;

/// The package's modules that are written in the language, by name. The build makes the list.
constexpr std::pair<std::string_view, std::string_view> kExtraModules[] = {
#include "extra_modules.inc"
};

lang::Integer integerOf(const Object& object) {
  const lang::Literal* number = object.as<lang::Literal>();
  if (number == nullptr || number->kind == lang::NumberKind::Float || !number->fits(DType::Int64)) {
    userError("invalid-argument", "expected an integer, not {}", describe(object));
  }
  return number->integer;
}

Object answering(std::string_view name, Object answer) {
  return native(std::string(name), [answer = std::move(answer)](Interpreter&, const Arguments&) { return answer; });
}

Object module(const std::string& name, Member (*members)(Interpreter&, std::string_view)) {
  return wrap(Namespace(name, [name, members](Interpreter& in, std::string_view member) {
    Member found = members(in, member);
    if (!found) userError("needs-python", "{} has no '{}', or none that works without live Python", name, member);
    return found;
  }));
}

Member extraMember(Interpreter& in, std::string_view name) {
  for (const auto& [known, text] : kExtraModules) {
    if (known == name) return in.program.load(in, strf("<tl.extra.{}>", name), std::string(text));
  }
  return std::nullopt;
}

Member targetMember(Interpreter&, std::string_view name) {
  return name == "is_hip_cdna4" ? answering(name, Object::boolean(false)) : frontend::languageMember(name);
}

/// What the modules above import to define their functions with.
Member definerNamed(Interpreter&, std::string_view name) {
  if (name == "helper") return decoratorNamed("jit");
  if (name != "native") return std::nullopt;
  return native("native", [](Interpreter&, const Arguments& arguments) {
    return frontend::languageMember(toString(requiredArgument(arguments, 0, "fn"))).value();
  });
}

Member nanPolicy(Interpreter&, std::string_view name) {
  return name == "ALL" || name == "NONE" ? Member(Object::boolean(name == "ALL")) : std::nullopt;
}

Object integerType(Interpreter& in, const Arguments& arguments) {
  const lang::Integer bits = integerOf(requiredArgument(arguments, 0, "bitwidth"));
  const bool isSigned = in.isTrue(requiredArgument(arguments, 1, "signed")) && bits != 1;
  const std::optional<DType> dtype = DType::parse(strf("{}{}", isSigned ? 'i' : 'u', lang::toString(bits)));
  if (!dtype) userError("invalid-argument", "there is no integer type of {} bits", lang::toString(bits));
  return *dtype;
}

Object unchanged(Interpreter&, const Arguments& arguments) { return requiredArgument(arguments, 0, "fn"); }

Member languageMember(Interpreter&, std::string_view name) {
  if (name == "math" || name == "core" || name == "standard" || name == "random") return module("tl", languageMember);
  if (name == "extra") return module("tl.extra", extraMember);
  if (name == "target_info") return module("tl.target_info", targetMember);
  if (name == "tensors") return module("tl.tensors", definerNamed);
  if (name == "PropagateNan") return module("tl.PropagateNan", nanPolicy);
  if (name == "get_int_dtype") return native("tl.get_int_dtype", integerType);
  if (name == "constexpr_function") return native("constexpr_function", unchanged);
  if (name == "dtype") {
    return native("tl.dtype", [](Interpreter&, const Arguments& arguments) -> Object {
      const std::string wanted = toString(requiredArgument(arguments, 0, "name"));
      if (const std::optional<DType> dtype = DType::parse(wanted)) return *dtype;
      userError("invalid-argument", "there is no dtype named '{}'", wanted);
    });
  }
  return frontend::languageMember(name);
}

Object roundedUpQuotient(Interpreter& in, const Arguments& arguments) {
  const Object divisor = requiredArgument(arguments, 1, "y");
  const Object top = Object::integer(integerOf(requiredArgument(arguments, 0, "x")) + integerOf(divisor) - 1);
  return applyBinary(*in.context, ast::Operator::FloorDiv, top, divisor);
}

Object nextPowerOfTwo(Interpreter&, const Arguments& arguments) {
  const lang::Integer least = integerOf(requiredArgument(arguments, 0, "n"));
  lang::Integer power = least > 0 ? 1 : 0;
  while (power > 0 && power < least) power *= 2;
  return Object::integer(power);
}

Member packageMember(Interpreter&, std::string_view name) {
  if (name == "language") return module("tl", languageMember);
  if (name == "runtime") return languagePackage();
  if (name == "cdiv") return native("cdiv", roundedUpQuotient);
  if (name == "next_power_of_2") return native("next_power_of_2", nextPowerOfTwo);
  if (name == "constexpr_function") return native("constexpr_function", unchanged);
  return decoratorNamed(name);
}

}  // namespace

Object languagePackage() { return module("triton", packageMember); }

std::optional<Object> dtypeAttribute(DType dtype, std::string_view name) {
  static const std::map<DType::Code, std::pair<int, int>> kMantissasAndBiases{
      {DType::Float8E4M3, {3, 7}},    {DType::Float8E5M2, {2, 15}},     {DType::Float8E4Bias15, {3, 15}},
      {DType::Float8E4Bias8, {3, 8}}, {DType::Float8E5Bias16, {2, 16}}, {DType::Float16, {10, 15}},
      {DType::BFloat16, {7, 127}},    {DType::Float32, {23, 127}},      {DType::Float64, {52, 1023}}};
  if (name == "name") return dtype.name();
  if (name == "is_standard_floating") return answering(name, Object::boolean(dtype.isFloat() && !dtype.isFloat8()));
  if (dtype.isFloat() && name == "fp_mantissa_width")
    return Object::integer(kMantissasAndBiases.at(dtype.code()).first);
  if (dtype.isFloat() && name == "exponent_bias") return Object::integer(kMantissasAndBiases.at(dtype.code()).second);
  if (!dtype.isInt()) return std::nullopt;
  const lang::Integer limit = lang::Integer{1} << (dtype.bits() - (dtype.isSigned() ? 1 : 0));
  if (name == "int_bitwidth") return Object::integer(dtype.bits());
  if (name == "get_int_max_value") return answering(name, Object::integer(limit - 1));
  if (name == "get_int_min_value") return answering(name, Object::integer(dtype.isSigned() ? -limit : 0));
  return std::nullopt;
}

}  // namespace tilework::script
