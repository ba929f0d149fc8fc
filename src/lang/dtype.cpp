#include "lang/dtype.h"

#include <array>

#include "support/error.h"

namespace tilework::lang {
namespace {

struct Description {
  ir::Scalar scalar;
  std::string_view name;
  std::string_view shortName;
  std::string_view longName;
};

constexpr std::array<Description, DType::kCodeCount> kDescriptions{{
    {ir::Scalar::I1, "int1", "u1", "bool"},
    {ir::Scalar::I8, "int8", "i8", "int8"},
    {ir::Scalar::I16, "int16", "i16", "int16"},
    {ir::Scalar::I32, "int32", "i32", "int32"},
    {ir::Scalar::I64, "int64", "i64", "int64"},
    {ir::Scalar::I8, "uint8", "u8", "uint8"},
    {ir::Scalar::I16, "uint16", "u16", "uint16"},
    {ir::Scalar::I32, "uint32", "u32", "uint32"},
    {ir::Scalar::I64, "uint64", "u64", "uint64"},
    {ir::Scalar::F8E4M3, "fp8e4nv", "fp8e4nv", "float8e4nv"},
    {ir::Scalar::F8E5M2, "fp8e5", "fp8e5", "float8e5"},
    {ir::Scalar::I8, "fp8e4b15", "fp8e4b15", "float8e4b15"},
    {ir::Scalar::I8, "fp8e4b8", "fp8e4b8", "float8e4b8"},
    {ir::Scalar::I8, "fp8e5b16", "fp8e5b16", "float8e5b16"},
    {ir::Scalar::F16, "fp16", "fp16", "float16"},
    {ir::Scalar::BF16, "bf16", "bf16", "bfloat16"},
    {ir::Scalar::F32, "fp32", "fp32", "float32"},
    {ir::Scalar::F64, "fp64", "fp64", "float64"},
}};

}  // namespace

DType DType::integer(int bits, bool isSigned) {
  switch (bits) {
    case 1: return Int1;
    case 8: return isSigned ? Int8 : UInt8;
    case 16: return isSigned ? Int16 : UInt16;
    case 32: return isSigned ? Int32 : UInt32;
    case 64: return isSigned ? Int64 : UInt64;
    default: internalError("no integer type has {} bits", bits);
  }
}

std::optional<DType> DType::parse(std::string_view name) {
  const size_t stars = name.find_first_not_of('*');
  if (stars == std::string_view::npos) return std::nullopt;
  name.remove_prefix(stars);
  if (name == "i1") name = "u1";
  for (int code = 0; code < kCodeCount; ++code) {
    const Description& known = kDescriptions[code];
    if (name == known.name || name == known.shortName || name == known.longName) {
      return DType(static_cast<Code>(code), static_cast<int>(stars));
    }
  }
  return std::nullopt;
}

ir::Scalar DType::scalar() const { return isPointer() ? ir::Scalar::Ptr : kDescriptions[code_].scalar; }

std::string DType::name() const {
  return isPointer() ? strf("{}pointer<{}>", isConst_ ? "const_" : "", pointee().name())
                     : std::string(kDescriptions[code_].name);
}

std::string DType::shortName() const { return std::string(pointerDepth_, '*').append(kDescriptions[code_].shortName); }

}  // namespace tilework::lang
