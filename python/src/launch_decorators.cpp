// The stages of `heuristics` and `autotune`.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>

#include "arrays.h"
#include "errors.h"
#include "inspection.h"
#include "launchable.h"
#include "runtime/autotune.h"
#include "runtime/targets.h"
#include "support/stopwatch.h"
#include "text.h"

namespace tilework::python {
namespace {

class Decorator : public Stage {
 public:
  explicit Decorator(nb::handle self) : innerObject_(self.attr("fn")), inner_(stageOf(innerObject_)) {}

  const ParameterList& parameters() const final { return inner_.parameters(); }

  int traverse(visitproc visit, void* arg) const final {
    Py_VISIT(innerObject_.ptr());
    return 0;
  }

 protected:
  void passInwards(Call& call, Prepared& prepared) { inner_.prepare(innerObject_, call, prepared); }

 private:
  nb::object innerObject_;
  Stage& inner_;
};

nb::dict dictionaryAt(nb::handle object, nb::handle attribute) {
  const nb::object value = nb::getattr(object, attribute);
  return PyDict_Check(value.ptr()) ? nb::borrow<nb::dict>(value) : nb::cast<nb::dict>(nb::dict().type()(value));
}

class HeuristicsStage final : public Decorator {
 public:
  using Decorator::Decorator;

  void prepare(nb::handle self, Call& call, Prepared& prepared) override {
    static const nb::handle kValues = intern("values");
    const nb::dict rules = dictionaryAt(self, kValues);
    nb::dict named = call.named();
    for (const auto [name, rule] : rules) {
      const nb::object value = rule(named);
      named[name] = value;
      call.set(name, value, Call::IfSet::Replace);
    }
    passInwards(call, prepared);
  }
};

void applyConfig(nb::handle config, Call& call) {
  static const nb::handle kKeywords = intern("kwargs"), kPreHook = intern("pre_hook"), kSchedule = intern("schedule");
  const nb::dict keywords = dictionaryAt(config, kKeywords);
  for (const auto [name, value] : keywords) call.set(name, value);
  for (const Option option : {Option::NumWarps, Option::NumStages, Option::MaxRegisters}) {
    const nb::object value = nb::getattr(config, nameOf(option));
    if (value.is_none()) continue;
    call.set(nameOf(option), value, keywords.contains(nameOf(option)) ? Call::IfSet::Replace : Call::IfSet::Refuse);
  }
  if (const nb::object schedule = nb::getattr(config, kSchedule, nb::none()); !schedule.is_none()) {
    call.overrides = gpu::Overrides::parse(utf8Of(nb::str(schedule)));
  }
  if (const nb::object hook = nb::getattr(config, kPreHook); !hook.is_none()) hook(call.named());
}

/// The call with each config applied, once that has been prepared.
using Calls = std::vector<std::optional<Call>>;

/// Each hook takes the GIL for itself, since tuning runs without it.
runtime::TrialHooks hooksFor(nb::handle self, const nb::list& configs, const Calls& calls) {
  runtime::TrialHooks hooks;
  if (nb::bool_(self.attr("_prepares_trials")(configs))) {
    hooks.beforeTrial = [self, &configs, &calls](size_t index) {
      const nb::gil_scoped_acquire gil;
      self.attr("_before_trial")(configs[index], calls[index]->named());
    };
  } else {
    hooks.beforeRace = [self, &calls](size_t index) {
      const nb::gil_scoped_acquire gil;
      self.attr("_reset")(calls[index]->named());
    };
  }
  if (!self.attr("post_hook").is_none()) {
    hooks.afterTrial = [self, &calls](size_t index, const Error* failure) {
      const nb::gil_scoped_acquire gil;
      self.attr("post_hook")(calls[index]->named(),
                             nb::arg("exception") = failure ? toException(*failure) : nb::none());
    };
  }
  if (!self.attr("do_bench").is_none()) {
    hooks.measure = [self](const std::function<void()>& trial) {
      const nb::gil_scoped_acquire gil;
      // The user's code may keep the function for longer than the trial lasts.
      const auto live = std::make_shared<std::function<void()>>(trial);
      std::exception_ptr failure;
      const nb::object launch = nb::cpp_function([weak = std::weak_ptr(live), &failure] {
        const auto current = weak.lock();
        if (!current) userError("stale-trial", "a trial cannot be run after do_bench has returned");
        try {
          (*current)();
        } catch (const Error&) {
          failure = std::current_exception();
          throw;
        }
      });
      try {
        return nb::cast<double>(self.attr("_measure")(launch));
      } catch (const nb::python_error&) {
        if (failure) std::rethrow_exception(failure);
        throw;
      }
    };
  }
  return hooks;
}

class AutotuneStage final : public Decorator {
 public:
  explicit AutotuneStage(nb::handle self) : Decorator(self) {
    const nb::object keys = self.attr("keys");
    for (const nb::handle name : keys) {
      // As in Triton, a name that is no parameter is passed over; published kernels have such keys.
      const int index = parameters().indexOf(nb::steal(intern(textOf(name).c_str())));
      if (index >= 0) keyed_.push_back(index);
    }
  }

  void prepare(nb::handle self, Call& call, Prepared& prepared) override {
    static const nb::handle kBestConfig = intern("best_config");
    const nb::object config = choose(self, call, prepared.launch.poll);
    nb::setattr(self, kBestConfig, config);
    applyConfig(config, call);
    passInwards(call, prepared);
  }

