#include "ptx/excerpt.h"

#include <algorithm>
#include <set>

#include "ptx/lexer.h"
#include "ptx/parser.h"
#include "support/checksum.h"
#include "support/error.h"

namespace tilework::ptx {
namespace {

bool isAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

class Excerpter {
 public:
  Excerpter(std::string_view text, std::string_view entry)
      : module_(parse(text)), entry_(entry), suffix_(strf("_{:016x}", checksum(text))) {
    for (const Variable& variable : module_.variables) ownSymbols_.insert(variable.name);
    for (const Function& function : module_.functions) {
      if (!function.scopes.empty()) ownSymbols_.insert(function.name);
      for (const Scope& scope : function.scopes) {
        for (const auto& [name, variable] : scope.variables) registers_.insert(name);
        for (const auto& [prefix, range] : scope.ranges) registers_.insert(prefix);
      }
    }
  }

  Excerpt run(bool getsPointers) const {
    Excerpt excerpt;
    for (const Function& function : module_.functions) {
      if (function.isEntry && function.name != entry_) {
        userError("cuda-source", "the source defines the __global__ function {}; give only __device__ code",
                  function.name);
      }
      for (const Instruction& instruction : function.instructions) {
        excerpt.isPure = excerpt.isPure && isPure(instruction, getsPointers);
      }
    }
    Lexer lexer(module_.source);
    while (lexer.next().text != ".address_size") TW_CHECK(lexer.peek().kind != Token::Kind::End);
    lexer.next();
    while (lexer.peek().kind != Token::Kind::End) {
      const Token token = lexer.next();
      if (token.text == ".entry") {
        excerpt.code = bodyOfEntry(lexer);
      } else if (token.text != ".visible" && token.text != ".weak") {
        excerpt.declarations += spelling(token);
      }
    }
    return excerpt;
  }

 private:
  bool isPure(const Instruction& instruction, bool getsPointers) const {
    const auto has = [&](std::string_view modifier) { return std::ranges::count(instruction.modifiers, modifier) > 0; };
    if (isAmong(instruction.opcode, {"ld", "st"})) {
      return has("local") || has("param") || has("const") || (has("nc") && !getsPointers);
    }
    if (instruction.opcode == "call") {
      return std::ranges::any_of(instruction.operands,
                                 [&](const Operand& to) { return ownSymbols_.contains(to.name); });
    }
    const auto isSpecial = [&](const Operand& from) { return from.name.starts_with('%') && !isRegister(from.name); };
    return std::ranges::none_of(instruction.operands, isSpecial) &&
           !isAmong(instruction.opcode, {"activemask", "atom", "bar",   "barrier", "brkpt",    "cp",        "exit",
                                         "fence",      "ldu",  "match", "membar",  "multimem", "nanosleep", "red",
                                         "redux",      "shfl", "suld",  "sust",    "tex",      "trap",      "vote"});
  }

  bool isRegister(std::string_view name) const {
    return registers_.contains(name) || registers_.contains(name.substr(0, name.find_last_not_of("0123456789") + 1));
  }

  std::string spelling(const Token& token) const {
    std::string text(token.text);
    if (token.kind == Token::Kind::Word) {
      if (ownSymbols_.contains(token.text)) text += suffix_;
      if (text.starts_with('%') && isRegister(token.text)) text.replace(0, 1, "tw_");
      if (text.starts_with('$')) text.insert(0, "tw");
      std::ranges::replace(text, '$', '_');
      if (text.starts_with(kPlaceholder)) text.replace(0, kPlaceholder.size(), "$");
    }
    return text + (text == ";" ? '\n' : ' ');
  }

  std::string bodyOfEntry(Lexer& lexer) const {
    while (lexer.next().text != "{") TW_CHECK(lexer.peek().kind != Token::Kind::End);
    std::string code;
    for (int depth = 1;;) {
      const Token token = lexer.next();
      depth += token.text == "{" ? 1 : token.text == "}" ? -1 : 0;
      if (depth == 0) break;
      code += token.text == "ret" ? "bra tw_returned " : spelling(token);
    }
    // Straight-line code keeps no branch.
    constexpr std::string_view kLastReturn = "\nbra tw_returned ;\n";
    if (code.ends_with(kLastReturn)) code.resize(code.size() - kLastReturn.size() + 1);
    return code.find("tw_returned") == std::string::npos ? code : code + "tw_returned:\n";
  }

  const Module module_;
  const std::string_view entry_;
  const std::string suffix_;
  std::set<std::string_view> ownSymbols_;
  std::set<std::string_view> registers_;
};

}  // namespace

Excerpt excerptOf(std::string_view module, std::string_view entry, bool getsPointers) {
  return Excerpter(module, entry).run(getsPointers);
}

}  // namespace tilework::ptx
