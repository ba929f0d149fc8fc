// Flattens thread IR, and hands each op that is no branch, loop or barrier to its family.
#include <span>

#include "ir/printer.h"
#include "ir/waiting.h"
#include "sim/amd/code.h"
#include "support/error.h"

namespace tilework::sim::amd {
namespace {

using namespace ir;

class Decoder {
 public:
  explicit Decoder(Code& code) : code_(code), fn_(code.function) {}

  void run() {
    const Values& parameters = fn_.body().args;
    for (uint32_t i = 0; i < parameters.size(); ++i)
      add({runParameter, define({parameters[i]}), {}, {.result = fn_.element(parameters[i])}, i});
    region(Function::bodyId());
  }

 private:
  uint32_t here() const { return static_cast<uint32_t>(code_.instructions.size()); }

  uint32_t add(Instruction instruction) {
    instruction.source = source_;
    code_.instructions.push_back(std::move(instruction));
    return here() - 1;
  }

  Regs define(const Values& values) {
    Regs all;
    for (const Value value : values) {
      for (int64_t i = 0; i < fn_.type(value).size(); ++i)
        all.push_back(registers_[value].emplace_back(code_.registerCount++));
    }
    return all;
  }

  Regs read(const Values& values) {
    Regs all;
    for (const Value value : values) all.insert(all.end(), registers_[value].begin(), registers_[value].end());
    return all;
  }

  void region(RegionId id) {
    const std::vector<OpId>& ops = fn_[id].ops;
    const OpId outer = source_;
    for (size_t i = 0; i < ops.size(); ++i) {
      source_ = ops[i];
      if (fn_[source_].text.starts_with("fence ") && decodeBarrier(std::span(ops).subspan(i))) {
        i += 2;
      } else {
        decode(fn_[source_]);
      }
    }
    source_ = outer;
  }

  /// A barrier orders memory only between a release and an acquire of its own scope, so nothing else is taken.
  bool decodeBarrier(std::span<const OpId> ops) {
    if (ops.size() < 3) return false;
    const auto matches = [&](std::string_view scope, std::string_view callee) {
      return fn_[ops[0]].text == strf("fence syncscope(\"{}\") release", scope) && fn_[ops[1]].text == callee &&
             fn_[ops[2]].text == strf("fence syncscope(\"{}\") acquire", scope);
    };
    const bool isOfBlock = matches("workgroup", "@llvm.amdgcn.s.barrier");
    if (!isOfBlock && !matches("wavefront", "@llvm.amdgcn.wave.barrier")) return false;
    add({isOfBlock ? runBlockBarrier : runWaveBarrier});
    return true;
  }

  void decode(const Op& op) {
    if (op.code == Opcode::If) return decodeIf(op);
    if (op.code == Opcode::For) return decodeFor(op);
    if (op.code == Opcode::While) return decodeWhile(op);
    if (op.code == Opcode::Assert) return void(add({runAssert, {}, read(op.operands)}));
    if (op.text == "@llvm.amdgcn.sched.barrier" || renames(op)) return;
    Instruction out{.results = define(op.results), .inputs = read(op.operands)};
    out.scalar = {op.code, op.results.empty() ? Scalar::I32 : fn_.element(op.result()),
                  op.operands.empty() ? Scalar::I32 : fn_.element(op.operands.back()),
                  op.attrs.empty() ? 0 : op.attrs[0]};
    if (!decodeArithmetic(op, out) && !decodeAccess(op, out, code_) && !decodeLaneOp(op, out) &&
        !decodeMatrixOp(op, out, code_.lanes)) {
      throw Error(ErrorKind::Limit, "sim-unsupported", strf("the simulator does not model {}", printOp(fn_, source_)),
                  fn_[op.location]);
    }
    add(std::move(out));
  }

  bool renames(const Op& op) {
    const bool regroups = op.code == Opcode::Bitcast || op.code == Opcode::Pack || op.code == Opcode::Extract;
    const bool keepsBits = op.code == Opcode::ZExt ||
                           (regroups && bitsOf(fn_.element(op.operands[0])) == bitsOf(fn_.element(op.result())));
    if (!keepsBits) return false;
    const Regs sources = read(op.operands);
    registers_[op.result()] = op.code == Opcode::Extract ? Regs{sources[op.attr(0)]} : sources;
    return true;
  }

