#include "amd/printer.h"

#include <algorithm>
#include <cctype>

#include "amd/wave_lowering.h"
#include "llvm/module.h"

namespace tilework::amd {
namespace {

/// Every ROCm since 4.1 loads it, and linkers older than LLVM 15 know no later one.
constexpr int kCodeObjectVersion = 400;

/// LLVM's optimiser, which does not run, would find out which of the hardware's inputs the kernel has no use for.
std::string attributesFor(const gpu::LaunchRecipe& recipe) {
  std::string text =
      strf(R"(nounwind "amdgpu-flat-work-group-size"="{0},{0}" "uniform-work-group-size"="true")", recipe.threads);
  for (const char* input :
       {"dispatch-ptr", "dispatch-id", "queue-ptr", "implicitarg-ptr", "hostcall-ptr", "heap-ptr", "multigrid-sync-arg",
        "default-queue", "completion-action", "lds-kernel-id", "flat-scratch-init", "workitem-id-y", "workitem-id-z"}) {
    append(text, " \"amdgpu-no-{}\"", input);
  }
  // Otherwise LLVM keeps sums in the accumulating registers, copies them around in each trip, and gives them half of
  // all that there are. Version 21 renamed the attribute.
  return text + R"( "amdgpu-no-agpr" "amdgpu-agpr-alloc"="0")";
}

}  // namespace

std::string printModule(const ir::Function& threads, const gpu::LaunchRecipe& recipe, bool mayFuse) {
  llvm::Module module(kTriple, attributesFor(recipe));
  module.defineKernel(threads, {"protected amdgpu_kernel", "ptr addrspace(1)", {"workgroup", "agent", ""}, mayFuse});
  std::string text = module.text();
  append(text, "\n{} = internal addrspace(1) constant [16 x i8] zeroinitializer, align 16\n", kZerosSymbol);
  if (recipe.sharedBytes > 0)
    append(text, "{} = internal addrspace(3) global [{} x i8] poison, align 16\n", kSharedSymbol, recipe.sharedBytes);
  append(text, "\n!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {}}}\n",
         kCodeObjectVersion);
  return text;
}

std::string entryName(const std::string& name) {
  std::string entry = name;
  std::ranges::replace_if(
      entry, [](unsigned char c) { return c > '~' || std::isalnum(c) == 0; }, '_');
  // The linker defines _DYNAMIC.
  return entry.empty() || std::isdigit(entry[0]) != 0 || entry == "_DYNAMIC" ? "kernel_" + entry : entry;
}

}  // namespace tilework::amd
