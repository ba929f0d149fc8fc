#include "aot/c_source.h"

#include <dlfcn.h>

#include <algorithm>
#include <set>

namespace tilework::aot {
namespace {

namespace ast = frontend::ast;
using lang::DType;

constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const constexpr "
    "continue decltype default delete do "
    "double else enum errno explicit export extern false float for friend goto if inline int linux long main mutable "
    "namespace new noexcept not not_eq nullptr operator or "
    "or_eq private protected public register requires restrict return short signed sizeof static struct switch "
    "template this throw true try typedef typeid typename typeof "
    "union unix unsigned using virtual void volatile while xor xor_eq NULL ";

constexpr std::string_view kHeaderStart = R"(/* Made by tileworkc.
 *
 * Each function takes a device, which is -1 for the host or the number of a CUDA GPU, and for a GPU a stream. It returns
 * NULL, or a message that lasts until the thread's next error. An object file is linked with -lstdc++ -lm.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
)";

constexpr std::string_view kSourceStart = R"(#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct { const char* bytes; size_t size; void* launcher; } tw_packed;
typedef struct { uint64_t bits; int64_t count; } tw_passed;

static inline uint64_t tw_f32(float x) { union { float f; uint32_t u; } both = {x}; return both.u; }
static inline uint64_t tw_f64(double x) { union { double f; uint64_t u; } both = {x}; return both.u; }
/* A divisor that is not positive gives -1, which is refused as a grid and as a size. */
static inline int64_t tw_div(int64_t x, int64_t y) { return y > 0 ? x / y - (x % y < 0) : -1; }
static inline int64_t tw_mod(int64_t x, int64_t y) { return y > 0 ? x - tw_div(x, y) * y : -1; }
static inline int64_t tw_cdiv(int64_t x, int64_t y) { return tw_div(x + y - 1, y); }
static inline int64_t tw_min(int64_t x, int64_t y) { return x < y ? x : y; }
static inline int64_t tw_max(int64_t x, int64_t y) { return x > y ? x : y; }
)";

bool isWordCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool isIdentifier(const std::string& name) {
  return !name.empty() && std::ranges::all_of(name, isWordCharacter) && (name[0] < '0' || name[0] > '9') &&
         kReserved.find(strf(" {} ", name)) == std::string_view::npos;
}

std::string typeInC(DType type) {
  if (type.isPointer())
    return type.pointee().isFloat() && type.pointee().bits() < 32 ? "void*" : typeInC(type.pointee()) + "*";
  if (type.isBool()) return "bool";
  if (type == DType::Float32 || type == DType::Float64) return type == DType::Float32 ? "float" : "double";
  return strf("{}int{}_t", type.isSigned() ? "" : "u", type.bits());
}

/// Translates the integer arithmetic of a grid or of a pointer's size.
class Arithmetic {
 public:
  Arithmetic(const Signature& signature, const std::string& text)
      : signature_(signature), file_(parseExpression(text, "<expression>")) {}

  std::string inC() const { return of(*file_->statements.front().value, 0); }

 private:
  std::string of(const ast::Expression& node, int depth) const {
    using Kind = ast::Expression::Kind;
    const auto operand = [&](size_t index) { return of(node[index], depth + 1); };
    const auto divisor = [&](size_t index) {
      std::string text = operand(index);
      if (text == "(int64_t)0" || text.starts_with("(int64_t)-")) refuse(node[index], "a divisor must be positive");
      return text;
    };
    if (depth > frontend::kMaxSyntaxDepth) refuse(node, "this is nested too deeply");
    if (node.kind == Kind::Number) return constant(node, *node.number);
    if (node.kind == Kind::Name) return named(node);
    if (node.kind == Kind::Binary && node.op <= ast::Operator::Mul)
      return strf("({} {} {})", operand(0), ast::symbolOf(node.op), operand(1));
    if (node.kind == Kind::Binary && (node.op == ast::Operator::FloorDiv || node.op == ast::Operator::Mod)) {
      return strf("tw_{}({}, {})", node.op == ast::Operator::Mod ? "mod" : "div", operand(0), divisor(1));
    }
    if (node.kind == Kind::Call && node.operands.size() == 3 &&
        (node[0].name == "cdiv" || node[0].name == "min" || node[0].name == "max")) {
      return strf("tw_{}({}, {})", node[0].name, operand(1), node[0].name == "cdiv" ? divisor(2) : operand(2));
    }
    refuse(node, "a grid or a size is made of integers, parameters, +, -, *, //, %, cdiv, min and max");
  }

