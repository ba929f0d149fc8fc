// Where each op stands in a function, and what each value is computed from.
#pragma once

#include <functional>
#include <vector>

#include "ir/function.h"

namespace tilework::analysis {

class Nesting {
 public:
  explicit Nesting(const ir::Function& fn);

  /// All ops in source order, each before those in its regions.
  const std::vector<ir::OpId>& ops() const { return ops_; }
  int position(ir::OpId op) const { return places_.get(op).position; }
  /// The position of the last op within `op`.
  int end(ir::OpId op) const { return places_.get(op).end; }
  bool contains(ir::OpId outer, ir::OpId op) const {
    return position(outer) <= position(op) && position(op) <= end(outer);
  }

  ir::RegionId regionOf(ir::OpId op) const { return places_.get(op).region; }
  ir::RegionId regionOf(ir::Value value) const { return homes_.get(value); }
  /// None for the body and the ops in it.
  ir::OpId parentOf(ir::RegionId region) const { return parents_.get(region); }
  ir::OpId parentOf(ir::OpId op) const { return parentOf(regionOf(op)); }
  /// The op in `region` that is or contains `op`, if any.
  ir::OpId ancestorIn(ir::RegionId region, ir::OpId op) const;
  bool isDefinedIn(ir::OpId outer, ir::Value value) const;

  /// The ops that read a value; a yield counts as a read by the op that holds the region.
  std::vector<ir::OpId> usersOf(ir::Value value) const { return users_.get(value); }
  bool isYielded(ir::Value value) const { return yielded_.get(value); }

  /// The values that decide whether and how often the regions of a loop or branch run.
  ir::Values controlsOf(ir::OpId id) const;
  /// Whether `test` holds for an op that one of `values` is computed from, through loops and branches too.
  bool dependsOn(ir::Values values, const std::function<bool(ir::OpId)>& test) const;

 private:
  struct Place {
    int position = -1;
    int end = -1;
    ir::RegionId region;
  };
  void survey(ir::RegionId region);

  const ir::Function& fn_;
  std::vector<ir::OpId> ops_;
  ir::Table<ir::OpId, Place> places_;
  ir::Table<ir::Value, ir::RegionId> homes_;
  ir::Table<ir::RegionId, ir::OpId> parents_;
  ir::Table<ir::Value, std::vector<ir::OpId>> users_;
  ir::Table<ir::Value, bool> yielded_;
};

inline bool isLoop(const ir::Op& op) { return op.code == ir::Opcode::For || op.code == ir::Opcode::While; }

/// Whether one of the factors of a `dot` is computed from the op.
bool feedsFactor(const ir::Function& fn, const Nesting& nesting, ir::OpId source);

/// Every value that stands for result `index` of a loop or branch: its initial value, arguments, yields and itself.
ir::Values carriedValues(const ir::Function& fn, const ir::Op& op, size_t index);

}  // namespace tilework::analysis
