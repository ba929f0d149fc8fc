#include "llvm/module.h"

#include <array>
#include <limits>
#include <utility>

#include "llvm/pieces.h"
#include "llvm/spelling.h"
#include "support/error.h"

namespace tilework::llvm {
namespace {

using namespace ir;
using std::string;

/// For the ops that are one LLVM instruction or intrinsic, given by its name.
std::string_view counterpart(Opcode code) {
  switch (code) {
    case Opcode::DivS: return "sdiv";
    case Opcode::DivU: return "udiv";
    case Opcode::RemS: return "srem";
    case Opcode::RemU: return "urem";
    case Opcode::ShrS: return "ashr";
    case Opcode::ShrU: return "lshr";
    case Opcode::FAdd: return "fadd contract";
    case Opcode::FSub: return "fsub contract";
    case Opcode::FMul: return "fmul contract";
    case Opcode::SToF: return "sitofp";
    case Opcode::UToF: return "uitofp";
    case Opcode::FToS: return "fptosi";
    case Opcode::FToU: return "fptoui";
    case Opcode::MinS: return "llvm.smin";
    case Opcode::MinU: return "llvm.umin";
    case Opcode::MaxS: return "llvm.smax";
    case Opcode::MaxU: return "llvm.umax";
    case Opcode::Fma: return "llvm.fma";
    case Opcode::FAbs: return "llvm.fabs";
    case Opcode::Sqrt: return "llvm.sqrt";
    case Opcode::Floor: return "llvm.floor";
    case Opcode::Ceil: return "llvm.ceil";
    case Opcode::Add:
    case Opcode::Sub:
    case Opcode::Mul:
    case Opcode::And:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::Shl:
    case Opcode::FDiv:
    case Opcode::FNeg:
    case Opcode::SExt:
    case Opcode::ZExt:
    case Opcode::Trunc: return infoOf(code).name;
    default: internalError("vector IR has no {}", infoOf(code).name);
  }
}

string counting(int first, int count) {
  string lanes;
  for (int i = 0; i < count; ++i) append(lanes, "{}i32 {}", i > 0 ? ", " : "", first + i);
  return '<' + lanes + '>';
}

struct Operand {
  string type;
  string text;

  string typed() const { return type + ' ' + text; }
};

constexpr int kPassed = std::numeric_limits<int>::min();

/// What is set aside while a piece is printed.
struct Caller {
  string text;
  string block;
  string results;
  std::vector<string> inputs;
};

class FunctionPrinter {
 public:
  FunctionPrinter(Module& module, const Function& fn, const KernelDialect* kernel = nullptr)
      : module_(module), fn_(fn), kernel_(kernel), pieces_(fn) {}

  string print(bool exported) {
    const Region& body = fn_.body();
    const bool returns = !body.yields.empty();
    const string prefix = kernel_ != nullptr ? kernel_->convention + ' ' : exported ? "" : "internal ";
    append(out_, "define {}{} @{}({}) #0 {{\n", prefix, returns ? type(body.yields[0]) : "void", fn_.name,
           join(body.args, ", ", [&](Value argument) { return typed(argument); }));
    enter(label());
    region(Function::bodyId());
    line("ret {}", returns ? typed(body.yields[0]) : "void");
    return out_ + "}\n\n" + printedPieces_;
  }

 private:
  string spell(const Type& type) const {
    if (kernel_ != nullptr && type.element == Scalar::Ptr) return kernel_->pointer;
    return kernel_ != nullptr && type.element == Scalar::F16 ? typeLike(type, "half") : typeName(type);
  }
  string type(Value value) const { return spell(fn_.type(value)); }
  string name(Value value) const {
    string text = aliases_.get(value);
    return text.empty() ? "%v" + std::to_string(value.index) : text;
  }
  Operand operand(Value value) const { return {type(value), name(value)}; }
  string typed(Value value) const { return operand(value).typed(); }
  string label() { return "b" + std::to_string(fresh_++); }

  template <typename... Args>
  void line(fmt::format_string<Args...> pattern, Args&&... args) {
    out_ += "  ";
    append(out_, pattern, std::forward<Args>(args)...);
    out_ += '\n';
  }

