#include "measure/work.h"

#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "interp/program.h"
#include "measure/portable.h"
#include "measure/slice.h"
#include "opt/optimize.h"

namespace tilework::measure {
namespace {

using namespace ir;

/// In elements that the interpreter touches. A step of its own costs as much as this many.
constexpr uint64_t kStepCost = 8;
constexpr uint64_t kSampleCost = uint64_t{1} << 23;
constexpr uint64_t kMostCostOfProgram = uint64_t{1} << 31;
constexpr uint64_t kFewestSamples = 8;

struct Marked {
  double runs = 0;
  double elements = 0;  ///< Whose mask is true.
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
};

class Sampler final : interp::Program {
 public:
  Sampler(interp::Launch& launch, const Function& whole, const WorkCounter::Reader& read)
      : Program(launch), whole_(whole), read_(read) {}

  /// Steps through the grid by the golden ratio, so that the programs seen so far are always spread evenly.
  void sample() {
    const auto [width, height, depth] = launch_.grid;
    const __uint128_t total = static_cast<__uint128_t>(width) * height * depth;
    auto stride = static_cast<__uint128_t>(static_cast<double>(total) / std::numbers::phi);
    while (std::gcd(static_cast<uint64_t>(stride), static_cast<uint64_t>(total)) != 1 && total >> 64 == 0) ++stride;
    uint64_t seen = 0;
    for (__uint128_t index = 0; seen < total && (seen < kFewestSamples || cost_ < kSampleCost); ++seen) {
      index = (index + stride) % total;
      run({static_cast<int>(index % width), static_cast<int>(index / width % height),
           static_cast<int>(index / width / height)});
    }
    isSampled = seen < total;
    // The corners of the grid most likely reach the ends of the arrays, but they are no fair sample.
    weight_ = 0;
    for (int corner = 0; seen < total && corner < 2; ++corner) {
      run({corner * (width - 1), corner * (height - 1), corner * (depth - 1)});
    }
    for (auto& [index, mark] : marks) {
      mark.runs *= static_cast<double>(total) / seen;
      mark.elements *= static_cast<double>(total) / seen;
    }
  }

  std::map<uint32_t, Marked> marks;
  bool isComplete = true;
  bool isSampled = false;

 private:
  struct Endless {};

  void run(std::array<int, 3> id) {
    limit_ = cost_ + (isComplete ? kMostCostOfProgram : kSampleCost);
    start(id);
    try {
      isComplete &= resume() == interp::Outcome::Finished;
    } catch (const Endless&) {
      isComplete = false;
    }
  }

  void spend(size_t elements) {
    cost_ += kStepCost + elements;
    if (cost_ > limit_) throw Endless();
  }

  void apply(const interp::Step& step) override {
    spend(step.size);
    Program::apply(step);
  }

  void execute(const interp::Step& step) override {
    const Op& op = *step.op;
    spend(step.size);
    if (op.code == kMarker) return note(op);
    if (op.code == Opcode::Load) return load(op, whole_.definer(op.result())->code != Opcode::Load);
    if (op.code != Opcode::Assembly) return Program::execute(step);
    isComplete = false;
    for (const Value result : op.results) std::fill_n(at(result), step.size, 0);
  }

  void load(const Op& op, bool isAtomic) {
    isComplete &= !isAtomic;
    const Type& type = fn_.type(op.result());
    for (int64_t i = 0; i < type.size(); ++i) {
      const bool isWanted = at(op.operands[1])[i] != 0;
      at(op.result())[i] = isWanted ? read_(at(op.operands[0])[i], bytesOf(type.element)) : at(op.operands[2])[i];
    }
  }

