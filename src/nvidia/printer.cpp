#include "nvidia/printer.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <set>

#include "gpu/schedule.h"
#include "nvidia/instructions.h"
#include "nvidia/registers.h"
#include "ptx/excerpt.h"
#include "support/error.h"

namespace tilework::nvidia {

using namespace ir;

namespace {

constexpr int kMostProductsInBlock = 16;

std::string moveName(Scalar type) { return type == Scalar::I1 ? "mov.pred" : strf("mov.b{}", registerBits(type)); }

class Printer {
 public:
  Printer(const Function& fn, const ModuleHeader& header) : fn_(fn), header_(header), registers_(fn) {}

  std::string run() {
    printRegion(Function::bodyId());
    std::string text = strf(".version 8.4\n.target {}\n.address_size 64\n\n", header_.architecture);
    append(text, ".extern .shared .align 1024 .b8 {}[];\n{}", kSharedMemorySymbol, globals_);
    for (size_t i = 0; i < files_.size(); ++i) append(text, ".file {} \"{}\"\n", i + 1, files_[i]);
    append(text, "\n.visible .entry {}(\n{})\n.reqntid {}\n", header_.entry, parameterList(), header_.threads);
    if (header_.clusterSize > 1) append(text, ".reqnctapercluster {}\n", header_.clusterSize);
    if (header_.maxRegisters > 0) append(text, ".maxnreg {}\n", header_.maxRegisters);
    if (header_.maxRegisters == 0 && header_.prefersRegisters) text += ".minnctapersm 1\n";
    const std::string prologue = loadParameters() + loadConstants();
    append(text, "{{\n{}{}{}  ret;\n}}\n", registers_.declarations(), prologue, code_);
    return text;
  }

 private:
  std::string parameterList() const {
    std::vector<std::string> lines;
    for (const Value parameter : fn_.body().args) {
      lines.push_back(strf("  .param .b{} tw_argument{}", 8 * bytesOf(fn_.element(parameter)), lines.size()));
    }
    for (int i = 0; i < header_.tensorMaps; ++i)
      lines.push_back(strf("  .param .align 64 .b8 {}{}[128]", kTensorMapSymbol, i));
    return join(lines, ",\n");
  }

  std::string loadParameters() {
    std::string text;
    for (size_t i = 0; i < fn_.body().args.size(); ++i) {
      const Value parameter = fn_.body().args[i];
      const Scalar type = fn_.element(parameter);
      const std::string into = type == Scalar::I1 ? registers_.temporary(Scalar::I8) : registers_[parameter];
      append(text, "  ld.param.u{} {}, [tw_argument{}];\n", 8 * bytesOf(type), into, i);
      if (type == Scalar::I1) append(text, "  setp.ne.u16 {}, {}, 0;\n", registers_[parameter], into);
    }
    return text;
  }

  std::string loadConstants() const {
    std::string text;
    for (const Value constant : constantsInRegisters_) {
      append(text, "  {} {}, {:#x};\n", moveName(fn_.element(constant)), registers_[constant],
             *fn_.constantBits(constant));
    }
    return text;
  }

  const std::string& inRegister(Value value) {
    if (fn_.constantBits(value)) constantsInRegisters_.insert(value);
    return registers_[value];
  }

  std::string operand(Value value) {
    const Scalar type = fn_.element(value);
    const auto bits = fn_.constantBits(value);
    if (!bits || bitsOf(type) < 32) return inRegister(value);
    if (isFloat(type)) return type == Scalar::F32 ? strf("0f{:08X}", *bits) : strf("0d{:016X}", *bits);
    return std::to_string(signExtend(type, *bits));
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> pattern, Args&&... args) {
    code_ += "  ";
    append(code_, pattern, std::forward<Args>(args)...);
    code_ += '\n';
  }

  std::string newLabel() { return strf("L{}", labels_++); }
  void place(const std::string& label) { code_ += label + ":\n"; }

  void locate(Location location, bool needsColumn = false) {
    const SourceSpan& span = fn_[location];
    if (!span) return;
    std::string path = span.source->path;
    std::ranges::replace_if(
        path, [](unsigned char c) { return c == '"' || c == '\\' || c < ' ' || c > '~'; }, '_');
    if (std::ranges::find(files_, path) == files_.end()) files_.push_back(path);
    const std::pair place(std::ranges::find(files_, path) - files_.begin() + 1, span.line);
    if (place == lastPlace_ && (!needsColumn || span.column == lastColumn_)) return;
    line(".loc {} {} {}", place.first, place.second, span.column + 1);
    lastPlace_ = place;
    lastColumn_ = span.column;
  }

