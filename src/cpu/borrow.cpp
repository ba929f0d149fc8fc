#include "cpu/borrow.h"

#include <algorithm>

namespace tilework::cpu {
namespace {

using namespace ir;

/// Rows so far apart crowd into a few sets of the cache, or take a page each.
constexpr int kFarRowBytes = 1024;
/// A product with no more columns passes over its left factor only once or twice.
constexpr int kNarrowColumns = 32;

bool isReadOften(const Function& fn, Value tile) {
  bool often = false;
  walk(fn, Function::bodyId(), [&](OpId id) {
    const Op& op = fn[id];
    if (op.operands.empty() || op.operands[0] != tile) return;
    often |= op.code != Opcode::Dot || fn.shape(op.result())[1] > kNarrowColumns;
  });
  return often;
}

}  // namespace

bool hasPlainRows(const Function& fn, analysis::Views& views, const Op& load) {
  const auto view = views.viewOf(load.operands[0]);
  return view && view->offset.strides[1] == bytesOf(fn.element(load.result())) && views.boxOf(load.operands[1]);
}

Loan loanOf(Frame& frame, const Op& load) {
  VectorBuilder& b = frame.b;
  const analysis::View view = frame.views.viewOf(load.operands[0]).value_or(analysis::View{});
  analysis::Box box = frame.views.boxOf(load.operands[1]).value_or(analysis::Box{});
  box.bounds.insert(box.bounds.end(), view.offset.unwrapped.begin(), view.offset.unwrapped.end());
  const Expression rowBytes = b(frame.valueOf(view.offset.strides[0]));
  Expression granted =
      isReadOften(frame.fn, load.result()) ? rowBytes.compare(Predicate::LtU, kFarRowBytes) : b(b.boolean(true));
  for (const Value condition : box.conditions) granted = granted & frame.scalars[condition];
  for (const analysis::Bound& bound : box.bounds) {
    const Expression limit = b(frame.valueOf(bound.limit));
    granted = granted & (bound.isUpper ? limit >= frame.fn.shape(load.result())[bound.axis] : limit < 1);
  }
  return {granted, {b.addPtr(frame.scalars[view.base], frame.valueOf(view.offset.origin), 1), rowBytes}};
}

}  // namespace tilework::cpu
