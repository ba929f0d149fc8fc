#include "analysis/scales.h"

#include <algorithm>

namespace tilework::analysis {

using namespace ir;

std::optional<ScaledTile> scaledExtreme(const Function& fn, const Op& reduce) {
  if (reduce.code != Opcode::Reduce || reduce.operands.size() != 1 || fn.element(reduce.result()) != Scalar::F32)
    return {};
  const Region& combiner = fn[reduce.regions[0]];
  const Op* combine = fn.definer(combiner.yields[0]);
  if (combine == nullptr || (combine->code != Opcode::FMax && combine->code != Opcode::FMin)) return {};
  const Op* product = fn.definer(reduce.operands[0], Opcode::FMul);
  if (product == nullptr || !std::ranges::is_permutation(combine->operands, combiner.args)) return {};
  for (const int side : {0, 1}) {
    const Op* splat = fn.definer(product->operands[side], Opcode::Splat);
    if (splat != nullptr) return ScaledTile{product->operands[1 - side], splat->operands[0]};
  }
  return {};
}

std::vector<int> scaleParameters(const Function& fn) {
  Values factors;
  walk(fn, Function::bodyId(), [&](OpId id) {
    if (fn[id].code != Opcode::Reduce) return;
    // A mask in between may later be found to hold everywhere.
    Op reduce = fn[id];
    while (const Op* masking = fn.definer(reduce.operands[0], Opcode::Select))
      reduce.operands[0] = masking->operands[1];
    if (const auto scaled = scaledExtreme(fn, reduce)) factors.push_back(scaled->scale);
  });
  std::vector<int> parameters;
  Table<Value, bool> seen;
  for (size_t next = 0; next < factors.size(); ++next) {
    const Value factor = factors[next];
    if (seen[factor]) continue;
    seen[factor] = true;
    if (const auto parameter = fn.parameterIndex(factor)) parameters.push_back(*parameter);
    if (const Op* product = fn.definer(factor, Opcode::FMul))
      std::ranges::copy(product->operands, std::back_inserter(factors));
  }
  return parameters;
}

}  // namespace tilework::analysis
