#include "gpu/description.h"

#include <algorithm>

#include "analysis/views.h"
#include "gpu/access_layout.h"
#include "gpu/places.h"
#include "gpu/schedule.h"
#include "ir/spelling.h"

namespace tilework::gpu {
namespace {

using namespace ir;

bool isCopy(const Op& op) { return op.code == Opcode::CopyIn || op.code == Opcode::CopyAsync; }

bool isAccess(const Op& op) {
  return isCopy(op) || (isPortable(op.code) && (has(op.code, kReads) || has(op.code, kWrites)));
}

class Accesses {
 public:
  Accesses(const Function& fn, const Chip& chip) : alignments(fn), fn_(fn), chip_(chip), views_(fn) {}

  Fact describe(OpId id) {
    const Op& op = fn_[id];
    const AccessPattern pattern(fn_, alignments, op, chip_);
    const int bytes = pattern.elementBytes();
    const Type& type = fn_.type(op.operands[2]);
    const auto unmasked = [&] { return alignments.vectorWidth(op.operands[0], {}, pattern.axis(), bytes); };
    const auto contiguous = [&] { return alignments.contiguousElements(op.operands[0], pattern.axis(), bytes); };
    return {!has(op.code, kWrites) ? "load"
            : has(op.code, kReads) ? "atomic"
                                   : "store",
            fn_[op.location],
            static_cast<int>(id.index),
            {{"tile", toString(type)},
             {"bytes", type.size() * bytes},
             {"element_bytes", bytes},
             {"contiguous_bytes", bytes * (type.isTile() ? contiguous() : 1)},
             {"aligned_bytes", bytes * (type.isTile() ? unmasked() : 1)},
             {"maskable_bytes", bytes * pattern.width()},
             {"addresses", views_.viewOf(op.operands[0]) ? "strides" : "gather"}}};
  }

  const analysis::Alignments alignments;

 private:
  const Function& fn_;
  Chip chip_;
  analysis::Views views_;
};

class Describer {
 public:
  explicit Describer(const Schedule& schedule) : schedule_(schedule), fn_(schedule.fn), accesses_(fn_, schedule.chip) {}

  std::vector<Fact> run() {
    const Chip& chip = schedule_.chip;
    facts_.push_back({.kind = "multiprocessor",
                      .fields = {{"threads", chip.threadsPerMultiprocessor},
                                 {"registers", chip.registersPerMultiprocessor},
                                 {"shared_bytes", chip.sharedBytesPerMultiprocessor},
                                 {"reserved_bytes", chip.sharedBytesReserved}}});
    for (size_t role = 0; role < schedule_.roles.size(); ++role) {
      const Role& described = schedule_.roles[role];
      role_ = role == 0 ? "consumer" : described.fork < 0 ? "producer" : "worker";
      facts_.push_back({.kind = "role",
                        .fields = {{"role", role_},
                                   {"warps", described.team.warps},
                                   {"threads", described.oneThread ? 1 : described.team.threads()},
                                   {"registers", role == 0 && schedule_.forks.runsOnce && described.registers > 0
                                                     ? schedule_.forks.ownRegisters[0]
                                                     : described.registers}}});
      walk(fn_, schedule_.regionOf(role), [&](OpId id) { describe(id); });
    }
    if (largest_) {
      const Op& op = *fn_.definer(largest_);
      facts_.push_back({"largest_tile",
                        fn_[op.location],
                        -1,
                        {{"tile", toString(fn_.type(largest_))}, {"registers", registersOf(largest_)}}});
    }
    return std::move(facts_);
  }

 private:
  using Fields = decltype(Fact::fields);

  void add(const char* kind, OpId id, Fields fields) {
    fields.emplace_back("role", role_);
    facts_.push_back({kind, fn_[fn_[id].location], static_cast<int>(id.index), std::move(fields)});
  }

  int registersOf(Value value) const {
    return schedule_.layouts.get(value).registerCount() * bytesOf(fn_.element(value)) / 4;
  }

  int stagesOf(const Buffer& buffer) const {
    return buffer.ring < 0 ? std::max(1, buffer.stages) : schedule_.rings[buffer.ring].slots;
  }

