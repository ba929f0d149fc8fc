// Which values of a loop's later trips can be computed before those trips start.
#pragma once

#include <functional>
#include <map>

#include "analysis/nesting.h"
#include "ir/builder.h"

namespace tilework::gpu {

/// Both take a `for` loop's start, stop and step first in `bounds`. The second holds only for an index that has a trip.
ir::Value hasFirstTrip(ir::Builder& b, const ir::Values& bounds);
ir::Value hasTripAfter(ir::Builder& b, const ir::Values& bounds, ir::Value index);

class Foresight {
 public:
  /// `mayRepeat` says which loads may be made early too.
  Foresight(const ir::Function& fn, const analysis::Nesting& nesting, ir::OpId loop,
            std::function<bool(ir::OpId)> mayRepeat = {})
      : fn_(fn), nesting_(nesting), loop_(loop), mayRepeat_(std::move(mayRepeat)) {}

  bool foresees(ir::Value value);

 private:
  bool follows(ir::Value value);

  const ir::Function& fn_;
  const analysis::Nesting& nesting_;
  ir::OpId loop_;
  std::function<bool(ir::OpId)> mayRepeat_;
  std::map<ir::Value, bool> known_;
};

}  // namespace tilework::gpu