  /// Copies all of `sources` to `targets` as if at once.
  void move(const Values& targets, const Values& sources) {
    std::vector<std::pair<Value, std::string>> copies;
    std::set<std::string_view> overwritten;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (registers_[targets[i]] == registers_[sources[i]]) continue;
      copies.emplace_back(targets[i], operand(sources[i]));
      // A source that an earlier copy overwrites is saved first.
      if (overwritten.contains(copies.back().second)) {
        const std::string saved = registers_.temporary(fn_.element(targets[i]));
        line("{} {}, {};", moveName(fn_.element(targets[i])), saved, copies.back().second);
        copies.back().second = saved;
      }
      overwritten.insert(registers_[targets[i]]);
    }
    for (const auto& [target, source] : copies)
      line("{} {}, {};", moveName(fn_.element(target)), registers_[target], source);
  }

  void printInstruction(const Op& op, const std::string& pattern, bool takesImmediates) {
    if (pattern.empty()) return;
    code_ += "  ";
    for (size_t at = 0; at < pattern.size();) {
      if (pattern[at] != '$') {
        code_ += pattern[at++];
        continue;
      }
      size_t index = 0;
      for (++at; at < pattern.size() && std::isdigit(pattern[at]) != 0; ++at) index = index * 10 + (pattern[at] - '0');
      const Value value = index < op.results.size() ? op.results[index] : op.operands[index - op.results.size()];
      code_ += takesImmediates ? operand(value) : inRegister(value);
    }
    code_ += '\n';
  }

  void printFor(const Op& op) {
    const Region& body = fn_[op.regions[0]];
    const int bits = bitsOf(fn_.element(body.args[0]));
    const std::string& index = registers_[body.args[0]];
    const std::string more = registers_.temporary(Scalar::I1);
    const std::string head = newLabel();
    const std::string end = newLabel();
    move(op.results, {op.operands.begin() + 3, op.operands.end()});
    move({body.args[0]}, {op.operands[0]});
    line("setp.lt.s{} {}, {}, {};", bits, more, index, operand(op.operands[1]));
    line("@!{} bra {};", more, end);
    place(head);
    if (header_.isAsynchronous || op.attr(0) == gpu::kProgramLoop) line(".pragma \"nounroll\";");
    printRegion(op.regions[0]);
    locate(op.location);
    move(op.results, body.yields);
    line("add.s{} {}, {}, {};", bits, index, index, operand(op.operands[2]));
    line("setp.lt.u{} {}, {}, {};", bits, more, index, operand(op.operands[1]));
    line("@{} bra {};", more, head);
    place(end);
  }

  void printWhile(const Op& op) {
    const std::string head = newLabel();
    const std::string end = newLabel();
    move(op.results, op.operands);
    place(head);
    printRegion(op.regions[0]);
    line("@!{} bra {};", inRegister(fn_[op.regions[0]].yields[0]), end);
    printRegion(op.regions[1]);
    move(op.results, fn_[op.regions[1]].yields);
    line("bra {};", head);
    place(end);
  }

  void printIf(const Op& op) {
    const std::string otherwise = newLabel();
    line("@!{} bra {};", inRegister(op.operands[0]), otherwise);
    printRegion(op.regions[0]);
    move(op.results, fn_[op.regions[0]].yields);
    if (op.results.empty() && fn_[op.regions[1]].ops.empty()) return place(otherwise);
    const std::string end = newLabel();
    line("bra {};", end);
    place(otherwise);
    printRegion(op.regions[1]);
    move(op.results, fn_[op.regions[1]].yields);
    place(end);
  }

  std::string globalString(const std::string& text) {
    std::string name = strf("tw_text{}", labels_++);
    const std::string bytes = join(text + '\0', ",", [](unsigned char c) { return std::to_string(c); });
    append(globals_, ".global .align 1 .b8 {}[{}] = {{{}}};\n", name, text.size() + 1, bytes);
    return name;
  }

  void declare(std::string_view function) {
    if (globals_.find(function) == std::string::npos) append(globals_, ".extern .func {};\n", function);
  }

  std::string withoutDeclarations(const std::string& text) {
    const size_t end = text.find(ptx::kEndOfDeclarations);
    if (end == std::string::npos) return text;
    if (globals_.find(text.data(), 0, end) == std::string::npos) append(globals_, "{}\n", text.substr(0, end));
    return text.substr(end + ptx::kEndOfDeclarations.size());
  }

  void printPrint(const Op& op) {
    declare("(.param .b32 r) vprintf(.param .b64 a, .param .b64 b)");
    line("{{ .reg .b64 t; .param .b32 r; .param .b64 a; .param .b64 b;");
    line("  .local .align 8 .b8 tw_printed[{}];", 8 * (op.operands.size() + 1));
    for (size_t i = 0; i < op.operands.size(); ++i) {
      line("  st.local.b64 [tw_printed+{}], {};", 8 * i, inRegister(op.operands[i]));
    }
    line("  mov.u64 t, {}; cvta.global.u64 t, t; st.param.b64 [a], t;", globalString(op.text));
    line("  mov.u64 t, tw_printed; cvta.local.u64 t, t; st.param.b64 [b], t; call (r), vprintf, (a, b); }}");
  }

