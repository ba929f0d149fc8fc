// Builtins that reach memory, or have other effects at run time.
#include "frontend/call.h"
#include "lang/arithmetic.h"
#include "lang/convert.h"
#include "lang/marks.h"
#include "lang/memory.h"
#include "lang/print.h"
#include "lang/window.h"
#include "support/error.h"

namespace tilework::frontend {
namespace {

using lang::AtomicOp;
using lang::Place;
using lang::Tile;
using lang::Window;

const Window& windowOf(const Call& call, std::string_view name, bool isDescriptor) {
  const Window* window = call[name].as<Window>();
  if (window == nullptr || window->isDescriptor() != isDescriptor) {
    call.refuse(name, isDescriptor ? "a tensor descriptor" : "a block pointer", call[name]);
  }
  return *window;
}

/// For `tl.load` and `tl.store`, which take pointers or a block pointer.
Place placeOf(const Call& call) {
  if (!call["pointer"].is<Window>()) {
    if (!call.integers("boundary_check").empty()) {
      userError("invalid-argument", "boundary_check is for block pointers; give plain pointers a mask");
    }
    return {call.tile("pointer"), call.optionalTile("mask")};
  }
  if (call.has("mask")) userError("invalid-argument", "a block pointer takes boundary_check, not a mask");
  return lang::placeOfBlock(call.b, windowOf(call, "pointer", false), call.integers("boundary_check"));
}

Place blockOf(const Call& call) {
  return lang::placeOfBlock(call.b, windowOf(call, "desc", true), call.tiles("offsets"));
}

ir::Eviction evictionOf(const Call& call) {
  const std::optional<size_t> policy = call.choice("eviction_policy", {"evict_normal", "evict_first", "evict_last"});
  return static_cast<ir::Eviction>(policy.value_or(0));
}

bool padsWithNan(const Call& call) { return call.choice("padding_option", {"zero", "nan"}) == size_t{1}; }

std::optional<Tile> otherOf(const Call& call, const Place& place) {
  if (call.has("other") || !place.mask || !place.pointer.dtype.isPointer() || !call.context.options.marksForChecker) {
    return call.optionalTile("other");
  }
  const Tile zero = lang::zeros(call.b, place.pointer.dtype.pointee());
  ir::Op& mark = call.b.fn[call.b.create(ir::Opcode::Hint, {zero.id}, {zero.type()}, {0, 1, 1, 1})];
  mark.text = lang::marks::kNoOther;
  return zero.with(mark.result());
}

Object load(const Call& call) {
  const Place place = placeOf(call);
  if (call.has("other") && !call.has("mask")) userError("invalid-argument", "'other' has no effect without a mask");
  const Window* window = call["pointer"].as<Window>();
  const std::optional<Tile> fill =
      window != nullptr ? lang::padding(call.b, *window, padsWithNan(call)) : otherOf(call, place);
  // Of the cache modifiers only ".cv", which fetches again, changes what a kernel can observe.
  const bool refetches = call.choice("cache_modifier", {".cv", ".ca", ".cg", ".cs", ".lu"}) == size_t{0};
  return lang::load(call.b, place, fill, {evictionOf(call), refetches || call.flag("volatile")});
}

Object store(const Call& call) {
  call.choice("cache_modifier", {".wb", ".cg", ".cs", ".wt"});
  const Place place = placeOf(call);
  lang::store(call.b, place, call.tile("value"), {evictionOf(call)});
  return {};
}

lang::Ordering orderingOf(const Call& call) {
  lang::Ordering ordering;
  if (const auto order = call.choice("sem", {"relaxed", "acquire", "release", "acq_rel"})) {
    ordering.order = static_cast<ir::MemoryOrder>(*order);
  }
  if (const auto scope = call.choice("scope", {"cta", "gpu", "sys"}))
    ordering.scope = static_cast<ir::MemoryScope>(*scope);
  return ordering;
}

template <AtomicOp op>
Object atomic(const Call& call) {
  const Place place{call.tile("pointer"), call.optionalTile("mask")};
  return lang::atomic(call.b, op, place, call.tile("val"), orderingOf(call));
}

template <bool isMasked>
Object compareAndSwap(const Call& call) {
  const Place place{call.tile("pointer"), isMasked ? call.optionalTile("mask") : std::nullopt};
  const Tile expected = call.tile("cmp");
  return lang::compareAndSwap(call.b, place, expected, call.tile("val"), orderingOf(call));
}

Object makeBlockPointer(const Call& call) {
  return lang::makeBlockPointer(call.b, {call.tile("base"), call.tiles("shape"), call.tiles("strides"),
                                         call.tiles("offsets"), call.shape("block_shape")});
}

Object advance(const Call& call) { return lang::advance(call.b, windowOf(call, "base", false), call.tiles("offsets")); }

Object makeDescriptor(const Call& call) {
  const Window parts{call.tile("base"),         call.tiles("shape"), call.tiles("strides"), {},
                     call.shape("block_shape"), padsWithNan(call)};
  return lang::promiseAlignment(call.b, lang::makeDescriptor(call.b, parts));
}

Object loadBlock(const Call& call) {
  const Place place = blockOf(call);
  const Window& descriptor = windowOf(call, "desc", true);
  return lang::load(call.b, place, lang::padding(call.b, descriptor, descriptor.padsWithNan));
}

Object storeBlock(const Call& call) {
  const Place place = blockOf(call);
  lang::store(call.b, place, call.tile("value"));
  return {};
}

template <AtomicOp op>
Object updateBlock(const Call& call) {
  const Place place = blockOf(call);
  // A descriptor offers what a GPU's copy engine can do.
  const lang::DType element = place.pointer.dtype.pointee();
  if ((op == AtomicOp::Min || op == AtomicOp::Max) && element.isFloat() && element.bits() > 16) {
    userError("type-mismatch", "{}() does not take {}; use tl.{} on pointers", call.builtin.title(), element.name(),
              call.builtin.name);
  }
  lang::atomic(call.b, op, place, call.tile("value"), {ir::MemoryOrder::Relaxed});
  return {};
}

Place rowsOf(const Call& call) {
  const Tile rows = call.tile("x_offsets");
  return lang::placeOfRows(call.b, windowOf(call, "desc", true), rows, call.tile("y_offset"));
}

Object loadRows(const Call& call) {
  const Place place = rowsOf(call);
  const Window& descriptor = windowOf(call, "desc", true);
  return lang::load(call.b, place, lang::padding(call.b, descriptor, descriptor.padsWithNan));
}

Object storeRows(const Call& call) {
  const Place place = rowsOf(call);
  lang::store(call.b, place, call.tile("value"));
  return {};
}

Object devicePrint(const Call& call) {
  lang::print(call.b, call.text("prefix"), call.tiles("args"), call.flag("hex"));
  return {};
}

/// The format has one of printf's conversions for each scalar, all of which have 64 bits.
Object printScalars(const Call& call) {
  ir::Values scalars;
  for (const Tile& scalar : call.tiles("scalars")) scalars.push_back(scalar.id);
  call.b.fn[call.b.create(ir::Opcode::Print, scalars)].text = call.text("format");
  return {};
}

Object barrier(const Call& call) {
  call.b.create(ir::Opcode::Barrier, {});
  return {};
}

Object deviceAssert(const Call& call) {
  if (!call.context.options.debug) return {};
  ir::Builder& b = call.b;
  const Tile condition = call["cond"].is<Tile>() ? call.tile("cond") : lang::toTile(b, call.flag("cond"));
  Tile holds = lang::cast(b, condition, lang::DType::Int1);
  if (call.has("mask")) holds = lang::where(b, call.tile("mask"), holds, true);
  b.fn[b.create(ir::Opcode::Assert, {holds.id})].text = call.has("msg") ? toString(call["msg"]) : "assertion failed";
  return {};
}

Object assume(const Call& call) {
  if (!call.context.options.marksForChecker) return {};
  const Tile condition = call["cond"].is<Tile>() ? call.tile("cond") : lang::toTile(call.b, call.flag("cond"));
  const Tile holds = lang::cast(call.b, condition, lang::DType::Int1);
  call.b.fn[call.b.create(ir::Opcode::Assert, {holds.id})].text = lang::marks::kAssumption;
  return {};
}

}  // namespace

Builtins memoryBuiltins() {
  constexpr std::string_view kAtomic = "pointer val mask? sem? scope?";
  return {
      {"load", "pointer mask? other? boundary_check? padding_option? cache_modifier? eviction_policy? volatile?", load},
      {"store", "pointer value mask? boundary_check? cache_modifier? eviction_policy?", store},
      {"atomic_add", kAtomic, atomic<AtomicOp::Add>},
      {"atomic_and", kAtomic, atomic<AtomicOp::And>},
      {"atomic_or", kAtomic, atomic<AtomicOp::Or>},
      {"atomic_xor", kAtomic, atomic<AtomicOp::Xor>},
      {"atomic_min", kAtomic, atomic<AtomicOp::Min>},
      {"atomic_max", kAtomic, atomic<AtomicOp::Max>},
      {"atomic_xchg", kAtomic, atomic<AtomicOp::Exchange>},
      {"atomic_cas", "pointer cmp val sem? scope?", compareAndSwap<false>},
      {"make_block_ptr", "base shape strides offsets block_shape order", makeBlockPointer},
      {"advance", "base offsets", advance},
      {"make_tensor_descriptor", "base shape strides block_shape padding_option?", makeDescriptor},
      {"load_tensor_descriptor", "desc offsets", loadBlock},
      {"store_tensor_descriptor", "desc offsets value", storeBlock},
      {"debug_barrier", "", barrier},
      {"device_print", "prefix *args hex?", devicePrint},
      {"device_assert", "cond msg? mask?", deviceAssert},
      {"assume", "cond", assume},
      // Only other vocabularies than Triton's have these.
      {"_masked_cas", "pointer cmp val mask sem scope", compareAndSwap<true>},
      {"_print_scalars", "format *scalars", printScalars},
  };
}

Builtins descriptorMethods() {
  constexpr std::string_view kWrite = "desc offsets value";
  return {
      {"load", "desc offsets", loadBlock},
      {"store", kWrite, storeBlock},
      {"gather", "desc x_offsets y_offset", loadRows},
      {"scatter", "desc value x_offsets y_offset", storeRows},
      {"atomic_add", kWrite, updateBlock<AtomicOp::Add>},
      {"atomic_and", kWrite, updateBlock<AtomicOp::And>},
      {"atomic_or", kWrite, updateBlock<AtomicOp::Or>},
      {"atomic_xor", kWrite, updateBlock<AtomicOp::Xor>},
      {"atomic_min", kWrite, updateBlock<AtomicOp::Min>},
      {"atomic_max", kWrite, updateBlock<AtomicOp::Max>},
  };
}

}  // namespace tilework::frontend
