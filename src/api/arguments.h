// Turns a call's values into run-time arguments, and into a key that stands for their signature.
#pragma once

#include "api/arrays.h"
#include "api/call.h"
#include "api/table.h"
#include "runtime/backend.h"

namespace tilework::api {

/// What is needed only when a key is new.
struct Description {
  frontend::Signature signature;
  std::vector<runtime::Specialization> allowed;  ///< For each run-time argument.
};

class ArgumentReader {
 public:
  ArgumentReader(runtime::Launch& launch, Key& key, Description* description = nullptr)
      : launch_(launch), key_(key), description_(description) {}

  /// Throws "missing-argument" and "bad-argument".
  void read(const Call& call);
  /// Only the arrays' types and device, of a call that a config has yet to complete.
  void readGiven(const Call& call);
  /// The named target, or the one that the arrays live on. Throws "mixed-devices" and "unknown-target".
  const runtime::Backend& place(const tw_launch& request) const;

 private:
  void readParameter(const Call& call, size_t index, const tw_argument& argument);
  // These append to `described` unless it is null.
  void readValue(const tw_argument& argument, frontend::Signature* described, int depth);
  void readNumber(const lang::Literal& number, frontend::Signature* described);
  void readPointer(const tw_argument& argument, frontend::Signature* described);
  void readDescriptor(const tw_descriptor& descriptor, frontend::Signature* described);
  void readConstant(const frontend::Object& value, frontend::Signature* described);
  void addValue(lang::DType type, const runtime::Argument& argument, frontend::Signature* described);
  Array locatedArray(const tw_argument& argument);
  [[noreturn]] void refuse(const std::string& given) const;

  runtime::Launch& launch_;
  Key& key_;
  Description* description_;
  const Parameter* current_ = nullptr;
  int device_ = kAnyDevice;
  const Parameter* firstOnDevice_ = nullptr;
};

void addConstant(Key& key, const frontend::Object& value);

}  // namespace tilework::api