  void printAssert(const Op& op) {
    if (header_.isAsynchronous) return line("@!{} trap;", inRegister(op.operands[0]));
    // A call that could return would cost registers, and leave the warp's lanes apart for all that follows.
    declare("__assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e) .noreturn");
    const SourceSpan& span = fn_[op.location];
    const std::string passed = newLabel();
    line("@{} bra {};", inRegister(op.operands[0]), passed);
    line("{{ .reg .b64 t; .param .b64 a; .param .b64 b; .param .b32 c; .param .b64 d; .param .b64 e;");
    const auto pass = [&](char parameter, const std::string& text) {
      line("  mov.u64 t, {}; cvta.global.u64 t, t; st.param.b64 [{}], t;", globalString(text), parameter);
    };
    pass('a', op.text);
    pass('b', span ? span.source->path : "");
    pass('d', fn_.name);
    line("  st.param.b32 [c], {}; st.param.b64 [e], 1; call __assertfail, (a, b, c, d, e); }}", span.line);
    line("trap;");
    place(passed);
  }

  /// The assembler's time grows with the cube of a basic block's products, and a loop that never repeats ends a block.
  void endBasicBlock() {
    const std::string head = newLabel();
    const std::string programs = registers_.temporary(Scalar::I32);
    const std::string never = registers_.temporary(Scalar::I1);
    place(head);
    line("mov.u32 {}, %nctaid.z;", programs);
    line("setp.eq.u32 {}, {}, {};", never, programs, std::numeric_limits<int32_t>::max());
    line("@{} bra {};", never, head);
  }

  void printRegion(RegionId region) {
    const auto finishesProducts = [&](OpId id) {
      return fn_[id].text.find("wgmma.wait_group.sync.aligned 0") != std::string::npos;
    };
    const bool isLong = std::ranges::count_if(fn_[region].ops, finishesProducts) > kMostProductsInBlock;
    int finished = 0;
    Location last;
    for (const OpId id : fn_[region].ops) {
      const Op& op = fn_[id];
      if (op.code == Opcode::Const) continue;
      const bool needsColumn = header_.hasExactColumns && op.code == Opcode::Machine;
      if (op.location != last || needsColumn) locate(op.location, needsColumn);
      last = op.regions.empty() ? op.location : Location{};
      switch (op.code) {
        case Opcode::For: printFor(op); break;
        case Opcode::While: printWhile(op); break;
        case Opcode::If: printIf(op); break;
        case Opcode::Assert: printAssert(op); break;
        case Opcode::Print: printPrint(op); break;
        case Opcode::Machine:
        case Opcode::Compute:
          move({op.results.begin(), op.results.begin() + op.attr(0)}, op.operands);
          printInstruction(op, withoutDeclarations(op.text), false);
          if (isLong && finishesProducts(id) && ++finished % (kMostProductsInBlock / 4) == 0) endBasicBlock();
          break;
        default:
          printInstruction(op, instructionFor(fn_, op, header_.mayFuse),
                           op.code != Opcode::Pack && op.code != Opcode::Extract);
      }
    }
  }

  const Function& fn_;
  const ModuleHeader& header_;
  Registers registers_;
  std::string code_;
  std::string globals_;
  std::vector<std::string> files_;
  std::pair<ptrdiff_t, int> lastPlace_;
  int lastColumn_ = -1;
  std::set<Value> constantsInRegisters_;
  int labels_ = 0;
};

}  // namespace

std::string printModule(const Function& fn, const ModuleHeader& header) { return Printer(fn, header).run(); }

std::string entryName(const std::string& name) {
  std::string entry = name;
  std::ranges::replace_if(
      entry, [](unsigned char c) { return c > '~' || std::isalnum(c) == 0; }, '_');
  // The module's own symbols, labels and calls, and PTX's reserved words.
  const bool isLabel = entry.starts_with('L') && entry.find_first_not_of("0123456789", 1) == std::string::npos;
  constexpr std::array<std::string_view, 6> kTaken{"vprintf", "__assertfail",  "_",
                                                   "WARP_SZ", "function_name", "inlined_at"};
  const bool isTaken = isLabel || entry.starts_with("tw_") || std::ranges::find(kTaken, entry) != kTaken.end();
  return entry.empty() || std::isdigit(entry[0]) != 0 || isTaken ? "kernel_" + entry : entry;
}

}  // namespace tilework::nvidia
