#include "runtime/measuring.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <map>

#include "amd/compile.h"
#include "ir/printer.h"
#include "nvidia/compile.h"
#include "opt/optimize.h"
#include "support/error.h"

namespace tilework::runtime {
namespace {

std::unique_ptr<Workbench> workbenchFor(const Backend& backend, const Launch& launch) {
  std::unique_ptr<Workbench> workbench = backend.workbench(launch.stream);
  if (!workbench) userError("capturing", "a launch cannot be measured while its stream is captured into a CUDA graph");
  return workbench;
}

/// The arguments' memory, fetched a piece at a time.
class Pages {
 public:
  Pages(const Backend& backend, const Launch& launch) : backend_(backend), launch_(launch) {}

  uint64_t read(uint64_t address, int bytes) {
    const auto holds = [&](const Argument& argument) {
      return address >= argument.begin && address + bytes <= argument.end;
    };
    const Argument* owner = std::find_if(launch_.arguments.begin(), launch_.arguments.end(), holds);
    if (owner == launch_.arguments.end()) return 0;
    const uint64_t begin = std::max(address / kPageBytes * kPageBytes, owner->begin);
    std::string& page = pages_[begin];
    if (page.empty()) {
      if (!workbench_) workbench_ = workbenchFor(backend_, launch_);
      page.resize(std::min(kPageBytes + sizeof(uint64_t), owner->end - begin));
      workbench_->copy(reinterpret_cast<uint64_t>(page.data()), begin, page.size());
    }
    uint64_t bits = 0;
    if (address - begin + bytes <= page.size()) std::memcpy(&bits, &page[address - begin], bytes);
    return bits;
  }

 private:
  static constexpr uint64_t kPageBytes = 16 << 10;

  const Backend& backend_;
  const Launch& launch_;
  std::unique_ptr<Workbench> workbench_;
  std::map<uint64_t, std::string> pages_;
};

}  // namespace

Explanation explain(const Kernel& kernel, const Variant& variant) {
  CompileJob job = kernel.jobFor(variant);
  Explanation explanation;
  const auto keep = [&](std::string_view stage, const ir::Function& fn) {
    // A schedule that does not fit is made again.
    std::erase_if(explanation.stages, [&](const auto& known) { return known.first == stage; });
    explanation.stages.emplace_back(stage, ir::print(fn, {.locations = true}));
  };
  keep("tile", job.function);
  if (const std::string architecture = kernel.backend().architecture(); amd::isAmd(architecture)) {
    amd::compile(std::move(job.function), amd::architectureNamed(architecture), job.options, keep, &explanation.facts);
  } else if (!architecture.empty()) {
    nvidia::compile(std::move(job.function), architecture, job.options, keep, &explanation.facts);
  } else {
    opt::optimize(job.function);
    keep("optimised", job.function);
    explanation.facts = gpu::describeAccesses(job.function);
  }
  return explanation;
}

measure::Work countWork(const measure::WorkCounter& counter, const Backend& backend, const Launch& launch) {
  std::vector<uint64_t> bits;
  for (const Argument& argument : launch.arguments) bits.push_back(argument.bits);
  Pages pages(backend, launch);
  return counter.count(launch.grid, bits, [&](uint64_t address, int bytes) { return pages.read(address, bytes); });
}

Trace trace(const Kernel& kernel, Launch launch, int blocks, int marks) {
  if (kernel.backend().architecture().empty()) userError("unknown-target", "only code for a GPU can be traced");
  const int64_t trackBytes = sizeof(gpu::TrackHeader) + int64_t{marks} * sizeof(gpu::TraceMark);
  if (blocks < 1 || marks < 2 || trackBytes * gpu::kTracksPerBlock > INT_MAX / blocks) {
    userError("bad-option", "a trace of {} blocks with {} marks for each warp group is empty, or over 2 GB", blocks,
              marks);
  }
  std::string bytes(trackBytes * gpu::kTracksPerBlock * blocks, 0);
  const auto onHost = reinterpret_cast<uint64_t>(bytes.data());
  const std::unique_ptr<Workbench> workbench = workbenchFor(kernel.backend(), launch);
  const uint64_t buffer = workbench->allocate(bytes.size());
  if (buffer == 0) fail(ErrorKind::Limit, "device-limit", "there is no memory for a trace of {} bytes", bytes.size());
  workbench->copy(buffer, onHost, bytes.size());
  launch.arguments.push_back({buffer, buffer, buffer + bytes.size(), Extent::Storage});
  launch.arguments.push_back({.bits = static_cast<uint64_t>(trackBytes)});
  launch.arguments.push_back({.bits = static_cast<uint64_t>(blocks)});
  const std::shared_ptr<Kernel> traced = kernel.traced();
  Trace result{.facts = explain(*traced, traced->launch(launch)).facts};
  workbench->copy(onHost, buffer, bytes.size());
  const auto isMark = [](const gpu::Fact& fact) { return fact.kind == gpu::kMarkFact; };
  const std::vector numbered(std::ranges::find_if(result.facts, isMark), result.facts.end());
  std::erase_if(result.facts, isMark);

  for (int number = 0; number < blocks * gpu::kTracksPerBlock; ++number) {
    Track track{number / gpu::kTracksPerBlock, number % gpu::kTracksPerBlock};
    const char* first = bytes.data() + number * trackBytes;
    std::memcpy(&track.header, first, sizeof track.header);
    if (track.header.first.note == 0) continue;
    const int64_t used =
        std::clamp<int64_t>(track.header.last.note, sizeof track.header, trackBytes) - sizeof track.header;
    track.marks.resize(used / sizeof(gpu::TraceMark));
    std::copy_n(first + sizeof track.header, used, reinterpret_cast<char*>(track.marks.data()));
    if (!numbered.empty()) {
      for (gpu::TraceMark& mark : track.marks) mark.site = numbered.at(mark.site).site;
    }
    result.tracks.push_back(std::move(track));
  }
  return result;
}

}  // namespace tilework::runtime
