// The C interface's modules, kernels and launches.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "api/errors.h"
#include "api/kernel.h"
#include "ir/printer.h"
#include "runtime/targets.h"

#include "support/warning.h"

using namespace tilework;
using namespace tilework::api;

struct tw_kernel {
  Kernel kernel;
};

struct tw_module {
  std::shared_ptr<script::Program> program;
  std::vector<std::string> names = program->kernelNames();
  /// So that each name is compiled and tuned once, however often it is looked up. The program's lock guards it.
  mutable std::map<std::string, Kernel> kernels;
};

namespace {

std::atomic<void (*)(const char*)> usersHandler = nullptr;

void handleWarning(const std::string& message) {
  const auto handler = usersHandler.load();
  handler != nullptr ? handler(message.c_str()) : void(std::fprintf(stderr, "tilework: %s\n", message.c_str()));
}

/// An error with no place in the kernel gets that of its definition.
template <typename Action>
tw_error* withPrepared(const tw_kernel* handle, const tw_launch* request, const tw_argument* arguments, size_t count,
                       bool isWarmup, Action action) {
  return guarded([&] {
    const Kernel& kernel = required(handle, "kernel").kernel;
    try {
      Call call(kernel.source(), argumentsAt(arguments, count));
      Prepared prepared;
      prepared.isWarmup = isWarmup;
      kernel.prepare(call, required(request, "launch"), prepared);
      action(**prepared.kernel, prepared);
    } catch (Error& error) {
      error.locate(kernel.source().place);
      throw;
    }
  });
}

std::string listingOf(runtime::Kernel& kernel, const Prepared& prepared, std::string_view stage) {
  const runtime::Variant& variant = kernel.compile(prepared.launch);
  const runtime::Report& report = variant.executable->report;
  if (stage == "config") return prepared.config;
  if (stage == "remarks") return join(report.remarks, "", [](const std::string& remark) { return remark + "\n"; });
  if (stage == "tile") return ir::print(kernel.specialized(variant.facts));
  std::string stages = "config, remarks, tile";
  for (const auto& [kind, text] : report.listings) {
    if (kind == stage) return text;
    stages += ", " + kind;
  }
  userError("bad-option", "on {} the stages are {}, not '{}'", kernel.backend().name(), stages, stage);
}

}  // namespace

const char* tw_version() { return TILEWORK_VERSION; }

int tw_cuda_device_count() {
  int count = 0;
  tw_error_free(guarded([&] { count = runtime::cudaDeviceCount(); }));
  return count;
}

void tw_set_warning_handler(void (*handler)(const char*)) {
  usersHandler = handler;
  setWarningHandler(handleWarning);
}

tw_error* tw_module_load(const char* path, tw_module** module) {
  return guarded([&] {
    required(module, "module") = nullptr;
    *module = new tw_module{script::Program::read(&required(path, "path"))};
  });
}

tw_error* tw_module_parse(const char* source, const char* path, tw_module** module) {
  return guarded([&] {
    required(module, "module") = nullptr;
    *module = new tw_module{
        std::make_shared<script::Program>(path != nullptr ? path : "<source>", &required(source, "source"))};
  });
}

const char* tw_module_kernel_name(const tw_module* module, size_t index) {
  return module != nullptr && index < module->names.size() ? module->names[index].c_str() : nullptr;
}

tw_error* tw_module_kernel(const tw_module* module, const char* name, tw_kernel** kernel) {
  return guarded([&] {
    required(kernel, "kernel") = nullptr;
    const std::shared_ptr<script::Program>& program = required(module, "module").program;
    const std::lock_guard lock(program->mutex);
    auto known = module->kernels.find(&required(name, "name"));
    if (known == module->kernels.end()) {
      const script::Kernel found = program->kernel(name);
      known = module->kernels.emplace(name, Kernel(sourceOf(program, found), found.decorators)).first;
    }
    *kernel = new tw_kernel{known->second};
  });
}

void tw_module_free(tw_module* module) { delete module; }

tw_error* tw_kernel_define(const char* name, tw_place place, const tw_parameter* parameters, size_t count,
                           tw_function body, void (*release)(void*), tw_kernel** kernel) {
  return guarded([&] {
    const std::shared_ptr<void> owner(body.user, [release](void* user) {
      if (release != nullptr) release(user);
    });
    required(kernel, "kernel") = nullptr;
    if (count > 0) required(parameters, "parameters");
    *kernel = new tw_kernel{Kernel(tracedSource(&required(name, "name"), place, {parameters, count}, body, owner))};
  });
}

tw_error* tw_kernel_autotune(const tw_kernel* kernel, const tw_config* configs, size_t config_count,
                             const char* const* key, size_t key_count, tw_kernel** tuned) {
  return guarded([&] {
    required(tuned, "tuned") = nullptr;
    const Kernel& plain = required(kernel, "kernel").kernel;
    std::vector<Constants> all(config_count);
    for (size_t i = 0; i < config_count; ++i) {
      const tw_config& config = (&required(configs, "configs"))[i];
      for (const tw_argument& argument : argumentsAt(config.arguments, config.count)) {
        if (argument.name == nullptr) userError("bad-option", "a config's values need names");
        all[i].add(plain.source(), argument.name, constantOf(argument));
      }
    }
    std::vector<std::string> names(key_count);
    for (size_t i = 0; i < key_count; ++i) names[i] = &required((&required(key, "key"))[i], "a name in the key");
    *tuned = new tw_kernel{plain.tuned(std::move(all), names)};
  });
}

void tw_kernel_free(tw_kernel* kernel) { delete kernel; }

tw_error* tw_kernel_launch(const tw_kernel* kernel, const tw_launch* launch, const tw_argument* arguments,
                           size_t count) {
  return withPrepared(kernel, launch, arguments, count, false,
                      [](runtime::Kernel& instance, Prepared& prepared) { instance.launch(prepared.launch); });
}

tw_error* tw_kernel_compile(const tw_kernel* kernel, const tw_launch* launch, const tw_argument* arguments,
                            size_t count, const char* stage, char** text) {
  if (text != nullptr) *text = nullptr;
  return withPrepared(kernel, launch, arguments, count, true, [&](runtime::Kernel& instance, const Prepared& prepared) {
    instance.compile(prepared.launch).executable->load();
    if (stage == nullptr) return;
    required(text, "text") = strdup(listingOf(instance, prepared, stage).c_str());
    if (*text == nullptr) throw std::bad_alloc();
  });
}

void tw_text_free(char* text) { std::free(text); }
