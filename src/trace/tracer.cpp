#include "trace/tracer.h"

#include <algorithm>
#include <span>
#include <utility>

#include "frontend/bounds.h"
#include "frontend/limits.h"
#include "lang/convert.h"
#include "lang/shape.h"
#include "support/error.h"

namespace tilework::trace {

using frontend::Unbound;
using lang::Tile;

Tracer::Variable Tracer::declare(Object value) {
  if (variables_.size() > frontend::kMaxSteps || b_.fn.opCount() > frontend::kMaxOps) {
    fail(ErrorKind::Limit, "unrolled-too-far",
         "the kernel unrolls to more than {} operations; use tl::range for long loops", frontend::kMaxOps);
  }
  variables_.push_back({std::move(value), scopes_.back().id});
  return static_cast<Variable>(variables_.size() - 1);
}

Tracer::Slot& Tracer::touch(Variable variable) {
  Slot& slot = variables_.at(variable);
  const auto noted = std::ranges::find(scopes_, slot.notedIn, &Scope::id);
  if (noted == scopes_.end()) {
    userError(
        "undefined-name",
        "this tile was made inside a loop or a branch that has ended; declare it before that, and assign to it inside");
  }
  for (Scope& scope : std::span(noted + 1, scopes_.end())) {
    Noted& entry = scope.noted.emplace_back(Noted{variable, slot.value, slot.value, slot.notedIn});
    slot.notedIn = scope.id;
    if (scope.kind != Scope::Kind::For && scope.kind != Scope::Kind::While) continue;
    carry(scope, entry);
    slot.value = entry.inside;
  }
  return slot;
}

void Tracer::carry(Scope& loop, Noted& noted) {
  noted.inside = mapTiles(noted.before, [&](const Tile& tile) {
    loop.operands.push_back(tile.id);
    for (const ir::RegionId region : loop.regions) b_.fn.addArgument(region, tile.type());
    return tile.with(b_.fn[loop.regions[loop.side]].args.back());
  });
}

const Object& Tracer::read(Variable variable) {
  const Object& value = touch(variable).value;
  if (const auto* unbound = value.as<Unbound>()) {
    userError("undefined-name", "this tile has no value here{}{}", unbound->reason.empty() ? "" : ": ",
              unbound->reason);
  }
  return value;
}

Tracer::Variable Tracer::copy(Variable from) { return declare(touch(from).value); }

void Tracer::assign(Variable to, Variable from) {
  const Object value = touch(from).value;
  touch(to).value = value;
}

void Tracer::release(Variable variable) {
  for (Scope& scope : scopes_) {
    if (variable < scope.name) scope.hasLostNoted |= std::ranges::count(scope.noted, variable, &Noted::variable) > 0;
  }
}

Tracer::Scope& Tracer::begin(Scope::Kind kind, int regions) {
  if (scopes_.size() > frontend::kMaxRegionDepth)
    fail(ErrorKind::Limit, "nested-too-deeply", "this code is nested too deeply");
  Scope& scope =
      scopes_.emplace_back(Scope{.kind = kind, .id = scopeCount_++, .location = b_.location, .outer = b_.region});
  for (int i = 0; i < regions; ++i) scope.regions.push_back(b_.fn.addRegion());
  if (regions > 0) b_.region = scope.regions.front();
  scope.name = declare(Unbound{});
  return scope;
}

void Tracer::refuse(const Scope& scope, const char* code, const std::string& message) const {
  throw Error(ErrorKind::User, code, message, b_.fn[scope.location]);
}

void Tracer::refuseChange(const Scope& scope, const char* code, const Object& first, const Object& second) const {
  Error error(
      ErrorKind::User, code,
      scope.kind == Scope::Kind::If
          ? strf("a tile is {} on one side of this branch and {} on the other", describe(first), describe(second))
          : strf("a tile is {} before this loop and {} after a trip", describe(first), describe(second)),
      b_.fn[scope.location]);
  for (const ir::Value value : valuesIn(second)) {
    if (const ir::Op* definer = b_.fn.definer(value)) error.addNote("the second comes from", b_.fn[definer->location]);
  }
  throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

Tracer::Scope& Tracer::innermost(Variable name) {
  Scope& scope = scopes_.back();
  if (scope.regions.empty()) userError("bad-trace", "no loop or branch has begun");
  if (scope.name != name) finish();
  return scope;
}

void Tracer::finish() const {
  if (scopes_.size() == 1) return;
  refuse(
      scopes_.back(), "unsupported-syntax",
      "this loop is left by `break` or `return`, which would act while it is traced; use tl::loop_while or tl::when");
}

ir::Value Tracer::conditionOf(const Object& condition) {
  const auto* number = condition.as<lang::Literal>();
  if (number != nullptr) return b_.boolean(number->toDouble() != 0);
  const Tile* tile = condition.as<Tile>();
  if (tile == nullptr || tile->size() != 1) {
    userError("tile-condition", "a condition must be a single value, not {}; use tl::where, or reduce it first",
              describe(condition));
  }
  return lang::cast(b_, lang::reshape(b_, *tile, {}), lang::DType::Int1).id;
}

Tracer::Variable Tracer::beginFor(const frontend::Range& range, lang::DType counter) {
  const frontend::Bounds bounds = frontend::boundsOf(b_, range);
  if (bounds.counter.bits() > counter.bits()) {
    userError("type-mismatch", "these bounds need a counter of {}; make one of them a tile of that type",
              bounds.counter.name());
  }
  frontend::assertNonZero(b_, bounds.values[2]);
  Scope& loop = begin(Scope::Kind::For, 1);
  loop.operands.assign(bounds.values.begin(), bounds.values.end());
  loop.attrs = {range.stages};
  variables_[loop.name].value =
      lang::cast(b_, {b_.fn.addArgument(b_.region, bounds.index.scalar()), bounds.index}, counter);
  return loop.name;
}

Tracer::Variable Tracer::beginWhile() { return begin(Scope::Kind::While, 2).name; }

void Tracer::testWhile(Variable name, const Object& condition) {
  Scope& loop = innermost(name);
  if (loop.kind != Scope::Kind::While || loop.side != 0) userError("bad-trace", "this is not the test of a loop");
  b_.fn[b_.region].yields = {conditionOf(condition)};
  b_.region = loop.regions[++loop.side];
  auto argument = b_.fn[b_.region].args.begin();
  for (Noted& noted : loop.noted) {
    Object& value = variables_[noted.variable].value;
    if (!isSame(value, noted.inside))
      refuse(loop, "invalid-assignment", "a loop's test cannot assign to a tile from outside it");
    value = noted.inside = mapTiles(value, [&](const Tile& tile) { return tile.with(*argument++); });
  }
}

Tracer::Variable Tracer::beginIf(const Object& condition) {
  const ir::Value test = conditionOf(condition);
  Scope& branch = begin(Scope::Kind::If, 2);
  branch.operands = {test};
  return branch.name;
}

void Tracer::beginElse(Variable name) {
  Scope& branch = innermost(name);
  if (branch.kind != Scope::Kind::If || branch.side != 0)
    userError("bad-trace", "this is not the first side of a branch");
  b_.region = branch.regions[++branch.side];
  // A new id, since what the first side declared is gone.
  branch.id = scopeCount_++;
  for (Noted& noted : branch.noted) {
    noted.inside = std::exchange(variables_[noted.variable].value, noted.before);
    variables_[noted.variable].notedIn = branch.id;
  }
}

void Tracer::end(Variable name) {
  if (const Scope& open = innermost(name); open.side + 1 < open.regions.size()) {
    if (open.kind == Scope::Kind::While) userError("bad-trace", "this loop has had no test");
    beginElse(name);
  }
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  b_.region = scope.outer;
  b_.location = scope.location;
  for (const Noted& noted : scope.noted) variables_[noted.variable].notedIn = noted.outerScope;
  scope.kind == Scope::Kind::If ? endBranch(scope) : endLoop(scope);
}

void Tracer::endLoop(Scope& loop) {
  if (loop.hasLostNoted) {
    refuse(loop, "invalid-assignment",
           "this loop uses a tile from outside and then destroys it, as replacing a std::vector does, so the next trip "
           "would not see the new one; assign to the tile itself, as in `v[0] = next`");
  }
  const ir::OpId op =
      b_.create(loop.kind == Scope::Kind::For ? ir::Opcode::For : ir::Opcode::While, loop.operands, {}, loop.attrs);
  b_.fn[op].regions = loop.regions;
  for (const Noted& noted : loop.noted) {
    Object& value = variables_[noted.variable].value;
    if (noted.before.is<Unbound>()) {
      value = Unbound{"only a loop assigns to it, which may make no trip"};
      continue;
    }
    if (!isAlike(noted.before, value)) refuseChange(loop, "loop-type-change", noted.before, value);
    const Object result = mapTiles(value, [&](const Tile& tile) {
      b_.fn[loop.regions.back()].yields.push_back(tile.id);
      return tile.with(b_.fn.addResult(op, tile.type()));
    });
    value = isSame(value, noted.inside) ? noted.before : result;
  }
}

void Tracer::endBranch(Scope& branch) {
  const ir::OpId op = b_.create(ir::Opcode::If, branch.operands);
  b_.fn[op].regions = branch.regions;
  for (const Noted& noted : branch.noted) {
    Object& value = variables_[noted.variable].value;
    if (value.is<Unbound>() || noted.inside.is<Unbound>()) {
      value = Unbound{"only one side of a branch assigns to it"};
      continue;
    }
    if (isSame(value, noted.inside)) continue;
    if (!isAlike(noted.inside, value)) refuseChange(branch, "branch-type-mismatch", noted.inside, value);
    for (const ir::Value first : valuesIn(noted.inside)) b_.fn[branch.regions[0]].yields.push_back(first);
    value = mapTiles(value, [&](const Tile& tile) {
      b_.fn[branch.regions[1]].yields.push_back(tile.id);
      return tile.with(b_.fn.addResult(op, tile.type()));
    });
  }
}

// The rest of the kernel is the second side of a branch, which needs no merging.
void Tracer::returnIf(const Object& condition) {
  if (scopes_.size() > 1) userError("unsupported-syntax", "return_if cannot stand inside a loop or a branch");
  ir::Op& op = b_.fn[b_.create(ir::Opcode::If, {conditionOf(condition)})];
  op.regions = {b_.fn.addRegion(), b_.fn.addRegion()};
  b_.region = op.regions[1];
}

void Tracer::withinFunction(const std::function<void()>& body) {
  const int id = begin(Scope::Kind::Function, 0).id;
  body();
  if (scopes_.back().id != id) finish();
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Noted& noted : scope.noted) {
    Slot& slot = variables_[noted.variable];
    if (!isSame(slot.value, noted.before))
      refuse(scope, "invalid-combiner", "a combining function cannot assign to a tile from outside it");
    slot.notedIn = noted.outerScope;
  }
}

}  // namespace tilework::trace