  /// An instruction with a result, whose name it gives.
  template <typename... Args>
  string let(fmt::format_string<Args...> pattern, Args&&... args) {
    const string result = "%t" + std::to_string(fresh_++);
    line("{} = {}", result, strf(pattern, std::forward<Args>(args)...));
    return result;
  }

  void enter(const string& block) {
    append(out_, "{}:\n", block);
    block_ = block;
  }

  void region(RegionId id) {
    if (kernel_ != nullptr) return instructions(fn_[id].ops);
    for (const Piece& piece : pieces_.of(id)) piece.isFunction ? callPiece(piece) : instructions(piece.ops);
  }

  /// A piece returns what a failed `assert` would, or else kPassed, and then its outputs.
  void callPiece(const Piece& piece) {
    const string callee = strf("{}.{}", fn_.name, fresh_++);
    string results = "{i32";
    for (const Value output : piece.outputs) results += ", " + type(output);
    results += '}';
    const string arguments = join(piece.inputs, ", ", [&](Value input) { return typed(input); });
    definePiece(piece, callee, results);
    const string returned = let("call {} @{}({})", results, callee, arguments);
    if (piece.asserts) {
      const string status = let("extractvalue {} {}, 0", results, returned);
      returnUnless("i1 " + let("icmp eq i32 {}, {}", status, kPassed), status);
    }
    for (size_t i = 0; i < piece.outputs.size(); ++i) {
      aliases_[piece.outputs[i]] = let("extractvalue {} {}, {}", results, returned, i + 1);
    }
  }

  void definePiece(const Piece& piece, const string& callee, const string& results) {
    Caller caller{std::exchange(out_, {}), block_, std::exchange(pieceResults_, results)};
    for (const Value input : piece.inputs)
      caller.inputs.push_back(std::exchange(aliases_[input], strf("%t{}", fresh_++)));
    append(out_, "define internal {} @{}({}) #0 {{\n", results, callee,
           join(piece.inputs, ", ", [&](Value input) { return typed(input); }));
    enter(label());
    instructions(piece.ops);
    string returned = let("insertvalue {} poison, i32 {}, 0", results, kPassed);
    for (size_t i = 0; i < piece.outputs.size(); ++i) {
      returned = let("insertvalue {} {}, {}, {}", results, returned, typed(piece.outputs[i]), i + 1);
    }
    line("ret {} {}", results, returned);
    printedPieces_ += std::exchange(out_, std::move(caller.text)) + "}\n\n";
    block_ = caller.block;
    pieceResults_ = caller.results;
    for (size_t i = 0; i < piece.inputs.size(); ++i) aliases_[piece.inputs[i]] = caller.inputs[i];
  }

  void instructions(std::span<const OpId> ops) {
    for (const OpId id : ops) {
      const Op& op = fn_[id];
      if (has(op.code, kControl)) {
        control(op);
      } else if (const string result = instruction(op); !op.results.empty()) {
        aliases_[op.result()] = result;
      }
    }
  }

  /// Gives the text that stands for the result.
  string instruction(const Op& op) {
    const Values& in = op.operands;
    if (op.code == Opcode::Const || op.code == Opcode::Splat) return repeated(op.result());
    if (has(op.code, kElementwise)) return elementwise(op);
    switch (op.code) {
      case Opcode::Iota: return counting(0, static_cast<int>(fn_.type(op.result()).size()));
      case Opcode::Reduce: return anyLane(in[0]);
      case Opcode::Load:
      case Opcode::Store: return access(op);
      case Opcode::Atomic:
      case Opcode::AtomicCas: return atomic(op);
      case Opcode::Assert:
        kernel_ != nullptr ? trapUnless(in[0]) : returnUnless(typed(in[0]), std::to_string(op.attrs[0]));
        return {};
      case Opcode::Pack: return pack(op);
      case Opcode::Extract: return extract(op);
      case Opcode::Compute:
      case Opcode::Machine: return verbatim(op);
      default: internalError("vector IR has no {}", infoOf(op.code).name);
    }
  }

