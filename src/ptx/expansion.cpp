#include "ptx/expansion.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/scalar.h"
#include "ptx/expander.h"
#include "ptx/parser.h"
#include "support/error.h"

namespace tilework::ptx {

using namespace ir;

namespace {

std::optional<DataType> typeNamed(std::string_view name) {
  const int lanes = name.ends_with("x2") ? 2 : 1;
  name.remove_suffix(2 * (lanes - 1));
  static constexpr std::array<std::pair<std::string_view, Scalar>, 8> kNamed{{
      {"pred", Scalar::I1},
      {"f16", Scalar::F16},
      {"bf16", Scalar::BF16},
      {"f32", Scalar::F32},
      {"tf32", Scalar::F32},
      {"f64", Scalar::F64},
      {"e4m3", Scalar::F8E4M3},
      {"e5m2", Scalar::F8E5M2},
  }};
  for (const auto& [known, element] : kNamed) {
    if (name == known && (lanes == 1 || (isFloat(element) && bitsOf(element) < 32))) {
      return DataType{element, false, lanes, name == "tf32"};
    }
  }
  for (const int bits : {8, 16, 32, 64}) {
    if (lanes == 1 && name.find_first_of("bsu") == 0 && name.substr(1) == std::to_string(bits)) {
      return DataType{intOfBits(bits), name[0] == 's'};
    }
  }
  return std::nullopt;
}

}  // namespace

void Expander::refuse() const {
  userError("unsupported-ptx", "`{}` has no translation for this target, which is no NVIDIA GPU", instruction_->text);
}

bool Expander::take(std::string_view modifier) {
  std::erase(untaken_, modifier);
  return std::ranges::count(instruction_->modifiers, modifier) > 0;
}

DataType Expander::takeType() {
  const auto found = std::ranges::find_if(untaken_, [](std::string_view name) { return typeNamed(name).has_value(); });
  if (found == untaken_.end()) refuse();
  const DataType type = *typeNamed(*found);
  untaken_.erase(found);
  return type;
}

const Operand& Expander::operand(size_t index) const {
  if (index >= instruction_->operands.size()) refuse();
  return instruction_->operands[index];
}

Expression Expander::resized(Value bits, Scalar type) {
  if (!bits) return constant(type, 0);
  const Opcode code = bitsOf(type) < bitsOf(b_.fn.element(bits)) ? Opcode::Trunc : Opcode::ZExt;
  return X(b_, bits).cast(code, intOfBits(bitsOf(type))).as(type);
}

Value& Expander::registerOf(const Operand& name) {
  if (name.kind != Operand::Kind::Name) refuse();
  const std::string_view prefix = name.name.substr(0, name.name.find_last_not_of("0123456789") + 1);
  int scope = instruction_->scope;
  for (; scope >= 0; scope = function_.scopes[scope].parent) {
    const Scope& declared = function_.scopes[scope];
    if (const auto found = declared.variables.find(name.name); found != declared.variables.end()) {
      if (found->second.space != "reg") refuse();
      break;
    }
    if (declared.ranges.contains(prefix)) break;
  }
  if (scope < 0 && !name.name.starts_with('$') && name.name != "_") refuse();
  return registers_[{scope, std::string(name.name)}];
}

Expression Expander::read(const Operand& from, Scalar type) {
  if (from.kind == Operand::Kind::Integer) return constant(type, from.bits);
  if (from.kind == Operand::Kind::Float32 || from.kind == Operand::Kind::Float64) {
    const Scalar written = from.kind == Operand::Kind::Float32 ? Scalar::F32 : Scalar::F64;
    return constant(type, isFloat(type) ? encodeFloat(type, decodeFloat(written, from.bits)) : from.bits);
  }
  const X value = resized(registerOf(from), type);
  if (from.negated && type != Scalar::I1) refuse();
  return from.negated ? value ^ 1 : value;
}

Expression Expander::readLane(size_t index, const DataType& type, int lane) {
  if (type.lanes == 1) return read(index, type.element);
  return resized(read(index, intOfBits(2 * type.bits())) >> (lane * type.bits()), type.element);
}

void Expander::write(const Operand& to, X value) {
  Value& bits = registerOf(to);
  bits = guard_ ? value.bits().where(guard_, resized(bits, value.bits().element())) : value.bits();
}

Expression Expander::packed(const std::vector<X>& pieces) {
  const int width = bitsOf(pieces[0].element());
  const Scalar type = intOfBits(width * static_cast<int>(pieces.size()));
  X whole = resized(pieces[0].bits(), type);
  for (size_t i = 1; i < pieces.size(); ++i) whole = whole | (resized(pieces[i].bits(), type) << i * width);
  return whole;
}

void Expander::move(const DataType& type) {
  const bool unpacks = operand(0).kind == Operand::Kind::Vector;
  const std::vector<Operand>& parts = operand(unpacks ? 0 : 1).elements;
  if (parts.empty()) return write(operand(0), read(1, type.element));
  const int width = type.bits() / static_cast<int>(parts.size());
  if (width < 8 || parts.size() == 3 || parts.size() > 4) refuse();
  if (unpacks) {
    const X whole = read(1, type.element).bits();
    for (size_t i = 0; i < parts.size(); ++i) write(parts[i], resized(whole >> i * width, intOfBits(width)));
    return;
  }
  std::vector<X> pieces;
  pieces.reserve(parts.size());
  for (const Operand& part : parts) pieces.push_back(read(part, intOfBits(width)));
  write(operand(0), packed(pieces));
}

void Expander::access() {
  const bool loads = instruction_->opcode == "ld";
  const DataType type = takeType();
  std::erase_if(untaken_, [](std::string_view name) { return name.starts_with("L1::") || name.starts_with("L2::"); });
  for (const char* hint : {"global", "weak", "nc", "ca", "cg", "cs", "lu", "wb", "wt", "v2", "v4"}) take(hint);
  for (const char* scope : {"cta", "gpu", "sys"}) take(scope);
  const bool isVolatile = take("volatile") || take("cv") || take("relaxed") || take(loads ? "acquire" : "release");
  const Operand& place = operand(loads ? 1 : 0);
  const Operand& data = operand(loads ? 0 : 1);
  if (place.kind != Operand::Kind::Address || place.elements.size() != 1 || type.bits() < 8) refuse();
  const X base = resized(registerOf(place.elements[0]), Scalar::I64) + place.elements[0].bits;
  const Scalar word = intOfBits(type.bits() * type.lanes);
  const Value mask = guard_ ? guard_ : Value(constant(Scalar::I1, 1));
  if (isVolatile && !loads) b_.create(Opcode::Barrier, {});
  int offset = 0;
  for (const Operand& part : data.elements.empty() ? std::vector{data} : data.elements) {
    const Value pointer = (base + offset).as(Scalar::Ptr);
    offset += bytesOf(word);
    if (loads) {
      const X value(
          b_, b_.emit(Opcode::Load, {word, shape_}, {pointer, mask, constant(word, 0)}, attributes(isVolatile, 0)));
      write(part, value.cast(type.isSigned ? Opcode::SExt : Opcode::ZExt, Scalar::I64));
    } else {
      b_.create(Opcode::Store, {pointer, mask, read(part, word)}, {}, {0});
    }
  }
}

void Expander::branch() {
  take("uni");
  int scope = instruction_->scope;
  while (scope >= 0 && !function_.scopes[scope].labels.contains(operand(0).name))
    scope = function_.scopes[scope].parent;
  if (scope < 0) refuse();
  const size_t target = function_.scopes[scope].labels.at(operand(0).name);
  if (std::cmp_less_equal(target, instruction_ - function_.instructions.data())) refuse();
  const X leaving = guard_ ? X(b_, guard_) : constant(Scalar::I1, 1);
  Value& arriving = arriving_[target];
  arriving = arriving ? leaving | X(b_, arriving) : leaving;
  active_ = leaving ^ (active_ ? X(b_, active_) : constant(Scalar::I1, 1));
}

void Expander::run() {
  for (size_t index = 0; index < function_.instructions.size(); ++index) {
    if (const auto joining = arriving_.extract(index)) {
      active_ = arriving_.empty() ? Value{} : Value(X(b_, active_) | X(b_, joining.mapped()));
    }
    run(function_.instructions[index]);
  }
}

void Expander::run(const Instruction& instruction) {
  instruction_ = &instruction;
  untaken_ = instruction.modifiers;
  guard_ = instruction.guard ? Value(read(*instruction.guard, Scalar::I1)) : Value{};
  if (active_) guard_ = guard_ ? Value(X(b_, guard_) & X(b_, active_)) : active_;
  if (instruction.opcode == "bra") {
    branch();
  } else if (instruction.opcode == "ld" || instruction.opcode == "st") {
    access();
  } else if (instruction.opcode == "mov" || (instruction.opcode == "cvta" && take("global"))) {
    take("to");
    move(takeType());
  } else {
    write(operand(0), compute(takeType()));
  }
  if (!untaken_.empty()) refuse();
}

Values expand(Builder& b, std::string_view text, const Values& operands, const std::vector<Type>& results) {
  const Module module = parse(strf(".func inline() {{\n{}\n}}", text));
  const ptx::Function& function = module.functions.front();
  Expander expander(b, function, results.front().shape);
  for (size_t i = 0; i < operands.size(); ++i) expander.set(strf("${}", results.size() + i), operands[i]);
  expander.run();
  Values values;
  for (const Type& type : results) values.push_back(expander.get(strf("${}", values.size()), type.element));
  return values;
}

}  // namespace tilework::ptx
