// A kernel's translation and its compiled variants, as Python reads them.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "ir/printer.h"
#include "launchable.h"
#include "measuring.h"
#include "nvidia/printer.h"
#include "runtime/plain.h"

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
    fields["entry"] = nvidia::entryName(kernel->name());
    fields["target"] = kernel->backend().name();
    fields["architecture"] = kernel->backend().architecture();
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

  nb::dict explain() const { return toPython(runtime::explain(*kernel, *variant)); }

  std::string tileIr() const { return ir::print(kernel->specialized(variant->facts)); }
};

nb::object wrap(VariantView view) {
  return nb::module_::import_("tilework.runtime.compiled").attr("CompiledKernel")(std::move(view));
}

struct TranslationView {
  std::shared_ptr<const runtime::Kernel> kernel;
  double frontendSeconds;

  std::vector<std::string> accessed(bool analysis::ParameterUsage::*how) const {
    const analysis::Usage& usage = kernel->usage();
    const bool anywhere = how == &analysis::ParameterUsage::written ? usage.writesAnywhere : usage.readsAnywhere;
    std::vector<std::string> names;
    for (size_t i = 0; i < usage.parameters.size(); ++i) {
      if (usage.parameters[i].*how || anywhere) names.push_back(kernel->function().parameters[i].name);
    }
    return names;
  }

  int writeCount() const {
    const ir::Function& fn = kernel->function();
    int count = 0;
    ir::walk(fn, ir::Function::bodyId(), [&](ir::OpId id) { count += ir::has(fn[id].code, ir::kWrites); });
    return count;
  }

  /// Each dictionary is by the names of parameters, and may leave some out.
  nb::object compilePlain(const nb::dict& divisors, const nb::dict& aliasClasses, const nb::set& nonNegative,
                          bool offsetsFit32Bits, bool hasFewPrograms) const {
    runtime::Promises promises{.offsetsFit32Bits = offsetsFit32Bits, .hasFewPrograms = hasFewPrograms};
    for (const ir::Parameter& parameter : kernel->function().parameters) {
      const nb::str name(parameter.name.c_str());
      promises.arguments.push_back({.divisor = nb::cast<int>(divisors.get(name, nb::int_(1))),
                                    .nonNegative = nonNegative.contains(name),
                                    .aliasClass = nb::cast<int>(aliasClasses.get(name, nb::int_(0)))});
    }
    runtime::PlainKernel plain;
    {
      const nb::gil_scoped_release released;
      plain = runtime::compilePlain(*kernel, promises);
    }
    return wrap({plain.kernel, plain.variant, frontendSeconds});
  }
};

}  // namespace

nb::object Instance::translation() const { return nb::cast(TranslationView{kernel, frontendSeconds}); }

nb::object Instance::compiledKernel(const runtime::Variant& variant) {
  for (const auto& [known, compiled] : compiledKernels) {
    if (known == &variant) return compiled;
  }
  nb::object compiled = wrap({kernel, &variant, frontendSeconds});
  compiled.attr("_first_call") = firstCall;
  compiledKernels.emplace_back(&variant, compiled);
  return compiled;
}

void bindVariant(nb::module_& module) {
  nb::class_<VariantView>(module, "Variant")
      .def("report", &VariantView::report)
      .def("assembly", &VariantView::assembly)
      .def("explain", &VariantView::explain)
      .def("tile_ir", &VariantView::tileIr);
  nb::class_<TranslationView>(module, "Translation")
      .def("read", [](const TranslationView& self) { return self.accessed(&analysis::ParameterUsage::read); })
      .def("written", [](const TranslationView& self) { return self.accessed(&analysis::ParameterUsage::written); })
      .def("write_count", &TranslationView::writeCount)
      .def("has_products", [](const TranslationView& self) { return self.kernel->usage().hasProducts; })
      .def("compile_plain", &TranslationView::compilePlain);
}

}  // namespace tilework::python
