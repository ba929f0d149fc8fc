#include "cpu/vector_builder.h"

#include "cpu/abi.h"
#include "opt/optimize.h"
#include "support/error.h"

namespace tilework::cpu {

using namespace ir;

void VectorBuilder::define(llvm::Module& module, const Isa& isa, const std::string& name,
                           const std::vector<Type>& parameters, bool exported, const Body& body) {
  Function fn;
  fn.name = name;
  fn.parameters.resize(parameters.size());
  for (const Type& type : parameters) fn.addArgument(Function::bodyId(), type);
  VectorBuilder builder(fn, module, isa);
  const Values results = body(builder, fn.body().args);
  // Dead code is judged by effects, so an op with one stands in for the return meanwhile.
  builder.create(Opcode::Machine, results);
  opt::removeDeadCode(fn);
  fn.body().ops.pop_back();
  opt::hoistInvariants(fn);
  fn.body().yields = results;
  module.define(fn, exported);
}

Value VectorBuilder::simplify(Opcode code, const Type& type, const Values& operands, const Attributes& attrs) {
  const Value simpler = Simplifier::simplify(code, type, operands, attrs);
  return simpler ? simpler : legalizer_.expand(code, type, operands, attrs);
}

Values VectorBuilder::call(const std::string& name, const Values& arguments, const std::vector<Type>& results,
                           const Body& body) {
  if (!module_.defines(name)) define(module_, isa, name, typesOf(arguments), false, body);
  return instruction(Opcode::Machine, '@' + name, arguments, results);
}

Values VectorBuilder::instruction(Opcode code, std::string text, Values operands, const std::vector<Type>& results) {
  Op& op = fn[create(code, std::move(operands), results, {0})];
  op.text = std::move(text);
  return op.results;
}

Values VectorBuilder::access(Opcode code, const Values& operands, const Attributes& attrs) {
  const Type& type = fn.type(operands[2]);
  const std::vector<Type> results(code == Opcode::Load ? 1 : 0, type);
  const auto plainly = [&](VectorBuilder& b, const Values& in) {
    return b.fn[b.create(code, in, results, attrs)].results;
  };

  if (fn.constantBits(operands[1]) == 1U) return plainly(*this, operands);
  // Even an access with no lanes walks the page tables, which takes long beyond the end of an array.
  const auto ifAnyLane = [&](VectorBuilder& b, const Values& in) {
    return b.ifElse(
        b(in[1]).any(), [&] { return plainly(b, in); }, [&] { return Values(results.size(), in[2]); });
  };
  const bool scattered = fn.type(operands[0]).isTile();
  const int bytes = bytesOf(type.element);
  if (!type.isTile() || (scattered ? isa.masksGathersOf(bytes) : isa.masksAccessesOf(bytes)))
    return ifAnyLane(*this, operands);
  // LLVM makes a branch for each lane, which is too much code to repeat.
  const std::string name =
      strf("{}_{}_{}x{}", scattered ? "scattered" : "masked", infoOf(code).name, nameOf(type.element), type.size());
  return call(name, operands, results, ifAnyLane);
}

Value VectorBuilder::load(const Type& type, Value pointer, Value mask, Value other, bool isVolatile) {
  if (type.element == Scalar::I1) {
    const Value otherByte = mask ? cast(Opcode::ZExt, other, Scalar::I8) : Value{};
    return (*this)(load(type.with(Scalar::I8), pointer, mask, otherByte, isVolatile)).differs(0);
  }
  if (!mask) {
    mask = constant(type.with(Scalar::I1), 1);
    other = constant(type, 0);
  }
  return access(Opcode::Load, {pointer, mask, other}, attributes(isVolatile, Eviction::Normal))[0];
}

void VectorBuilder::store(Value pointer, Value value, Value mask) {
  if (fn.element(value) == Scalar::I1) value = cast(Opcode::ZExt, value, Scalar::I8);
  if (!mask) mask = constant(fn.type(value).with(Scalar::I1), 1);
  access(Opcode::Store, {pointer, mask, value}, attributes(Eviction::Normal));
}

void VectorBuilder::storePastCache(Value pointer, Value value) {
  const int bytes = bytesOf(fn.element(value));
  const int lanes = kStreamedStoreBytes / bytes;
  for (int first = 0; first < fn.type(value).size(); first += lanes) {
    const Value part = shuffle(value, value, lanes, [&](int lane) { return first + lane; });
    instruction(Opcode::Machine, "store $0, $1, align 16, !nontemporal !{i32 1}",
                {part, offset(pointer, int64_t{first} * bytes)});
  }
}

Value VectorBuilder::addByExchanging(const Op& op, Value pointer, Value addend) {
  const Scalar type = fn.element(addend);
  const Scalar word = intOfBits(bitsOf(type));
  const auto attempt = [&](const Values& now) {
    const Value sum = ((*this)(now[0]).as(type) + addend).bits();
    const Value seen = emit(Opcode::AtomicCas, word, {pointer, boolean(true), now[0], sum}, {op.attrs[1], op.attrs[2]});
    return Values{seen, compare(Predicate::Ne, seen, now[0])};
  };
  const Values start{load(word, pointer, {}, {}, true), boolean(true)};
  return cast(Opcode::Bitcast,
              whileLoop(
                  start, [](const Values& now) { return Values{now[1]}; }, attempt)[0],
              type);
}

Value VectorBuilder::atomic(const Op& op, const Values& operands) {
  const Scalar type = fn.element(operands[2]);
  const auto perform = [&]() -> Value {
    if (op.code == Opcode::Atomic) {
      return bitsOf(type) == 16 ? addByExchanging(op, operands[0], operands[2])
                                : emit(op.code, type, operands, op.attrs);
    }
    const Scalar word = intOfBits(8 * bytesOf(type));
    Values words = operands;
    for (const size_t i : {2, 3}) words[i] = (*this)(operands[i]).bits().cast(Opcode::ZExt, word);
    return (*this)(emit(op.code, word, words, op.attrs))
        .cast(type == Scalar::I1 ? Opcode::Trunc : Opcode::Bitcast, type);
  };
  if (fn.constantBits(operands[1]) == 1U) return perform();
  return ifElse(
      operands[1], [&] { return Values{perform()}; }, [&] { return Values{constant(type, 0)}; })[0];
}

Value VectorBuilder::addFloatsAtomically(const Op& op, Value pointer, Value addends) {
  const Type type = fn.type(addends);
  VectorBuilder& b = *this;
  const auto together = [&] {
    const auto attempt = [&](const Values& now) {
      const Value sums = b(now[0]) + addends;
      const Value seen =
          b.emit(Opcode::AtomicCas, type, {pointer, b.boolean(true), now[0], sums}, {op.attrs[1], op.attrs[2]});
      return Values{seen, b(seen).bits().differs(b(now[0]).bits()).any()};
    };
    const Values start{b.load(type, pointer, {}, {}, true), b.boolean(true)};
    return Values{b.whileLoop(
        start, [](const Values& now) { return Values{now[1]}; }, attempt)[0]};
  };
  const auto oneByOne = [&] {
    return Values{fromLanes(type, [&](int i) {
      return atomic(op, {offset(pointer, int64_t{4} * i), boolean(true), lane(addends, i)});
    })};
  };
  const Value isAligned = (b(pointer).bits() & (4 * kFloatsExchanged - 1)).equals(0);
  return ifElse(isAligned, together, oneByOne)[0];
}

Value VectorBuilder::fromLanes(const Type& type, const std::function<Value(int)>& make) {
  Value vector = constant(type, 0);
  for (int i = 0; i < type.size(); ++i)
    vector = instruction(Opcode::Compute, strf("insertelement $0, $1, i32 {}", i), {vector, make(i)}, {type})[0];
  return vector;
}

void VectorBuilder::prefetch(Value pointer, Cache level) {
  instruction(Opcode::Machine, "@llvm.prefetch.p0", {pointer, i32(0), i32(level == Cache::First ? 3 : 2), i32(1)});
}

Value VectorBuilder::shuffle(Value a, Value b, int lanes, const std::function<int(int)>& source) {
  const Type type{fn.element(a), shapeOfLanes(lanes)};
  if (!fn.type(a).isTile()) return source(0) == 0 ? a : b;
  if (lanes == 1) return instruction(Opcode::Compute, strf("extractelement $0, i32 {}", source(0)), {a}, {type})[0];
  std::string text = strf("shufflevector $0, $1, <{} x i32> <", lanes);
  for (int i = 0; i < lanes; ++i) append(text, "{}i32 {}", i > 0 ? ", " : "", source(i));
  return instruction(Opcode::Compute, text + '>', {a, b}, {type})[0];
}

Value VectorBuilder::reversed(Value vector) {
  const int lanes = static_cast<int>(fn.type(vector).size());
  return shuffle(vector, vector, lanes, [&](int i) { return lanes - 1 - i; });
}

Values VectorBuilder::repeat(Value count, const Values& initial, const Trip& trip) {
  const Value zero = constant(fn.element(count), 0);
  const Value one = constant(fn.element(count), 1);
  if (fn.constantInt(count) == 0) return initial;
  if (fn.constantInt(count) == 1) return trip(zero, initial);
  return forLoop(zero, count, one, initial, [&](Value index, const Values& carried) {
    ranges.declareIndex(index, zero, count, one);
    return trip(index, carried);
  });
}

void VectorBuilder::times(Value count, const std::function<void(Value)>& trip) {
  repeat(count, {}, [&](Value index, const Values&) {
    trip(index);
    return Values{};
  });
}

Values VectorBuilder::whileLoop(const Values& initial, const Step& test, const Step& trip) {
  const std::vector<Type> types = typesOf(initial);
  std::vector<RegionId> regions{makeRegion(types, test), makeRegion(types, trip)};
  Op& op = fn[create(Opcode::While, initial, types)];
  op.regions = std::move(regions);
  return op.results;
}

}  // namespace tilework::cpu