  /// Without mask registers, LLVM would pack a long mask into bytes, which takes more than joining its halves.
  string anyLane(Value mask) {
    constexpr int kLongestPacked = 8;
    auto lanes = static_cast<int>(fn_.type(mask).size());
    string bits = name(mask);
    if (lanes > kLongestPacked && !module_.hasMaskRegisters()) {
      string words = let("sext {} to <{} x i32>", typed(mask), lanes);
      for (; lanes > kLongestPacked; lanes /= 2) {
        const auto half = [&](int first) {
          return let("shufflevector <{0} x i32> {1}, <{0} x i32> poison, <{2} x i32> {3}", lanes, words, lanes / 2,
                     counting(first, lanes / 2));
        };
        const string low = half(0);
        words = let("or <{} x i32> {}, {}", lanes / 2, low, half(lanes / 2));
      }
      bits = let("icmp slt <{} x i32> {}, zeroinitializer", lanes, words);
    }
    return let("icmp ne i{} {}, 0", lanes, let("bitcast <{0} x i1> {1} to i{0}", lanes, bits));
  }

  string pack(const Op& op) {
    const string vector = spell({fn_.element(op.operands[0]), {static_cast<int>(op.operands.size())}});
    string packed = "poison";
    for (size_t i = 0; i < op.operands.size(); ++i)
      packed = let("insertelement {} {}, {}, i32 {}", vector, packed, typed(op.operands[i]), i);
    return vector == type(op.result()) ? packed : let("bitcast {} {} to {}", vector, packed, type(op.result()));
  }

  string extract(const Op& op) {
    const Value whole = op.operands[0];
    const Scalar piece = fn_.element(op.result());
    const auto count = static_cast<int>(fn_.type(whole).size() * bitsOf(fn_.element(whole)) / bitsOf(piece));
    const string vector = spell({piece, {count}});
    const string pieces = vector == type(whole) ? name(whole) : let("bitcast {} to {}", typed(whole), vector);
    return let("extractelement {} {}, i32 {}", vector, pieces, op.attr(0));
  }

  string repeated(Value value) {
    if (const auto bits = fn_.constantBits(value)) {
      if (kernel_ != nullptr && fn_.element(value) == Scalar::Ptr)
        return strf("inttoptr (i64 {} to {})", *bits, type(value));
      if (kernel_ != nullptr && fn_.element(value) == Scalar::F16) return strf("0xH{:04X}", *bits);
      return constantText(fn_.type(value), *bits);
    }
    const string first = let("insertelement {} poison, {}, i32 0", type(value), typed(fn_.definer(value)->operands[0]));
    return let("shufflevector {0} {1}, {0} poison, {2} zeroinitializer", type(value), first,
               typeLike(fn_.type(value), "i32"));
  }

  string call(const string& result, const string& callee, const std::vector<Operand>& arguments) {
    module_.noteCall(callee, strf("declare {} @{}({})\n", result, callee,
                                  join(arguments, ", ", [](const Operand& each) { return each.type; })));
    const string list = join(arguments, ", ", [](const Operand& each) { return each.typed(); });
    if (result != "void") return let("call {} @{}({})", result, callee, list);
    line("call void @{}({})", callee, list);
    return {};
  }

  std::vector<Operand> operands(const Op& op) const {
    std::vector<Operand> all;
    all.reserve(op.operands.size());
    for (const Value value : op.operands) all.push_back(operand(value));
    return all;
  }

  /// The scalar that a vector repeats, where an instruction takes either.
  Value unsplat(Value value) const {
    const Op* splat = fn_.definer(value, Opcode::Splat);
    return splat != nullptr ? splat->operands[0] : value;
  }

