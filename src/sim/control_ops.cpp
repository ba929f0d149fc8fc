// Branches, exits, traps, the system's calls, and hints that change nothing.
#include <cstdio>
#include <cstring>

#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

constexpr uint32_t kPastTheEnd = UINT32_MAX;

Step runBranch(Context& context) {
  context.branching = context.active;
  return Step::Done;
}

Step runUniformBranch(Context& context) {
  for (const Path& path : context.warp.paths) {
    if (path.pc == context.pc && path.lanes != context.active) {
      context.fault(context.firstLane(), "sim-divergence", "only lanes {:#010x} take a uniform branch", context.active);
    }
  }
  return runBranch(context);
}

Step runNothing(Context&) { return Step::Done; }

Step runTrap(Context& context) { context.fault(context.firstLane(), "sim-trap", "the kernel executed a trap"); }

template <typename Value>
Value read(const Context& context, Location location, int lane) {
  Value value;
  std::memcpy(&value, context.access(location, sizeof(Value), AccessKind::Load, lane), sizeof(Value));
  return value;
}

template <typename Value>
Value argument(const Context& context, size_t index, int lane) {
  return read<Value>(context, {Space::Local, context.input(index)[lane]}, lane);
}

std::string stringAt(const Context& context, uint64_t address, int lane) {
  std::string text;
  while (const char c = read<char>(context, Context::fromGeneric(address++), lane)) text += c;
  return text;
}

Step runAssertFail(Context& context) {
  const int lane = context.firstLane();
  context.fault(lane, "sim-assertion", "assertion failed: {} ({}:{})",
                stringAt(context, argument<uint64_t>(context, 0, lane), lane),
                stringAt(context, argument<uint64_t>(context, 1, lane), lane), argument<uint32_t>(context, 2, lane));
}

/// Prints one conversion, such as "%5d", and moves `arguments` past its value.
void printConversion(const Context& context, const std::string& conversion, uint64_t& arguments, int lane) {
  const auto next = [&]<typename Value>(Value) {
    arguments = (arguments + sizeof(Value) - 1) / sizeof(Value) * sizeof(Value) + sizeof(Value);
    return read<Value>(context, Context::fromGeneric(arguments - sizeof(Value)), lane);
  };
  const char letter = conversion.back();
  if (letter == '%') {
    std::putchar('%');
  } else if (letter == 's') {
    std::printf(conversion.c_str(), stringAt(context, next(uint64_t{}), lane).c_str());
  } else if (std::strchr("aAeEfFgG", letter) != nullptr) {
    std::printf(conversion.c_str(), next(double{}));
  } else if (std::strchr("cdiouxXp", letter) == nullptr) {
    context.fault(lane, "sim-malformed", "'{}' is not a conversion that printf knows", conversion);
  } else if (letter == 'p' || conversion.find('l') != std::string::npos) {
    std::printf(conversion.c_str(), next(uint64_t{}));
  } else {
    std::printf(conversion.c_str(), next(uint32_t{}));
  }
}

Step runPrintf(Context& context) {
  for (const int lane : context.lanes()) {
    const std::string pattern = stringAt(context, argument<uint64_t>(context, 0, lane), lane);
    auto arguments = argument<uint64_t>(context, 1, lane);
    for (size_t at = 0; at < pattern.size(); ++at) {
      const size_t end = pattern[at] == '%' ? pattern.find_first_not_of("0123456789.+-# hl", at + 1) : at;
      if (end == at || end == std::string::npos) {
        std::putchar(pattern[at]);
      } else {
        printConversion(context, pattern.substr(at, end - at + 1), arguments, lane);
        at = end;
      }
    }
  }
  std::fflush(stdout);
  return Step::Done;
}

/// The arguments are parameter variables, which live in local memory.
void decodeCall(Decoder& decoder) {
  decoder.take("uni");
  const size_t callee = decoder.operand(0).kind == ptx::Operand::Kind::List ? 1 : 0;
  const std::string_view name = decoder.operand(callee).name;
  if (name != "__assertfail" && name != "vprintf") decoder.unsupported(strf("calls to '{}'", name));
  const std::vector<ptx::Operand>& arguments = decoder.operand(callee + 1).elements;
  if (arguments.size() != (name == "vprintf" ? 2 : 5)) decoder.malformed("the number of arguments is wrong");
  for (const ptx::Operand& parameter : arguments) decoder.addInputs(parameter, kB64);
  decoder.out().run = name == "vprintf" ? runPrintf : runAssertFail;
}

}  // namespace

bool decodeControl(Decoder& decoder) {
  Instruction& out = decoder.out();
  const std::string_view opcode = decoder.opcode();
  if (opcode == "bra") {
    out.run = decoder.take("uni") ? runUniformBranch : runBranch;
    out.immediate = decoder.label(0);
  } else if (opcode == "ret" || opcode == "exit") {
    decoder.take("uni");
    out.run = runBranch;
    out.immediate = kPastTheEnd;
  } else if (opcode == "trap") {
    out.run = runTrap;
  } else if (opcode == "call") {
    decodeCall(decoder);
  } else if (opcode == "prefetch" || opcode == "nanosleep" || opcode == "griddepcontrol" || opcode == "createpolicy") {
    while (decoder.takeStartingWith("")) {
    }
    out.run = runNothing;
  } else {
    return false;
  }
  return true;
}

}  // namespace tilework::sim