  void describe(OpId id) {
    const Op& op = fn_[id];
    // Addresses and masks are recomputed where they are used.
    const bool isKept = !op.results.empty() && (isFloat(fn_.element(op.result())) || op.code == Opcode::Mma) &&
                        op.code != Opcode::Splat && op.code != Opcode::Broadcast;
    if (isKept && (!largest_ || registersOf(op.result()) > registersOf(largest_))) largest_ = op.result();
    if (const auto scratch = schedule_.scratches.find(id); scratch != schedule_.scratches.end()) {
      describeExchange(id, scratch->second);
    }
    if (isAccess(op)) return describeAccess(id);
    switch (op.code) {
      case Opcode::TensorLoad: {
        const Buffer& buffer = schedule_.buffers[op.attr(0)];
        return add(
            "load", id,
            {{"by", "tma"}, {"bytes", buffer.panels.bytes()}, {"stages", stagesOf(buffer)}, {"ring", buffer.ring}});
      }
      case Opcode::TensorStore:
        return add("store", id, {{"by", "tma"}, {"bytes", schedule_.tensorMaps[op.attr(0)].tile.bytes()}});
      case Opcode::SharedStore:
      case Opcode::SharedLoad:
      case Opcode::Recall: {
        const Buffer& buffer = schedule_.buffers[op.attr(0)];
        return add("shared", id,
                   {{"direction", op.code == Opcode::SharedStore ? "write" : "read"},
                    {"bytes", buffer.panels.bytes()},
                    {"conflicts",
                     conflictsOf(schedule_.opLayouts.get(id), buffer.layout(), 0, schedule_.chip.hasMatrixLoads)}});
      }
      case Opcode::BulkLoad:
      case Opcode::BulkStore:
        return add(op.code == Opcode::BulkLoad ? "load" : "store", id,
                   {{"by", "tma"}, {"bytes", schedule_.tensorMaps[op.attr(0)].tile.bytes()}});
      case Opcode::ReadShared:
      case Opcode::WriteShared: {
        const Place place = placeOf(fn_, op.operands.back());
        return add("shared", id,
                   {{"direction", op.code == Opcode::WriteShared ? "write" : "read"},
                    {"bytes", elementCount(place.shape) * place.layout.elementBytes},
                    {"conflicts", conflictsOf(schedule_.opLayouts.get(id), place.layout)}});
      }
      case Opcode::Mbarrier:
        if (op.attr<MbarrierStep>(0) == MbarrierStep::Wait) add("wait", id, {{"for", "mbarrier"}});
        break;
      case Opcode::AwaitStores: return add("wait", id, {{"for", "stores"}, {"pending", op.attr(0)}});
      case Opcode::Mma: return describeProduct(id, schedule_.products[op.attr(0)]);
      case Opcode::RingWait:
        return add("wait", id, {{"for", op.attr<Signal>(1) == Signal::Full ? "data" : "space"}, {"ring", op.attr(0)}});
      case Opcode::AwaitCopies: return add("wait", id, {{"for", "data"}, {"pending", op.attr(0)}});
      case Opcode::MmaWait: return add("wait", id, {{"for", "products"}, {"pending", op.attr(0)}});
      case Opcode::Sync: return add("wait", id, {{"for", "warps"}});
      case Opcode::Turn:
        if (schedule_.takesTurns && op.attr<TurnStep>(0) == TurnStep::Wait) add("wait", id, {{"for", "turn"}});
        break;
      default: break;
    }
  }

  void describeAccess(OpId id) {
    const Op& op = fn_[id];
    Fact fact = accesses_.describe(id);
    const AccessPattern pattern(fn_, accesses_.alignments, op, schedule_.chip);
    fact.fields.emplace_back("vector_bytes", pattern.elementBytes()
                                                 << pattern.vectorIn(schedule_.opLayouts.get(id)).size());
    fact.fields.emplace_back("by", isCopy(op) ? "copies" : "threads");
    if (op.code == Opcode::CopyIn) {
      const Buffer& buffer = schedule_.buffers[op.attr(0)];
      fact.fields.insert(fact.fields.end(), {{"stages", stagesOf(buffer)}, {"ring", buffer.ring}});
    }
    add(fact.kind.c_str(), id, std::move(fact.fields));
  }

  void describeExchange(OpId id, const Scratch& scratch) {
    const Exchange& plan = scratch.exchange;
    const int conflicts = std::max(conflictsOf(scratch.from, plan.shared, plan.rounds, schedule_.chip.hasMatrixLoads),
                                   conflictsOf(scratch.to, plan.shared, plan.rounds, schedule_.chip.hasMatrixLoads));
    add("exchange", id,
        {{"op", std::string(infoOf(fn_[id].code).name)},
         {"within", plan.withinWarps ? "warp" : "block"},
         {"scratch_bytes", scratch.bytes()},
         {"rounds", 1 << std::popcount(plan.rounds)},
         {"conflicts", conflicts}});
  }

  void describeProduct(OpId id, const Product& product) {
    for (const Product::Operand* operand : {&product.a, &product.b}) {
      if (product.unit != Product::Warp || operand->buffer < 0) continue;
      const SharedLayout shared = schedule_.buffers[operand->buffer].layout();
      add("shared", id,
          {{"direction", "read"},
           {"bytes", operand->panels.bytes()},
           {"conflicts", conflictsOf(operand->layout, shared, 0, schedule_.chip.hasMatrixLoads)}});
    }
    const char* unit = product.unit == Product::Scalar ? "scalar"
                       : product.unit == Product::Warp ? "warp"
                                                       : "warp_group";
    add("product", id,
        {{"unit", unit},
         {"m", product.m},
         {"n", product.n},
         {"k", product.k},
         {"element", toString(Type(product.a.element))},
         {"element_bytes", bytesOf(product.a.element)}});
  }

  const Schedule& schedule_;
  const Function& fn_;
  Accesses accesses_;
  std::string role_;
  Value largest_;
  std::vector<Fact> facts_;
};

}  // namespace

std::vector<Fact> describe(const Schedule& schedule) { return Describer(schedule).run(); }

std::vector<Fact> describeAccesses(const Function& fn) {
  Accesses accesses(fn, {});
  std::vector<Fact> facts;
  walk(fn, Function::bodyId(), [&](OpId id) {
    if (isAccess(fn[id])) facts.push_back(accesses.describe(id));
  });
  return facts;
}

}  // namespace tilework::gpu
