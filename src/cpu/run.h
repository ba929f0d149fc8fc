// Computes tiles along a *run*: a stretch of elements in which only the innermost index of the consumer changes.
//
// First, before the loop over the run, `at` follows a tile back through its operands to loads and scratch. Shape ops
// only change the index on the way. Whatever is the same all along the run is computed there and then, and integers and
// pointers that grow by a constant step are known as such, so a load through them is contiguous. Then, inside the loop,
// `vector` emits the rest.
//
// An *interior* run also assumes what makes it fast, and shortens itself to where that is true. For
// `load(p + i % n, mask=i < m)` it is an unmasked contiguous load that ends before `i` reaches `m` or a multiple of
// `n`. An edge run assumes nothing.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <vector>

#include "cpu/frame.h"

namespace tilework::cpu {

/// The elements of a tile along a run.
struct Node {
  ir::Opcode code =
      ir::Opcode::Iota;  ///< An elementwise op or a load. Iota for a node that is only `first` and `step`.
  ir::Scalar type = ir::Scalar::I64;
  std::vector<const Node*> operands;
  ir::Attributes attrs;
  ir::Value first;  ///< If there is one, element i is first + i step.
  int64_t step = 0;
  /// That formula widens narrower arithmetic without wrapping it, which is only right for addresses and masks.
  bool ignoresWrapping = false;
  /// For a node that changes only every `period` elements: element i is element i / period of this one.
  const Node* coarse = nullptr;
  int period = 1;

  bool isUniform() const { return first && step == 0; }
};

/// One i64 node for each axis.
using Index = std::vector<const Node*>;

class Run {
 public:
  /// An interior run starts from the i64 `length`, and an edge has none.
  Run(Frame& frame, int lanes, ir::Value length = {})
      : frame_(frame), b_(frame.b), lanes_(lanes), length_(length), hopeless_(b_.boolean(false)) {}

  const Node* linear(ir::Value first, int64_t step = 0);
  const Node* apply(ir::Opcode code, ir::Scalar type, std::vector<const Node*> operands, ir::Attributes attrs = {});
  const Node* at(ir::Value value, const Index& index);
  /// The pointer to an element in scratch, and what it holds.
  const Node* place(const Buffer& buffer, const Index& index);
  const Node* read(const Buffer& buffer, const Index& index);
  /// The part of an access's mask that is left to check; null for none.
  const Node* assume(const Node* mask);

  /// For how many elements the assumptions hold.
  ir::Value length() const { return length_; }
  /// Whether an assumption fails from the first element to the end of the row.
  ir::Value isHopeless() const { return hopeless_; }
  bool assumesAnything() const { return assumesAnything_; }

  /// Roughly how many instructions a vector takes.
  int weight() const;

  /// Says at which i64 offset from the run's start the next vectors are.
  void enter(ir::Value offset) {
    offset_ = offset;
    vectors_.clear();
  }
  ir::Value vector(const Node* node);
  /// For an atomic op. A vector must be an addition of kFloatsExchanged f32.
  ir::Value update(const ir::Op& op, const Node* pointer, const Node* mask, const ir::Values& data);
  /// `op` is the kernel's store, or null for one to scratch.
  void store(const Node* pointer, ir::Value value, const Node* mask, const ir::Op* op);

 private:
  const Node* keep(Node node) { return &nodes_.emplace_back(std::move(node)); }
  const Node* constant(int64_t value) { return linear(b_.i64(value)); }
  const Node* withConstant(ir::Opcode code, const Node* index, int64_t value);
  const Node* compute(const ir::Op& op, ir::Value result, const Index& index);
  Index reshaped(const Index& index, const ir::Shape& from, const ir::Shape& to);
  const Node* load(ir::Scalar type, const Node* pointer, const Node* mask, const Node* other, bool isVolatile);
  std::optional<int64_t> stepOf(const Node& node) const;
  const Node* assumeNoWrap(const Node& node);
  void noteRepetition(Node& node);
  bool assumeOrder(const Node& comparison);
  /// Ends the run after the element at the unsigned offset `last`, or at once unless `holds`.
  void shorten(ir::Value holds, ir::Value last = {});
  void giveUpUnless(ir::Value holds) { hopeless_ = (b_(holds) ^ 1) | hopeless_; }

  ir::Value emit(const Node& node);
  ir::Value emitLoad(const Node& node);
  /// Loads elements that are a few apart, or repeated, as contiguous ones and shuffles them. None for other pointers.
  ir::Value loadNearlyContiguous(const Node& pointer, ir::Scalar element);
  /// The lowest address of the vector, if its elements are neighbours in either direction.
  ir::Value contiguous(const Node& pointer, ir::Scalar element);

  Frame& frame_;
  VectorBuilder& b_;
  int lanes_;
  ir::Value length_;
  ir::Value hopeless_;
  ir::Value offset_;
  bool assumesAnything_ = false;
  std::deque<Node> nodes_;
  std::map<std::pair<ir::Value, int64_t>, const Node*> linears_;
  std::map<std::pair<ir::Value, Index>, const Node*> resolved_;
  std::set<const Node*> assumedTrue_;
  std::map<const Node*, ir::Value> vectors_;
};

}  // namespace tilework::cpu
