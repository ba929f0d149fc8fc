#include "llvm/spelling.h"

#include <bit>
#include <cmath>

#include "support/format.h"

namespace tilework::llvm {

using namespace ir;

namespace {

std::string elementName(Scalar element) {
  switch (element) {
    case Scalar::F32: return "float";
    case Scalar::F64: return "double";
    case Scalar::Ptr: return "ptr";
    default: return "i" + std::to_string(bitsOf(element));
  }
}

std::string scalarText(Scalar element, uint64_t bits) {
  switch (element) {
    case Scalar::F32: {
      // LLVM writes a float as the double of equal value, which would lose a signalling NaN or a flushed denormal.
      const auto value = std::bit_cast<float>(static_cast<uint32_t>(bits));
      if (!std::isnormal(value)) return strf("bitcast (i32 {} to float)", bits);
      return strf("0x{:016X}", std::bit_cast<uint64_t>(static_cast<double>(value)));
    }
    case Scalar::F64: return strf("0x{:016X}", bits);
    case Scalar::Ptr: return strf("inttoptr (i64 {} to ptr)", bits);
    case Scalar::I1: return "true";
    default: return std::to_string(signExtend(element, bits));
  }
}

}  // namespace

std::string typeLike(const Type& like, std::string_view element) {
  return like.isTile() ? strf("<{} x {}>", like.size(), element) : std::string(element);
}

std::string typeName(const Type& type) { return typeLike(type, elementName(type.element)); }

std::string typeSuffix(const Type& type) {
  const std::string lanes = type.isTile() ? strf("v{}", type.size()) : "";
  if (type.element == Scalar::Ptr) return lanes + "p0";
  const bool isNative = type.element == Scalar::F32 || type.element == Scalar::F64;
  return strf("{}{}{}", lanes, isNative ? 'f' : 'i', bitsOf(type.element));
}

std::string constantText(const Type& type, uint64_t bits) {
  if (bits == 0) return "zeroinitializer";
  if (!type.isTile()) return scalarText(type.element, bits);
  const std::vector<std::string> lanes(type.size(), elementName(type.element) + ' ' + scalarText(type.element, bits));
  return '<' + join(lanes, ", ", [](const std::string& lane) { return lane; }) + '>';
}

}  // namespace tilework::llvm
