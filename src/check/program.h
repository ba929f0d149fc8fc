// A program of the interpreter that keeps notes on its values, and reports those that do harm.
//
// program.cpp follows values, accesses.cpp checks memory, and reports.cpp words the findings.
#pragma once

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "check/checker.h"
#include "check/propagation.h"
#include "check/races.h"
#include "check/tensors.h"
#include "interp/program.h"

namespace tilework::check {

/// Keeps one finding for each code and pair of steps, and counts the rest.
class Findings {
 public:
  explicit Findings(std::vector<Finding>& list) : list_(list) {}

  /// The finding to fill in, or null if there is one already.
  Finding* add(std::string_view code, size_t step, size_t otherStep) {
    const auto [known, isNew] = indices_.try_emplace({step, otherStep, code}, list_.size());
    if (isNew) return &list_.emplace_back(Finding{std::string(code)});
    ++list_[known->second].count;
    return nullptr;
  }

 private:
  std::vector<Finding>& list_;
  std::map<std::tuple<size_t, size_t, std::string_view>, size_t> indices_;
};

/// What the checked programs of one launch share.
struct Shared {
  const Options& options;
  std::vector<Tensor> tensors;
  AddressSpace space;
  Races races;
  Findings findings;
  Site latestLoop;  ///< The `while` that was tested last, which in a deadlock is one that never ends.
};

class CheckedProgram final : public interp::Program {
 public:
  CheckedProgram(interp::Launch& launch, Shared& shared) : Program(launch, true), shared_(shared) {}

  void start(std::array<int, 3> id) override;

 private:
  using Step = interp::Step;

  /// What a note has no room for. It describes the first element that got a flaw at a step.
  struct Cause {
    std::string message;
    std::optional<size_t> element;
    const Tensor* tensor = nullptr;
    std::optional<uint64_t> address;
  };

  /// One element of a load, a store or an atomic.
  struct Access {
    const Step& step;
    size_t element;
    uint64_t address;
    int bytes;
    const Tensor* tensor;  ///< Null if the pointer comes from no argument with a known storage.
  };

  /// The allocation that an access lies in, or else why it must not be made.
  struct Admission {
    Range within;
    std::string_view code;
    std::string_view problem;
  };

  size_t indexOf(const Step& step) const { return &step - launch_.plan.steps.data(); }
  NotedTile noted(size_t slot) { return {&storage_[slot], &storage_[words_ + slot]}; }
  NotedTile noted(ir::Value value) { return {at(value), notesOf(value)}; }

  void apply(const Step& step) override;
  void execute(const Step& step) override;
  void decide(const Step& step, size_t slot) override;
  void followHint(const Step& step);
  void followDot(const Step& step);
  void checkAssertion(const Step& step);

  void access(const Step& step);
  Note skipElement(const Step& step, size_t element, const Tensor* tensor);
  /// Gives the note of the value that was read.
  Note checkElement(const Access& access, ir::Scalar type);
  Admission admit(const Access& access);
  void checkForRace(const Access& access, bool changed);
  const Tensor* tensorOf(Note note) const;

  Site siteOf(const Step& step, std::optional<size_t> element) const;
  /// A flawed value has become `use` at that element of the step.
  void reportFlaw(Note note, const Step& step, std::optional<size_t> element, std::string_view use);
  /// `problem` follows a description of the access.
  void reportAccess(std::string_view code, const Access& access, std::string_view problem);
  void reportRace(const Access& access, const Visit& earlier);
  std::string describe(const Access& access) const;
  void locate(Finding& finding, const Tensor* tensor, std::optional<uint64_t> address) const;

  Shared& shared_;
  Ordering::Knowledge knowledge_;
  std::unordered_map<Note, Cause> causes_;  ///< By the note without its detail and origin.
  std::vector<Shown> shown_;
  bool isCombining_ = false;
};

}  // namespace tilework::check
