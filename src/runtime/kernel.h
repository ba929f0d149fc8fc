// A kernel for one signature, set of options and back end, with the variants that have been compiled of it.
#pragma once

#include <memory>
#include <mutex>

#include "runtime/backend.h"
#include "runtime/facts.h"
#include "support/append_only_list.h"

namespace tilework::runtime {

struct Variant {
  FactKey facts;
  uint32_t unfit = 0;  ///< The transformations that its launches' arguments rule out, as in gpu::Overrides.
  std::unique_ptr<Executable> executable;
  uint32_t disabled = 0;  ///< The transformations that it had to do without, those included.
};

/// Safe to use from several threads. A launch of a variant that exists takes no lock and allocates nothing.
class Kernel {
 public:
  /// `function` comes from the front end. Throws "bad-option".
  Kernel(ir::Function function, const Backend& backend, gpu::Options options, Settings settings,
         const std::vector<Specialization>& allowed = {});

  /// The variant for these arguments, compiled if need be. It lives as long as the kernel.
  const Variant& compile(const Launch& launch);
  /// The variant for facts that the caller vouches for.
  const Variant& compile(const FactKey& facts) { return variantFor(facts, 0); }
  /// Starts the variant for these arguments, unless the grid is empty.
  const Variant& launch(Launch& launch);

  /// The same kernel with another schedule, and no variants yet.
  std::shared_ptr<Kernel> with(gpu::Overrides overrides) const;

  /// The same kernel with the parameters of gpu/trace.h, and no variants yet.
  std::shared_ptr<Kernel> traced() const;

  const std::string& name() const { return function_.name; }
  const ir::Function& function() const { return function_; }
  const Settings& settings() const { return settings_; }
  const Backend& backend() const { return backend_; }
  const gpu::Options& options() const { return options_; }
  const analysis::Usage& usage() const { return finder_.usage(); }
  /// The tile IR from which a variant was compiled.
  ir::Function specialized(const FactKey& facts) const;
  /// What the back end was given for it.
  CompileJob jobFor(const Variant& variant) const { return jobFor(variant.facts, variant.disabled); }

 private:
  const Variant& variantFor(const FactKey& facts, uint32_t unfit);
  bool couldLeaveAllocation(const Launch& launch) const;
  /// `disabled` is a mask as in gpu::Overrides.
  CompileJob jobFor(const FactKey& facts, uint32_t disabled) const;

  ir::Function function_;
  const Backend& backend_;
  gpu::Options options_;
  Settings settings_;
  std::vector<Specialization> allowed_;
  FactFinder finder_;

  std::mutex compiling_;
  AppendOnlyList<Variant> variants_;
};

}  // namespace tilework::runtime
