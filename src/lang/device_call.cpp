#include "lang/device_call.h"

#include <algorithm>
#include <set>

#include "lang/elementwise.h"
#include "ptx/excerpt.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

constexpr std::string_view kEntry = "tw_caller";

struct CudaType {
  std::string name;
  std::string_view header;
};

CudaType cudaTypeOf(DType type) {
  if (type.isPointer()) {
    const CudaType pointee = cudaTypeOf(type.pointee());
    return {pointee.name + (type.isConst() ? " const*" : "*"), pointee.header};
  }
  const std::string sign = type.isSigned() ? "signed " : "unsigned ";
  switch (type.code()) {
    case DType::Int1: return {"bool"};
    case DType::Int8:
    case DType::UInt8: return {sign + "char"};
    case DType::Int16:
    case DType::UInt16: return {sign + "short"};
    case DType::Int32:
    case DType::UInt32: return {sign + "int"};
    case DType::Int64:
    case DType::UInt64: return {sign + "long long"};
    case DType::Float8E4M3: return {"__nv_fp8_e4m3", "cuda_fp8.h"};
    case DType::Float8E5M2: return {"__nv_fp8_e5m2", "cuda_fp8.h"};
    case DType::Float16: return {"__half", "cuda_fp16.h"};
    case DType::BFloat16: return {"__nv_bfloat16", "cuda_bf16.h"};
    case DType::Float32: return {"float"};
    case DType::Float64: return {"double"};
    default: userError("invalid-argument", "CUDA has no type for {}", type.name());
  }
}

/// The register that carries a value in or out.
struct Carrier {
  explicit Carrier(DType type) : bits(std::max(type.bits(), 32)), constraint(bits == 64 ? 'l' : 'r') {}

  std::string typeName() const { return cudaTypeOf(DType::integer(bits, false)).name; }

  int bits;
  char constraint;
};

/// A kernel that takes the arguments from placeholders, makes the call and leaves the result in the first.
std::string callerOf(const DeviceFunction& function, const Tiles& arguments) {
  std::set<std::string_view> headers;
  const auto nameOf = [&](DType type) {
    const CudaType found = cudaTypeOf(type);
    if (!found.header.empty()) headers.insert(found.header);
    return found.name;
  };
  std::string body;
  std::vector<std::string> passed;
  for (const Tile& argument : arguments) {
    const Carrier carrier(argument.dtype);
    const size_t slot = passed.size() + 1;
    append(body, "{0} tw_bits{1}; asm volatile(\"mov.b{2} %0, {3}{1};\" : \"={4}\"(tw_bits{1}));\n", carrier.typeName(),
           slot, carrier.bits, ptx::kPlaceholder, carrier.constraint);
    append(body, "{0} tw_argument{1}; memcpy(&tw_argument{1}, &tw_bits{1}, sizeof tw_argument{1});\n",
           nameOf(argument.dtype), slot);
    passed.push_back(strf("tw_argument{}", slot));
  }
  const std::string call = strf("{}({})", function.name, join(passed, ", "));
  const Carrier carrier(function.result.value_or(DType::Int32));
  append(body, "{} tw_bits = 0;\n", carrier.typeName());
  if (function.result) {
    append(body, "auto tw_result = ({}){};\nmemcpy(&tw_bits, &tw_result, sizeof tw_result);\n",
           nameOf(*function.result), call);
  } else {
    append(body, "{};\n", call);
  }
  append(body, "asm volatile(\"mov.b{} {}0, %0;\" :: \"{}\"(tw_bits));\n", carrier.bits, ptx::kPlaceholder,
         carrier.constraint);
  return strf("{}#line 1\n{}\n#line 1 \"the call\"\nextern \"C\" __global__ void {}() {{\n{}}}\n",
              join(headers, "", [](std::string_view header) { return strf("#include <{}>\n", header); }),
              function.source, kEntry, body);
}

}  // namespace

Tile callDevice(ir::Builder& b, const DeviceFunction& function, const Tiles& arguments, const CudaCompiler& compile,
                bool isForGpu) {
  if (!compile) userError("unsupported-ptx", "CUDA source cannot be compiled without a target");
  const bool getsPointers = std::ranges::any_of(arguments, [](const Tile& tile) { return tile.dtype.isPointer(); });
  const ptx::Excerpt excerpt = ptx::excerptOf(compile(callerOf(function, arguments)), kEntry, getsPointers);
  const DType result = function.result.value_or(DType::Int32);
  Assembly assembly{.text = excerpt.code,
                    .constraints = strf("={}", Carrier(result).constraint),
                    .results = {result},
                    .isPure = excerpt.isPure,
                    .declarations = excerpt.declarations};
  for (const Tile& argument : arguments) append(assembly.constraints, ",{}", Carrier(argument.dtype).constraint);
  return applyAssembly(b, assembly, arguments, isForGpu).front();
}

}  // namespace tilework::lang
