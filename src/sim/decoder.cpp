#include "sim/decoder.h"

#include <algorithm>

#include "sim/special_registers.h"
#include "sim/wgmma_registers.h"
#include "support/error.h"

namespace tilework::sim {
namespace {

using Kind = ptx::Operand::Kind;

constexpr int kModuleScope = -1;

/// Places a variable at the end of a space that is `size` bytes long so far.
template <typename Size>
Size place(const ptx::Variable& variable, Size& size) {
  const Size start = (size + variable.alignment - 1) / variable.alignment * variable.alignment;
  size = start + static_cast<Size>(variable.bytes());
  return start;
}

const ptx::Variable* declarationOf(const ptx::Scope& scope, std::string_view name) {
  const auto exact = scope.variables.find(name);
  if (exact != scope.variables.end()) {
    return exact->second.space == "reg" ? &exact->second : nullptr;
  }
  int64_t number = 0;
  for (int64_t weight = 1; !name.empty() && name.back() >= '0' && name.back() <= '9' && weight < INT32_MAX;
       weight *= 10) {
    number += weight * (name.back() - '0');
    name.remove_suffix(1);
    const auto range = scope.ranges.find(name);
    if (range != scope.ranges.end() && number < range->second.rangeSize) return &range->second;
  }
  return nullptr;
}

}  // namespace

Kernel decodeKernel(const Program& program, const ptx::Function& function) { return Decoder(program, function).run(); }

Decoder::Decoder(const Program& program, const ptx::Function& function) : program_(program), function_(function) {}

Kernel Decoder::run() {
  kernel_.source = &function_;
  TW_CHECK(constant(0) == kZero && newRegister("_") == kSink);
  kernel_.clusterSize =
      static_cast<uint32_t>(std::clamp<uint64_t>(kernel_.directive("reqnctapercluster"), 1, UINT32_MAX));
  layOutVariables();
  kernel_.instructions.reserve(function_.instructions.size());
  for (const ptx::Instruction& source : function_.instructions) decode(source);
  markWgmmaRegisters(kernel_);
  return std::move(kernel_);
}

void Decoder::layOutVariables() {
  size_t parameterBytes = 0;
  for (const ptx::Variable& parameter : function_.parameters) {
    kernel_.parameters.push_back({place(parameter, parameterBytes), parameter.bytes()});
    symbols_[{kModuleScope, parameter.name}] = {Space::Parameter, kernel_.parameters.back().offset};
  }
  std::vector<std::pair<int, const ptx::Variable*>> variables;
  variables.reserve(program_.syntax.variables.size());
  for (const ptx::Variable& variable : program_.syntax.variables) variables.emplace_back(kModuleScope, &variable);
  for (size_t scope = 0; scope < function_.scopes.size(); ++scope) {
    for (const auto& [name, variable] : function_.scopes[scope].variables) variables.emplace_back(scope, &variable);
  }
  std::vector<ScopedName> dynamic;
  uint32_t dynamicAlignment = 1;
  for (const auto& [scope, variable] : variables) {
    const ScopedName name{scope, variable->name};
    if (variable->space == "shared" && variable->elements == 0) {
      dynamic.push_back(name);
      dynamicAlignment = std::max<uint32_t>(dynamicAlignment, variable->alignment);
    } else if (variable->space == "shared") {
      symbols_[name] = {Space::Shared, place(*variable, kernel_.staticSharedEnd)};
    } else if (variable->space == "local" || variable->space == "param") {
      symbols_[name] = {Space::Local, place(*variable, kernel_.localBytes)};
    } else if (const auto global = program_.globals.find(variable->name); global != program_.globals.end()) {
      symbols_[name] = {Space::Global, reinterpret_cast<uint64_t>(global->second.data())};
    }
  }
  kernel_.dynamicSharedStart = (kernel_.staticSharedEnd + dynamicAlignment - 1) / dynamicAlignment * dynamicAlignment;
  for (const ScopedName& name : dynamic) symbols_[name] = {Space::Shared, kernel_.dynamicSharedStart};
}

void Decoder::decode(const ptx::Instruction& source) {
  source_ = &source;
  modifiers_ = source.modifiers;
  kernel_.instructions.push_back({.source = &source});
  if (source.guard) {
    out().guard = named(*source.guard);
    out().guardNegated = source.guard->negated;
  }
  for (const auto family :
       {decodeMove, decodeInteger, decodeFloat, decodeComparison, decodeConversion, decodeMemory, decodeControl,
        decodeWarp, decodeMapa, decodeBarrier, decodeMbarrier, decodeCopy, decodeMatrix, decodeWgmma}) {
    if (!family(*this)) continue;
    if (!modifiers_.empty()) unsupported(strf("the modifier .{} here", modifiers_.front()));
    return;
  }
  unsupported("this instruction");
}

void Decoder::unsupported(const std::string& why) const {
  throw Error(ErrorKind::Limit, "sim-unsupported", strf("the simulator does not model {}\n{}", why, describe(*source_)),
              program_.origin(*source_));
}

void Decoder::malformed(const std::string& why) const {
  throw Error(ErrorKind::User, "sim-malformed", strf("{}\n{}", why, describe(*source_)), program_.origin(*source_));
}

bool Decoder::take(std::string_view word) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), word);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

