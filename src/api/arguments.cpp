#include "api/arguments.h"

#include <bit>
#include <charconv>
#include <climits>

#include "api/errors.h"
#include "runtime/targets.h"

namespace tilework::api {
namespace {

using frontend::Object;
using lang::DType;
using lang::Literal;
using Kind = Parameter::Kind;

/// Starts each item of a key, and fixes how many words follow.
enum class Tag : uint8_t { Value, Tuple, Descriptor, Number, DType, Items, Text, Other };

uint64_t word(Tag tag, uint64_t payload = 0) { return payload << 8 | static_cast<uint64_t>(tag); }
uint64_t word(Tag tag, DType type) { return word(tag, static_cast<uint64_t>(type.pointerDepth() << 8 | type.code())); }

/// That of a Python number.
DType typeFor(const Literal& number) {
  if (number.kind != lang::NumberKind::Int) return number.kind == lang::NumberKind::Bool ? DType::Int1 : DType::Float32;
  return number.fits(DType::Int32) ? DType::Int32 : number.fits(DType::Int64) ? DType::Int64 : DType::UInt64;
}

std::string nameOfDevice(int device) { return device == kHostDevice ? "the host" : strf("cuda:{}", device); }

/// kHostDevice unless the name is a real GPU's.
int deviceNamed(std::string_view target) {
  if (target == "cuda") return 0;
  int ordinal = kHostDevice;
  if (!target.starts_with("cuda:")) return ordinal;
  const auto [end, failure] = std::from_chars(target.begin() + 5, target.end(), ordinal);
  if (failure != std::errc() || end != target.end() || ordinal < 0)
    userError("unknown-target", "there is no target '{}'", target);
  return ordinal;
}

}  // namespace

void addConstant(Key& key, const Object& value) {
  if (const auto* number = value.as<Literal>()) {
    key.add(word(Tag::Number, static_cast<uint64_t>(number->kind)));
    key.add(static_cast<uint64_t>(number->integer));
    key.add(static_cast<uint64_t>(number->integer >> 64) ^ std::bit_cast<uint64_t>(number->real));
  } else if (const auto* dtype = value.as<DType>()) {
    key.add(word(Tag::DType, *dtype));
  } else if (const auto* tuple = value.as<frontend::Tuple>()) {
    key.add(word(Tag::Items, tuple->items.size()));
    for (const Object& item : tuple->items) addConstant(key, item);
  } else if (const auto* function = value.as<frontend::Definition>();
             function != nullptr || value.is<frontend::HostObject>()) {
    key.add(word(Tag::Other));
    key.add(reinterpret_cast<uintptr_t>(function != nullptr ? function->syntax.get()
                                                            : value.as<frontend::HostObject>()->identity()));
  } else {
    const std::string text = toString(value);
    key.add(word(Tag::Text, 2 * text.size() + (value.is<std::string>() ? 1 : 0)));
    for (const char letter : text) key.add(letter);
  }
}

void ArgumentReader::read(const Call& call) {
  const std::vector<Parameter>& parameters = call.source.parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (const tw_argument* given = call.parameter(i)) {
      readParameter(call, i, *given);
    } else if (!parameters[i].fallback) {
      userError("missing-argument", "{} needs a value for '{}'", call.source.name, parameters[i].name);
    } else if (const Object* fallback = std::get_if<Object>(&*parameters[i].fallback)) {
      readParameter(call, i, argumentFor(*fallback));
    } else {
      throw Error(std::get<Error>(*parameters[i].fallback));
    }
  }
}

void ArgumentReader::readGiven(const Call& call) {
  for (size_t i = 0; i < call.source.parameters.size(); ++i) {
    const tw_argument* given = call.parameter(i);
    if (given == nullptr) continue;
    if (given->kind == TW_POINTER || given->kind == TW_SPAN) {
      key_.add(word(Tag::Value, given->type));
    } else if (given->kind == TW_DLPACK || given->kind == TW_DESCRIPTOR || given->kind == TW_TUPLE) {
      readParameter(call, i, *given);
    }
  }
}

void ArgumentReader::readParameter(const Call& call, size_t index, const tw_argument& argument) {
  current_ = &call.source.parameters[index];
  frontend::Signature* described = description_ != nullptr ? &description_->signature : nullptr;
  try {
    current_->isConstant() ? readConstant(constantOf(argument), described) : readValue(argument, described, 0);
  } catch (const Error& error) {
    if (error.code() != "bad-argument") throw;
    userError("bad-argument", "argument '{}' of {}: {}", current_->name, call.source.name, error.message());
  }
  if (description_ != nullptr) description_->allowed.resize(launch_.arguments.size(), current_->specialization);
}

void ArgumentReader::refuse(const std::string& given) const {
  const std::string type = current_->type ? current_->type->name() : "text";
  userError("bad-argument", "the parameter is {}{}, and gets {}",
            current_->kind == Kind::Descriptor ? "a descriptor of " : "", type, given);
}