 private:
  using KeyItems = InlineVector<nb::handle, runtime::kUsualArguments>;

  nb::object choose(nb::handle self, const Call& call, void (*poll)()) {
    static const nb::handle kConfigs = intern("configs");
    const nb::object configs = nb::getattr(self, kConfigs);
    if (nb::len(configs) == 1 || call.isWarmup) return configs[0];
    const runtime::Backend* backend = nullptr;
    const nb::tuple key = keyOf(call, backend);
    if (nb::object config = knownWinner(self, key)) return config;
    const auto turn = [&] {
      const nb::gil_scoped_release released;
      return runtime::turnToTune(*backend, poll);
    }();
    if (nb::object config = knownWinner(self, key)) return config;
    return tune(self, call, key, *backend, poll);
  }

  nb::object knownWinner(nb::handle self, const nb::tuple& key) const {
    static const nb::handle kCache = intern("cache");
    PyObject* config = PyDict_GetItemWithError(dictionaryAt(self, kCache).ptr(), key.ptr());
    if (config != nullptr || !PyErr_Occurred()) return nb::borrow(config);
    PyErr_Clear();
    userError("bad-argument", "the arguments in the autotuning key of {} must be hashable", parameters().kernelName);
  }

  /// The keyed arguments, each array's element type, and the target's name.
  nb::tuple keyOf(const Call& call, const runtime::Backend*& backend) const {
    KeyItems key;
    for (const int index : keyed_) key.push_back(call[index] ? call[index] : nb::handle(Py_None));
    int device = kAnyDevice;
    for (size_t i = 0; i < parameters().items.size(); ++i) {
      if (call[i] && !parameters().items[i].annotation.isConstexpr) addArrays(call[i], key, device);
    }
    backend = &Inspector::tunedOn(device < 0 ? runtime::hostBackend() : runtime::gpuBackend(device));
    key.push_back(nameOfBackend(*backend));
    auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(key)));
    if (!tuple.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < key.size(); ++i) PyTuple_SET_ITEM(tuple.ptr(), i, key[i].inc_ref().ptr());
    return tuple;
  }

  static void addArrays(nb::handle value, KeyItems& key, int& device) {
    if (PyLong_Check(value.ptr()) || value.is_none()) return;
    if (Array array; readArray(value, array)) {
      static std::array<nb::handle, lang::DType::kCodeCount> names;
      nb::handle& name = names[array.element.code()];
      if (!name) name = intern(array.element.name().c_str());
      key.push_back(name);
      device = std::max(device, array.device);
    } else if (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr())) {
      for (const nb::handle item : value) addArrays(item, key, device);
    } else if (isInstanceNamed(value, "TensorDescriptor")) {
      addArrays(nb::getattr(value, "base"), key, device);
    }
  }

  static nb::handle nameOfBackend(const runtime::Backend& backend) {
    static std::vector<std::pair<const runtime::Backend*, nb::handle>> names;
    for (const auto& [known, name] : names) {
      if (known == &backend) return name;
    }
    return names.emplace_back(&backend, intern(backend.name().c_str())).second;
  }

  nb::object tune(nb::handle self, const Call& call, const nb::tuple& key, const runtime::Backend& backend,
                  void (*poll)()) {
    const Stopwatch watch;
    const nb::list configs(self.attr("_prune")(call.named(), call.keywords(), call.grid));
    if (configs.size() == 1) return self.attr("cache").attr("setdefault")(key, configs[0]);

    Calls calls(configs.size());
    const auto prepare = [&](size_t index) {
      const nb::gil_scoped_acquire gil;
      Call& configured = calls[index].emplace(call);
      Prepared prepared;
      prepared.launch.poll = poll;
      applyConfig(configs[index], configured);
      passInwards(configured, prepared);

      return runtime::Candidate{prepared.instance->kernel, prepared.launch};
    };
    runtime::TuningProblem problem{.kernelName = parameters().kernelName,
                                   .identity = nb::cast<std::string>(self.attr("_identity")(key, configs)),
                                   .prepare = prepare,
                                   .hooks = hooksFor(self, configs, calls),
                                   .poll = poll};
    // A stored winner would keep the other configs from being checked.
    if (Inspector::isChecking) problem.identity.clear();
    for (const nb::handle config : configs) {
      problem.configs.push_back(
          {textOf(self.attr("_describe")(config)), nb::cast<bool>(self.attr("_may_reschedule")(config))});
    }
    const runtime::TuningResult result = [&] {
      const runtime::Settings settings = runtime::Settings::fromEnvironment();
      const nb::gil_scoped_release released;
      return runtime::autotune(problem, backend, settings);
    }();
    nb::object config = configs[result.best];
    if (!result.isFinal) return config;
    if (!result.schedule.empty()) config = config.attr("_with_schedule")(result.schedule);
    self.attr("_finish")(key, configs, result.seconds, config, calls[result.best]->named(), watch.seconds(),
                         result.fromDisk);
    return config;
  }

  std::vector<int> keyed_;
};

}  // namespace

std::unique_ptr<Stage> makeHeuristicsStage(nb::handle heuristics) {
  return std::make_unique<HeuristicsStage>(heuristics);
}

std::unique_ptr<Stage> makeAutotuneStage(nb::handle autotuner) { return std::make_unique<AutotuneStage>(autotuner); }

}  // namespace tilework::python
