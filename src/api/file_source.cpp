#include <algorithm>

#include "api/source.h"
#include "frontend/annotation.h"
#include "script/interpreter.h"
#include "support/checksum.h"

namespace tilework::api {
namespace {

using frontend::Object;
using runtime::Specialization;

Parameter parameterOf(const script::Jit& jit, size_t index) {
  const script::Parameter& written = jit.function.parameters[index];
  if (written.kind == script::Parameter::Kind::Positionals || written.kind == script::Parameter::Kind::Keywords) {
    userError("bad-kernel", "{} cannot be launched, since it takes *args or **kwargs", jit.text());
  }
  const std::string name(written.name);
  const auto isListed = [&](const Object& item) { return isSame(item, name) || isSame(item, Object::integer(index)); };
  const frontend::Annotation annotation = frontend::parseAnnotation(written.annotation);
  return {.name = name,
          .kind = annotation.isConstexpr ? Parameter::Kind::Constant : Parameter::Kind::Any,
          .type = annotation.dtype,
          .fallback = jit.function.defaults[index],
          .specialization = std::ranges::any_of(jit.unspecialized, isListed) ? Specialization::None
                            : std::ranges::any_of(jit.unaligned, isListed)   ? Specialization::NoAlignment
                                                                             : Specialization::Full,
          .isKeywordOnly = written.kind == script::Parameter::Kind::KeywordOnly};
}

class FileSource final : public Source {
 public:
  explicit FileSource(std::shared_ptr<const frontend::Definition> definition) : definition_(std::move(definition)) {
    const script::Jit& jit = script::jitOf(*definition_);
    name = definition_->syntax->name;
    place = definition_->syntax->spanOf(definition_->syntax->place);
    for (size_t i = 0; i < jit.function.parameters.size(); ++i) parameters.push_back(parameterOf(jit, i));
  }

  ir::Function translate(const frontend::Signature& signature, frontend::Options options) const override {
    options.debug |= script::jitOf(*definition_).debug;
    script::Interpreter host(*program);
    return frontend::translate(definition_, signature, host, options);
  }

  std::string identity() const override {
    const std::lock_guard lock(program->mutex);
    return strf("source {:016x}", checksum(script::sourceWithHelpers(*definition_)));
  }

 private:
  std::shared_ptr<const frontend::Definition> definition_;
};

}  // namespace

std::shared_ptr<const Source> sourceOf(std::shared_ptr<script::Program> program, const script::Kernel& kernel) {
  auto source = std::make_shared<FileSource>(kernel.definition);
  source->program = std::move(program);
  return source;
}

}  // namespace tilework::api
