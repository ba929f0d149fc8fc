#include "cpu/lanes.h"

#include "cpu/shapes.h"
#include "ir/scalar.h"

namespace tilework::cpu {

using namespace ir;

std::optional<uint64_t> identityOf(const Function& fn, const Op& op) {
  const Op* combiner = soleCombiner(fn, op);
  if (combiner == nullptr) return std::nullopt;
  const Scalar type = fn.element(op.result());
  const uint64_t signBit = uint64_t{1} << (bitsOf(type) - 1);
  switch (combiner->code) {
    case Opcode::Add:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::MaxU: return 0;
    case Opcode::And:
    case Opcode::MinU: return ~uint64_t{0};
    case Opcode::Mul: return 1;
    case Opcode::FMul: return encodeFloat(type, 1);
    case Opcode::FAdd:
    case Opcode::MaxS: return signBit;
    case Opcode::MinS: return signBit - 1;
    default: return std::nullopt;
  }
}

/// In each round, the upper half of every block takes in the last lane of the lower half.
Values scanLanes(Frame& frame, const Op& op, Values values) {
  const int lanes = static_cast<int>(frame.b.fn.type(values[0]).size());
  for (int half = 1; half < lanes; half *= 2) {
    Values earlier;
    for (const Value value : values) {
      earlier.push_back(
          frame.b.shuffle(value, value, lanes, [&](int lane) { return (lane & -(2 * half)) + half - 1; }));
    }
    const Values combined = frame.combine(op, earlier, values);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = frame.b.shuffle(values[i], combined[i], lanes,
                                  [&](int lane) { return (lane & half) != 0 ? lanes + lane : lane; });
    }
  }
  return values;
}

Values reduceLanes(Frame& frame, const Op& op, Values values) {
  const int lanes = static_cast<int>(frame.b.fn.type(values[0]).size());
  for (int half = lanes / 2; half > 0; half /= 2) {
    Values upper;
    for (Value& value : values) {
      upper.push_back(frame.b.shuffle(value, value, half, [&](int lane) { return half + lane; }));
      value = frame.b.shuffle(value, value, half, [](int lane) { return lane; });
    }
    values = frame.combine(op, values, upper);
  }
  return values;
}

}  // namespace tilework::cpu