  std::string constant(const ast::Expression& node, const frontend::Object& value) const {
    const auto* number = value.as<lang::Literal>();
    if (number == nullptr || number->kind == lang::NumberKind::Float || !number->fits(DType::Int64))
      refuse(node, describe(value) + " is no integer");
    return strf("(int64_t){}", lang::toString(number->integer));
  }

  std::string named(const ast::Expression& node) const {
    if (const auto found = signature_.constants.find(node.name); found != signature_.constants.end())
      return constant(node, found->second);
    const auto leaf = std::ranges::find(signature_.leaves, node.name, &Leaf::name);
    if (leaf == signature_.leaves.end() || !leaf->type.isInt())
      refuse(node, strf("{} has no integer parameter '{}'", signature_.source->name, node.name));
    return strf("(int64_t)p{}", leaf - signature_.leaves.begin());
  }

  [[noreturn]] void refuse(const ast::Expression& node, const std::string& why) const {
    throw Error(ErrorKind::User, "bad-signature", why, file_->arena.spanOf(node.place));
  }

  const Signature& signature_;
  std::shared_ptr<const script::File> file_;
};

std::string gridOf(const Function& function, const Signature& signature) {
  if (function.grid.empty()) return "grid_x, grid_y, grid_z";
  std::vector<std::string> extents = splitAtCommas(function.grid);
  if (extents.empty() || extents.size() > 3)
    userError("bad-signature", "a grid has one to three extents, not '{}'", function.grid);
  extents.resize(3, "1");
  return join(extents, ", ", [&](const std::string& extent) { return Arithmetic(signature, extent).inC(); });
}

std::string argumentsOf(const Signature& signature) {
  std::string text;
  for (size_t i = 0; i < signature.leaves.size(); ++i) {
    const Leaf& leaf = signature.leaves[i];
    const char* bits = leaf.type.isPointer()         ? "(uintptr_t)"
                       : leaf.type == DType::Float32 ? "tw_f32"
                       : leaf.type == DType::Float64 ? "tw_f64"
                                                     : "(uint64_t)";
    append(text, "{{{}(p{}), {}}}, ", bits, i,
           leaf.count.empty() ? "INT64_MIN" : Arithmetic(signature, leaf.count).inC());
  }
  return text + "{0, 0}";
}

std::string promisesOf(const Signature& signature) {
  std::string text = "true";
  for (size_t i = 0; i < signature.leaves.size(); ++i) {
    const Package::Promise& promise = signature.leaves[i].promise;
    if (promise.divisor > 1) append(text, " && (uintptr_t)p{} % {} == 0", i, promise.divisor);
    if (promise.isOne) append(text, " && p{} == 1", i);
  }
  return text;
}

/// With the kernel's own names, as far as C allows them, or with numbered ones.
std::string prototypeOf(const Function& function, bool hasOwnNames) {
  std::string text = strf("const char* {}(int device, void* stream{}", function.name,
                          function.grid.empty() ? ", int64_t grid_x, int64_t grid_y, int64_t grid_z" : "");
  std::set<std::string> taken{"device", "stream", "grid_x", "grid_y", "grid_z"};
  const std::vector<Leaf>& leaves = function.versions.front().signature.leaves;
  for (size_t i = 0; i < leaves.size(); ++i) {
    const auto writes = [&](const Function::Version& version) { return version.packages.isWritten[i]; };
    const bool isConst = leaves[i].type.pointerDepth() == 1 && std::ranges::none_of(function.versions, writes);
    std::string name =
        hasOwnNames && std::ranges::all_of(leaves[i].name, isWordCharacter) ? leaves[i].name : strf("p{}", i);
    while (!isIdentifier(name) || name.ends_with("_t") || !taken.insert(name).second) name += '_';
    append(text, ", {}{} {}", isConst ? "const " : "", typeInC(leaves[i].type), name);
  }
  return text + ")";
}

