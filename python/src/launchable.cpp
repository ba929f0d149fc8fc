#include "launchable.h"

#include <nanobind/stl/string.h>
#include <structmember.h>

#include "bindings.h"
#include "errors.h"
#include "measuring.h"
#include "observers.h"
#include "runtime/targets.h"
#include "support/error.h"
#include "support/stopwatch.h"
#include "text.h"

namespace tilework::python {
namespace {

struct Launchable {
  std::unique_ptr<Stage> stage;
};

std::unique_ptr<Stage> makeStage(nb::handle self) {
  const auto kind = nb::cast<std::string>(self.attr("_stage"));
  if (kind == "autotune") return makeAutotuneStage(self);
  return kind == "heuristics" ? makeHeuristicsStage(self) : makeKernelStage(self);
}

/// Lets Ctrl-C stop a launch on the host.
void pollSignals() {
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

SourceSpan callSite() {
  const nb::object site = nb::module_::import_("tilework.runtime.call_site").attr("find")();
  if (site.is_none()) return {};
  const auto bytes = [&](int index) { return nb::cast<nb::bytes>(site[index]); };
  const int line = nb::cast<int>(site[2]);
  return {std::make_shared<SourceText>(SourceText{bytes(0).c_str(), bytes(1).c_str(), line}), line,
          nb::cast<int>(site[3]), nb::cast<int>(site[4])};
}

nb::object finish(Prepared& prepared, bool onlyCompiles) {
  runtime::Kernel& kernel = *prepared.instance->kernel;
  const runtime::Variant* variant = nullptr;
  {
    const nb::gil_scoped_release released;
    variant = onlyCompiles ? &kernel.compile(prepared.launch) : &kernel.launch(prepared.launch);
    if (!onlyCompiles) prepared.streams.follow(prepared.launch.stream);
  }
  return prepared.instance->compiledKernel(*variant);
}

nb::object compiledLaunch(Prepared prepared) {
  const runtime::Variant* variant = nullptr;
  {
    const nb::gil_scoped_release released;
    variant = &prepared.instance->kernel->compile(prepared.launch);
  }
  return launchFor(std::move(prepared), *variant);
}

/// Starts launches in our place, while something is being measured. Never freed.
nb::handle interceptor;

nb::object intercept(nb::handle self, Stage& stage, Call& call, nb::handle stream = nb::none()) {
  const nb::object receiver = nb::borrow(interceptor);
  const Stopwatch watch;
  Prepared prepared;
  prepared.launch.poll = pollSignals;
  stage.prepare(self, call, prepared);
  if (!stream.is_none()) prepared.launch.stream = reinterpret_cast<void*>(nb::cast<uintptr_t>(stream));
  const double preparing = watch.seconds();
  const nb::object launch = compiledLaunch(std::move(prepared));
  receiver(self, launch, call.named(), call.isWarmup, preparing, watch.seconds() - preparing);
  return launch.attr("compiled");
}

nb::object run(nb::handle self, Stage& stage, Call& call) {
  if (interceptor) return intercept(self, stage, call);
  Prepared prepared;
  prepared.launch.poll = pollSignals;
  stage.prepare(self, call, prepared);
  if (!launchesAreObserved()) return finish(prepared, call.isWarmup);
  const size_t known = prepared.instance->compiledKernels.size();
  nb::object compiled = finish(prepared, true);
  if (prepared.instance->compiledKernels.size() > known) reportCompilation(self, call, compiled);
  if (call.isWarmup) return compiled;
  return observeLaunch(self, call, prepared.launch, compiled, [&] { return finish(prepared, false); });
}

/// An error with no place in a kernel is the launch's.
template <typename Action>
PyObject* reportingErrors(Action action) noexcept {
  try {
    try {
      return action().release().ptr();
    } catch (Error& error) {
      if (!error.span()) error.locate(callSite());
      throw;
    }
  } catch (...) {
    raiseCurrentException();
    return nullptr;
  }
}

PyObject* launchOver(PyObject* self, PyObject* grid, PyObject* const* arguments, size_t count, PyObject* keywordNames) {
  return reportingErrors([&] {
    Stage& stage = stageOf(self);
    Call call(stage.parameters(), grid, arguments, count, keywordNames);
    return run(self, stage, call);
  });
}

/// Takes the grid, and then the kernel's arguments.
PyObject* launch(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywordNames) {
  if (count < 1) return PyErr_Format(PyExc_TypeError, "a launch needs a grid");
  return launchOver(self, arguments[0], arguments + 1, count - 1, keywordNames);
}

/// Takes the grid, a stream, and then the kernel's arguments. The caller tells hooks and profilers.
PyObject* launchOn(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywordNames) {
  return reportingErrors([&] {
    TW_CHECK(count >= 2);
    Stage& stage = stageOf(self);
    Call call(stage.parameters(), arguments[0], arguments + 2, count - 2, keywordNames);
    if (interceptor) return intercept(self, stage, call, arguments[1]);
    Prepared prepared;
    prepared.launch.poll = pollSignals;
    stage.prepare(self, call, prepared);
    if (arguments[1] != Py_None)
      prepared.launch.stream = reinterpret_cast<void*>(nb::cast<uintptr_t>(nb::handle(arguments[1])));
    return finish(prepared, false);
  });
}

/// Takes the target's name, and then the kernel's arguments.
PyObject* translateOnly(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywordNames) {
  return reportingErrors([&] {
    TW_CHECK(count >= 1);
    Stage& stage = stageOf(self);
    Call call(stage.parameters(), Py_None, arguments + 1, count - 1, keywordNames);
    call.isWarmup = true;
    call.target = &runtime::hostBackendNamed(textOf(arguments[0]));
    Prepared prepared;
    stage.prepare(self, call, prepared);
    return prepared.instance->translation();
  });
}

/// Takes the grid, the target's name or None, and then the kernel's arguments.
PyObject* compile(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywordNames) {
  return reportingErrors([&] {
    TW_CHECK(count >= 2);
    Stage& stage = stageOf(self);
    Call call(stage.parameters(), arguments[0], arguments + 2, count - 2, keywordNames);
    call.isWarmup = true;
    if (arguments[1] != Py_None) call.target = &runtime::hostBackendNamed(textOf(arguments[1]));
    return run(self, stage, call);
  });
}

/// Takes the same, and gives a launch that has not started.
PyObject* prepareOnly(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* keywordNames) {
  return reportingErrors([&] {
    TW_CHECK(count >= 2);
    Stage& stage = stageOf(self);
    Call call(stage.parameters(), arguments[0], arguments + 2, count - 2, keywordNames);
    call.target = &runtime::hostBackendNamed(textOf(arguments[1]));
    Prepared prepared;
    prepared.launch.poll = pollSignals;
    stage.prepare(self, call, prepared);
    return compiledLaunch(std::move(prepared));
  });
}

template <auto kFunction>
PyMethodDef fastMethod(const char* name) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(kFunction)), METH_FASTCALL | METH_KEYWORDS};
}

