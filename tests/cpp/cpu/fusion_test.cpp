// Random programs of i32 tiles, where fusion, reuse of scratch and interior runs can go wrong but rounding cannot.
#include <cstdlib>
#include <numeric>
#include <random>

#include "cpu/native.h"
#include "interp/interpreter.h"
#include "ir/expression.h"
#include "ir/printer.h"

namespace tilework {
namespace {

using namespace ir;
using X = Expression;

TW_ON_EVERY_ISA(Fusion);

constexpr int kArrays = 4;
constexpr int kArrayLength = 1 << 14;

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {
    // The last two arrays are one and the same.
    for (int i = 0; i < kArrays; ++i)
      arrays_.push_back(fn.addParameter({.aliasClass = 1 + std::min(i, 2)}, Scalar::Ptr));
    for (int i = 0; i < 2; ++i) sizes_.push_back(fn.addParameter({}, Scalar::I32));
    shape_ = {choose<int>({1, 4, 6, 16, 32}), choose<int>({2, 8, 16, 20, 64})};
    live_ = {load(shape_)};
    statements(14, 0);
    for (int i = 0; i < 3; ++i) store(live_[live_.size() - 1 - below(std::min<int>(live_.size(), 5))]);
  }

  Function fn;

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }
  template <typename T>
  T choose(const std::vector<T>& all) {
    return all[below(static_cast<int>(all.size()))];
  }
  X x(Value value) { return {b_, value}; }

  X axisIndex(const Shape& shape, size_t axis) {
    Shape line(shape.size(), 1);
    line[axis] = shape[axis];
    return x(b_.reshape(b_.emit(Opcode::Iota, {Scalar::I32, {shape[axis]}}, {}), line));
  }
  X size(Value like) { return x(b_.splat(choose(sizes_), fn.shape(like))); }

