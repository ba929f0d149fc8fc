// One run of a kernel's body in the host program. While it lives, its thread's tw_trace calls come to it.
#pragma once

#include <map>
#include <string>

#include "api/values.h"
#include "script/interpreter.h"
#include "script/program.h"
#include "tilework/trace.h"
#include "trace/tracer.h"

namespace tilework::api {

/// Quotes the line if the file is still there.
SourceSpan spanAt(const std::shared_ptr<const SourceText>& file, int line);
std::shared_ptr<const SourceText> sourceFileAt(const char* path);

class Trace {
 public:
  Trace(ir::Builder& builder, const frontend::Options& options);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Throws "no-trace".
  static Trace& current();

  tw_argument declare(frontend::Object value);
  tw_variable call(tw_place place, std::string_view function, Arguments arguments, tw_type type);
  tw_variable control(tw_place place, int step, Arguments arguments);
  tw_variable copy(tw_variable from);
  void assign(tw_variable to, tw_variable from);
  static void release(tw_variable variable);
  ir::Shape shapeOf(tw_variable variable);
  void finish() const { tracer_.finish(); }

 private:
  template <typename Action>
  tw_variable at(tw_place place, Action action);
  frontend::Object apply(std::string_view function, frontend::Arguments arguments);
  frontend::Object objectOf(const tw_argument& argument, int depth = 0);
  frontend::Object callBack(tw_function function, const frontend::Objects& arguments);
  trace::Tracer::Variable own(tw_variable variable) const;
  tw_variable handleOf(trace::Tracer::Variable variable) const { return serial_ | variable; }

  ir::Builder& b_;
  trace::Tracer tracer_;
  script::Program program_{"<c++>", ""};
  script::Interpreter host_{program_};
  frontend::Evaluator evaluator_;
  std::map<std::string, std::shared_ptr<const SourceText>, std::less<>> files_;
  std::map<std::pair<const SourceText*, int>, ir::Location> locations_;
  const uint64_t serial_;  ///< In the upper half of each tw_variable.
  Trace* outer_;
};

}  // namespace tilework::api
