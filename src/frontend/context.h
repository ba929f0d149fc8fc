// What operators and builtins may use of the evaluator.
#pragma once

#include "frontend/frontend.h"
#include "frontend/host.h"
#include "frontend/object.h"
#include "frontend/tile_layouts.h"
#include "ir/builder.h"

namespace tilework::frontend {

class Context {
 public:
  Context(ir::Builder& builder, Host& host, const Options& options)
      : b(builder), host(host), options(options), numWarps(options.numWarps) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;

  ir::Builder& b;
  Host& host;
  const Options& options;
  TileLayouts layouts;
  int numWarps;           ///< That run the current code.
  bool isForked = false;  ///< Within any part of a `warp_specialize`.

  virtual Object call(const Object& callee, Arguments arguments) = 0;
};

}  // namespace tilework::frontend
