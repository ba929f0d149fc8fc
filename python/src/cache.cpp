#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.h"
#include "runtime/disk_cache.h"

namespace tilework::python {

void bindCache(nb::module_& module) {
  using runtime::DiskCache;
  nb::class_<DiskCache>(module, "DiskCache")
      .def_static("of_code", [] { return DiskCache::ofCode(runtime::Settings::fromEnvironment()); })
      .def_static("of_tuning", [] { return DiskCache::ofTuning(runtime::Settings::fromEnvironment()); })
      .def_prop_ro("folder",
                   [](const DiskCache& self) { return nb::bytes(self.folder().data(), self.folder().size()); })
      .def_prop_ro("capacity", &DiskCache::capacityBytes)
      .def("sizes",
           [](const DiskCache& self) {
             nb::list sizes;
             for (const FileInfo& entry : self.entries()) sizes.append(entry.bytes);
             return sizes;
           })
      .def("find", &DiskCache::find)
      .def("store", &DiskCache::store)
      .def("clear", &DiskCache::clear);
}

}  // namespace tilework::python
