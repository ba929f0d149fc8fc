#include "inspection.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "bindings.h"
#include "runtime/inspection.h"

namespace tilework::python {
namespace {

using runtime::InspectionMode;

nb::object helper(const char* module, const char* name) {
  return nb::module_::import_(("tilework.checking." + std::string(module)).c_str()).attr(name);
}

/// Paths and source lines need not be valid UTF-8.
nb::object text(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

nb::dict toPython(const check::Site& site) {
  const SourceSpan& span = site.span;
  nb::dict fields;
  fields["role"] = site.role;
  fields["file"] = text(span ? span.source->path : "");
  fields["line"] = span.line;
  fields["column"] = span.column + 1;
  fields["length"] = span.length;
  fields["source"] = text(span ? span.source->line(span.line) : "");
  fields["program"] = site.program;
  fields["element"] = site.element;
  return fields;
}

nb::dict argumentOf(const check::Finding& finding, const std::string& name, const runtime::Inspection& inspection) {
  const auto layout = inspection.layouts.find(name);
  nb::dict fields;
  fields["name"] = text(name);
  fields["shape"] = layout != inspection.layouts.end() ? nb::cast(layout->second.shape) : nb::none();
  fields["offset"] = finding.offset;
  return fields;
}

void report(const ir::Function& fn, const runtime::Launch& launch, const std::vector<check::Finding>& findings) {
  const nb::gil_scoped_acquire gil;
  nb::list items;
  for (const check::Finding& finding : findings) {
    nb::list sites;
    for (const check::Site& site : finding.sites) sites.append(toPython(site));
    nb::dict fields;
    fields["code"] = finding.code;
    fields["message"] = text(finding.message);
    fields["kernel"] = text(fn.name);
    fields["count"] = finding.count;
    fields["argument"] = nb::none();
    if (finding.argument)
      fields["argument"] = argumentOf(finding, fn.parameters[*finding.argument].name, *launch.inspection);
    fields["sites"] = sites;
    items.append(fields);
  }
  helper("session", "record_launch")(launch.grid, items);
}

void probe(std::string_view json, const std::vector<check::Shown>& values, const check::Site& site) {
  const nb::gil_scoped_acquire gil;
  nb::list tiles;
  for (const auto& [shape, bits] : values) {
    tiles.append(nb::make_tuple(shape, nb::bytes(bits.data(), bits.size() * sizeof(uint64_t))));
  }
  helper("probes", "run")(text(json), tiles, toPython(site));
}

}  // namespace

Inspector::Inspector(bool isExplicit) : isExplicit_(isExplicit) {
  const std::string interpret = runtime::environmentVariable("TRITON_INTERPRET");
  interprets_ = !isExplicit && (interpret == "1" || interpret == "true" || interpret == "True" || interpret == "on");
  if (!isChecking && !runtime::environmentVariable("TILEWORK_CHECK_LOG").empty()) helper("session", "join_command")();
}

const runtime::Backend& Inspector::inspect(const runtime::Backend& place, const Call& call,
                                           runtime::Launch& launch) const {
  runtime::Inspection inspection{.findsNans = findsNans, .probe = probe};
  if (isChecking) inspection.report = report;
  const nb::list layouts(helper("layouts", "layouts_of")(call.named()));
  for (const nb::handle item : layouts) {
    inspection.layouts[nb::cast<std::string>(item[0])] = {nb::cast<check::Index>(item[1]),
                                                          nb::cast<check::Index>(item[2]), nb::cast<int>(item[3])};
  }
  const InspectionMode mode = isExplicit_  ? InspectionMode::Simulate
                              : isChecking ? InspectionMode::Check
                                           : InspectionMode::Interpret;
  launch.inspection = std::make_shared<const runtime::Inspection>(std::move(inspection));
  return runtime::inspectingBackend(place, mode);
}

frontend::Options Inspector::adapt(frontend::Options options, const runtime::Launch& launch) const {
  if (!launch.inspection) return options;
  options.debug = true;
  if (isExplicit_) return options;
  options.marksForChecker = launch.inspection->report != nullptr;
  options.hasProbes = !options.marksForChecker;
  return options;
}

const runtime::Backend& Inspector::tunedOn(const runtime::Backend& place) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): back ends live as long as the process
  return isChecking ? runtime::inspectingBackend(place, InspectionMode::Check) : place;
}

void bindInspection(nb::module_& module) {
  module.def("set_checking", [](bool isChecking, bool findsNans) {
    Inspector::isChecking = isChecking;
    Inspector::findsNans = findsNans;
  });
}

}  // namespace tilework::python