  /// In any order of axes, forwards or backwards. Unless `distinct`, some axes wrap, repeat or are gathered.
  Value pointers(const Shape& shape, bool distinct) {
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(3) == 0) std::reverse(order.begin(), order.end());
    Value pointer = b_.splat(b_.addPtr(choose(arrays_), b_.i32(below(3)), 4), shape);
    int stride = below(8) == 0 ? 2 : 1;
    for (const size_t axis : order) {
      X index = axisIndex(shape, axis);
      const int form = below(distinct ? 6 : 13);
      if (form == 0) index = index.like(shape[axis] - 1) - index;
      if (form == 6) index = (index + 5).apply(Opcode::RemS, size(index));
      if (form == 7) index = (index + 5).apply(Opcode::DivS, size(index));
      if (form == 8) index = x(tile(fn.shape(index))) & 15;
      if (form == 10) index = (index + choose<int>({0, 4, 5})).apply(Opcode::DivS, choose<int>({2, 4}));
      if (form == 9) index = index.cast(Opcode::ZExt, Scalar::I64);
      pointer = b_.addPtr(pointer, b_.broadcast(index * stride, shape), 4);
      stride *= shape[axis];
    }
    return pointer;
  }

  Value mask(const Shape& shape) {
    X all = x(b_.constant({Scalar::I1, shape}, 1));
    for (int terms = below(3); terms > 0; --terms) {
      X index = shape.empty() ? x(choose(sizes_))
                              : x(b_.broadcast(axisIndex(shape, below(static_cast<int>(shape.size()))), shape));
      index = index * choose<int>({1, 1, 1, 3, -1});
      index = index - choose<int>({0, 0, 3, -40});
      const X limit = below(5) == 0 && !live_.empty() ? x(tile(shape)) : size(index);
      all = all & index.compare(static_cast<Predicate>(below(2) == 0 ? 2 : below(10)), limit);
    }
    return all;
  }

  Value load(const Shape& shape) {
    const Type type{Scalar::I32, shape};
    return b_.emit(Opcode::Load, type, {pointers(shape, live_.empty()), mask(shape), b_.constant(type, below(3))},
                   {0, 0});
  }

  void store(Value value) {
    const Shape shape = fn.shape(value);
    const Values operands{pointers(shape, true), mask(shape), value};
    if (below(8) == 0) {
      live_.push_back(b_.emit(Opcode::Atomic, fn.type(value), operands, {0, 0, 0}));
    } else {
      b_.create(Opcode::Store, operands, {}, {0});
    }
  }

  /// A live value that can be given this shape, or else a new one.
  Value tile(const Shape& shape) {
    for (int attempt = 0; attempt < 8; ++attempt) {
      const Value value = live_[live_.size() - 1 - below(std::min<int>(live_.size(), 3 + attempt))];
      const Shape from = fn.shape(value);
      if (from == shape || from.empty()) return b_.broadcast(value, shape);
      if (elementCount(from) == elementCount(shape)) return b_.reshape(value, shape);
      for (size_t axis = 0; from.size() == 1 && axis < shape.size(); ++axis) {
        if (from[0] == shape[axis]) return b_.broadcast(b_.reshape(value, fn.shape(axisIndex(shape, axis))), shape);
      }
    }
    return b_.emit(Opcode::Load, {Scalar::I32, shape},
                   {pointers(shape, true), b_.constant({Scalar::I1, shape}, 1), b_.constant({Scalar::I32, shape}, 0)},
                   {0, 0});
  }

  void combine(Value value) {
    const bool scans = below(2) == 0;
    const int axis = below(fn.type(value).rank());
    Values operands{value};
    if (below(3) == 0) operands.push_back(tile(fn.shape(value)));
    const Opcode simple = choose<Opcode>({Opcode::Add, Opcode::MaxS, Opcode::Xor});
    const RegionId region = b_.makeRegion(std::vector<Type>(2 * operands.size(), Scalar::I32), [&](const Values& in) {
      if (operands.size() == 1) return Values{b_.apply(simple, in)};
      // Composing linear maps does not commute, which a scan has to respect.
      if (scans) return Values{x(in[0]) * in[2], x(in[1]) * in[2] + in[3]};
      const X larger = x(in[0]) > x(in[2]);
      return Values{b_.ifElse(
                        larger, [&] { return Values{in[0]}; }, [&] { return Values{in[2]}; })[0],
                    x(in[1]) + in[3]};
    });
    Type type = fn.type(value);
    if (!scans) type.shape.erase(type.shape.begin() + axis);
    Op& op = fn[b_.create(scans ? Opcode::Scan : Opcode::Reduce, operands, std::vector(operands.size(), type),
                          scans ? Attributes{axis, below(2)} : Attributes{axis})];
    op.regions = {region};
    live_.insert(live_.end(), op.results.begin(), op.results.end());
  }

  Values nested(const Values& given, const Values& like, int depth) {
    const Values outer = live_;
    live_.insert(live_.end(), given.begin(), given.end());
    statements(4, depth + 1);
    Values yields;
    for (const Value value : like) yields.push_back(tile(fn.shape(value)));
    live_ = outer;
    return yields;
  }

  void control(int depth) {
    const Values carried{tile(shape_), choose(live_), tile(shape_)};
    const auto body = [&] { return nested({}, carried, depth); };
    const auto trip = [&](Value, const Values& now) { return nested(now, carried, depth); };
    const Value count = x(choose(sizes_)) & 3;
    const Values results =
        below(3) == 0 ? b_.ifElse(x(count) > 1, body, body) : b_.forLoop(b_.i32(0), count, b_.i32(1), carried, trip);
    live_.insert(live_.end(), results.begin(), results.end());
  }

  Value rearranged(Value value) {
    const Shape shape = fn.shape(value);
    if (shape.size() == 2 && below(3) != 0)
      return b_.emit(Opcode::Transpose, {Scalar::I32, {shape[1], shape[0]}}, {value}, {1, 0});
    const int half = static_cast<int>(elementCount(shape) / 2);
    if (elementCount(shape) % 2 != 0 || half == 0) return value;
    const Type type{Scalar::I32, {half}};
    const Values parts = fn[b_.create(Opcode::Split, {b_.reshape(value, {half, 2})}, {type, type})].results;
    return b_.reshape(b_.emit(Opcode::Join, {Scalar::I32, {half, 2}}, {x(parts[1]) + 1, parts[0]}), shape);
  }

  Value product() {
    const int depth = choose<int>({shape_[0], shape_[1], 3});
    const auto bytes = [&](const Shape& shape) { return b_.cast(Opcode::Trunc, tile(shape), Scalar::I8); };
    return b_.emit(Opcode::Dot, {Scalar::I32, shape_},
                   {bytes({shape_[0], depth}), bytes({depth, shape_[1]}), tile(shape_)}, {0, 0});
  }

  void statements(int count, int depth) {
    for (; count > 0; --count) {
      const Value value = below(2) == 0 ? live_.back() : choose(live_);
      const int kind = below(12);
      if (kind == 0) {
        live_.push_back(load(below(3) == 0 ? Shape{choose(shape_)} : shape_));
      } else if (kind <= 2) {
        store(value);
      } else if (kind == 3 && depth < 2) {
        control(depth);
      } else if (kind <= 5 && fn.type(value).isTile()) {
        combine(value);
      } else if (kind == 6) {
        live_.push_back(rearranged(value));
      } else if (kind == 7) {
        live_.push_back(product());
      } else {
        const Opcode code = choose<Opcode>({Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Xor});
        const Value left = below(2) == 0 ? value : tile(shape_);
        live_.push_back(x(left).apply(code, tile(fn.shape(left))));
      }
    }
  }

  std::mt19937 random_;
  Builder b_{fn};
  Shape shape_;
  Values arrays_;
  Values sizes_;
  Values live_;
};

TEST_P(Fusion, AgreesWithTheInterpreter) {
  const char* const setting = std::getenv("TILEWORK_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const unsigned count = setting != nullptr ? std::stoul(setting) : 12;
  for (unsigned seed = GetParam()->level * 100'000, end = seed + count; seed < end; ++seed) {
    const Generator generator(seed);
    const cpu::Kernel kernel = testing::native(generator.fn, *GetParam());
    for (const auto& sizes : {std::array<uint64_t, 2>{19, 38}, {63, 5}, {2, 16}}) {
      std::vector<int32_t> expected(3 * kArrayLength);
      std::generate(expected.begin(), expected.end(),
                    [random = std::minstd_rand(seed)]() mutable { return static_cast<int>(random() % 99) - 30; });
      std::vector<int32_t> got = expected;
      const auto argumentsFor = [&](const std::vector<int32_t>& memory) {
        const auto array = [&](size_t i) { return testing::addressOf(memory) + i * kArrayLength * sizeof(int32_t); };
        return std::vector{array(0), array(1), array(2), array(2), sizes[0], sizes[1]};
      };
      interp::run(generator.fn, {1, 1, 1}, argumentsFor(expected));
      kernel.launch({1, 1, 1}, argumentsFor(got).data());
      ASSERT_TRUE(got == expected) << "seed " << seed << " with " << join(sizes, " and ") << '\n'
                                   << print(generator.fn);
    }
  }
}

}  // namespace
}  // namespace tilework