  void move(const Regs& to, const Values& from) {
    if (!to.empty()) add({runMove, to, read(from)});
  }

  void land(uint32_t branch) { code_.instructions[branch].immediate = here(); }

  void decodeIf(const Op& op) {
    const Regs results = define(op.results);
    add({runEnter});
    for (const size_t side : {0, 1}) {
      const uint32_t skip = side == 0 ? add({runTest, {}, read(op.operands)}) : add({runElse});
      region(op.regions[side]);
      move(results, fn_[op.regions[side]].yields);
      land(skip);
    }
    add({runLeave});
  }

  /// Gives the registers of the carried values, which the regions' arguments and the results share.
  Regs enterLoop(const Op& op) {
    Regs carried = define(op.results);
    for (const RegionId inner : op.regions) {
      const Value* first = fn_[inner].args.data() + fn_[inner].args.size() - op.results.size();
      for (size_t i = 0; i < op.results.size(); ++i) registers_[first[i]] = read({op.results[i]});
    }
    move(carried, {op.operands.end() - std::ssize(op.results), op.operands.end()});
    add({runEnter});
    return carried;
  }

  void leaveLoop(uint32_t head, uint32_t test) {
    add({.run = runRepeat, .immediate = head});
    land(test);
    add({runLeave});
  }

  void compute(Reg result, Opcode code, Scalar type, Regs inputs, Predicate predicate = {}) {
    Instruction out{nullptr,
                    {result},
                    std::move(inputs),
                    {code, code == Opcode::Cmp ? Scalar::I1 : type, type, static_cast<int64_t>(predicate)}};
    decodeArithmetic({.code = code}, out);
    add(std::move(out));
  }

  /// Thread IR's loops count upwards. The distance that is left is compared, since the next index may wrap.
  void decodeFor(const Op& op) {
    const Region& body = fn_[op.regions[0]];
    const Scalar type = fn_.element(body.args[0]);
    const Reg index = define({body.args[0]})[0];
    const Regs bounds = read({op.operands[1], op.operands[2]});
    const Reg goesOn = code_.registerCount++;
    move({index}, {op.operands[0]});
    compute(goesOn, Opcode::Cmp, type, {index, bounds[0]}, Predicate::Lt);
    const Regs carried = enterLoop(op);
    const uint32_t head = add({runTest, {}, {goesOn}});
    region(op.regions[0]);
    move(carried, body.yields);
    compute(goesOn, Opcode::Sub, type, {bounds[0], index});
    compute(goesOn, Opcode::Cmp, type, {goesOn, bounds[1]}, Predicate::GtU);
    compute(index, Opcode::Add, type, {index, bounds[1]});
    leaveLoop(head, head);
  }

  void decodeWhile(const Op& op) {
    const Regs carried = enterLoop(op);
    const uint32_t head = here();
    region(op.regions[0]);
    const uint32_t test = add({runTest, {}, read(fn_[op.regions[0]].yields)});
    region(op.regions[1]);
    const std::vector<bool> steers = steeringValues(fn_, op);
    Values compared;
    for (const Values* values : {&op.results, &fn_[op.regions[1]].yields}) {
      for (size_t i = 0; i < steers.size(); ++i) {
        if (steers[i]) compared.push_back((*values)[i]);
      }
    }
    add({runCompareTrips, {}, read(compared)});
    move(carried, fn_[op.regions[1]].yields);
    leaveLoop(head, test);
  }

  Code& code_;
  const Function& fn_;
  Table<Value, Regs> registers_;
  OpId source_;
};

}  // namespace

Code decode(const Function& threads, int lanes, int sharedBytes) {
  Code code{threads, lanes, sharedBytes};
  Decoder(code).run();
  shareRegisters(code);
  return code;
}

}  // namespace tilework::sim::amd
