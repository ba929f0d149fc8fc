// Keeps a launch in order with the work of array libraries that use other streams than its own.
#pragma once

#include <optional>
#include <vector>

namespace tilework::python {

class OtherStreams {
 public:
  /// Makes the launch's stream wait for a library's. One that does not tell its stream has, when it handed over its
  /// array, made the default stream wait.
  void join(int device, std::optional<void*> stream, void* launchStream);

  /// After the launch, makes each library wait for it. For one that does not tell its stream, the host has to.
  void follow(void* launchStream) const {
    if (device_ >= 0) makeOthersWait(launchStream);
  }

 private:
  void makeOthersWait(void* launchStream) const;

  int device_ = -1;
  bool hasUnknown_ = false;
  std::vector<void*> known_;
};

}  // namespace tilework::python
