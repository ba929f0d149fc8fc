#include "measuring.h"

#include <cpuid.h>
#include <immintrin.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace tilework::python {
namespace {

nb::dict located(const SourceSpan& span) {
  nb::dict fields;
  fields["file"] = span ? nb::steal(PyUnicode_DecodeFSDefault(span.source->path.c_str())) : nb::none();
  fields["line"] = span ? nb::cast(span.line) : nb::none();
  return fields;
}

nb::list toPython(const std::vector<gpu::Fact>& facts) {
  nb::list all;
  for (const gpu::Fact& fact : facts) {
    nb::dict fields = located(fact.span);
    fields["kind"] = fact.kind;
    fields["site"] = fact.site;
    for (const auto& [name, value] : fact.fields) fields[name.c_str()] = value;
    all.append(fields);
  }
  return all;
}

template <typename Action>
auto withoutGil(Action action) {
  const nb::gil_scoped_release released;
  return action();
}

class Launch {
 public:
  Launch(Prepared prepared, const runtime::Variant& variant) : prepared_(std::move(prepared)), variant_(&variant) {}

  nb::object compiled() const { return prepared_.instance->compiledKernel(*variant_); }
  runtime::Grid grid() const { return prepared_.launch.grid; }

  void start() {
    const nb::gil_scoped_release released;
    variant_ = &kernel().launch(prepared_.launch);
    prepared_.streams.follow(prepared_.launch.stream);
  }

  /// Equal for launches of one variant that differ only in where their arrays are, or in their floats.
  nb::bytes shape() const {
    std::vector<int64_t> words(prepared_.launch.grid.begin(), prepared_.launch.grid.end());
    for (size_t i = 0; i < prepared_.launch.arguments.size(); ++i) {
      if (typeOf(i) != ir::Scalar::Ptr && !ir::isFloat(typeOf(i))) words.push_back(prepared_.launch.arguments[i].bits);
    }
    return nb::bytes(words.data(), words.size() * sizeof(int64_t));
  }

  nb::list pointers() const {
    nb::list all;
    for (size_t i = 0; i < prepared_.launch.arguments.size(); ++i) {
      const runtime::Argument& argument = prepared_.launch.arguments[i];
      if (typeOf(i) != ir::Scalar::Ptr) continue;
      all.append(nb::make_tuple(kernel().function().parameters[i].name, argument.bits, argument.begin, argument.end));
    }
    return all;
  }

  measure::WorkCounter counter() const { return measure::WorkCounter(kernel().specialized(variant_->facts)); }

  nb::tuple count(const measure::WorkCounter& counter) const {
    const measure::Work work = withoutGil([&] { return countWork(counter, kernel().backend(), prepared_.launch); });
    nb::list counts;
    for (const measure::Count& count : work.counts) {
      nb::dict fields = located(count.span);
      fields["operations"] = count.operations;
      fields["product"] = !count.isProduct ? "" : count.isTf32 ? "tf32" : toString(ir::Type(count.element));
      fields["read"] = count.bytesRead;
      fields["written"] = count.bytesWritten;
      fields["begin"] = count.begin;
      fields["end"] = count.end;
      counts.append(fields);
    }
    return nb::make_tuple(counts, work.isComplete, work.isSampled);
  }

  nb::tuple trace(int blocks, int marks) {
    const runtime::Trace trace = withoutGil([&] {
      runtime::Trace made = runtime::trace(kernel(), prepared_.launch, blocks, marks);
      prepared_.streams.follow(prepared_.launch.stream);
      return made;
    });
    nb::list tracks;
    for (const auto& [block, index, header, written] : trace.tracks) {
      const auto& [first, last] = header;
      nb::dict fields;
      fields["block"] = block;
      fields["group"] = index + 1 < gpu::kTracksPerBlock ? nb::cast(index) : nb::none();
      fields["multiprocessor"] = first.note - 1;
      fields["nanoseconds"] = std::pair(first.nanoseconds, last.nanoseconds);
      fields["cycles"] = std::pair(first.cycles, last.cycles);
      fields["marks"] = nb::bytes(written.data(), written.size() * sizeof(gpu::TraceMark));
      fields["dropped"] = (last.note - sizeof header) / sizeof(gpu::TraceMark) - written.size();
      tracks.append(fields);
    }
    return nb::make_tuple(tracks, toPython(trace.facts));
  }

 private:
  runtime::Kernel& kernel() const { return *prepared_.instance->kernel; }
  ir::Scalar typeOf(size_t index) const { return kernel().function().element(kernel().function().body().args[index]); }

  Prepared prepared_;
  const runtime::Variant* variant_;
};

constexpr uint64_t kLineBytes = 64;

__attribute__((target("clflushopt"))) void evictQuickly(uint64_t begin, uint64_t end) {
  for (uint64_t line = begin; line < end; line += kLineBytes) _mm_clflushopt(reinterpret_cast<void*>(line));
}

/// Takes the host's memory from `begin` to `end` out of all caches.
void evict(uint64_t begin, uint64_t end) {
  std::array<unsigned, 4> words{};
  begin -= begin % kLineBytes;
  if (__get_cpuid_count(7, 0, &words[0], &words[1], &words[2], &words[3]) != 0 && (words[1] & bit_CLFLUSHOPT) != 0) {
    evictQuickly(begin, end);
  } else {
    for (uint64_t line = begin; line < end; line += kLineBytes) _mm_clflush(reinterpret_cast<void*>(line));
  }
  _mm_mfence();
}

}  // namespace

nb::object launchFor(Prepared prepared, const runtime::Variant& variant) {
  return nb::cast(Launch(std::move(prepared), variant));
}

nb::dict toPython(const runtime::Explanation& explanation) {
  nb::dict fields;
  fields["facts"] = toPython(explanation.facts);
  fields["stages"] = explanation.stages;
  return fields;
}

void bindMeasuring(nb::module_& module) {
  nb::class_<measure::WorkCounter>(module, "WorkCounter").def("reads_memory", &measure::WorkCounter::readsMemory);
  nb::class_<Launch>(module, "Launch")
      .def_prop_ro("compiled", &Launch::compiled)
      .def_prop_ro("grid", &Launch::grid)
      .def("start", &Launch::start)
      .def("shape", &Launch::shape)
      .def("pointers", &Launch::pointers)
      .def("counter", &Launch::counter)
      .def("count", &Launch::count)
      .def("trace", &Launch::trace);
  module.def("evict", evict);
}

}  // namespace tilework::python
