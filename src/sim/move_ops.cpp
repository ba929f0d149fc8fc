// mov, selp and cvta.
#include "sim/context.h"
#include "sim/decoder.h"

namespace tilework::sim {
namespace {

Step runCopy(Context& context) {
  Register& result = context.result(0);
  const Register& input = context.input(0);
  if (context.active == kAllLanes) {
    result = input;
  } else {
    for (const int lane : context.lanes()) result[lane] = input[lane];
  }
  return Step::Done;
}

Step runPack(Context& context) {
  const size_t count = context.instruction.inputs.size();
  const int bits = context.instruction.type.bits / static_cast<int>(count);
  for (const int lane : context.lanes()) {
    uint64_t packed = 0;
    for (size_t part = 0; part < count; ++part) packed |= lowBits(context.input(part)[lane], bits) << part * bits;
    context.result(0)[lane] = packed;
  }
  return Step::Done;
}

Step runUnpack(Context& context) {
  const size_t count = context.instruction.results.size();
  const int bits = context.instruction.type.bits / static_cast<int>(count);
  for (const int lane : context.lanes()) {
    const uint64_t packed = context.input(0)[lane];
    for (size_t part = 0; part < count; ++part) context.result(part)[lane] = lowBits(packed >> part * bits, bits);
  }
  return Step::Done;
}

/// Every clock counts the grid's instructions.
Step runClock(Context& context) {
  for (const int lane : context.lanes()) context.result(0)[lane] = context.block.grid.steps;
  return Step::Done;
}

Step runHighClock(Context& context) {
  for (const int lane : context.lanes()) context.result(0)[lane] = uint64_t{context.block.grid.steps} >> 32;
  return Step::Done;
}

void decodeMov(Decoder& decoder) {
  Instruction& out = decoder.out();
  decoder.expectOperands(2);
  out.type = decoder.takeType();
  const size_t results = decoder.addResults(0);
  const std::string_view name = decoder.operand(1).name;
  if (name == "%clock" || name == "%clock_hi" || name == "%clock64" || name == "%globaltimer") {
    out.run = name == "%clock_hi" ? runHighClock : runClock;
    return;
  }
  const size_t inputs = decoder.addInputs(1, out.type);
  const size_t parts = results * inputs;
  if ((results > 1 && inputs > 1) || (parts > 1 && out.type.bits / parts < 8)) decoder.unsupported("this packing");
  if (parts == 1) {
    out.run = runCopy;
  } else {
    out.run = results > 1 ? runUnpack : runPack;
  }
}

void decodeCvta(Decoder& decoder) {
  Instruction& out = decoder.out();
  const bool fromGeneric = decoder.take("to");
  out.immediate = static_cast<uint32_t>(decoder.takeSpace());
  decoder.addScalarOperands({decoder.takeType()});
  out.run = runBitsFunction;
  if (fromGeneric) {
    out.bitsFunction = [](const Instruction& in, uint64_t a, uint64_t, uint64_t) {
      return a - windowOf(static_cast<Space>(in.immediate));
    };
  } else {
    out.bitsFunction = [](const Instruction& in, uint64_t a, uint64_t, uint64_t) {
      return a + windowOf(static_cast<Space>(in.immediate));
    };
  }
}

}  // namespace

Step runBitsFunction(Context& context) {
  const Instruction& instruction = context.instruction;
  const size_t last = instruction.inputs.size() - 1;
  const Register& a = context.input(0);
  const Register& b = context.input(std::min<size_t>(1, last));
  const Register& c = context.input(last);
  Register& result = context.result(0);
  const HostRounding rounding(instruction.rounding);
  for (const int lane : context.lanes()) {
    result[lane] = instruction.bitsFunction(instruction, a[lane], b[lane], c[lane]);
  }
  return Step::Done;
}

bool decodeMove(Decoder& decoder) {
  if (decoder.opcode() == "mov") {
    decodeMov(decoder);
  } else if (decoder.opcode() == "cvta") {
    decodeCvta(decoder);
  } else if (decoder.opcode() == "selp") {
    const Type type = decoder.takeType();
    decoder.addScalarOperands({type, type, kPredicate});
    decoder.out().run = runBitsFunction;
    decoder.out().bitsFunction = [](const Instruction&, uint64_t a, uint64_t b, uint64_t c) {
      return (c & 1) != 0 ? a : b;
    };
  } else {
    return false;
  }
  return true;
}

}  // namespace tilework::sim
