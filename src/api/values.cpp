#include "api/values.h"

#include <array>

#include "api/errors.h"
#include "ir/scalar.h"

namespace tilework::api {
namespace {

using frontend::Object;
using lang::DType;

/// By tw_type, from 1.
constexpr std::array kCodes{DType::Int1,       DType::Int8,    DType::Int16,    DType::Int32,   DType::Int64,
                            DType::UInt8,      DType::UInt16,  DType::UInt32,   DType::UInt64,  DType::Float8E4M3,
                            DType::Float8E5M2, DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};
static_assert(kCodes.size() == TW_FLOAT64);
constexpr int kMostPointers = 8;

bool isFloat(tw_type type) { return type >= TW_FLOAT8E4M3 && type <= TW_FLOAT64; }

}  // namespace

tw_argument argumentFor(const Object& object) { return {.kind = kObject, .value = {.pointer = &object}}; }

Arguments argumentsAt(const void* first, size_t count) {
  if (count > 0) required(static_cast<const tw_argument*>(first), "arguments");
  return {static_cast<const tw_argument*>(first), count};
}

DType dtypeOf(tw_type type) {
  const size_t index = type % TW_POINTER_TO(0) - 1;
  const int depth = type / TW_POINTER_TO(0);
  if (index >= kCodes.size() || depth > kMostPointers) userError("bad-argument", "{} is no tw_type", type);
  return {kCodes[index], depth};
}

uint64_t bitsOf(const tw_argument& scalar, DType type) {
  return type.isBool() ? static_cast<uint64_t>(scalar.value.u8 != 0) : ir::truncateTo(type.scalar(), scalar.value.u64);
}

lang::Literal numberOf(const tw_argument& scalar) {
  const DType type = dtypeOf(scalar.type);
  const uint64_t bits = bitsOf(scalar, type);
  if (type.isBool()) return bits != 0;
  if (type.isFloat()) return ir::decodeFloat(type.scalar(), bits);
  return type.isSigned() ? lang::Integer{ir::signExtend(type.scalar(), bits)} : lang::Integer{bits};
}

uint64_t convert(const lang::Literal& number, DType type) {
  if (type.isFloat() && !type.isEmulated()) return ir::encodeFloat(type.scalar(), number.toDouble());
  if (!type.isInt() || number.kind == lang::NumberKind::Float || !number.fits(type)) {
    userError("bad-argument", "the parameter is {}, which cannot hold {}", type.name(), toString(Object(number)));
  }
  return ir::truncateTo(type.scalar(), static_cast<uint64_t>(number.integer));
}

Object constantOf(const tw_argument& argument, int depth) {
  switch (argument.kind) {
    case TW_NONE: return {};
    case TW_SCALAR: return numberOf(argument);
    case TW_TEXT: return std::string(&required(argument.value.text, "text"));
    case TW_TYPE: return dtypeOf(argument.type);
    case kObject: return *static_cast<const Object*>(argument.value.pointer);
    case TW_TUPLE: {
      if (depth > frontend::kMaxTupleDepth) userError("bad-argument", "these tuples are nested too deeply");
      frontend::Objects items;
      for (const tw_argument& item : argumentsAt(argument.value.pointer, argument.count))
        items.push_back(constantOf(item, depth + 1));
      return Object::tuple(std::move(items));
    }
    default: userError("bad-argument", "a constant is expected, not {}", describe(argument));
  }
}

std::string describe(const tw_argument& argument) {
  switch (argument.kind) {
    case TW_POINTER:
    case TW_SPAN: return "a pointer to " + dtypeOf(argument.type).name();
    case TW_DLPACK: return "a tensor";
    case TW_DESCRIPTOR: return "a descriptor";
    case TW_TUPLE: return "a tuple";
    case TW_NONE:
    case TW_SCALAR:
    case TW_TEXT:
    case TW_TYPE:
    case kObject: return frontend::describe(constantOf(argument));
    default: return strf("something of the unknown kind {}", argument.kind);
  }
}

}  // namespace tilework::api

using namespace tilework;

uint64_t tw_float_bits(tw_type type, double value) {
  return api::isFloat(type) ? ir::encodeFloat(api::dtypeOf(type).scalar(), value) : 0;
}

double tw_float_value(tw_type type, uint64_t bits) {
  if (!api::isFloat(type)) return 0;
  const ir::Scalar scalar = api::dtypeOf(type).scalar();
  return ir::decodeFloat(scalar, ir::truncateTo(scalar, bits));
}
