#include "api/kernel.h"

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "runtime/autotune.h"
#include "script/interpreter.h"

namespace tilework::api {
namespace {

using frontend::Object;

/// The options that a caller gives hold for every config.
void apply(const Constants& constants, Call& call) {
  for (const Constants::Entry& entry : constants.entries()) call.set(entry, false);
}

bool namesSchedule(const Constants& config) {
  return std::ranges::count(config.entries(), "schedule", &Constants::Entry::name) > 0;
}

}  // namespace

Kernel::Kernel(std::shared_ptr<const Source> source, const std::vector<script::Decorator>& decorators)
    : source_(std::move(source)) {
  for (const script::Decorator& decorator : decorators) {
    if (const auto* autotune = std::get_if<script::Autotune>(&decorator)) {
      std::vector<Constants> configs;
      for (const Object& config : autotune->configs)
        configs.emplace_back(*source_, script::valueAs<script::Config>(config)->all());
      const std::shared_ptr<Tuner> tuner = makeTuner(std::move(configs), autotune->key);
      tuner->written = *autotune;
      layers_.emplace_back(tuner);
    } else if (const auto* heuristics = std::get_if<script::Heuristics>(&decorator)) {
      layers_.emplace_back(*heuristics);
    } else {
      layers_.emplace_back(std::get<Error>(decorator));
    }
  }
}

std::shared_ptr<Kernel::Tuner> Kernel::makeTuner(std::vector<Constants> configs,
                                                 const std::vector<std::string>& key) const {
  auto tuner = std::make_shared<Tuner>();
  tuner->configs = std::move(configs);
  if (tuner->configs.empty()) tuner->configs.emplace_back();
  for (const std::string& name : key) {
    // As in Triton, a name that is no parameter is passed over; published kernels have such keys.
    const auto found = std::ranges::find(source_->parameters, name, &Parameter::name);
    if (found != source_->parameters.end())
      tuner->key.push_back({static_cast<int>(found - source_->parameters.begin())});
  }
  return tuner;
}

Kernel Kernel::tuned(std::vector<Constants> configs, const std::vector<std::string>& key) const {
  for (const std::string& name : key) {
    if (Slots::named(*source_, name.c_str()).parameter < 0)
      userError("unknown-argument", "{} has no parameter '{}' to key on", source_->name, name);
  }
  Kernel result = *this;
  const Layer tuner = makeTuner(std::move(configs), key);
  const auto replaced = std::ranges::find_if(
      result.layers_, [](const Layer& layer) { return !std::holds_alternative<script::Heuristics>(layer); });
  replaced != result.layers_.end() ? void(*replaced = tuner)
                                   : void(result.layers_.insert(result.layers_.begin(), tuner));
  return result;
}

const Constants* Kernel::firstConfig() const {
  for (const Layer& layer : layers_) {
    if (const auto* tuner = std::get_if<std::shared_ptr<Tuner>>(&layer)) return &(*tuner)->configs.front();
  }
  return nullptr;
}

void Kernel::prepare(size_t layer, Call& call, const tw_launch& request, Prepared& prepared) const {
  if (layer == layers_.size()) return instances_->prepare(call, request, prepared);
  if (std::holds_alternative<script::Heuristics>(layers_[layer]))
    return applyHeuristics(layer, call, request, prepared);
  const Error* unreadable = std::get_if<Error>(&layers_[layer]);
  if (unreadable == nullptr) return applyTuner(layer, call, request, prepared);
  try {
    prepare(layer + 1, call, request, prepared);
  } catch (const Error& error) {
    if (error.code() != "missing-argument") throw;
    Error cause = *unreadable;
    cause.addNote(strf("So a decorator of {} cannot supply arguments, and {}.", source_->name, error.message()));
    throw cause;  // NOLINT(misc-throw-by-value-catch-by-reference)
  }
}

void Kernel::applyHeuristics(size_t layer, Call& call, const tw_launch& request, Prepared& prepared) const {
  Constants computed;
  for (const auto& [name, rule] : std::get<script::Heuristics>(layers_[layer]).rules) {
    // What the caller gives is not computed, which is the way round a rule that needs Python.
    if (call.has(Slots::named(*source_, name.c_str()))) continue;
    computed.add(*source_, name, script::Interpreter(*source_->program).invoke(rule, {{call.named()}}));
    call.set(computed.entries().back(), true);
  }
  prepare(layer + 1, call, request, prepared);
}

void Kernel::applyTuner(size_t layer, Call& call, const tw_launch& request, Prepared& prepared) const {
  Tuner& tuner = *std::get<std::shared_ptr<Tuner>>(layers_[layer]);
  const auto isGiven = [&](const Constants::Entry& entry) { return entry.slots.option < 0 && call.has(entry.slots); };
  Winner fleeting;
  const Winner* winner = &fleeting;
  if (tuner.configs.size() > 1 && std::ranges::none_of(tuner.configs.front().entries(), isGiven)) {
    Key key;
    runtime::Launch unused;
    ArgumentReader reader(unused, key);
    reader.readGiven(call);
    const runtime::Backend& backend = reader.place(request);
    key.add(reinterpret_cast<uintptr_t>(&backend));
    for (const Slots slots : tuner.key) {
      const tw_argument* given = call.parameter(slots.parameter);
      if (given == nullptr || !(isArray(*given) || given->kind == TW_DESCRIPTOR || given->kind == TW_TUPLE))
        addConstant(key, call.valueOf(slots).value_or(Object()));
    }
    winner = tuner.winners.find(key);
    if (winner == nullptr) {
      const auto turn = runtime::turnToTune(backend);
      bool isFinal = true;
      if (tuner.winners.find(key) == nullptr) fleeting = tune(layer, call, request, backend, isFinal);
      const std::lock_guard lock(tuner.adding);
      winner = tuner.winners.find(key);
      if (winner == nullptr) winner = isFinal ? &tuner.winners.add(key, std::move(fleeting)) : &fleeting;
    }
  }
  apply(tuner.configs[winner->index], call);
  apply(winner->schedule, call);
  if (prepared.isWarmup)
    prepared.config = tuner.configs[winner->index].text() +
                      (winner->schedule.entries().empty() ? "" : ", " + winner->schedule.text());
  prepare(layer + 1, call, request, prepared);
}

std::vector<size_t> Kernel::prune(const Tuner& tuner, const Call& call) const {
  std::vector<size_t> kept(tuner.configs.size());
  std::iota(kept.begin(), kept.end(), 0);
  if (tuner.written.prune.is<frontend::None>()) return kept;
  kept.clear();
  const frontend::Objects& all = tuner.written.configs;
  const Object named = call.named();
  frontend::Arguments arguments{{Object::tuple(all), named}};
  const auto* function = script::valueAs<script::Function>(tuner.written.prune);
  // Python passes what the launch was given by keyword, which C++ callers mostly give by position.
  if (function != nullptr && !function->parameters.empty() &&
      function->parameters.back().kind == script::Parameter::Kind::Keywords) {
    for (const auto& [name, value] : *script::valueAs<script::Dictionary>(named)->entries)
      arguments.keywords.emplace_back(*name.as<std::string>(), value);
  }
  script::Interpreter interpreter(*source_->program);
  for (const Object& config : interpreter.itemsOf(interpreter.invoke(tuner.written.prune, std::move(arguments)))) {
    const auto found = std::ranges::find_if(all, [&](const Object& known) { return isSame(known, config); });
    if (found == all.end()) script::needsPython("an early_config_prune that makes configs of its own");
    kept.push_back(found - all.begin());
  }
  if (kept.empty()) userError("no-valid-config", "early_config_prune left no config of {}", source_->name);
  return kept;
}

Kernel::Winner Kernel::tune(size_t layer, const Call& call, const tw_launch& request, const runtime::Backend& backend,
                            bool& isFinal) const {
  const Tuner& tuner = *std::get<std::shared_ptr<Tuner>>(layers_[layer]);
  const std::vector<size_t> kept = prune(tuner, call);
  if (kept.size() == 1) return {kept.front()};
  runtime::TuningProblem problem{.kernelName = source_->name, .identity = source_->identity() + "\nkey"};
  for (const Slots slots : tuner.key) append(problem.identity, " {}", toString(call.valueOf(slots).value_or(Object())));
  for (size_t i = 0; i < source_->parameters.size(); ++i) {
    const tw_argument* given = call.parameter(i);
    if (given != nullptr && given->kind == TW_DESCRIPTOR)
      given = &static_cast<const tw_descriptor*>(given->value.pointer)->base;
    if (given != nullptr && isArray(*given)) append(problem.identity, " {}", readArray(*given).element.name());
  }
  for (const size_t index : kept) {
    problem.configs.push_back({tuner.configs[index].text(),
                               !namesSchedule(tuner.configs[index]) && call.option(Option::Schedule) == nullptr});
  }
  problem.prepare = [&](size_t position) {
    Call configured = call;
    Prepared prepared;
    apply(tuner.configs[kept[position]], configured);
    prepare(layer + 1, configured, request, prepared);
    return runtime::Candidate{*prepared.kernel, prepared.launch};
  };
  const runtime::TuningResult result = runtime::autotune(problem, backend, runtime::Settings::fromEnvironment());
  isFinal = result.isFinal;
  Winner winner{kept[result.best]};
  if (!result.schedule.empty()) winner.schedule.add(*source_, "schedule", result.schedule);
  if (runtime::environmentVariable("TILEWORK_PRINT_AUTOTUNING") == "1") {
    std::puts(strf("Tilework {} {} and chose {}", result.fromDisk ? "recalled the tuning of" : "tuned", source_->name,
                   problem.configs[result.best].text)
                  .c_str());
  }
  return winner;
}

}  // namespace tilework::api