void ArgumentReader::readValue(const tw_argument& argument, frontend::Signature* described, int depth) {
  if ((current_->kind == Kind::Descriptor) != (argument.kind == TW_DESCRIPTOR) && current_->kind != Kind::Any)
    refuse(describe(argument));
  if (isArray(argument)) return readPointer(argument, described);
  if (argument.kind == TW_SCALAR) {
    const DType type = dtypeOf(argument.type);
    if (current_->type && *current_->type != type) return readNumber(numberOf(argument), described);
    return addValue(type, {.bits = bitsOf(argument, type)}, described);
  }
  if (argument.kind == TW_DESCRIPTOR)
    return readDescriptor(required(static_cast<const tw_descriptor*>(argument.value.pointer), "descriptor"), described);
  if (argument.kind == TW_TUPLE && current_->kind == Kind::Any && depth <= frontend::kMaxTupleDepth) {
    key_.add(word(Tag::Tuple, argument.count));
    frontend::Signature items;
    for (const tw_argument& item : argumentsAt(argument.value.pointer, argument.count))
      readValue(item, described != nullptr ? &items : nullptr, depth + 1);
    if (described != nullptr) described->push_back(frontend::Argument::tuple(std::move(items)));
    return;
  }
  const Object value = constantOf(argument, depth);
  if (const auto* number = value.as<Literal>()) return readNumber(*number, described);
  if (current_->kind == Kind::Any) return readConstant(value, described);
  if (!value.is<frontend::None>() || !current_->type->isPointer()) refuse(describe(value));
  addValue(*current_->type, {.extent = runtime::Extent::Storage}, described);
}

void ArgumentReader::readNumber(const Literal& number, frontend::Signature* described) {
  const DType type = current_->type.value_or(typeFor(number));
  addValue(type, {.bits = convert(number, type)}, described);
}

Array ArgumentReader::locatedArray(const tw_argument& argument) {
  const Array array = readArray(argument);
  if (array.device == kAnyDevice || array.device == device_) return array;
  if (firstOnDevice_ != nullptr) {
    userError("mixed-devices", "'{}' is on {} and '{}' is on {}; a launch uses one device", firstOnDevice_->name,
              nameOfDevice(device_), current_->name, nameOfDevice(array.device));
  }
  device_ = array.device;
  firstOnDevice_ = current_;
  return array;
}

void ArgumentReader::readPointer(const tw_argument& argument, frontend::Signature* described) {
  const Array array = locatedArray(argument);
  if (current_->type && *current_->type != array.element.pointer()) refuse("a pointer to " + array.element.name());
  addValue(array.element.pointer(), array.memory, described);
}

void ArgumentReader::addValue(DType type, const runtime::Argument& argument, frontend::Signature* described) {
  key_.add(word(Tag::Value, type));
  launch_.arguments.push_back(argument);
  if (described != nullptr) described->push_back(frontend::Argument::value(type));
}

void ArgumentReader::readDescriptor(const tw_descriptor& descriptor, frontend::Signature* described) {
  const Array array = locatedArray(descriptor.base);
  if (current_->type && *current_->type != array.element) refuse("a descriptor of " + array.element.name());
  const int rank = descriptor.rank;
  if (rank < 1 || rank > TW_MAX_RANK)
    userError("bad-descriptor", "a descriptor has 1 to {} axes, not {}", int{TW_MAX_RANK}, rank);
  if (descriptor.strides[rank - 1] != 1)
    userError("bad-descriptor", "a descriptor's last stride is 1, not {}", descriptor.strides[rank - 1]);
  const std::span shape(descriptor.shape, rank);
  const std::span block(descriptor.block_shape, rank);
  const bool padsWithNan = descriptor.pads_with_nan != 0;
  key_.add(word(Tag::Descriptor, array.element));
  key_.add(2 * rank + (padsWithNan ? 1 : 0));
  launch_.arguments.push_back(array.memory);
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0 || shape[axis] > INT_MAX || block[axis] < 1 || block[axis] > INT_MAX) {
      userError("bad-descriptor", "a descriptor cannot have the shape ({}) with blocks of ({})", join(shape, ", "),
                join(block, ", "));
    }
    key_.add(block[axis]);
    launch_.arguments.push_back({.bits = static_cast<uint64_t>(shape[axis])});
  }
  for (const int64_t stride : std::span(descriptor.strides, rank))
    launch_.arguments.push_back({.bits = static_cast<uint64_t>(stride)});
  if (described != nullptr)
    described->push_back(frontend::Argument::descriptor(array.element, {block.begin(), block.end()}, padsWithNan));
}

void ArgumentReader::readConstant(const Object& value, frontend::Signature* described) {
  if (current_->kind == Kind::Text && !value.is<std::string>()) refuse(describe(value));
  if (current_->kind == Kind::Number) {
    if (!value.is<Literal>()) refuse(describe(value));
    if (described != nullptr) convert(*value.as<Literal>(), *current_->type);
  }
  addConstant(key_, value);
  if (described != nullptr) described->push_back(frontend::Argument::constant(value));
}

const runtime::Backend& ArgumentReader::place(const tw_launch& request) const {
  const int device = request.target != nullptr ? deviceNamed(request.target) : std::max(device_, kHostDevice);
  if (firstOnDevice_ != nullptr && device != device_) {
    userError("mixed-devices", "'{}' is on {}, and the launch is for '{}'", firstOnDevice_->name, nameOfDevice(device_),
              request.target);
  }
  if (device != kHostDevice) return runtime::cudaBackend(device);
  if (request.stream != nullptr && request.target == nullptr)
    userError("bad-option", "a launch with a stream must name its GPU, such as \"cuda:0\"");
  return request.target != nullptr ? runtime::hostBackendNamed(request.target) : runtime::hostBackend();
}

}  // namespace tilework::api
