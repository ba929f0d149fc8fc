#include "ir/verifier.h"

#include <algorithm>
#include <bit>

#include "ir/printer.h"
#include "ir/spelling.h"
#include "support/error.h"

namespace tilework::ir {
namespace {

using Types = std::vector<Type>;

[[noreturn]] void reject(const Function& fn, OpId id, std::string_view rule) {
  const std::string where = id ? strf("`{}`", printOp(fn, id)) : "its signature";
  throw Error(ErrorKind::Internal, "invalid-ir", strf("invalid IR in {}: {}, in {}", fn.name, rule, where),
              id ? fn[fn[id].location] : SourceSpan{});
}

bool isArithmeticFloat(Scalar scalar) { return isFloat(scalar) && !isFloat8(scalar); }
bool isWord(Scalar scalar) { return scalar == Scalar::I32 || scalar == Scalar::I64; }
bool isPowerOfTwo(int64_t value) { return value > 0 && std::has_single_bit(static_cast<uint64_t>(value)); }

/// The rules of one portable op whose operands exist.
class OpRules {
 public:
  OpRules(const Function& fn, OpId id) : fn_(fn), id_(id), op_(fn[id]) {}

  void check() const {
    attributes();
    require(op_.regions.size() == regionCount(), "wrong number of regions");
    if (has(op_.code, kElementwise)) return elementwise();
    if (has(op_.code, kReads) || has(op_.code, kWrites)) return access();
    switch (op_.code) {
      case Opcode::Const:
        require(!out().isTile(), "a constant is a scalar");
        return require(truncateTo(out().element, op_.attrs[0]) == op_.attr<uint64_t>(0), "bits are not zero-extended");
      case Opcode::Iota: return require(out().element == Scalar::I32 && out().rank() == 1, "iota is i32 of rank 1");
      case Opcode::Splat: return require(out().isTile() && in(0) == Type(out().element), "splat repeats a scalar");
      case Opcode::Broadcast: return broadcast();
      case Opcode::Reshape:
        return require(in(0).isTile() && in(0).element == out().element && in(0).size() == out().size(),
                       "reshape keeps a tile's elements");
      case Opcode::Transpose: return transpose();
      case Opcode::Join: return require(in(0) == in(1) && out() == stacked(in(0)), "join adds a last axis of 2");
      case Opcode::Split: return split();
      case Opcode::Gather: return gather();
      case Opcode::Tally: return tally();
      case Opcode::Reduce:
      case Opcode::Scan: return combination();
      case Opcode::Dot: return dot();
      case Opcode::ProgramId:
      case Opcode::NumPrograms:
        return require(out() == Type(Scalar::I32) && op_.attr<uint64_t>(0) < 3, "the grid has three i32 axes");
      case Opcode::Barrier: return results({});
      case Opcode::Assert: require(in(0).element == Scalar::I1, "the condition must be i1"); return results({});
      case Opcode::Print: return print();
      case Opcode::Assembly: return assembly();
      case Opcode::For: return forLoop();
      case Opcode::While: return whileLoop();
      case Opcode::If: return branch();
      default: reject(fn_, id_, "the verifier has no rule for this op");
    }
  }

 private:
  void require(bool holds, const char* rule) const {
    if (!holds) reject(fn_, id_, rule);
  }

  const Type& in(size_t index) const { return fn_.type(op_.operands[index]); }

  const Type& out() const {
    require(op_.results.size() == 1, "the op has one result");
    return fn_.type(op_.result());
  }

  Types typesOf(const Values& values, size_t first = 0) const {
    Types types;
    for (size_t i = first; i < values.size(); ++i) types.push_back(fn_.type(values[i]));
    return types;
  }

  static Type stacked(Type type) {
    type.shape.push_back(2);
    return type;
  }

  void results(const Types& types) const { require(typesOf(op_.results) == types, "wrong result types"); }

  void region(size_t index, const Types& args, const Types& yields) const {
    require(typesOf(fn_[op_.regions[index]].args) == args, "a region takes the wrong types");
    require(typesOf(fn_[op_.regions[index]].yields) == yields, "a region yields the wrong types");
  }

  size_t regionCount() const {
    if (op_.code == Opcode::While || op_.code == Opcode::If) return 2;
    return op_.code == Opcode::For || op_.code == Opcode::Reduce || op_.code == Opcode::Scan ? 1 : 0;
  }

  void attributes() const {
    const auto& specs = attributesOf(op_.code);
    if (!specs.empty() && specs.back().takesRest) return;
    require(op_.attrs.size() == specs.size(), "wrong number of attributes");
    for (size_t i = 0; i < specs.size(); ++i) {
      require(specs[i].words.empty() || op_.attr<uint64_t>(i) < specs[i].words.size(), "an attribute is out of range");
    }
  }

