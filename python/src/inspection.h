// Sends a kernel's launches to the checker while `tilework.check` is active, or if TRITON_INTERPRET was set.
#pragma once

#include "frontend/frontend.h"
#include "launch_call.h"

namespace tilework::python {

/// Needs the GIL.
class Inspector {
 public:
  /// Reads the environment. An explicit kernel is checked on the simulator, and never interpreted.
  explicit Inspector(bool isExplicit = false);

  /// The back end for a launch whose arrays are on `place`.
  const runtime::Backend& route(const runtime::Backend& place, const Call& call, runtime::Launch& launch) const {
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): back ends live as long as the process
    return isChecking || interprets_ ? inspect(place, call, launch) : place;
  }

  /// Adds what the front end must leave for the launch's inspection, if it has one.
  frontend::Options adapt(frontend::Options options, const runtime::Launch& launch) const;
  /// The back end whose name keys a result of tuning, so that none from the checker serves real launches.
  static const runtime::Backend& tunedOn(const runtime::Backend& place);

  // Set by tilework.checking, for all threads.
  static inline bool isChecking = false;
  static inline bool findsNans = false;

 private:
  const runtime::Backend& inspect(const runtime::Backend& place, const Call& call, runtime::Launch& launch) const;

  bool isExplicit_;
  bool interprets_;
};

}  // namespace tilework::python