std::string literalOf(std::string_view bytes) {
  constexpr size_t kBytesPerLine = 1024;
  std::string text = "\"";
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    const auto digit = [&](int shift) { return static_cast<char>('0' + (byte >> shift & 7)); };
    if (isWordCharacter(bytes[i]) || byte == ' ') {
      text += bytes[i];
    } else {
      text += {'\\', digit(6), digit(3), digit(0)};
    }
    if (i % kBytesPerLine == kBytesPerLine - 1) text += "\"\n\"";
  }
  return text + "\"";
}

std::string bodyOf(const Function& function, const Function::Version& version, std::string_view entry) {
  // A package of the other kind of device is there to say that the target is missing.
  const auto& [host, gpu, isWritten] = version.packages;
  const auto packed = [](const Package& package) {
    const std::string bytes = seal(package);
    return strf("{{{}, {}, NULL}}", literalOf(bytes), bytes.size());
  };
  const bool hasBoth = !host.variants.empty() && !gpu.variants.empty();
  return strf(
      "    static tw_packed packed[] = {{{}{}}};\n"
      "    const int64_t grid[] = {{{}}};\n"
      "    const tw_passed passed[] = {{{}}};\n"
      "    return {}(&packed[{}], device, stream, grid, passed);\n",
      packed(host.variants.empty() ? gpu : host), hasBoth ? ", " + packed(gpu) : "",
      gridOf(function, version.signature), argumentsOf(version.signature), entry, hasBoth ? "device >= 0" : "0");
}

}  // namespace

void checkFunctions(const std::vector<Function>& functions) {
  std::set<std::string> names;
  for (const Function& function : functions) {
    if (!isIdentifier(function.name) || function.name.starts_with("tw_"))
      userError("bad-signature", "a C function cannot be called '{}'; give it a --name", function.name);
    // This process has the C library and libm, whose symbols the function would replace in a whole program.
    if (dlsym(RTLD_DEFAULT, function.name.c_str()) != nullptr)
      userError("bad-signature", "the C library has a '{}' already; give the function a --name", function.name);
    if (!names.insert(function.name).second)
      userError("bad-signature", "two functions are called {}; give one a --name", function.name);
    const auto isAlike = [](const Leaf& a, const Leaf& b) { return a.name == b.name && a.type == b.type; };
    for (const Function::Version& version : function.versions) {
      if (!std::ranges::equal(version.signature.leaves, function.versions.front().signature.leaves, isAlike)) {
        userError("bad-signature",
                  "the signatures of {} differ in their run-time parameters; give each its own --kernel and --name",
                  function.name);
      }
      if (&version != &function.versions.back() && promisesOf(version.signature) == "true") {
        userError("bad-signature",
                  "a signature of {} takes every launch, so those after it would never be used; give it a promise such "
                  "as :16",
                  function.name);
      }
      gridOf(function, version.signature);
      argumentsOf(version.signature);
    }
  }
}

bool isOurHeader(std::string_view text) { return text.starts_with(kHeaderStart.substr(0, kHeaderStart.find('\n'))); }

std::string headerOf(const std::vector<Function>& functions) {
  std::string text(kHeaderStart);
  for (const Function& function : functions) append(text, "\n{};\n", prototypeOf(function, true));
  return text + "\n#ifdef __cplusplus\n}\n#endif\n";
}

std::string sourceOf(const std::vector<Function>& functions, std::string_view entry) {
  std::string text =
      strf("{}\nconst char* {}(void*, int, void*, const int64_t*, const tw_passed*);\n", kSourceStart, entry);
  for (const Function& function : functions) {
    append(text, "\n{} {{\n", prototypeOf(function, false));
    for (const Function::Version& version : function.versions) {
      // The launcher says which promise of the last is broken.
      const bool isLast = &version == &function.versions.back();
      append(text, "  {}{{\n{}  }}\n", isLast ? "" : strf("if ({}) ", promisesOf(version.signature)),
             bodyOf(function, version, entry));
    }
    text += "}\n";
  }
  return text;
}

}  // namespace tilework::aot
