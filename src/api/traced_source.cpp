#include "api/errors.h"
#include "api/source.h"
#include "api/trace.h"
#include "ir/verifier.h"
#include "lang/odd_shapes.h"
#include "opt/optimize.h"
#include "support/checksum.h"

namespace tilework::api {
namespace {

Parameter parameterOf(const tw_parameter& given, size_t index) {
  using Kind = Parameter::Kind;
  const std::string name = given.name != nullptr ? given.name : strf("arg{}", index);
  switch (given.kind) {
    case TW_VARIABLE: return {name, Kind::Value, dtypeOf(given.type)};
    case TW_DESCRIPTOR: return {name, Kind::Descriptor, dtypeOf(given.type)};
    case TW_SCALAR: return {name, Kind::Number, dtypeOf(given.type)};
    case TW_TEXT: return {name, Kind::Text};
    default: userError("bad-kernel", "the parameter '{}' cannot be of kind {}", name, given.kind);
  }
}

class TracedSource final : public Source {
 public:
  TracedSource(std::span<const tw_parameter> declared, tw_function body, std::shared_ptr<void> owner)
      : body_(body), owner_(std::move(owner)) {
    for (const tw_parameter& parameter : declared) {
      parameters.push_back(parameterOf(parameter, parameters.size()));
      types_.push_back(parameter.type);
    }
  }

  ir::Function translate(const frontend::Signature& signature, frontend::Options options) const override {
    ir::Function fn;
    fn.name = name;
    ir::Builder b(fn);
    b.location = fn.addLocation(place);
    try {
      Trace trace(b, options);
      std::vector<tw_argument> arguments;
      arguments.reserve(parameters.size());
      for (size_t i = 0; i < parameters.size(); ++i) {
        arguments.push_back(parameters[i].isConstant()
                                ? constantFor(i, *signature[i].object)
                                : trace.declare(addArgument(b, parameters[i].name, signature[i])));
      }
      tw_variable unused = 0;
      rethrow(body_.call(body_.user, arguments.data(), arguments.size(), &unused));
      trace.finish();
    } catch (Error& error) {
      error.locate(b.location ? fn[b.location] : place);
      throw;
    }
    // Loops carry all that they read, which would hide strides and bounds from the analyses.
    opt::bypassUnchanged(fn);
    opt::removeDeadCode(fn);
    lang::padOddShapes(fn);
    ir::verify(fn);
    return fn;
  }

  std::string identity() const override { return strf("line {} of {:016x}", place.line, checksum(place.source->text)); }

 private:
  tw_argument constantFor(size_t index, const frontend::Object& value) const {
    if (const auto* text = value.as<std::string>()) return {.kind = TW_TEXT, .value = {.text = text->c_str()}};
    return {.kind = TW_SCALAR,
            .type = types_[index],
            .value = {.u64 = convert(*value.as<lang::Literal>(), *parameters[index].type)}};
  }

  std::vector<tw_type> types_;
  tw_function body_;
  std::shared_ptr<void> owner_;
};

}  // namespace

std::shared_ptr<const Source> tracedSource(std::string name, tw_place place, std::span<const tw_parameter> parameters,
                                           tw_function body, std::shared_ptr<void> owner) {
  required(body.call, "body.call");
  auto source = std::make_shared<TracedSource>(parameters, body, std::move(owner));
  source->name = std::move(name);
  source->place = spanAt(sourceFileAt(place.file), place.line);
  return source;
}

}  // namespace tilework::api
