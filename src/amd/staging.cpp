#include "amd/staging.h"

#include <algorithm>
#include <climits>
#include <map>
#include <set>
#include <utility>

#include "analysis/effects.h"
#include "analysis/nesting.h"
#include "ir/builder.h"

namespace tilework::amd {

using namespace ir;
using namespace gpu;

namespace {

/// A left operand that the last product left in place stays in registers.
bool isWorthStaging(const Function& fn, const analysis::Nesting& nesting, OpId mma, int side, Staged staged) {
  const Value tile = fn[mma].operands[side];
  if (staged == Staged::None || (staged == Staged::Changing && nesting.regionOf(tile) != nesting.regionOf(mma)))
    return false;
  const auto follows = [&](Opcode code) {
    return nesting.dependsOn({tile}, [&](OpId id) { return fn[id].code == code; });
  };
  return follows(Opcode::Mma) ? side == 1 : follows(Opcode::Load);
}

/// Planned with the depth as the last axis, since vectors prefer the lowest bits.
SharedLayout arrangementFor(const Panels& panels, const Layout& writers, const Layout& readers) {
  const auto rows = static_cast<Bits>(panels.shape[0]);
  const auto columns = static_cast<Bits>(panels.shape[1]);
  const auto rename = [&](Bits bit) { return panels.innerAxis == 1 ? bit : bit / columns + bit % columns * rows; };
  const SharedLayout planned =
      planExchange(writers.renamed(rename), readers.renamed(rename), panels.elementBytes, false, {}, false).shared;
  SharedLayout arrangement{panels.elementBytes};
  for (const Bits bit : split(rows * columns - 1)) arrangement.offsets.push_back(planned.offsetOf(rename(bit)));
  return arrangement;
}

/// The first product after the last `shared_store` of something made from `tile`, or else none.
OpId productAfterStaging(const Function& fn, const Region& body, Value tile) {
  std::set<Value> made{tile};
  bool isStaged = false;
  OpId product;
  for (const OpId id : body.ops) {
    const Op& op = fn[id];
    if (op.code == Opcode::Mma) {
      if (std::exchange(isStaged, false)) product = id;
    } else if (std::ranges::any_of(op.operands, [&](Value operand) { return made.contains(operand); })) {
      made.insert(op.results.begin(), op.results.end());
      isStaged |= op.code == Opcode::SharedStore;
    }
  }
  return product;
}

}  // namespace

void stageOperands(Schedule& schedule, Staged staged) {
  Function& fn = schedule.fn;
  const analysis::Nesting nesting(fn);
  std::vector<std::pair<OpId, int>> operands;
  for (const OpId id : nesting.ops()) {
    if (fn[id].code != Opcode::Mma || schedule.products[fn[id].attr(0)].unit != Product::Warp) continue;
    for (const int side : {0, 1}) {
      if (isWorthStaging(fn, nesting, id, side, staged)) operands.emplace_back(id, side);
    }
  }
  std::map<std::pair<Value, int>, int> invariants;  // Their buffers serve each loop that follows.
  for (const auto& [id, side] : operands) {
    Op& mma = fn[id];
    const Value tile = mma.operands[side];
    Product& product = schedule.products[mma.attr(0)];
    Product::Operand& operand = side == 0 ? product.a : product.b;
    const OpId before = nesting.ancestorIn(nesting.regionOf(tile), id);
    const auto fresh = static_cast<int>(schedule.buffers.size());
    operand.buffer = before == id ? fresh : invariants.try_emplace({tile, side}, fresh).first->second;
    operand.panels = {fn.shape(tile), 1 - side, bytesOf(operand.element)};

    Builder staging(fn, fn.addRegion());
    staging.location = mma.location;
    if (operand.buffer == fresh) {
      schedule.buffers.push_back({operand.panels});
      staging.create(Opcode::SharedStore, {tile}, {}, {operand.buffer});
    }
    mma.operands[side] = staging.i32(0);
    std::vector<OpId>& ops = fn[nesting.regionOf(tile)].ops;
    ops.insert(std::ranges::find(ops, before), fn[staging.region].ops.begin(), fn[staging.region].ops.end());
  }
}

void arrangeBuffers(Schedule& schedule) {
  const Function& fn = schedule.fn;
  walk(fn, Function::bodyId(), [&](OpId id) {
    if (fn[id].code != Opcode::SharedStore) return;
    for (const Product& product : schedule.products) {
      for (const Product::Operand* operand : {&product.a, &product.b}) {
        if (product.unit != Product::Warp || operand->buffer != fn[id].attr(0)) continue;
        schedule.buffers[operand->buffer].arrangement =
            arrangementFor(operand->panels, schedule.opLayouts.get(id), operand->layout);
      }
    }
  });
}

void delayLoads(Schedule& schedule) {
  Function& fn = schedule.fn;
  const analysis::Nesting nesting(fn);
  const analysis::Aliases aliases(fn);
  for (const OpId loop : nesting.ops()) {
    if (fn[loop].code != Opcode::For) continue;
    Region& body = fn[fn[loop].regions[0]];
    for (size_t i = 0; i < body.yields.size(); ++i) {
      const Op* load = fn.definer(body.yields[i], Opcode::Load);
      if (load == nullptr || nesting.usersOf(load->result()).size() != 1 || aliases.mayBeWritten(load->operands[0]) ||
          analysis::synchronises(*load))
        continue;
      const auto from = std::ranges::find(body.ops, fn.definerId(body.yields[i]));
      const auto to = std::ranges::find(body.ops, productAfterStaging(fn, body, body.args[i + 1]));
      if (from < to && to != body.ops.end()) std::rotate(from, from + 1, to);
    }
  }
}

}  // namespace tilework::amd
