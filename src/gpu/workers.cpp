// The workers of an explicit kernel: their code, their warps and their registers.
#include <algorithm>
#include <map>
#include <utility>

#include "analysis/alignment.h"
#include "analysis/nesting.h"
#include "gpu/passes.h"
#include "ir/builder.h"
#include "opt/optimize.h"

namespace tilework::gpu {

using namespace ir;

namespace {

constexpr int kRegisterStep = 8;
constexpr int kMostRegisters = 248;

int share(int registers, int threads) {
  return std::min(registers / threads / kRegisterStep * kRegisterStep, kMostRegisters);
}

class Workers {
 public:
  explicit Workers(Schedule& schedule) : schedule_(schedule), fn_(schedule.fn), nesting_(fn_), alignments_(fn_) {}

  void run() {
    for (const OpId id : nesting_.ops()) {
      if (fn_[id].code == Opcode::Fork) separate(id);
      if (fn_[id].code == Opcode::Rejoin) fn_[id].attrs = {std::ssize(forks_) - 1};
    }
    if (forks_.empty()) return;
    schedule_.forks.runsOnce = forks_.size() == 1 && !nesting_.parentOf(forks_[0]);
    schedule_.forks.ownRegisters.resize(forks_.size());
    shareRegisters();
    regions_.insert(regions_.begin(), fn_.addRegion());
    fn_[regions_[0]].ops = std::exchange(fn_.body().ops, {});
    fn_[Builder(fn_).create(Opcode::Roles, {})].regions = regions_;
    opt::removeDeadCode(fn_);
  }

 private:
  void separate(OpId id) {
    Op& fork = fn_[id];
    const int number = static_cast<int>(forks_.size());
    forks_.push_back(id);
    schedule_.forks.locations.push_back(fork.location);
    std::vector<size_t> order(fork.regions.size());
    for (size_t i = 0; i < order.size(); ++i) order[i] = i;
    // From the largest down, each starts at a multiple of its size or of a warp group's.
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return fork.attr(2 * i); });
    int firstWarp = schedule_.roles[0].team.warps;
    for (const size_t i : order) {
      const Team team{fork.attr(2 * i), schedule_.chip.lanes};
      schedule_.roles.push_back(
          {.team = team, .firstWarp = firstWarp, .registers = fork.attr(2 * i + 1), .fork = number});
      firstWarp += team.warps;
      makeSelfContained(id, fork.regions[i]);
      regions_.push_back(fork.regions[i]);
    }
    fork.regions.clear();
    fork.attrs = {number};
    schedule_.forks.mailboxSlots = std::max(schedule_.forks.mailboxSlots, 1 + static_cast<int>(fork.operands.size()));
  }

  void makeSelfContained(OpId fork, RegionId worker) {
    Builder start(fn_, fn_.addRegion());
    start.location = fn_[fork].location;
    std::map<Value, Value> copies;
    const auto localize = [&](Values& values) {
      for (Value& value : values) {
        if (!nesting_.isDefinedIn(fork, value)) value = copyOf(value, start, fn_[fork], copies);
      }
    };
    walk(fn_, worker, [&](OpId id) {
      localize(fn_[id].operands);
      for (const RegionId region : fn_[id].regions) localize(fn_[region].yields);
    });
    const std::vector<OpId>& first = fn_[start.region].ops;
    fn_[worker].ops.insert(fn_[worker].ops.begin(), first.begin(), first.end());
  }

  Value copyOf(Value value, Builder& b, Op& fork, std::map<Value, Value>& copies) {
    if (fn_.parameterIndex(value)) return value;
    if (const auto known = copies.find(value); known != copies.end()) return known->second;
    TW_CHECK(!fn_.type(value).isTile());
    const Op* op = fn_.definer(value);
    const auto isTile = [&](Value operand) { return fn_.type(operand).isTile(); };
    if (op != nullptr && (has(op->code, kPure) || op->code == Opcode::Allocate) &&
        std::ranges::none_of(op->operands, isTile)) {
      Values operands;
      for (const Value operand : op->operands) operands.push_back(copyOf(operand, b, fork, copies));
      return copies[value] = b.emit(op->code, fn_.type(value), operands, op->attrs);
    }
    const int64_t slot = std::ranges::find(fork.operands, value) - fork.operands.begin();
    if (slot == std::ssize(fork.operands)) fork.operands.push_back(value);
    const Value received = b.emit(Opcode::Receive, fn_.type(value), {}, {std::ssize(forks_) - 1, slot});
    const int64_t divisor = alignments_[value].divisor;
    return copies[value] = divisor > 1 ? b.apply(Opcode::Hint, {received}, {0, divisor, 1, 1}) : received;
  }

  /// The workers of one warp group get the most that any of them asks for, and the kernel's own warps the rest.
  void shareRegisters() {
    const Chip& chip = schedule_.chip;
    const int threads = schedule_.threads();
    if (threads > chip.threadsPerBlock) {
      throw Error(ErrorKind::Limit, "device-limit",
                  strf("with its workers, {} needs {} warps, and a block has at most {}", fn_.name,
                       threads / chip.lanes, chip.threadsPerBlock / chip.lanes),
                  fn_[fn_[forks_[0]].location]);
    }
    if (!chip.hasProducers) {
      for (Role& role : schedule_.roles) role.registers = 0;
      return;
    }
    int atLaunch = share(chip.registersPerMultiprocessor / std::max(schedule_.pins.occupancy, 1), threads);
    if (const int limit = schedule_.options.maxRegisters; limit > 0) atLaunch = std::min(atLaunch, share(limit, 1));
    schedule_.registersAtLaunch = atLaunch;
    const int own = schedule_.roles[0].team.threads();
    const int spare = atLaunch * threads - Forks::kIdleRegisters * (threads - own);
    schedule_.roles[0].registers = share(spare, own);

    for (int fork = 0; fork < std::ssize(forks_); ++fork) {
      std::map<int, int> ofGroup;
      const auto groupOf = [&](const Role& role) { return role.firstWarp / chip.warpsPerGroup; };
      for (const Role& role : schedule_.roles) {
        if (role.fork != fork) continue;
        const int asked = role.registers > 0 ? share(role.registers + kRegisterStep - 1, 1) : atLaunch;
        const int wanted = std::max(asked, Forks::kIdleRegisters);
        for (int warp = role.firstWarp; warp < role.firstWarp + role.team.warps; ++warp)
          ofGroup[warp / chip.warpsPerGroup] = std::max(ofGroup[warp / chip.warpsPerGroup], wanted);
      }
      for (Role& role : schedule_.roles) role.registers = role.fork == fork ? ofGroup[groupOf(role)] : role.registers;
      int left = spare;
      for (const auto& [group, registers] : ofGroup)
        left -= (registers - Forks::kIdleRegisters) * chip.warpsPerGroup * chip.lanes;
      schedule_.forks.ownRegisters[fork] = share(left, own);
      if (left >= Forks::kIdleRegisters * own) continue;
      throw Error(ErrorKind::Limit, "out-of-registers",
                  strf("the block has {} registers for each of {} threads, and these workers leave under {} for the "
                       "first function",
                       atLaunch, threads, Forks::kIdleRegisters),
                  fn_[fn_[forks_[fork]].location]);
    }
  }

  Schedule& schedule_;
  Function& fn_;
  analysis::Nesting nesting_;
  analysis::Alignments alignments_;
  std::vector<OpId> forks_;
  std::vector<RegionId> regions_;  ///< Of the roles.
};

}  // namespace

void separateWorkers(Schedule& schedule) { Workers(schedule).run(); }

}  // namespace tilework::gpu
