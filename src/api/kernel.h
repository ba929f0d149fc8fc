// A kernel with its decorators. A call passes inwards through them, and each may add arguments.
#pragma once

#include <variant>

#include "api/instances.h"

namespace tilework::api {

/// Safe to use from several threads.
class Kernel {
 public:
  Kernel(std::shared_ptr<const Source> source, const std::vector<script::Decorator>& decorators = {});

  /// With these configs in place of any that it has. It shares what has been compiled.
  Kernel tuned(std::vector<Constants> configs, const std::vector<std::string>& key) const;

  const Source& source() const { return *source_; }
  /// Tunes if need be. The call cannot be used afterwards.
  void prepare(Call& call, const tw_launch& request, Prepared& prepared) const { prepare(0, call, request, prepared); }
  /// What a kernel that is compiled ahead of time takes for the constants that it is not given: its first config.
  const Constants* firstConfig() const;

 private:
  struct Winner {
    size_t index = 0;
    Constants schedule;
  };
  struct Tuner {
    std::vector<Constants> configs;
    std::vector<Slots> key;
    script::Autotune written;  ///< If it comes from a file.
    Table<Winner> winners;
    std::mutex adding;
  };
  using Layer = std::variant<std::shared_ptr<Tuner>, script::Heuristics, Error>;

  std::shared_ptr<Tuner> makeTuner(std::vector<Constants> configs, const std::vector<std::string>& key) const;
  void prepare(size_t layer, Call& call, const tw_launch& request, Prepared& prepared) const;
  void applyHeuristics(size_t layer, Call& call, const tw_launch& request, Prepared& prepared) const;
  void applyTuner(size_t layer, Call& call, const tw_launch& request, Prepared& prepared) const;
  std::vector<size_t> prune(const Tuner& tuner, const Call& call) const;
  Winner tune(size_t layer, const Call& call, const tw_launch& request, const runtime::Backend& backend,
              bool& isFinal) const;

  std::shared_ptr<const Source> source_;
  std::vector<Layer> layers_;  ///< The outermost first.
  std::shared_ptr<Instances> instances_ = std::make_shared<Instances>();
};

}  // namespace tilework::api
