// Turns a launch's Python values into run-time arguments, and into a key that stands for their signature.
#pragma once

#include <string_view>
#include <vector>

#include "arrays.h"
#include "launch_call.h"
#include "streams.h"

namespace tilework::python {

/// Equal keys mean equal signatures.
class SignatureKey {
 public:
  void add(uint64_t word) { words_.push_back(word); }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(words_.data()), words_.size() * sizeof(uint64_t)};
  }

 private:
  InlineVector<uint64_t, 2 * runtime::kUsualArguments> words_;
};

/// What is needed only when a key is new.
struct Description {
  frontend::Signature signature;
  std::vector<runtime::Specialization> allowed;  ///< For each run-time argument.
};

class ArgumentReader {
 public:
  /// `constants` numbers the objects that have no encoding of their own, and keeps them alive.
  ArgumentReader(nb::handle constants, runtime::Launch& launch, SignatureKey& key, Description* description = nullptr)
      : constants_(constants), launch_(launch), key_(key), description_(description) {}

  void read(const Call& call);
  /// Picks the back end by where the arrays live, sets the launch's stream, and makes it wait for the `others`.
  /// Throws "mixed-devices".
  const runtime::Backend& place(OtherStreams& others);

 private:
  /// Appends to `described` unless it is null.
  void readValue(nb::handle value, frontend::Signature* described);
  void readInteger(nb::handle value, frontend::Signature* described);
  void readFloat(double value, frontend::Signature* described);
  void readTuple(nb::handle value, frontend::Signature* described);
  void readDescriptor(nb::handle value, frontend::Signature* described);
  void readShaped(nb::handle value, const Array& array, frontend::Signature* described);
  void readConstant(nb::handle value, frontend::Signature* described);
  void encodeConstant(nb::handle value);
  void encodeObject(nb::handle value);
  void addValue(lang::DType type, const runtime::Argument& argument, frontend::Signature* described);
  void notePlace(nb::handle object, const Array& array);

  nb::handle constants_;
  runtime::Launch& launch_;
  SignatureKey& key_;
  Description* description_;

  const Parameter* current_ = nullptr;
  bool arraysHaveShapes_ = false;
  struct Resident {
    const Parameter* parameter;
    uint64_t address;
  };
  InlineVector<Resident, runtime::kUsualArguments> onHost_;
  bool sawHostArray_ = false;
  int gpu_ = kAnyDevice;
  const Parameter* firstOnGpu_ = nullptr;
  nb::object gpuArray_;
  std::vector<nb::object> otherLibraries_;  ///< One GPU array of each type but the first's.
};

}  // namespace tilework::python