  void note(const Op& marker) {
    Marked& mark = marks[marker.attr<uint32_t>(0)];
    mark.runs += weight_;
    if (marker.operands.empty()) return;
    const uint64_t* addresses = at(marker.operands[0]);
    const uint64_t* mask = at(marker.operands[1]);
    const int64_t size = fn_.type(marker.operands[0]).size();
    Marked seen = mark;
    int64_t wanted = 0;
    for (int64_t i = 0; i < size; ++i) {
      if (mask[i] == 0) continue;
      ++wanted;
      seen.lowest = std::min(seen.lowest, addresses[i]);
      seen.highest = std::max(seen.highest, addresses[i]);
    }
    mark = {seen.runs, seen.elements + weight_ * wanted, seen.lowest, seen.highest};
    spend(size);
  }

  const Function& whole_;
  const WorkCounter::Reader& read_;
  uint64_t cost_ = 0;
  uint64_t limit_ = 0;
  double weight_ = 1;
};

double floatOperationsOf(const Function& fn, const Op& op) {
  if (op.code == Opcode::Reduce || op.code == Opcode::Scan) {
    double each = 0;
    walk(fn, op.regions[0], [&](OpId id) { each += floatOperationsOf(fn, fn[id]); });
    return each * fn.type(op.operands[0]).size();
  }
  if (op.code < Opcode::FAdd || op.code > Opcode::Ceil) return 0;
  return (op.code == Opcode::Fma ? 2.0 : 1.0) * fn.type(op.result()).size();
}

Count countOf(const Function& fn, const Op& op, double runs, const Marked& access) {
  Count count{.span = fn[op.location]};
  if (op.code == Opcode::Dot) {
    count.operations = 2 * runs * fn.type(op.result()).size() * fn.shape(op.operands[0])[1];
    count.isProduct = true;
    count.element = fn.element(op.operands[0]);
    count.isTf32 = count.element == Scalar::F32 && op.attr<DotPrecision>(0) == DotPrecision::Tf32;
  } else if (has(op.code, kReads) || has(op.code, kWrites)) {
    const Type& type = fn.type(op.operands[2]);
    // A rare access may be in no program whose addresses were seen.
    const double bytes = runs * (access.runs > 0 ? access.elements / access.runs : type.size()) * bytesOf(type.element);
    count.bytesRead = has(op.code, kReads) ? bytes : 0;
    count.bytesWritten = has(op.code, kWrites) ? bytes : 0;
    if (access.lowest <= access.highest) {
      count.begin = access.lowest;
      count.end = access.highest + bytesOf(type.element);
    }
  } else {
    count.operations = runs * floatOperationsOf(fn, op);
  }
  return count;
}

Function optimized(Function fn) {
  opt::optimize(fn);
  makePortable(fn);
  return fn;
}

}  // namespace

WorkCounter::WorkCounter(Function fn)
    : whole_(optimized(std::move(fn))), control_(controlOf(whole_)), addresses_(addressesOf(whole_)) {}

bool WorkCounter::readsMemory() const { return measure::readsMemory(control_) || measure::readsMemory(addresses_); }

Work WorkCounter::count(std::array<int, 3> grid, std::span<const uint64_t> arguments, const Reader& read) const {
  Work work;
  if (std::ranges::count(grid, 0) > 0) return work;
  const auto marksOf = [&](const Function& slice) {
    const interp::Options options;
    interp::Launch launch{slice, interp::planOf(slice), grid, arguments, options, interp::Memory(options.memory)};
    Sampler sampler(launch, whole_, read);
    sampler.sample();
    work.isComplete &= sampler.isComplete && !(sampler.isSampled && measure::readsMemory(slice));
    work.isSampled |= sampler.isSampled;
    return std::move(sampler.marks);
  };
  std::map<uint32_t, Marked> regions = marksOf(control_);
  std::map<uint32_t, Marked> accesses = marksOf(addresses_);
  for (const auto& [region, mark] : regions) {
    for (const OpId id : whole_[RegionId{region}].ops) {
      Count count = countOf(whole_, whole_[id], mark.runs, accesses[id.index]);
      if (count.operations + count.bytesRead + count.bytesWritten > 0) work.counts.push_back(std::move(count));
    }
  }
  return work;
}

}  // namespace tilework::measure
