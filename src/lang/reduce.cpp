#include "lang/reduce.h"

#include <algorithm>
#include <set>

#include "lang/convert.h"
#include "lang/gather.h"
#include "lang/shape.h"
#include "lang/vectorize.h"
#include "support/error.h"

namespace tilework::lang {
namespace {

using ir::Opcode;

void checkOneShape(const Tiles& tiles) {
  if (tiles.empty()) userError("invalid-argument", "there is no tile to combine");
  for (const Tile& tile : tiles) {
    if (tile.shape == tiles.front().shape) continue;
    userError("shape-mismatch", "tiles that are combined together need one shape, not {} and {}",
              toString(tiles.front().shape), toString(tile.shape));
  }
}

/// A combiner may make a tile only to ask for its type.
void dropUnusedOps(ir::Function& fn, ir::RegionId region, std::set<ir::Value>& used) {
  used.insert(fn[region].yields.begin(), fn[region].yields.end());
  std::vector<ir::OpId>& ops = fn[region].ops;
  for (auto id = ops.end(); id != ops.begin();) {
    const ir::Op& op = fn[*--id];
    if (ir::has(op.code, ir::kPure) &&
        std::ranges::none_of(op.results, [&](ir::Value v) { return used.contains(v); })) {
      id = ops.erase(id);
      continue;
    }
    used.insert(op.operands.begin(), op.operands.end());
    for (const ir::RegionId inner : op.regions) dropUnusedOps(fn, inner, used);
  }
}

/// Whether targets can run it inside their own reductions and scans.
bool isPlain(const ir::Function& fn, ir::RegionId region) {
  bool plain = true;
  ir::walk(fn, region, [&](ir::OpId id) {
    const ir::Op& op = fn[id];
    plain = plain && (ir::has(op.code, ir::kPure) || op.code == Opcode::If);
    for (const ir::Value result : op.results) plain = plain && !fn.type(result).isTile();
  });
  return plain;
}

ir::RegionId makeCombiner(ir::Builder& b, const Tiles& tiles, const Combiner& combine) {
  std::vector<ir::Type> types(2 * tiles.size());
  for (size_t i = 0; i < types.size(); ++i) types[i] = tiles[i % tiles.size()].dtype.scalar();
  const ir::RegionId region = b.makeRegion(types, [&](const ir::Values& args) {
    Tiles scalars;
    for (size_t i = 0; i < args.size(); ++i) scalars.push_back({args[i], tiles[i % tiles.size()].dtype});
    const Tiles results = combine(scalars);
    if (results.size() != tiles.size()) {
      userError("invalid-combiner", "the combining function must return {} values, not {}", tiles.size(),
                results.size());
    }
    ir::Values yields;
    for (size_t i = 0; i < results.size(); ++i) {
      // Signedness may differ, as the bits are what is passed on.
      if (results[i].type() != types[i]) {
        userError("invalid-combiner", "the combining function must return {}, not {}", tiles[i].dtype.name(),
                  typeName(results[i]));
      }
      yields.push_back(results[i].id);
    }
    return yields;
  });
  std::set<ir::Value> used;
  dropUnusedOps(b.fn, region, used);
  return region;
}

/// The line's numbers along an axis of tiles like this one.
Tile spreadAlong(ir::Builder& b, const Tile& line, int axis, const Tile& like) {
  ir::Shape shape(like.rank(), 1);
  shape[axis] = like.shape[axis];
  return broadcastTo(b, reshape(b, line, shape), like.shape);
}

/// The combination of `earlier` and `later` where `active` holds, and `kept` elsewhere.
Tiles combineWhere(ir::Builder& b, ir::RegionId combiner, const Tile& active, const Tiles& earlier, const Tiles& later,
                   Tiles kept) {
  ir::Values arguments;
  for (const Tile& tile : earlier) arguments.push_back(tile.id);
  for (const Tile& tile : later) arguments.push_back(tile.id);
  const ir::Values combined = vectorize(b, combiner, arguments, active.shape, active.id);
  for (size_t i = 0; i < kept.size(); ++i) kept[i].id = b.select(active.id, combined[i], kept[i].id);
  return kept;
}

/// Combines neighbours until the axis has one element.
Tiles reduceByPairs(ir::Builder& b, ir::RegionId combiner, Tiles tiles, int axis) {
  while (tiles[0].shape[axis] > 1) {
    const int extent = tiles[0].shape[axis];
    const int count = (extent + 1) / 2;
    Tiles evens;
    Tiles odds;
    for (const Tile& tile : tiles) {
      evens.push_back(slice(b, tile, axis, 0, count, 2));
      odds.push_back(slice(b, tile, axis, 1, count, 2));
    }
    const Tile pairs = toTile(b, int64_t{extent / 2});
    const Tile isPaired = compare(b, ir::Predicate::Lt, arange(b, 0, count), pairs);
    tiles = combineWhere(b, combiner, spreadAlong(b, isPaired, axis, evens[0]), evens, odds, evens);
  }
  return tiles;
}

/// Each round doubles the run that an element stands for.
Tiles scanByDoubling(ir::Builder& b, ir::RegionId combiner, Tiles tiles, int axis, bool reverse) {
  const int64_t extent = tiles[0].shape[axis];
  const Tile places = spreadAlong(b, arange(b, 0, extent), axis, tiles[0]);
  for (int64_t run = 1; run < extent; run *= 2) {
    const Tile sources = binary(b, BinaryOp::Add, places, reverse ? run : -run);
    const Tile exists = compare(b, ir::Predicate::LtU, sources, toTile(b, extent));
    Tiles earlier;
    for (const Tile& tile : tiles) earlier.push_back(gather(b, tile, sources, axis));
    tiles = combineWhere(b, combiner, exists, earlier, tiles, tiles);
  }
  return tiles;
}

Tiles combineAlong(ir::Builder& b, Opcode code, ir::Attributes attrs, const Tiles& tiles, const ir::Shape& shape,
                   const Combiner& combine) {
  const ir::RegionId region = makeCombiner(b, tiles, combine);
  if (!isPlain(b.fn, region)) {
    const int axis = static_cast<int>(attrs[0]);
    if (code == Opcode::Scan) return scanByDoubling(b, region, tiles, axis, attrs[1] != 0);
    Tiles results = reduceByPairs(b, region, tiles, axis);
    for (Tile& result : results) result = reshape(b, result, shape);
    return results;
  }
  const ir::OpId op = b.create(code, {}, {}, std::move(attrs));
  b.fn[op].regions = {region};
  Tiles results;
  for (const Tile& tile : tiles) {
    b.fn[op].operands.push_back(tile.id);
    results.push_back({b.fn.addResult(op, {tile.dtype.scalar(), shape}), tile.dtype, shape});
  }
  return results;
}

Combiner combinerOf(ir::Builder& b, BinaryOp op) {
  return [&b, op](const Tiles& pair) { return Tiles{binary(b, op, pair[0], pair[1])}; };
}

DType sumType(DType dtype) { return dtype.isInt() && dtype.bits() < 32 ? DType::integer(32, dtype.isSigned()) : dtype; }

DType withoutBFloat16(DType dtype) { return dtype == DType::BFloat16 ? DType::Float32 : dtype; }

Tile flatten(ir::Builder& b, const Tile& tile) { return reshape(b, tile, {static_cast<int>(tile.size())}); }

/// Each element's place along the axis, or in row-major order.
Tile indicesOf(ir::Builder& b, const Tile& tile, std::optional<int64_t> axis) {
  if (!axis) return reshape(b, arange(b, 0, tile.size()), tile.shape);
  const int at = checkedAxis(*axis, tile.rank());
  return spreadAlong(b, arange(b, 0, tile.shape[at]), at, tile);
}

Tile beats(ir::Builder& b, Extreme which, const Tile& one, const Tile& other) {
  const Tile fails = compare(b, which == Extreme::Max ? ir::Predicate::Le : ir::Predicate::Ge, one, other);
  if (!one.dtype.isFloat()) return invert(b, fails);
  return binary(b, BinaryOp::And, invert(b, fails), compare(b, ir::Predicate::Eq, one, one));
}

}  // namespace

Tiles reduce(ir::Builder& b, const Tiles& tiles, const Along& along, const Combiner& combine) {
  checkOneShape(tiles);
  Tiles inputs;
  for (const Tile& tile : tiles) inputs.push_back(along.axis ? tile : flatten(b, tile));
  const int axis = checkedAxis(along.axis.value_or(0), inputs.front().rank());
  ir::Shape shape = inputs.front().shape;
  shape.erase(shape.begin() + axis);
  Tiles results = combineAlong(b, Opcode::Reduce, {axis}, inputs, shape, combine);
  if (along.keepDims) {
    shape.insert(shape.begin() + axis, tiles.front().shape.size() - shape.size(), 1);
    for (Tile& result : results) result = reshape(b, result, shape);
  }
  return results;
}

Tiles scan(ir::Builder& b, const Tiles& tiles, int64_t axis, bool reverse, const Combiner& combine) {
  checkOneShape(tiles);
  const Tile& first = tiles.front();
  return combineAlong(b, Opcode::Scan, ir::attributes(checkedAxis(axis, first.rank()), reverse), tiles, first.shape,
                      combine);
}

Tile sum(ir::Builder& b, const Tile& tile, const Along& along, std::optional<DType> dtype) {
  return reduce(b, {cast(b, tile, dtype.value_or(sumType(tile.dtype)))}, along, combinerOf(b, BinaryOp::Add)).front();
}

Tile cumsum(ir::Builder& b, const Tile& tile, int64_t axis, bool reverse, std::optional<DType> dtype) {
  const Tile terms = cast(b, tile, dtype.value_or(sumType(withoutBFloat16(tile.dtype))));
  return scan(b, {terms}, axis, reverse, combinerOf(b, BinaryOp::Add)).front();
}

Tile cumprod(ir::Builder& b, const Tile& tile, int64_t axis, bool reverse) {
  return scan(b, {cast(b, tile, withoutBFloat16(tile.dtype))}, axis, reverse, combinerOf(b, BinaryOp::Mul)).front();
}

Tile reduceExtreme(ir::Builder& b, Extreme which, const Tile& tile, const Along& along) {
  const DType wide = tile.dtype.isFloat() ? DType::Float32 : DType::Int32;
  const auto combine = [&](const Tiles& pair) { return Tiles{extreme(b, which, pair[0], pair[1])}; };
  return reduce(b, {tile.dtype.bits() < 32 ? cast(b, tile, wide) : tile}, along, combine).front();
}

std::pair<Tile, Tile> findExtreme(ir::Builder& b, Extreme which, const Tile& tile, const Along& along) {
  const auto combine = [&](const Tiles& args) {
    const Tile wins = beats(b, which, args[0], args[2]);
    const Tile holds = invert(b, beats(b, which, args[2], args[0]));
    const Tile winsTie = binary(b, BinaryOp::And, holds, compare(b, ir::Predicate::Lt, args[1], args[3]));
    const Tile takesFirst = binary(b, BinaryOp::Or, wins, winsTie);
    return Tiles{where(b, takesFirst, args[0], args[2]), where(b, takesFirst, args[1], args[3])};
  };
  const Tiles found =
      reduce(b, {cast(b, tile, withoutBFloat16(tile.dtype)), indicesOf(b, tile, along.axis)}, along, combine);
  return {found[0], found[1]};
}

}  // namespace tilework::lang
