#include "cpu/lookahead.h"

#include <algorithm>
#include <map>
#include <utility>

#include "cpu/run.h"
#include "cpu/shapes.h"

namespace tilework::cpu {
namespace {

using namespace ir;

constexpr int kPageBits = 12;

/// What a pointer is computed from within a region.
struct Slice {
  const Function& fn;
  const std::vector<OpId>& region;
  std::vector<const Op*> loads;
  Values dependents;
  bool isRecomputable = true;
  std::map<Value, bool> seen;

  /// Whether the value depends on a load.
  bool follow(Value value) {
    if (const auto found = seen.find(value); found != seen.end()) return found->second;
    const Op* op = fn.definer(value);
    const bool isInside = std::find(region.begin(), region.end(), fn.definerId(value)) != region.end();
    const bool isTile = fn.type(value).isTile();
    bool depends = false;
    if (isInside && op->code == Opcode::Load) {
      loads.push_back(op);
      depends = true;
    } else if (op != nullptr && (isInside || isTile) && has(op->code, kPure) && op->regions.empty() &&
               op->code != Opcode::Dot) {
      for (const Value operand : op->operands) depends |= follow(operand);
      if (depends) dependents.push_back(value);
    } else {
      isRecomputable &= !isTile;
    }
    return seen[value] = depends;
  }
};

/// Whether the next trip of the region, or the next program, reads the next element.
bool advancesByOne(const Function& fn, const analysis::View& view, RegionId region, int bytes) {
  const Values& arguments = fn[region].args;
  if (arguments.empty()) return false;
  const Value counter = region == Function::bodyId() ? arguments[arguments.size() - 6] : arguments[0];
  const auto term = view.offset.origin.terms().find({counter});
  return term != view.offset.origin.terms().end() && term->second == bytes;
}

Index indexOfRow(Run& run, VectorBuilder& b, const Shape& shape, Value row) {
  Index index;
  for (const int extent : shape) index.push_back(run.linear(extent > 1 ? row : b.i64(0)));
  return index;
}

}  // namespace

Value startOfRow(Frame& frame, const Op& access, Value row) {
  const Shape& shape = frame.fn.shape(access.operands[0]);
  Run run(frame, frame.b.isa.lanes, frame.b.i64(0));
  Index index = indexOfRow(run, frame.b, shape, row);
  index[innermostAxis(shape)] = run.linear(frame.b.i64(0), 1);
  return run.at(access.operands[0], index)->first;
}

std::optional<Lookahead> Lookahead::find(Frame& frame, const Op& access, RegionId region) {
  const Function& fn = frame.fn;
  Slice slice{fn, fn[region].ops};
  slice.follow(access.operands[0]);
  if (!slice.isRecomputable || slice.loads.size() != 1) return std::nullopt;
  const Op& indices = *slice.loads[0];
  const Type& type = fn.type(indices.result());
  const auto view = frame.views.viewOf(indices.operands[0]);
  if (!view || !view->offset.unwrapped.empty() || !frame.views.boxOf(indices.operands[1]) || indices.attr(0) != 0)
    return std::nullopt;

  const int rows = rowCountOf(fn, access);
  const int bytes = bytesOf(type.element);
  const bool fits = type.size() == 1 ? advancesByOne(fn, *view, region, bytes)
                                     : sameButForUnitAxes(type.shape, {rows}) &&
                                           view->offset.strides[innermostAxis(type.shape)] == bytes;
  if (!fits) return std::nullopt;
  Lookahead found;
  found.access_ = &access;
  found.indices_ = &indices;
  found.dependents_ = std::move(slice.dependents);
  found.rowsPerIndex_ = rows / static_cast<int>(type.size());
  return found;
}

Value Lookahead::operandAt(Frame& frame, size_t operand, Value row) const {
  Run run(frame, 1);
  return run.at(indices_->operands[operand], indexOfRow(run, frame.b, frame.fn.shape(indices_->result()), row))->first;
}

Value Lookahead::opensPage(Frame& frame, Value row) const {
  const Expression inPage = frame.b(operandAt(frame, 0, row)).bits() & ((1 << kPageBits) - 1);
  return inPage < bytesOf(frame.fn.element(indices_->result()));
}

void Lookahead::withLaterRow(Frame& frame, Value row, Value lead, const std::function<void(Value)>& use) const {
  VectorBuilder& b = frame.b;
  const Scalar element = frame.fn.element(indices_->result());
  const Value own = operandAt(frame, 0, row);
  const Value later = b.addPtr(own, lead, bytesOf(element));
  const Expression lastByte = b(later).bits() + (bytesOf(element) - 1);
  const Expression inSamePage = ((lastByte ^ b(own).bits()) >> kPageBits).equals(0);
  b.ifThen(inSamePage & operandAt(frame, 1, row), [&] {
    const auto scalars = frame.scalars;
    const auto homes = frame.homes;
    for (const Value value : dependents_) {
      frame.scalars[value] = {};
      frame.homes[value].reset();
    }
    frame.scalars[indices_->result()] = b.load(element, later);
    const Value start = startOfRow(frame, *access_, row);
    frame.scalars = scalars;
    frame.homes = homes;
    if (start) use(start);
  });
}

}  // namespace tilework::cpu