PyMethodDef methods[] = {fastMethod<launch>("_launch"),           fastMethod<launchOn>("_launch_on"),
                         fastMethod<translateOnly>("_translate"), fastMethod<compile>("_compile"),
                         fastMethod<prepareOnly>("_prepare"),     {}};

/// What `kernel[grid]` gives, which passes for a function. A bound method would take two allocations, and move the
/// arguments.
struct WithGrid {
  PyObject head;
  vectorcallfunc call;
  PyObject* kernel;
  PyObject* grid;
  PyObject* weakReferences;

  static inline PyTypeObject* type = nullptr;
  static WithGrid& of(PyObject* object) { return *reinterpret_cast<WithGrid*>(object); }

  static PyObject* start(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywordNames) {
    return launchOver(of(self).kernel, of(self).grid, arguments, PyVectorcall_NARGS(count), keywordNames);
  }

  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(type);
    Py_VISIT(of(self).kernel);
    Py_VISIT(of(self).grid);
    return 0;
  }

  static void destroy(PyObject* self) {
    PyObject_GC_UnTrack(self);
    if (of(self).weakReferences) PyObject_ClearWeakRefs(self);
    Py_DECREF(of(self).kernel);
    Py_DECREF(of(self).grid);
    PyObject_GC_Del(self);
    Py_DECREF(type);
  }

  static PyObject* name(PyObject* self, void*) { return PyObject_GetAttrString(of(self).kernel, "__name__"); }
  static PyObject* copy(PyObject* self, PyObject*) { return Py_NewRef(self); }

  static PyObject* signature(PyObject* self, void*) {
    return reportingErrors(
        [&] { return nb::module_::import_("inspect").attr("signature")(nb::handle(self).attr("__call__")); });
  }

  static void makeType() {
    static PyMemberDef members[] = {{"__vectorcalloffset__", T_PYSSIZET, offsetof(WithGrid, call), READONLY},
                                    {"__weaklistoffset__", T_PYSSIZET, offsetof(WithGrid, weakReferences), READONLY},
                                    {}};
    static PyGetSetDef properties[] = {{"__name__", name}, {"__qualname__", name}, {"__signature__", signature}, {}};
    static PyMethodDef copying[] = {{"__copy__", copy, METH_NOARGS}, {"__deepcopy__", copy, METH_O}, {}};
    static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                  {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                  {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                  {Py_tp_members, members},
                                  {Py_tp_getset, properties},
                                  {Py_tp_methods, copying},
                                  {}};
    static PyType_Spec spec{"tilework._core.KernelWithGrid", sizeof(WithGrid), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                            slots};
    type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
    if (!type) throw nb::python_error();
  }
};

