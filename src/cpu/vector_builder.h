// Builds the vector IR of llvm/module.h. It takes any elementwise op, and expands those that LLVM or the instruction
// set lacks, or gives another meaning.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cpu/isa.h"
#include "ir/expression.h"
#include "llvm/legalizer.h"
#include "llvm/module.h"
#include "opt/simplifier.h"

namespace tilework::cpu {

/// A single lane is a scalar.
inline ir::Shape shapeOfLanes(int lanes) { return lanes > 1 ? ir::Shape{lanes} : ir::Shape{}; }

/// As many as the widest compare-and-exchange holds.
inline constexpr int kFloatsExchanged = 4;

enum class Cache : uint8_t { First, Second };

class VectorBuilder : public opt::Simplifier {
 public:
  /// Fills a function from its arguments, and gives what it returns, if anything.
  using Body = std::function<ir::Values(VectorBuilder&, const ir::Values&)>;

  static void define(llvm::Module& module, const Isa& isa, const std::string& name,
                     const std::vector<ir::Type>& parameters, bool exported, const Body& body);

  const Isa& isa;

  ir::Expression operator()(ir::Value value) { return {*this, value}; }

  /// Calls a function of the module, which `body` defines on first use: equal names must mean equal code.
  ir::Values call(const std::string& name, const ir::Values& arguments, const std::vector<ir::Type>& results,
                  const Body& body);
  bool canCall(const std::string& name) const { return module_.defines(name); }
  ir::Values instruction(ir::Opcode code, std::string text, ir::Values operands,
                         const std::vector<ir::Type>& results = {});

  /// Contiguous through a scalar pointer, else a gather or scatter. With no mask, all lanes are accessed.
  ir::Value load(const ir::Type& type, ir::Value pointer, ir::Value mask = {}, ir::Value other = {},
                 bool isVolatile = false);
  void store(ir::Value pointer, ir::Value value, ir::Value mask = {});
  /// The address and the size of the vector are multiples of kStreamedStoreBytes.
  void storePastCache(ir::Value pointer, ir::Value value);
  /// An `atomic` or `atomic_cas` like `op`, on scalars.
  ir::Value atomic(const ir::Op& op, const ir::Values& operands);
  /// An `atomic` like `op` that adds kFloatsExchanged f32 to neighbours, at once if they are aligned.
  ir::Value addFloatsAtomically(const ir::Op& op, ir::Value pointer, ir::Value addends);
  void prefetch(ir::Value pointer, Cache level);
  /// Returns `status` from the function unless the scalar condition holds.
  void require(ir::Value condition, int status) { create(ir::Opcode::Assert, {condition}, {}, {status}); }
  ir::Value offset(ir::Value pointer, int64_t bytes) { return addPtr(pointer, i64(bytes), 1); }

  /// Lane i of the result is lane source(i) of `a` followed by `b`.
  ir::Value shuffle(ir::Value a, ir::Value b, int lanes, const std::function<int(int)>& source);
  ir::Value lane(ir::Value vector, int index) {
    return shuffle(vector, vector, 1, [&](int) { return index; });
  }
  /// A vector of the scalars that `make` gives for each lane.
  ir::Value fromLanes(const ir::Type& type, const std::function<ir::Value(int)>& make);
  ir::Value reversed(ir::Value vector);

  using Trip = std::function<ir::Values(ir::Value, const ir::Values&)>;
  /// A loop whose index counts from 0 in the type of `count`.
  ir::Values repeat(ir::Value count, const ir::Values& initial, const Trip& trip);
  void times(ir::Value count, const std::function<void(ir::Value)>& trip);
  using Step = std::function<ir::Values(const ir::Values&)>;
  ir::Values whileLoop(const ir::Values& initial, const Step& test, const Step& trip);

 protected:
  ir::Value simplify(ir::Opcode code, const ir::Type& type, const ir::Values& operands,
                     const ir::Attributes& attrs) override;

 private:
  VectorBuilder(ir::Function& function, llvm::Module& module, const Isa& chosen)
      : Simplifier(function),
        isa(chosen),
        module_(module),
        legalizer_(*this, {chosen.hasFma(), chosen.convertsF16()}) {}

  ir::Values access(ir::Opcode code, const ir::Values& operands, const ir::Attributes& attrs);
  ir::Value addByExchanging(const ir::Op& op, ir::Value pointer, ir::Value addend);

  llvm::Module& module_;
  llvm::Legalizer legalizer_;
};

}  // namespace tilework::cpu