  void elementwise() const {
    for (const Value operand : op_.operands) require(fn_.shape(operand) == out().shape, "shapes differ");
    if (op_.code >= Opcode::SExt && op_.code <= Opcode::Bitcast) {
      return require(converts(in(0).element, out().element), "the op does not convert between these types");
    }
    switch (op_.code) {
      case Opcode::Cmp:
        require(in(0) == in(1) && out().element == Scalar::I1, "cmp takes one type and gives i1");
        return require(!isFloat(in(0).element) || op_.attr<Predicate>(0) < Predicate::LtU, "floats are signed");
      case Opcode::Select:
        return require(in(0).element == Scalar::I1 && in(1) == out() && in(2) == out(), "select takes (i1, T, T)");
      case Opcode::AddPtr:
        return require(in(0) == out() && out().element == Scalar::Ptr && isWord(in(1).element),
                       "addptr takes a pointer and an i32 or i64");
      case Opcode::Hint:
        require(in(0) == out(), "types differ");
        return require(op_.attr(0) >= 0 && op_.attr(0) < std::max(1, out().rank()), "no such axis");
      default: return arithmetic();
    }
  }

  void arithmetic() const {
    for (const Value operand : op_.operands) require(fn_.type(operand) == out(), "types differ");
    const Scalar element = out().element;
    if (op_.code <= Opcode::Abs) return require(isInt(element), "the op takes integers");
    if (op_.code <= Opcode::FMax) return require(isArithmeticFloat(element), "the op takes f16, bf16, f32 or f64");
    require(element == Scalar::F32 || element == Scalar::F64, "the op takes f32 or f64");
  }

  bool converts(Scalar from, Scalar to) const {
    switch (op_.code) {
      case Opcode::SExt:
      case Opcode::ZExt: return isInt(from) && isInt(to) && bitsOf(from) < bitsOf(to);
      case Opcode::Trunc: return isInt(from) && isInt(to) && bitsOf(from) > bitsOf(to);
      case Opcode::FCast: return isFloat(from) && isFloat(to);
      case Opcode::SToF:
      case Opcode::UToF: return isInt(from) && isFloat(to);
      case Opcode::FToS:
      case Opcode::FToU: return isFloat(from) && isInt(to);
      default: return bitsOf(from) == bitsOf(to);
    }
  }

  void access() const {
    const Type& value = in(2);
    require(in(0) == value.with(Scalar::Ptr) && in(1) == value.with(Scalar::I1),
            "an access takes pointers, a mask and values of one shape");
    results(op_.code == Opcode::Store ? Types{} : Types{value});
    if (op_.code == Opcode::AtomicCas) require(in(3) == value, "types differ");
    if (op_.code != Opcode::Atomic) return;
    const auto kind = op_.attr<AtomicKind>(0);
    require(isWord(value.element) || (kind == AtomicKind::Add && isArithmeticFloat(value.element)),
            "no such atomic for this type");
  }

  void broadcast() const {
    require(in(0).element == out().element && in(0).rank() == out().rank(), "broadcast keeps element type and rank");
    for (int axis = 0; axis < out().rank(); ++axis) {
      require(in(0).shape[axis] == 1 || in(0).shape[axis] == out().shape[axis], "only an extent of 1 repeats");
    }
  }

  void transpose() const {
    Type expected{in(0).element};
    for (const int64_t axis : op_.attrs) {
      require(axis >= 0 && axis < in(0).rank() && std::count(op_.attrs.begin(), op_.attrs.end(), axis) == 1,
              "the order is no permutation");
      expected.shape.push_back(in(0).shape[axis]);
    }
    require(expected.rank() == in(0).rank(), "the order is no permutation");
    results({expected});
  }

  void split() const {
    require(in(0).isTile() && in(0).shape.back() == 2, "split takes a last axis of 2");
    Type half = in(0);
    half.shape.pop_back();
    results({half, half});
  }

  void gather() const {
    require(op_.attr(0) >= 0 && op_.attr(0) < in(0).rank() && in(1).rank() == in(0).rank(), "no such axis");
    Type expected = in(0);
    expected.shape[op_.attr(0)] = in(1).shape[op_.attr(0)];
    require(in(1) == expected.with(Scalar::I32), "positions are i32, and differ in shape only along the axis");
    results({expected});
  }

  void tally() const {
    const auto isLine = [](const Type& type) { return type.element == Scalar::I32 && type.rank() == 1; };
    require(isLine(in(0)) && op_.results.size() == 1 && isLine(fn_.type(op_.result())),
            "a tally takes and gives one i32 tile of rank 1");
  }

  void print() const {
    for (const Type& type : typesOf(op_.operands)) {
      require(type == Type(Scalar::I64) || type == Type(Scalar::F64), "print takes i64 and f64 scalars");
    }
    results({});
  }

  void assembly() const {
    require(!op_.results.empty(), "assembly has results");
    for (const Values* values : {&op_.operands, &op_.results}) {
      for (const Value value : *values) require(fn_.shape(value) == fn_.shape(op_.result()), "shapes differ");
    }
  }

