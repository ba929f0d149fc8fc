#include "nvidia/nvrtc.h"

#include <dlfcn.h>

#include <array>
#include <memory>

#include "support/error.h"

namespace tilework::nvidia {
namespace {

std::string folderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// It stays loaded.
class Library {
 public:
  explicit Library(const std::string& path) {
    // NVRTC opens its second half by name alone, which the loader cannot find inside a Python package.
    for (const FileInfo& file : listFiles(folderOf(path))) {
      if (file.path.find("/libnvrtc-builtins.so.") != std::string::npos) dlopen(file.path.c_str(), RTLD_LAZY);
    }
    handle_ = dlopen(path.c_str(), RTLD_LAZY);
    if (handle_ == nullptr) fail(ErrorKind::Environment, "no-nvrtc", "NVRTC cannot be loaded: {}", dlerror());
  }

  template <typename... Arguments>
  bool call(const std::string& name, Arguments... arguments) const {
    void* function = dlsym(handle_, name.c_str());
    if (function == nullptr) fail(ErrorKind::Environment, "no-nvrtc", "this is no NVRTC: {}", dlerror());
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  std::string text(const std::string& getter, void* program) const {
    size_t size = 0;
    if (!call(getter + "Size", program, &size) || size == 0) return {};
    std::string result(size, '\0');
    call(getter, program, result.data());
    result.pop_back();
    return result;
  }

 private:
  void* handle_;
};

}  // namespace

FileInfo findNvrtc(const AssemblerPlaces& places, const std::string& setting) {
  std::vector<std::string> folders;
  for (const std::string& packages : places.packageFolders) {
    for (const char* rest : {"/nvidia/cu13/lib", "/nvidia/cuda_nvrtc/lib"}) folders.push_back(packages + rest);
  }
  for (const std::string& tools : places.toolFolders) {
    for (const char* rest : {"/../lib64", "/../lib", "/../lib/x86_64-linux-gnu"}) folders.push_back(tools + rest);
  }
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const int version : {13, 12}) paths.push_back(strf("{}/libnvrtc.so.{}", folder, version));
  }
  for (const std::string& path : setting.empty() ? paths : std::vector{setting}) {
    if (std::optional<FileInfo> file = fileInfo(path)) return *file;
  }
  fail(ErrorKind::Environment, "no-nvrtc",
       "NVRTC was not found; install tilework[nvrtc], or set TILEWORK_NVRTC to the path of libnvrtc.so. Tried:\n  {}",
       setting.empty() ? join(folders, "\n  ") : setting);
}

std::string compileCuda(const std::string& library, const std::string& source, int capability) {
  const Library nvrtc(library);
  void* program = nullptr;
  const char* const* noHeaders = nullptr;
  if (!nvrtc.call("nvrtcCreateProgram", &program, source.c_str(), "source.cu", 0, noHeaders, noHeaders)) {
    throw std::bad_alloc();
  }
  const auto destroy = [&](void* made) { nvrtc.call("nvrtcDestroyProgram", &made); };
  const std::unique_ptr<void, decltype(destroy)> owner(program, destroy);

  // CUDA's headers, where a toolkit and where Python packages have them.
  const std::string toolkit = strf("-I{}../include", folderOf(library));
  const std::string standard = toolkit + "/cccl";
  const std::string package = strf("-I{}../../cuda_runtime/include", folderOf(library));
  const std::string chip = strf("--gpu-architecture=compute_{}", capability);
  const std::array options{chip.c_str(), "--std=c++20", toolkit.c_str(), standard.c_str(), package.c_str()};
  if (!nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data())) {
    userError("cuda-source", "NVRTC refuses the CUDA source:\n{}", nvrtc.text("nvrtcGetProgramLog", program));
  }
  return nvrtc.text("nvrtcGetPTX", program);
}

}  // namespace tilework::nvidia