PyObject* subscript(PyObject* self, PyObject* grid) {
  WithGrid* result = PyObject_GC_New(WithGrid, WithGrid::type);
  if (!result) return nullptr;
  result->call = WithGrid::start;
  result->kernel = Py_NewRef(self);
  result->grid = Py_NewRef(grid);
  result->weakReferences = nullptr;
  PyObject_GC_Track(result);
  return &result->head;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  const std::unique_ptr<Stage>& stage = nb::inst_ptr<Launchable>(self)->stage;
  return stage ? stage->traverse(visit, arg) : 0;
}

int clear(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<Launchable>(self)->stage.reset();
  return 0;
}

}  // namespace

Stage& stageOf(nb::handle launchable) {
  if (!nb::inst_ready(launchable)) userError("bad-kernel", "the kernel's __init__ has not run");
  std::unique_ptr<Stage>& stage = nb::inst_ptr<Launchable>(launchable)->stage;
  if (!stage) {
    // Making one runs Python, during which another thread may have done the same.
    std::unique_ptr<Stage> made = makeStage(launchable);
    if (!stage) stage = std::move(made);
  }
  return *stage;
}

void bindLaunchable(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_mp_subscript, reinterpret_cast<void*>(subscript)},
                                      {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                      {Py_tp_clear, reinterpret_cast<void*>(clear)},
                                      {Py_tp_methods, methods},
                                      {}};
  WithGrid::makeType();
  nb::class_<Launchable>(module, "Launchable", nb::type_slots(slots))
      .def(nb::init<>())
      .def("_forget", [](const Launchable& self) {
        if (self.stage) self.stage->forgetInstances();
      });
  module.def("set_hooked", setHooked);
  module.def(
      "set_interceptor",
      [](nb::handle receiver) { interceptor = receiver.is_none() ? nb::handle() : receiver.inc_ref(); },
      nb::arg().none());
}

}  // namespace tilework::python
