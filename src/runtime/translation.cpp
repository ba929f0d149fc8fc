#include "runtime/translation.h"

#include "amd/architectures.h"
#include "nvidia/architectures.h"
#include "nvidia/nvrtc.h"
#include "runtime/disk_cache.h"
#include "support/error.h"

namespace tilework::runtime {

namespace {

std::string compileCuda(const Settings& settings, const std::string& source, int gpuCapability) {
  // Newer chips run Hopper's portable PTX, and the CPU translates it.
  const int capability = gpuCapability > 0 ? std::min(gpuCapability, 90) : 90;
  const FileInfo nvrtc = nvidia::findNvrtc(settings.assemblerPlaces, environmentVariable("TILEWORK_NVRTC"));
  std::string ptx;
  const auto make = [&] { return ptx = nvidia::compileCuda(nvrtc.path, source, capability); };
  // A header of the user's own may have changed.
  for (size_t at = 0; (at = source.find("include", at + 1)) != std::string::npos;) {
    const size_t name = source.find_first_not_of(" \t<", at + std::size("include") - 1);
    if (name != std::string::npos && std::string_view("\"/.").find(source[name]) != std::string_view::npos)
      return make();
  }
  const auto accept = [&](std::string_view found) { return !(ptx = found).empty(); };
  DiskCache::ofCode(settings).findOrMake(
      strf("ptx for {} by {} {} {}\n{}", capability, nvrtc.path, nvrtc.bytes, nvrtc.modified, source), accept, make);
  return ptx;
}

}  // namespace

frontend::Options frontendOptions(const Backend& backend, int numWarps, bool debug, const Settings& settings) {
  const std::string architecture = backend.architecture();
  const bool isAmd = amd::isAmd(architecture);
  const int capability = architecture.empty() || isAmd ? 0 : nvidia::architectureNamed(architecture).capability;
  frontend::Options options{
      .debug = debug || environmentVariable("TRITON_DEBUG") == "1",
      .gpuCapability = capability,
      .amdArchitecture = isAmd ? architecture : "",
      .numWarps = numWarps,
      .compileCuda = [=](const std::string& source) { return compileCuda(settings, source, capability); }};
  const std::string precision = environmentVariable("TRITON_F32_DEFAULT");
  // As in Triton, AMD's GPUs drop no bits unless they are asked to.
  if (precision == "ieee" || (isAmd && precision.empty())) {
    options.dotPrecision = ir::DotPrecision::Ieee;
  } else if (precision == "tf32x3") {
    options.dotPrecision = ir::DotPrecision::Tf32x3;
  } else if (!precision.empty() && precision != "tf32") {
    fail(ErrorKind::Environment, "bad-setting", "TRITON_F32_DEFAULT must be tf32, tf32x3 or ieee, not '{}'", precision);
  }
  return options;
}

}  // namespace tilework::runtime