std::optional<uint32_t> Decoder::takeOneOf(Words words) {
  for (uint32_t index = 0; index < words.size(); ++index) {
    if (take(words.begin()[index])) return index;
  }
  return std::nullopt;
}

uint32_t Decoder::requireOneOf(Words words) {
  if (const auto index = takeOneOf(words)) return *index;
  unsupported(strf("this instruction without .{}", join(words, " or .")));
}

std::optional<std::string_view> Decoder::takeStartingWith(std::string_view prefix) {
  for (const std::string_view word : modifiers_) {
    if (word.starts_with(prefix) && take(word)) return word;
  }
  return std::nullopt;
}

void Decoder::takeFlag(std::string_view word, uint32_t flag) {
  if (take(word)) out().flags |= flag;
}

std::optional<Type> Decoder::peekType() const {
  for (const std::string_view word : modifiers_) {
    if (const auto type = typeNamed(word)) return type;
  }
  return std::nullopt;
}

Type Decoder::takeType() {
  for (const std::string_view word : modifiers_) {
    if (const auto type = typeNamed(word); type && take(word)) return *type;
  }
  unsupported("this instruction's type");
}

Space Decoder::takeSpace() {
  if (takeOneOf({"global", "const"})) return Space::Global;
  if (takeOneOf({"shared", "shared::cta", "shared::cluster"})) return Space::Shared;
  if (takeOneOf({"param", "param::entry", "param::func"})) return Space::Parameter;
  return take("local") ? Space::Local : Space::Generic;
}

bool Decoder::takeRounding() {
  const auto mode = takeOneOf({"rn", "rz", "rm", "rp"});
  if (mode) out().rounding = static_cast<RoundingMode>(*mode);
  return mode.has_value();
}

void Decoder::expectOperands(size_t count) const {
  if (operandCount() != count) malformed(strf("expected {} operands, found {}", count, operandCount()));
}

const ptx::Operand& Decoder::operand(size_t index) const {
  if (index >= operandCount()) malformed(strf("operand {} is missing", index + 1));
  return source_->operands[index];
}

uint32_t Decoder::integer(size_t index) const {
  if (operand(index).kind != Kind::Integer) malformed(strf("operand {} must be an integer constant", index + 1));
  return static_cast<uint32_t>(operand(index).bits);
}

std::optional<uint32_t> Decoder::findLabel(const ptx::Instruction& user, std::string_view name) const {
  for (int scope = user.scope; scope != kModuleScope; scope = function_.scopes[scope].parent) {
    const auto& labels = function_.scopes[scope].labels;
    if (const auto found = labels.find(name); found != labels.end()) return found->second;
  }
  return std::nullopt;
}

uint32_t Decoder::label(size_t index) const {
  if (const auto target = findLabel(*source_, operand(index).name)) return *target;
  malformed(strf("there is no label '{}'", operand(index).name));
}

bool Decoder::isPredicate(size_t index) const {
  for (int scope = source_->scope; scope != kModuleScope; scope = function_.scopes[scope].parent) {
    if (const auto* variable = declarationOf(function_.scopes[scope], operand(index).name))
      return variable->isPredicate;
  }
  return false;
}

bool Decoder::isRetriedUntilTrue() const {
  const size_t here = kernel_.instructions.size() - 1;
  const auto branchAt = [&](size_t index) -> const ptx::Instruction* {
    if (index >= function_.instructions.size()) return nullptr;
    const ptx::Instruction& next = function_.instructions[index];
    return next.opcode == "bra" && next.operands.size() == 1 ? &next : nullptr;
  };
  const auto returnsHere = [&](const ptx::Instruction& bra) { return findLabel(bra, bra.operands[0].name) == here; };
  const ptx::Instruction* first = branchAt(here + 1);
  if (first == nullptr || !first->guard || first->guard->name != operand(0).name) return false;
  if (first->guard->negated) return returnsHere(*first);
  const ptx::Instruction* second = branchAt(here + 2);
  return second != nullptr && !second->guard && returnsHere(*second);
}

Reg Decoder::newRegister(std::string_view name) {
  kernel_.registerNames.push_back(name);
  return static_cast<Reg>(kernel_.registerNames.size() - 1);
}

Reg Decoder::constant(uint64_t bits) {
  const auto [entry, isNew] = kernel_.constants.try_emplace(bits);
  if (isNew) entry->second = newRegister({});
  return entry->second;
}