  string elementwise(const Op& op) {
    const Values& in = op.operands;
    const Type& result = fn_.type(op.result());
    switch (op.code) {
      case Opcode::Cmp: return comparison(op);
      case Opcode::Select: return let("select {}, {}, {}", typed(unsplat(in[0])), typed(in[1]), typed(in[2]));
      case Opcode::AddPtr: {
        const Value base = unsplat(in[1]) == in[1] ? unsplat(in[0]) : in[0];
        return let("getelementptr [{} x i8], {}, {}", op.attrs[0], typed(base), typed(in[1]));
      }
      case Opcode::Abs:
        return call(typeName(result), "llvm.abs." + typeSuffix(result), {operand(in[0]), {"i1", "false"}});
      case Opcode::MulHiU: return highProduct(op);
      case Opcode::FCast: return floatCast(in[0], result);
      case Opcode::Bitcast: return bitcast(in[0], result);
      default: break;
    }
    std::string_view word = counterpart(op.code);
    if (kernel_ != nullptr && (!kernel_->mayFuse || result.element == Scalar::F16))
      word = word.substr(0, word.find(" contract"));
    if (word.starts_with("llvm.")) {
      return call(spell(result), strf("{}.{}", word, result.element == Scalar::F16 ? "f16" : typeSuffix(result)),
                  operands(op));
    }
    if (in.size() == 2) return let("{} {}, {}", word, typed(in[0]), name(in[1]));
    return let("{} {}{}", word, typed(in[0]), op.code == Opcode::FNeg ? "" : " to " + typeName(result));
  }

  string comparison(const Op& op) {
    static constexpr std::array kInteger{"eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"};
    static constexpr std::array kFloat{"oeq", "une", "olt", "ole", "ogt", "oge"};
    const bool floats = isFloat(fn_.element(op.operands[0]));
    return let("{} {} {}, {}", floats ? "fcmp" : "icmp", floats ? kFloat.at(op.attr(0)) : kInteger.at(op.attr(0)),
               typed(op.operands[0]), name(op.operands[1]));
  }

  string highProduct(const Op& op) {
    const Type& narrow = fn_.type(op.result());
    const int bits = bitsOf(narrow.element);
    const string wide = typeLike(narrow, strf("i{}", 2 * bits));
    const string a = let("zext {} to {}", typed(op.operands[0]), wide);
    const string b = let("zext {} to {}", typed(op.operands[1]), wide);
    const string shift = let("zext {} {} to {}", typeName(narrow), constantText(narrow, bits), wide);
    return let("trunc {} {} to {}", wide, let("lshr {} {}, {}", wide, let("mul {} {}, {}", wide, a, b), shift),
               typeName(narrow));
  }

  string floatCast(Value value, const Type& to) {
    const string half = typeLike(to, "half");
    if (fn_.element(value) == Scalar::F16) {
      return let("fpext {} {} to {}", half, let("bitcast {} to {}", typed(value), half), typeName(to));
    }
    if (to.element == Scalar::F16) {
      // AMDGPU would make one multiply-add of both, whose addend of +0 loses the sign of a zero.
      const bool isFenced = kernel_ != nullptr && fn_.definer(value, Opcode::FMul) != nullptr;
      const string wide =
          isFenced ? call(type(value), "llvm.arithmetic.fence." + typeSuffix(fn_.type(value)), {operand(value)})
                   : name(value);
      return let("bitcast {} {} to {}", half, let("fptrunc {} {} to {}", type(value), wide, half), spell(to));
    }
    return let("{} {} to {}", to.element == Scalar::F64 ? "fpext" : "fptrunc", typed(value), typeName(to));
  }

  string bitcast(Value value, const Type& to) {
    if (type(value) == spell(to)) return name(value);
    const char* word = to.element == Scalar::Ptr           ? "inttoptr"
                       : fn_.element(value) == Scalar::Ptr ? "ptrtoint"
                                                           : "bitcast";
    return let("{} {} to {}", word, typed(value), spell(to));
  }

  string access(const Op& op) {
    const bool loads = op.code == Opcode::Load;
    const Value pointer = op.operands[0];
    const Value mask = op.operands[1];
    const Value data = op.operands[2];
    const bool scattered = fn_.type(pointer).isTile();
    if (!scattered && (!fn_.type(data).isTile() || fn_.constantBits(mask) == 1U)) {
      if (loads) return let("load {}{}, {}, align 1", op.attr(0) != 0 ? "volatile " : "", type(data), typed(pointer));
      line("store {}, {}, align 1", typed(data), typed(pointer));
      return {};
    }
    const char* kind = scattered ? (loads ? "gather" : "scatter") : (loads ? "load" : "store");
    const string callee = strf("llvm.masked.{}.{}.{}", kind, typeSuffix(fn_.type(data)), typeSuffix(fn_.type(pointer)));
    const Operand alignment{"i32", std::to_string(bytesOf(fn_.element(data)))};
    return loads ? call(type(data), callee, {operand(pointer), alignment, operand(mask), operand(data)})
                 : call("void", callee, {operand(data), operand(pointer), alignment, operand(mask)});
  }

