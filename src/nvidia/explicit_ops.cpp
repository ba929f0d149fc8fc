#include "nvidia/explicit_ops.h"

#include <algorithm>

#include "gpu/places.h"
#include "gpu/tensor_access.h"
#include "gpu/tensor_boxes.h"
#include "nvidia/fragments.h"
#include "opt/optimize.h"
#include "opt/rewriter.h"
#include "support/tensor_map.h"

namespace tilework::nvidia {

using namespace ir;
using namespace gpu;

namespace {

constexpr int kLineBytes = 128;
constexpr int kSwizzledRows = 8;
constexpr int kLongestSide = 256;

/// The hardware permutes the vectors of each row of `swizzleBytes` by the number of the line.
Bits swizzled(Bits offset, int swizzleBytes) {
  return swizzleBytes == 0 ? offset : offset ^ (offset / kSwizzledRows & (swizzleBytes - kVectorBytes));
}

/// The swizzle that explains a layout, if the hardware has one.
std::optional<int> swizzleOf(const SharedLayout& layout) {
  for (const int bytes : {0, 32, 64, 128}) {
    const auto fits = [&](Bits offset) { return offset == swizzled(std::bit_floor(offset), bytes); };
    if (std::ranges::all_of(layout.offsets, fits)) return bytes;
  }
  return std::nullopt;
}

/// How many elements along an axis lie `step` bytes apart, before the swizzle.
int runAlong(const Place& place, int axis, Bits step) {
  int run = 1;
  for (const Bits bit : split(axisBits(place.shape, axis))) {
    if (std::bit_floor(place.layout.offsetOf(bit)) != step * run) break;
    run *= 2;
  }
  return run;
}

class ExplicitOps : public opt::Rewriter {
 public:
  explicit ExplicitOps(Schedule& schedule) : Rewriter(schedule.fn), schedule_(schedule), views_(schedule.fn) {}

 private:
  template <typename... Args>
  [[noreturn]] void refuse(const char* code, fmt::format_string<Args...> pattern, Args&&... args) const {
    throw Error(ErrorKind::User, code, strf(pattern, std::forward<Args>(args)...), fn[b.location]);
  }

  void rewrite(OpId id) override {
    const Op& op = fn[id];
    const bool initializes = op.code == Opcode::Mbarrier && op.attr<MbarrierStep>(0) == MbarrierStep::Init;
    if (!initializes && !has(op.code, kPure) && op.code != Opcode::Allocate) publishMbarriers();
    hasNewMbarriers_ |= initializes;
    switch (op.code) {
      case Opcode::Allocate: schedule_.allocations[op.attr(2)] = {op.attr(0), op.attr(1)}; return copy(id);
      case Opcode::BulkLoad:
      case Opcode::BulkStore: return planBulkCopy(op);
      case Opcode::Multiply: return planProduct(op);
      case Opcode::Dot:
        refuse("unsupported",
               "a kernel that schedules itself multiplies with warpgroup_mma, mma_v2 or dot_fma, not tl.dot");
      default: return copy(id);
    }
  }

  void finishRegion(RegionId /*old*/) override { publishMbarriers(); }

  /// The copy engine must see them initialised.
  void publishMbarriers() {
    if (std::exchange(hasNewMbarriers_, false)) b.create(Opcode::Fence, {});
  }

  /// The largest box that starts the tile and that one copy can fill.
  TensorMap mapOf(const Place& place) const {
    const int last = static_cast<int>(place.shape.size()) - 1;
    const int elementBytes = place.layout.elementBytes;
    const std::optional<int> swizzle = swizzleOf(place.layout);
    TensorMap map{
        {.elementBytes = elementBytes, .swizzleBytes = swizzle.value_or(0)}, {}, {place.shape, last, elementBytes}};
    map.box = map.tile;
    Bits bytes = elementBytes;
    for (int axis = last; axis >= 0; --axis) {
      const int longest = axis == last && swizzle > 0 ? *swizzle / elementBytes : kLongestSide;
      map.box.shape[axis] = std::min(runAlong(place, axis, bytes), longest);
      map.axes.push_back(axis);
      bytes *= map.box.shape[axis];
    }
    const int rowBytes = map.box.shape[last] * elementBytes;
    const bool isWhole = map.box.shape == place.shape;
    if (!swizzle || place.flip != 0 || rowBytes < std::max(*swizzle, kVectorBytes) ||
        bytes < static_cast<Bits>(std::max(isWhole ? 0 : kLineBytes, kSwizzledRows * *swizzle))) {
      refuse(
          "unsupported-layout",
          "TMA needs the last axis contiguous in shared memory, with rows of at least 16 bytes, or eight or more rows "
          "as wide as their swizzle; use NVMMASharedLayout.get_default_for");
    }
    return map;
  }

  LaunchFormula formulaFor(Value scalar, int factor) {
    const auto formula = formulaOf(fn, views_.affineOf(scalar).value().origin * factor);
    if (!formula)
      refuse("unsupported", "a descriptor's shape and strides must be sums and products of the kernel's arguments");
    return *formula;
  }