Reg Decoder::addressOf(Symbol symbol, uint64_t offset) {
  if (symbol.space != Space::Shared) return constant(symbol.address + offset);
  const auto [entry, isNew] = kernel_.sharedAddresses.try_emplace(symbol.address + offset);
  if (isNew) entry->second = newRegister({});
  return entry->second;
}

std::optional<Reg> Decoder::findRegister(std::string_view name) {
  for (int scope = source_->scope; scope != kModuleScope; scope = function_.scopes[scope].parent) {
    if (const auto known = registers_.find({scope, name}); known != registers_.end()) return known->second;
    if (declarationOf(function_.scopes[scope], name) != nullptr) return registers_[{scope, name}] = newRegister(name);
  }
  return std::nullopt;
}

std::optional<Decoder::Symbol> Decoder::findSymbol(std::string_view name) const {
  for (int scope = source_->scope;; scope = function_.scopes[scope].parent) {
    if (const auto found = symbols_.find({scope, name}); found != symbols_.end()) return found->second;
    if (scope == kModuleScope) return std::nullopt;
  }
}

Reg Decoder::named(const ptx::Operand& operand) {
  if (const auto reg = findRegister(operand.name)) return *reg;
  if (const auto symbol = findSymbol(operand.name)) return addressOf(*symbol, operand.bits);
  const SpecialRegister special = specialRegisterNamed(operand.name);
  if (special == nullptr) malformed(strf("'{}' is not declared", operand.name));
  const auto [entry, isNew] = registers_.try_emplace({kModuleScope, operand.name});
  if (isNew) entry->second = newRegister(operand.name);
  kernel_.specialRegisters[entry->second] = special;
  return entry->second;
}

Reg Decoder::value(const ptx::Operand& operand, Type type) {
  switch (operand.kind) {
    case Kind::Name:
      if (operand.negated) unsupported("a negated operand here");
      if (operand.bits != 0 && !findSymbol(operand.name)) unsupported("a register plus an offset here");
      return named(operand);
    case Kind::Integer:
      if (type.format == Format::F32 || type.format == Format::F64) malformed("an integer stands where a float must");
      return constant(type.format == Format::Predicate && operand.bits != 0 ? 1 : operand.bits);
    case Kind::Float32:
      return constant(type.format == Format::F64 ? floatBits(floatValue(operand.bits, Format::F32), Format::F64)
                                                 : operand.bits);
    case Kind::Float64:
      return constant(type.bits == 64 ? operand.bits : floatBits(floatValue(operand.bits, Format::F64), Format::F32));
    default: malformed("expected a register or a constant");
  }
}

size_t Decoder::addResults(size_t index) {
  const auto add = [&](const ptx::Operand& target) {
    const auto reg = target.name == "_" ? kSink : findRegister(target.name);
    if (!reg) malformed(strf("the result '{}' is not a declared register", target.name));
    out().results.push_back(*reg);
  };
  const ptx::Operand& target = operand(index);
  if (target.elements.empty()) add(target);
  for (const ptx::Operand& element : target.elements) add(element);
  return std::max<size_t>(target.elements.size(), 1);
}

size_t Decoder::addInputs(size_t index, Type type) { return addInputs(operand(index), type); }

size_t Decoder::addInputs(const ptx::Operand& operand, Type type) {
  if (operand.kind != Kind::Vector || operand.elements.empty()) {
    out().inputs.push_back(value(operand, type));
    return 1;
  }
  for (const ptx::Operand& element : operand.elements) out().inputs.push_back(value(element, type));
  return operand.elements.size();
}

bool Decoder::addPredicate(size_t index) {
  const ptx::Operand& predicate = operand(index);
  out().inputs.push_back(predicate.negated ? named(predicate) : value(predicate, kPredicate));
  return predicate.negated;
}

void Decoder::addAddress(size_t index, Space space) {
  const ptx::Operand& address = operand(index);
  if (address.kind != Kind::Address || address.elements.empty()) {
    malformed(strf("operand {} must be an address", index + 1));
  }
  const ptx::Operand& base = address.elements[0];
  if (base.kind == Kind::Integer) {
    out().addresses.push_back({space, kZero, base.bits});
  } else if (const auto symbol = findSymbol(base.name)) {
    out().addresses.push_back({symbol->space, addressOf(*symbol, 0), base.bits});
  } else {
    out().addresses.push_back({space, named(base), base.bits});
  }
  const auto& words = source_->modifiers;
  out().addresses.back().reachesCluster =
      space == Space::Generic || std::find(words.begin(), words.end(), "shared::cluster") != words.end();
}

void Decoder::addScalarOperands(std::initializer_list<Type> inputs) {
  expectOperands(inputs.size() + 1);
  if (addResults(0) != 1) malformed("expected one result");
  for (const Type type : inputs) out().inputs.push_back(value(operand(out().inputs.size() + 1), type));
}

void Decoder::setMembers(size_t index) {
  out().convergence = Convergence::Members;
  out().members = value(operand(index), kB32);
}

}  // namespace tilework::sim
