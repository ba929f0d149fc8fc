// One compiled variant, as tilework.CompiledKernel reads it.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/usage.h"
#include "bindings.h"
#include "ir/printer.h"
#include "launchable.h"

namespace tilework::python {
namespace {

struct VariantView {
  std::shared_ptr<const runtime::Kernel> kernel;
  const runtime::Variant* variant;
  double frontendSeconds;

  nb::dict report() const {
    const runtime::Report& report = variant->executable->report;
    nb::dict fields;
    fields["name"] = kernel->name();
    fields["target"] = kernel->backend().name();
    fields["num_warps"] = kernel->options().numWarps;
    fields["num_stages"] = kernel->options().numStages;
    fields["threads"] = report.threads;
    fields["shared"] = report.sharedBytes;
    fields["listings"] = report.listings;
    fields["remarks"] = report.remarks;
    fields["from_disk_cache"] = report.fromDiskCache;
    fields["frontend_seconds"] = frontendSeconds;
    fields["pass_seconds"] = report.passSeconds;
    return fields;
  }

  nb::dict assembly() const {
    nvidia::Assembly assembly;
    {
      const nb::gil_scoped_release released;
      assembly = variant->executable->assembly();
    }
    nb::dict fields;
    fields["cubin"] = nb::bytes(assembly.cubin.data(), assembly.cubin.size());
    fields["assembler"] = assembly.assembler;
    fields["log"] = assembly.log;
    fields["warnings"] = assembly.warnings;
    fields["registers"] = assembly.registers;
    fields["spill_bytes"] = assembly.spillBytes;
    fields["seconds"] = assembly.seconds;
    return fields;
  }

  std::vector<std::string> written() const {
    const ir::Function function = kernel->specialized(variant->facts);
    const analysis::Usage usage = analysis::usageOf(function);
    std::vector<std::string> names;
    for (size_t i = 0; i < usage.parameters.size(); ++i) {
      if (usage.parameters[i].written || usage.hasForeignPointers) names.push_back(function.parameters[i].name);
    }
    return names;
  }

  std::string tileIr() const { return ir::print(kernel->specialized(variant->facts)); }
};

}  // namespace

nb::object Instance::compiledKernel(const runtime::Variant& variant) {
  for (const auto& [known, compiled] : compiledKernels) {
    if (known == &variant) return compiled;
  }
  const nb::object type = nb::module_::import_("tilework.runtime.compiled").attr("CompiledKernel");
  nb::object compiled = type(VariantView{kernel, &variant, frontendSeconds});
  compiledKernels.emplace_back(&variant, compiled);
  return compiled;
}

void bindVariant(nb::module_& module) {
  nb::class_<VariantView>(module, "Variant")
      .def("report", &VariantView::report)
      .def("assembly", &VariantView::assembly)
      .def("written", &VariantView::written)
      .def("tile_ir", &VariantView::tileIr);
}

}  // namespace tilework::python