  void planBulkCopy(const Op& op) {
    constexpr int kFirstCoordinate = 4;
    TensorMap map = mapOf(placeOf(fn, op.operands[2]));
    const size_t rank = map.axes.size();
    Values operands = current({op.operands.begin(), op.operands.begin() + kFirstCoordinate});
    for (const int axis : map.axes) {
      const auto part = [&](size_t which) { return op.operands[kFirstCoordinate + which * rank + axis]; };
      operands.push_back(current(part(0)));
      map.recipe.dimensions.push_back(
          {formulaFor(part(1), 1), formulaFor(part(2), map.recipe.elementBytes), map.box.shape[axis]});
    }
    const std::optional<analysis::View> view = views_.viewOf(op.operands[0]);
    const std::optional<int> pointer = view ? fn.parameterIndex(view->base) : std::nullopt;
    if (!pointer) refuse("unsupported", "a descriptor's base must be one of the kernel's arguments, plus any offset");
    map.recipe.pointer = *pointer;
    operands[0] = view->base;
    if (const analysis::Polynomial& offset = view->offset.origin; !offset.isZero()) {
      if (rank + 2 > kMaxTensorMapRank)
        refuse("unsupported", "a descriptor whose base has an offset has at most 3 axes");
      addOffsetDimensions(map.recipe);
      const Value bytes = offset.emit(b, Scalar::I64, [&](Value old) { return current(old); });
      std::ranges::copy(emitOffsetCoordinates(b, bytes), std::back_inserter(operands));
    }
    std::vector<TensorMap>& maps = schedule_.tensorMaps;
    const int64_t number = std::ranges::find(maps, map) - maps.begin();
    if (number == std::ssize(maps)) maps.push_back(map);
    b.create(op.code, operands, {}, {number});
  }

  /// The tensor cores read blocks of eight rows, each as wide as the swizzle. One instruction covers `width` elements
  /// across the depth, and steps evenly from block to block.
  SharedMatrix matrixOf(const Place& place, int depthAxis, int width) const {
    const int elementBytes = place.layout.elementBytes;
    const std::optional<int> swizzle = swizzleOf(place.layout);
    const int rowBytes = std::max(swizzle.value_or(0), kVectorBytes);
    const int inner = runAlong(place, 1, elementBytes) > 1 ? 1 : 0;
    const auto blockAlong = [&](int axis) { return axis == inner ? rowBytes / elementBytes : kSwizzledRows; };
    const auto offsetAt = [&](int axis, int position) {
      const Bits bits = axisBits(place.shape, axis);
      return position < place.shape[axis] ? static_cast<int>(place.layout.offsetOf((bits & -bits) * position)) : 0;
    };
    bool fits = swizzle && runAlong(place, inner, elementBytes) >= std::min(blockAlong(inner), place.shape[inner]) &&
                runAlong(place, 1 - inner, rowBytes) >= kSwizzledRows;
    const int across = 1 - depthAxis;
    for (int blocks = 2; blocks * blockAlong(across) < width; blocks *= 2)
      fits &= offsetAt(across, blocks * blockAlong(across)) == blocks * offsetAt(across, blockAlong(across));
    if (!fits) {
      refuse("unsupported-layout",
             "warpgroup_mma needs its shared operands in blocks of eight rows, as an NVMMASharedLayout with a swizzle "
             "has them");
    }
    if (inner != depthAxis && elementBytes != 2)
      refuse("unsupported-layout",
             "warpgroup_mma needs K contiguous in shared memory, unless the elements have 16 bits");
    SharedMatrix matrix{place.layout, inner, *swizzle, offsetAt(inner, blockAlong(inner)),
                        offsetAt(1 - inner, kSwizzledRows)};
    if (*swizzle == 0 && inner != depthAxis) std::swap(matrix.leadingBytes, matrix.strideBytes);
    return matrix;
  }

  void planProduct(const Op& op) {
    const Shape& shape = fn.shape(op.result());
    const auto typeOf = [&](int side) {
      if (fn.type(op.operands[side]).isTile()) return fn.type(op.operands[side]);
      const Place place = placeOf(fn, op.operands[side]);
      return Type(place.element, place.shape);
    };
    Product product{op.attr<bool>(0) ? Product::WarpGroup : Product::Warp,
                    shape[0],
                    shape[1],
                    typeOf(0).shape[1],
                    {typeOf(0).element},
                    {typeOf(1).element}};
    layOutProduct(product, layoutOfThreads(shape, std::span(op.attrs).subspan(1), schedule_.chip.lanes).warps);
    if (!fn.type(op.operands[0]).isTile()) product.a.place = matrixOf(placeOf(fn, op.operands[0]), 1, kGroupRows);
    if (!fn.type(op.operands[1]).isTile())
      product.b.place = matrixOf(placeOf(fn, op.operands[1]), 0, product.instructionColumns);
    schedule_.products.push_back(product);
    bind(op.result(),
         b.emit(Opcode::Mma, fn.type(op.result()), current(op.operands), {std::ssize(schedule_.products) - 1}));
  }

  Schedule& schedule_;
  analysis::Views views_;
  bool hasNewMbarriers_ = false;
};

}  // namespace

void planExplicitOps(Schedule& schedule) {
  ExplicitOps(schedule).run();
  opt::removeDeadCode(schedule.fn);
}

}  // namespace tilework::nvidia