  string atomic(const Op& op) {
    static constexpr std::array kKinds{"add", "and", "or", "xor", "min", "umin", "max", "umax", "xchg"};
    static constexpr std::array kOrders{"monotonic", "acquire", "release", "acq_rel"};
    const Values& in = op.operands;
    const string scope = kernel_ != nullptr ? strf("syncscope(\"{}\") ", kernel_->scopes.at(op.attrs.back())) : "";
    if (op.code == Opcode::Atomic) {
      const char* kind = isFloat(fn_.element(in[2])) ? "fadd" : kKinds.at(op.attr(0));
      return let("atomicrmw {} {}, {} {}{}", kind, typed(in[0]), typed(in[2]), scope, kOrders.at(op.attr(1)));
    }
    const Type& data = fn_.type(in[2]);
    const string word = strf("i{}", data.size() * bitsOf(data.element));
    const auto asWord = [&](Value value) {
      return data.isTile() ? let("bitcast {} to {}", typed(value), word) : name(value);
    };
    const string expected = asWord(in[2]);
    const string desired = asWord(in[3]);
    // A failed exchange stores nothing, so it has nothing to release.
    const string pair = let("cmpxchg {0}, {1} {2}, {1} {3} {4}{5} {6}", typed(in[0]), word, expected, desired, scope,
                            kOrders.at(op.attr(0)), kOrders.at(op.attr(0) % 2));
    const string old = let("extractvalue {{{}, i1}} {}, 0", word, pair);
    return data.isTile() ? let("bitcast {} {} to {}", word, old, type(in[2])) : old;
  }

  void returnUnless(const string& holds, const string& status) {
    const string passed = label();
    const string failed = label();
    line("br {}, label %{}, label %{}", holds, passed, failed);
    enter(failed);
    if (pieceResults_.empty()) {
      line("ret i32 {}", status);
    } else {
      line("ret {} {}", pieceResults_, let("insertvalue {} poison, i32 {}, 0", pieceResults_, status));
    }
    enter(passed);
  }

  void trapUnless(Value holds) {
    const string passed = label();
    const string failed = label();
    line("br {}, label %{}, label %{}", typed(holds), passed, failed);
    enter(failed);
    call("void", "llvm.trap", {});
    line("br label %{}", passed);
    enter(passed);
  }

  string verbatim(const Op& op) {
    if (op.text.starts_with('@')) {
      return call(op.results.empty() ? "void" : type(op.result()), op.text.substr(1), operands(op));
    }
    string text;
    for (size_t i = 0; i < op.text.size(); ++i) {
      const char c = op.text[i];
      if (c == '$' || c == '#') {
        const Value value = op.operands.at(op.text[++i] - '0');
        text += c == '$' ? typed(value) : name(value);
      } else {
        text += c;
      }
    }
    if (!op.results.empty()) return let("{}", text);
    line("{}", text);
    return {};
  }

  /// Values that arrive from the end of a block.
  struct Edge {
    string block;
    Values values;
  };

  string phis(const Values& results, const Edge& first, const Edge& second) const {
    string text;
    for (size_t i = 0; i < results.size(); ++i) {
      append(text, "  {} = phi {} [{}, %{}], [{}, %{}]\n", name(results[i]), type(results[i]), name(first.values[i]),
             first.block, name(second.values[i]), second.block);
    }
    return text;
  }

  void control(const Op& op) {
    if (op.code == Opcode::For) return forLoop(op);
    if (op.code == Opcode::While) return whileLoop(op);
    const std::array sides{label(), label()};
    const string after = label();
    line("br {}, label %{}, label %{}", typed(op.operands[0]), sides[0], sides[1]);
    std::array<Edge, 2> edges;
    for (size_t side = 0; side < 2; ++side) {
      enter(sides[side]);
      region(op.regions[side]);
      line("br label %{}", after);
      edges[side] = {block_, fn_[op.regions[side]].yields};
    }
    enter(after);
    out_ += phis(op.results, edges[0], edges[1]);
  }

