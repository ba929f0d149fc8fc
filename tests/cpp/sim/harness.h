// Runs hand-written fragments of PTX.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "sim/simulator.h"
#include "support/error.h"

namespace tilework::sim {

/// Wraps `body` in a kernel that has these at hand:
///   %data   the address of `data`      %t  the thread's index   %mine  the address of data[%t]
///   %smem   shared memory's address    %w  the warp's index     %slot  that of word %t in shared memory
///   %map    a tensor map's address     %first  true in thread 0
/// and the registers %r0-%r31, %d0-%d7, %h0-%h7 and %p0-%p7.
struct Fragment {
  std::string body;
  int threads = 32;
  uint32_t blocks = 1;
  std::string directives;
  std::vector<uint32_t> data = std::vector<uint32_t>(1024);
  EncodedTensorMap map{};
  int sharedBytes = 16384;

  std::string text() const {
    return ".version 8.7\n.target sm_90a\n.address_size 64\n.extern .shared .align 1024 .b8 smem[];\n"
           ".visible .entry test(.param .u64 data, .param .align 64 .b8 map[128]) " +
           directives + R"({
      .reg .b32 %r<32>, %t, %w, %smem, %slot; .reg .b64 %d<8>, %data, %mine, %map; .reg .b16 %h<8>;
      .reg .pred %p<8>, %first;
      ld.param.u64 %data, [data]; mov.u64 %map, map; cvta.param.u64 %map, %map;
      mov.u32 %t, %tid.x; shr.u32 %w, %t, 5; setp.eq.u32 %first, %t, 0; mov.u32 %smem, smem;
      mad.lo.u32 %slot, %t, 4, %smem; mad.wide.u32 %mine, %t, 4, %data;
    )" + body +
           "\nret;\n}\n";
  }

  void run() {
    void* pointer = data.data();
    const std::array<void*, 2> parameters{&pointer, &map};
    const std::vector<MemoryRange> memory{{"data", pointer, data.size() * sizeof(uint32_t)}};
    Module(text()).launch("test", {{blocks, 1, 1}, threads, sharedBytes, parameters.data(), memory});
  }

  /// The code of the fault, or "" if there is none.
  std::string fault() {
    try {
      run();
    } catch (const Error& error) {
      report = error.what();
      return error.code();
    }
    return "";
  }

  std::string report;
};

/// The body is right as it stands, and has the fault once `part` is replaced.
inline void expectNeeded(Fragment fragment, const std::string& part, const std::string& code,
                         const std::string& replacement = "") {
  SCOPED_TRACE(part);
  Fragment damaged = fragment;
  EXPECT_EQ(fragment.fault(), "") << fragment.report;
  const size_t at = damaged.body.find(part);
  ASSERT_NE(at, std::string::npos);
  damaged.body.replace(at, part.size(), replacement);
  EXPECT_EQ(damaged.fault(), code) << damaged.report;
}

inline void expectFault(Fragment fragment, const std::string& code, const std::string& text = "") {
  EXPECT_EQ(fragment.fault(), code) << fragment.body << "\n" << fragment.report;
  EXPECT_NE(fragment.report.find(text), std::string::npos) << fragment.report;
}

/// A loop that waits for a phase of the mbarrier at `address`.
inline std::string waitFor(const std::string& address, const std::string& parity) {
  return "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [" + address + "], " + parity +
         "; @!done bra again; }";
}

}  // namespace tilework::sim
