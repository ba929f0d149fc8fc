// Turns parsed PTX into a Kernel. The Decoder resolves names and operands; each family of instructions has a file that
// reads the modifiers and chooses a handler. A modifier that no family takes is an error, so none is ever ignored.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sim/program.h"

namespace tilework::sim {

Kernel decodeKernel(const Program& program, const ptx::Function& function);

class Decoder {
 public:
  using Words = std::initializer_list<std::string_view>;

  Decoder(const Program& program, const ptx::Function& function);
  Kernel run();

  /// The instruction being built.
  Instruction& out() { return kernel_.instructions.back(); }
  std::string_view opcode() const { return source_->opcode; }
  [[noreturn]] void unsupported(const std::string& why) const;
  [[noreturn]] void malformed(const std::string& why) const;

  /// These remove the modifiers that they find.
  bool take(std::string_view word);
  /// The position in `words` of the one that is present.
  std::optional<uint32_t> takeOneOf(Words words);
  uint32_t requireOneOf(Words words);
  std::optional<std::string_view> takeStartingWith(std::string_view prefix);
  void takeFlag(std::string_view word, uint32_t flag);
  Type takeType();
  Space takeSpace();
  bool takeRounding();
  /// The first type among the modifiers, left in place.
  std::optional<Type> peekType() const;

  size_t operandCount() const { return source_->operands.size(); }
  void expectOperands(size_t count) const;
  const ptx::Operand& operand(size_t index) const;
  uint32_t integer(size_t index) const;
  uint32_t label(size_t index) const;
  bool isPredicate(size_t index) const;
  Reg value(const ptx::Operand& operand, Type type);

  /// These append to the instruction's lists, one register for each element of a vector, and say how many.
  size_t addResults(size_t index);
  size_t addInputs(size_t index, Type type);
  size_t addInputs(const ptx::Operand& operand, Type type);
  /// Adds a predicate that may be written !p, and says whether it is.
  bool addPredicate(size_t index);
  void addAddress(size_t index, Space space);
  /// One result, then inputs of the given types, and nothing more.
  void addScalarOperands(std::initializer_list<Type> inputs);
  void setMembers(size_t index);

  /// Whether the instructions after this one go back to it until its first result is true.
  bool isRetriedUntilTrue() const;

 private:
  struct Symbol {
    Space space;
    uint64_t address;
  };

  void layOutVariables();
  void decode(const ptx::Instruction& source);
  std::optional<uint32_t> findLabel(const ptx::Instruction& user, std::string_view name) const;
  std::optional<Reg> findRegister(std::string_view name);
  std::optional<Symbol> findSymbol(std::string_view name) const;
  Reg newRegister(std::string_view name);
  Reg constant(uint64_t bits);
  Reg addressOf(Symbol symbol, uint64_t offset);
  Reg named(const ptx::Operand& operand);

  /// Names are keyed by the scope that declares them; the module's and the parameters' is -1.
  using ScopedName = std::pair<int, std::string_view>;

  const Program& program_;
  const ptx::Function& function_;
  Kernel kernel_;
  std::map<ScopedName, Reg> registers_;
  std::map<ScopedName, Symbol> symbols_;
  const ptx::Instruction* source_ = nullptr;
  std::vector<std::string_view> modifiers_;
};

/// Each says whether the instruction is one of its family.
bool decodeMove(Decoder& decoder);
bool decodeInteger(Decoder& decoder);
bool decodeFloat(Decoder& decoder);
bool decodeComparison(Decoder& decoder);
bool decodeConversion(Decoder& decoder);
bool decodeMemory(Decoder& decoder);
bool decodeControl(Decoder& decoder);
bool decodeWarp(Decoder& decoder);
bool decodeBarrier(Decoder& decoder);
bool decodeMapa(Decoder& decoder);
bool decodeMbarrier(Decoder& decoder);
bool decodeCopy(Decoder& decoder);
bool decodeMatrix(Decoder& decoder);
bool decodeWgmma(Decoder& decoder);

void decodeClusterBarrier(Decoder& decoder);

/// Applies `bitsFunction` to up to three inputs in each lane.
Step runBitsFunction(Context& context);

}  // namespace tilework::sim