  /// Picks by the direction of a loop's step, at compile time if that is known.
  string byDirection(Value step, const std::function<string(bool)>& test) {
    if (const auto known = fn_.constantInt(step)) return test(*known > 0);
    const string up = test(true);
    const string down = test(false);
    return let("select i1 {}, i1 {}, i1 {}", let("icmp sgt {}, 0", typed(step)), up, down);
  }

  void forLoop(const Op& op) {
    const Region& body = fn_[op.regions[0]];
    const Value index = body.args[0];
    const Value stop = op.operands[1];
    const Value step = op.operands[2];
    const Edge entry{block_, Values(op.operands.begin() + 3, op.operands.end())};
    const string top = label();
    const string after = label();
    const auto first = fn_.constantInt(op.operands[0]);
    const bool isEntered = first && fn_.constantInt(stop) > first && fn_.constantInt(step) > 0;
    if (isEntered) {
      line("br label %{}", top);
    } else {
      const auto starts = [&](bool up) {
        return let("icmp {} {}, {}", up ? "slt" : "sgt", typed(op.operands[0]), name(stop));
      };
      line("br i1 {}, label %{}, label %{}", byDirection(step, starts), top, after);
    }
    enter(top);
    const size_t head = out_.size();
    region(op.regions[0]);
    const string next = let("add {}, {}", typed(index), name(step));
    // The distance that is left is compared, since the next index may wrap.
    const auto goesOn = [&](bool up) {
      if (fn_.constantInt(step) == 1) return let("icmp ne {}, {}", typed(stop), next);
      const string left = let("sub {}, {}", typed(up ? stop : index), name(up ? index : stop));
      return let("icmp ugt {} {}, {}", type(index), left,
                 up ? name(step) : let("sub {} 0, {}", type(step), name(step)));
    };
    line("br i1 {}, label %{}, label %{}", byDirection(step, goesOn), top, after);
    const Edge back{block_, body.yields};
    out_.insert(head, strf("  {} = phi {} [{}, %{}], [{}, %{}]\n", name(index), type(index), name(op.operands[0]),
                           entry.block, next, back.block) +
                          phis(Values(body.args.begin() + 1, body.args.end()), entry, back));
    enter(after);
    if (!isEntered) out_ += phis(op.results, entry, back);
    for (size_t i = 0; isEntered && i < op.results.size(); ++i) aliases_[op.results[i]] = name(body.yields[i]);
  }

  void whileLoop(const Op& op) {
    for (const RegionId inner : op.regions) {
      for (size_t i = 0; i < op.results.size(); ++i) aliases_[fn_[inner].args[i]] = name(op.results[i]);
    }
    const Edge entry{block_, op.operands};
    const string top = label();
    const string body = label();
    const string after = label();
    line("br label %{}", top);
    enter(top);
    const size_t head = out_.size();
    region(op.regions[0]);
    line("br {}, label %{}, label %{}", typed(fn_[op.regions[0]].yields[0]), body, after);
    enter(body);
    region(op.regions[1]);
    line("br label %{}", top);
    out_.insert(head, phis(op.results, entry, {block_, fn_[op.regions[1]].yields}));
    enter(after);
  }

  Module& module_;
  const Function& fn_;
  const KernelDialect* kernel_;
  Pieces pieces_;
  string printedPieces_;
  string pieceResults_;  ///< The type that the current function returns, if it is a piece.
  string out_;
  string block_;
  Table<Value, string> aliases_;
  int fresh_ = 0;
};

}  // namespace

void Module::define(const Function& fn, bool exported) {
  defined_.insert(fn.name);
  definitions_ += FunctionPrinter(*this, fn).print(exported);
}

void Module::defineKernel(const Function& fn, const KernelDialect& dialect) {
  definitions_ += FunctionPrinter(*this, fn, &dialect).print(true);
}

string Module::text() const {
  string out = strf("target triple = \"{}\"\n\n{}", triple_, definitions_);
  for (const auto& [name, declaration] : called_) {
    if (!defines(name)) out += declaration;
  }
  return out + strf("\nattributes #0 = {{ {} }}\n", attributes_);
}

}  // namespace tilework::llvm
