#include "llvm/provider.h"

#include <dlfcn.h>

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "support/error.h"

namespace tilework::llvm {
namespace {

constexpr int kOldestVersion = 16;
constexpr unsigned kOldestVersionForAmd = 19;
constexpr int kNewestVersionTried = 30;

/// The part of LLVM's C interface that we use. Every handle is an opaque pointer.
class Library {
 public:
  explicit Library(void* handle) : handle_(handle) {
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"}) {
      call<void>(strf("LLVMInitializeX86{}", part).c_str());
      const std::string forAmd = strf("LLVMInitializeAMDGPU{}", part);
      if (dlsym(handle, forAmd.c_str()) != nullptr) call<void>(forAmd.c_str());
    }
  }

  std::string compile(const std::string& text, const std::string& fullTriple) const {
    constexpr int kDefaultEffort = 2;
    constexpr int kPositionIndependent = 2;
    constexpr int kSmallCodeModel = 3;
    constexpr int kObjectFile = 1;
    const std::string triple = fullTriple.substr(0, fullTriple.find("--"));
    const std::string processor = triple == fullTriple ? "" : fullTriple.substr(triple.size() + 2);
    if (!processor.empty()) requireAmdTarget();
    char* message = nullptr;
    void* target = nullptr;
    check(call<int>("LLVMGetTargetFromTriple", triple.c_str(), &target, &message), message);
    const auto machine = own(call<void*>("LLVMCreateTargetMachine", target, triple.c_str(), processor.c_str(), "",
                                         kDefaultEffort, kPositionIndependent, kSmallCodeModel),
                             "LLVMDisposeTargetMachine");
    // The parser takes over its input, and the context owns the module.
    const auto context = own(call<void*>("LLVMContextCreate"), "LLVMContextDispose");
    void* input = call<void*>("LLVMCreateMemoryBufferWithMemoryRangeCopy", text.data(), text.size(), "kernel");
    void* module = nullptr;
    check(call<int>("LLVMParseIRInContext", context.get(), input, &module, &message), message);
    constexpr int kReturnStatus = 2;
    check(call<int>("LLVMVerifyModule", module, kReturnStatus, &message), message);
    void* output = nullptr;
    check(call<int>("LLVMTargetMachineEmitToMemoryBuffer", machine.get(), module, kObjectFile, &message, &output),
          message);
    const auto object = own(output, "LLVMDisposeMemoryBuffer");
    return {call<const char*>("LLVMGetBufferStart", output), call<size_t>("LLVMGetBufferSize", output)};
  }

 private:
  /// An older LLVM would end the process over a processor or an instruction that it does not know.
  void requireAmdTarget() const {
    std::array<unsigned, 3> version{};
    call<void>("LLVMGetVersion", version.data(), &version[1], &version[2]);
    if (version[0] >= kOldestVersionForAmd && dlsym(handle_, "LLVMInitializeAMDGPUTarget") != nullptr) return;
    fail(ErrorKind::Environment, "no-llvm",
         "AMD's GPUs need LLVM {} or later with its AMDGPU target, and this is LLVM {}", kOldestVersionForAmd,
         version[0]);
  }

  template <typename Result, typename... Args>
  Result call(const char* name, Args... args) const {
    void* const function = dlsym(handle_, name);
    if (function == nullptr) fail(ErrorKind::Environment, "no-llvm", "the LLVM library lacks {}", name);
    return reinterpret_cast<Result (*)(Args...)>(function)(args...);
  }

  std::shared_ptr<void> own(void* object, const char* dispose) const {
    return {object, [this, dispose](void* owned) { call<void>(dispose, owned); }};
  }

  void check(int failed, char*& message) const {
    const std::string text = message != nullptr ? message : "";
    call<void>("LLVMDisposeMessage", std::exchange(message, nullptr));
    if (failed != 0) internalError("LLVM rejected the generated code: {}", text);
  }

  void* handle_;
};

/// Null, with the reason in `problem`, unless the file is an LLVM that is new enough.
void* openLlvm(const std::string& file, std::string& problem) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    problem = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread.
  } else if (dlsym(handle, "LLVMGetVersion") == nullptr) {  // It came with version 16.
    problem = strf("{} is not LLVM {} or later", file, kOldestVersion);
    handle = nullptr;
  }
  return handle;
}

void* findLlvm(const std::string& choice) {
  std::string problem;
  if (choice != "system") {
    if (void* handle = openLlvm(choice, problem)) return handle;
    fail(ErrorKind::Environment, "no-llvm", "{}", problem);
  }
  for (int version = kNewestVersionTried; version >= kOldestVersion; --version) {
    for (const std::string& file :
         {strf("libLLVM.so.{}.1", version), strf("libLLVM-{}.so.1", version), strf("libLLVM-{}.so", version)}) {
      if (void* handle = openLlvm(file, problem)) return handle;
    }
  }
  fail(ErrorKind::Environment, "no-llvm",
       "the library path has no libLLVM.so.N.1, libLLVM-N.so.1 or libLLVM-N.so for N from {} to {}", kOldestVersion,
       kNewestVersionTried);
}

const Library& libraryFor(const std::string& choice) {
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::string, Library>;  // Other threads may compile while the process exits.
  const std::lock_guard lock(mutex);
  auto found = loaded.find(choice);
  if (found == loaded.end()) found = loaded.emplace(choice, findLlvm(choice)).first;
  return found->second;
}

auto& offers() {
  static auto& all = *new std::vector<std::pair<std::string, Provider>>;
  return all;
}

}  // namespace

void offerProvider(std::string name, Provider provider) { offers().emplace_back(std::move(name), std::move(provider)); }

std::string compileToObject(const std::string& text, const std::string& triple, const std::string& choice) {
  std::vector<std::pair<std::string, std::string>> tried;
  for (const auto& [name, provider] : offers()) {
    if (name == choice) return provider(text, triple);
    try {
      if (choice.empty()) return provider(text, triple);
    } catch (const Error& error) {
      if (error.code() != "no-llvm") throw;
      tried.emplace_back(name, error.message());
    }
  }
  try {
    return libraryFor(choice.empty() ? "system" : choice).compile(text, triple);
  } catch (Error& error) {
    for (const auto& [name, problem] : tried) error.addNote(strf("{}: {}", name, problem));
    throw;
  }
}

}  // namespace tilework::llvm
