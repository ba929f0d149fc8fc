#include "amd/finishing.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "support/format.h"

namespace tilework::amd {

using namespace ir;

namespace {

class Finisher {
 public:
  explicit Finisher(Function& fn) : fn_(fn), b_(fn) {
    for (const char axis : {'x', 'y', 'z'}) grid_.push_back(fn.addParameter({strf("grid.{}", axis)}, Scalar::I32));
  }

  std::vector<MessageFormat> formats;

  void visit(RegionId region) {
    OpId branch;  // Of the last store, while only arithmetic has followed it.
    for (const OpId id : std::exchange(fn_[region].ops, {})) {
      Op& op = fn_[id];
      for (const RegionId inner : op.regions) visit(inner);
      b_.region = region;
      b_.location = op.location;
      if (op.code == Opcode::Machine && op.text.starts_with("store")) {
        branch = guard(id, branch);
        continue;
      }
      if (!has(op.code, kPure)) branch = {};
      if (op.code == Opcode::ProgramId) {
        op.text = strf("@llvm.amdgcn.workgroup.id.{}", "xyz"[op.attr(0)]);
        op.code = Opcode::Compute;
        op.attrs = {0};
      } else if (op.code == Opcode::NumPrograms) {
        op.operands = {grid_[op.attr(0)]};
        op.code = Opcode::Bitcast;
        op.attrs = {};
      }
      op.code == Opcode::Print ? print(op) : fn_[region].ops.push_back(id);
    }
  }

 private:
  /// Neighbours with one predicate share a branch, which moves down to the last of them.
  OpId guard(OpId store, OpId branch) {
    std::vector<OpId>& ops = fn_[b_.region].ops;
    const Value predicate = fn_[store].operands.back();
    fn_[store].operands.pop_back();
    if (fn_.constantBits(predicate) == 1U) {
      ops.push_back(store);
      return {};
    }
    if (branch && fn_[branch].operands[0] == predicate) {
      ops.erase(std::find(ops.rbegin(), ops.rend(), branch).base() - 1);
      ops.push_back(branch);
    } else {
      b_.ifThen(predicate, [] {});
    }
    fn_[fn_[ops.back()].regions[0]].ops.push_back(store);
    return ops.back();
  }

  void print(const Op& op) {
    if (!messages_) messages_ = fn_.addParameter({"the messages"}, Scalar::Ptr);
    Values words{b_.i64(std::ssize(formats))};
    words.insert(words.end(), op.operands.begin(), op.operands.end());
    formats.push_back({op.text, static_cast<int>(op.operands.size())});
    const Value count = b_.i64(std::ssize(words));
    const Value first = b_.emit(Opcode::Atomic, Scalar::I64, {messages_, b_.boolean(true), count},
                                attributes(AtomicKind::Add, MemoryOrder::Relaxed, MemoryScope::Device));
    for (size_t i = 0; i < words.size(); ++i) {
      const Value at = b_.add(first, b_.i64(static_cast<int64_t>(i) + 1));
      b_.ifThen(b_.compare(Predicate::LtU, at, b_.i64(kMessageWords)), [&] {
        const Values operands{b_.addPtr(messages_, at, sizeof(uint64_t)), words[i]};
        fn_[b_.create(Opcode::Machine, operands, {}, {0, 0})].text = "store $1, ptr addrspace(1) #0, align 8";
      });
    }
  }

  Function& fn_;
  Builder b_;
  Values grid_;
  Value messages_;
};

}  // namespace

std::vector<MessageFormat> finishThreads(Function& threads) {
  Finisher finisher(threads);
  finisher.visit(Function::bodyId());
  return std::move(finisher.formats);
}

}  // namespace tilework::amd
