// The element types that users see. Unlike the IR's, they carry a sign, and pointers carry a pointee.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace tilework::lang {

class DType {
 public:
  enum Code : uint8_t {
    Int1,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float8E4M3,
    Float8E5M2,
    // These three are bytes to the IR; see float8.h.
    Float8E4Bias15,
    Float8E4Bias8,
    Float8E5Bias16,
    Float16,
    BFloat16,
    Float32,
    Float64,
  };
  static constexpr int kCodeCount = Float64 + 1;

  constexpr DType(Code code = Int32, int pointerDepth = 0) : code_(code), pointerDepth_(pointerDepth) {}
  static DType integer(int bits, bool isSigned);
  /// Reads a short name ("i32", "fp16", "*bf16") or a long one ("int32", "float16", "bool").
  static std::optional<DType> parse(std::string_view name);

  /// The type behind all pointers, and how many pointers lead to it.
  constexpr Code code() const { return code_; }
  constexpr int pointerDepth() const { return pointerDepth_; }
  constexpr DType pointer() const { return {code_, pointerDepth_ + 1}; }
  constexpr DType pointee() const { return {code_, pointerDepth_ - 1}; }
  /// The same pointer, through which nothing may be written.
  constexpr DType asConst() const {
    DType result = *this;
    result.isConst_ = isPointer();
    return result;
  }
  constexpr bool isConst() const { return isConst_; }

  constexpr bool isPointer() const { return pointerDepth_ != 0; }
  constexpr bool isBool() const { return *this == Int1; }
  /// Bool is an unsigned integer of one bit.
  constexpr bool isInt() const { return within(Int1, UInt64); }
  constexpr bool isSigned() const { return within(Int8, Int64); }
  constexpr bool isUnsigned() const { return isInt() && !isSigned(); }
  constexpr bool isFloat() const { return within(Float8E4M3, Float64); }
  constexpr bool isFloat8() const { return within(Float8E4M3, Float8E5Bias16); }
  constexpr bool isEmulated() const { return within(Float8E4Bias15, Float8E5Bias16); }

  ir::Scalar scalar() const;
  int bits() const { return ir::bitsOf(scalar()); }
  int bytes() const { return ir::bytesOf(scalar()); }
  /// As `str` of the dtype gives it: "int32", "fp16", "pointer<bf16>".
  std::string name() const;
  /// As signatures spell it: "i32", "fp16", "*bf16".
  std::string shortName() const;

  constexpr bool operator==(const DType&) const = default;

 private:
  constexpr bool within(Code first, Code last) const { return !isPointer() && code_ >= first && code_ <= last; }

  Code code_;
  uint8_t pointerDepth_;
  bool isConst_ = false;
};

}  // namespace tilework::lang
