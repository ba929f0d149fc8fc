#include "frontend/frontend.h"

#include "frontend/attributes.h"
#include "frontend/evaluator.h"
#include "ir/verifier.h"
#include "lang/odd_shapes.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::DType;

lang::Tile addParameter(ir::Function& fn, std::string name, DType dtype) {
  return {fn.addParameter({std::move(name)}, dtype.scalar()), dtype};
}

Object addDescriptor(ir::Builder& b, const std::string& name, const Argument& argument) {
  lang::Window parts{.base = addParameter(b.fn, name, argument.dtype.pointer()),
                     .block = lang::checkedShape({argument.blockShape.begin(), argument.blockShape.end()}),
                     .padsWithNan = argument.padsWithNan};
  for (size_t axis = 0; axis < parts.block.size(); ++axis) {
    parts.extents.push_back(addParameter(b.fn, strf("{}.shape{}", name, axis), DType::Int32));
  }
  for (size_t axis = 0; axis < parts.block.size(); ++axis) {
    parts.strides.push_back(addParameter(b.fn, strf("{}.stride{}", name, axis), DType::Int64));
  }
  const lang::Window window = lang::makeDescriptor(b, std::move(parts));
  if (!argument.object) return window;
  const Tuple& aggregate = *argument.object->as<Tuple>();
  Objects fields{window.base, tupleOf(window.extents), tupleOf(window.strides)};
  fields.insert(fields.end(), aggregate.items.begin() + std::ssize(fields), aggregate.items.end());
  return Object::tuple(std::move(fields), aggregate);
}

Object addArray(ir::Builder& b, const std::string& name, const Argument& argument) {
  Objects parts{addParameter(b.fn, name, argument.dtype.pointer())};
  const Argument* next = argument.items.data();
  for (const char* part : {"shape", "stride"}) {
    Objects numbers;
    for (size_t axis = 0; axis < argument.items.size() / 2; ++axis)
      numbers.push_back(addArgument(b, strf("{}.{}{}", name, part, axis), *next++));
    parts.push_back(Object::tuple(std::move(numbers)));
  }
  return Object::tuple(std::move(parts), {"base", "shape", "strides"});
}

}  // namespace

Object addArgument(ir::Builder& b, const std::string& name, const Argument& argument) {
  if (argument.kind == Argument::Kind::Value) return addParameter(b.fn, name, argument.dtype);
  if (argument.kind == Argument::Kind::Descriptor) return addDescriptor(b, name, argument);
  if (argument.kind == Argument::Kind::Array) return addArray(b, name, argument);
  if (argument.kind == Argument::Kind::Constant) return *argument.object;
  Objects items;
  for (const Argument& item : argument.items) items.push_back(addArgument(b, strf("{}.{}", name, items.size()), item));
  return Object::tuple(std::move(items), argument.fields);
}

Argument Argument::constant(Object object) {
  return {.kind = Kind::Constant, .object = std::make_shared<const Object>(std::move(object))};
}

ir::Function translate(const std::shared_ptr<const Definition>& kernel, const Signature& signature, Host& host,
                       const Options& options) {
  const ast::Function& syntax = *kernel->syntax;
  ir::Function fn;
  fn.name = syntax.name;
  ir::Builder b(fn);
  b.location = fn.addLocation(syntax.spanOf(syntax.place));
  try {
    if (signature.size() != syntax.parameters.size()) {
      userError("argument-mismatch", "{} has {} parameters, not {}", syntax.name, syntax.parameters.size(),
                signature.size());
    }
    Objects arguments;
    for (size_t i = 0; i < signature.size(); ++i) {
      const Object argument = addArgument(b, std::string(syntax.parameters[i].name), signature[i]);
      const auto asConst = [](const lang::Tile& tile) { return lang::Tile{tile.id, tile.dtype.asConst(), tile.shape}; };
      arguments.push_back(syntax.parameters[i].isConst ? mapTiles(argument, asConst) : argument);
    }
    Evaluator evaluator(b, host, options);
    host.context = &evaluator;
    evaluator.runKernel(*kernel, std::move(arguments));
  } catch (Error& error) {
    error.locate(syntax.spanOf(syntax.place));
    throw;
  }
  lang::padOddShapes(fn);
  ir::verify(fn);
  return fn;
}

}  // namespace tilework::frontend