  void combination() const {
    require(!op_.operands.empty() && op_.attr(0) >= 0 && op_.attr(0) < in(0).rank(), "no such axis");
    Types scalars;
    Types expected = typesOf(op_.operands);
    for (Type& type : expected) {
      require(type.shape == in(0).shape, "shapes differ");
      scalars.emplace_back(type.element);
      if (op_.code == Opcode::Reduce) type.shape.erase(type.shape.begin() + op_.attr(0));
    }
    results(expected);
    Types pairs = scalars;
    pairs.insert(pairs.end(), scalars.begin(), scalars.end());
    region(0, pairs, scalars);
    walk(fn_, op_.regions[0], [&](OpId id) {
      const Op& inner = fn_[id];
      require(has(inner.code, kPure) || inner.code == Opcode::If, "a combiner holds only pure ops and if");
      for (const Value result : inner.results) require(!fn_.type(result).isTile(), "a combiner holds only scalars");
    });
  }

  void dot() const {
    require(in(0).rank() == 2 && in(1).rank() == 2 && in(0).shape[1] == in(1).shape[0] &&
                in(2).shape == Shape{in(0).shape[0], in(1).shape[1]},
            "dot takes [M,K], [K,N] and [M,N]");
    results({in(2)});
    const Scalar a = in(0).element;
    const Scalar c = in(2).element;
    require(a == in(1).element || (isFloat8(a) && isFloat8(in(1).element)), "the factors' types differ");
    const bool sums = a == Scalar::I8    ? c == Scalar::I32
                      : a == Scalar::F64 ? c == Scalar::F64
                                         : isFloat(a) && (c == Scalar::F32 || c == Scalar::F16);
    require(sums, "the accumulator's type does not suit the factors");
  }

  void forLoop() const {
    require(op_.operands.size() >= 3 && !in(0).isTile() && isWord(in(0).element) && in(1) == in(0) && in(2) == in(0),
            "the bounds are three i32 or three i64");
    const Types carried = typesOf(op_.operands, 3);
    results(carried);
    region(0, typesOf(op_.operands, 2), carried);
  }

  void whileLoop() const {
    const Types carried = typesOf(op_.operands);
    results(carried);
    region(0, carried, {Scalar::I1});
    region(1, carried, carried);
  }

  void branch() const {
    require(in(0) == Type(Scalar::I1), "the condition must be a scalar i1");
    region(0, {}, typesOf(op_.results));
    region(1, {}, typesOf(op_.results));
  }

  const Function& fn_;
  OpId id_;
  const Op& op_;
};

class Verifier {
 public:
  explicit Verifier(const Function& fn) : fn_(fn), states_(fn.valueCount()) {}

  void function() {
    const Region& body = fn_.body();
    if (fn_.parameters.size() != body.args.size()) reject(fn_, {}, "each argument needs one parameter");
    if (!body.yields.empty()) reject(fn_, {}, "a kernel yields nothing");
    for (size_t i = 0; i < body.args.size(); ++i) {
      if (fn_.type(body.args[i]).isTile()) reject(fn_, {}, "parameters are scalars");
      if (!isPowerOfTwo(fn_.parameters[i].divisor)) reject(fn_, {}, "a divisor is a power of two");
    }
    region(body, {});
  }

 private:
  enum class State : uint8_t { Undefined, Visible, OutOfScope };

  void define(Value value, OpId definer, OpId owner) {
    if (value.index >= states_.size() || states_[value.index] != State::Undefined) {
      reject(fn_, owner, "a value is defined twice");
    }
    if (fn_.definerId(value) != definer) reject(fn_, owner, "a value records another definer");
    for (const int extent : fn_.shape(value)) {
      if (extent < 1) reject(fn_, owner, "extents are positive");
    }
    states_[value.index] = State::Visible;
    scope_.push_back(value);
  }

  void uses(const Values& values, OpId user) const {
    for (const Value value : values) {
      if (value.index >= states_.size() || states_[value.index] != State::Visible) {
        reject(fn_, user, "a value is used where its definition does not reach");
      }
    }
  }

  void region(const Region& region, OpId owner) {
    const size_t outer = scope_.size();
    for (const Value argument : region.args) define(argument, {}, owner);
    for (const OpId id : region.ops) op(id);
    uses(region.yields, owner);
    for (; scope_.size() > outer; scope_.pop_back()) states_[scope_.back().index] = State::OutOfScope;
  }

  void op(OpId id) {
    const Op& op = fn_[id];
    if (listed_[id]) reject(fn_, id, "the op is listed twice");
    listed_[id] = true;
    const int arity = infoOf(op.code).operandCount;
    if (arity >= 0 && static_cast<int>(op.operands.size()) != arity) reject(fn_, id, "wrong number of operands");
    uses(op.operands, id);
    for (const RegionId inner : op.regions) region(fn_[inner], id);
    for (const Value result : op.results) define(result, id, id);
    if (isPortable(op.code)) OpRules(fn_, id).check();
  }

  const Function& fn_;
  std::vector<State> states_;
  Values scope_;
  Table<OpId, bool> listed_;
};

}  // namespace

void verify(const Function& fn) { Verifier(fn).function(); }

}  // namespace tilework::ir
