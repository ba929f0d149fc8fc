// The kernels of kernels.py, in C++. A parameter that is a tile gets its value at run time; an `int` is a constant.
#pragma once

#include <cmath>
#include <numbers>
#include <tilework/tilework.hpp>

namespace kernels {

namespace tl = tilework::language;
using tl::all, tl::none, tl::Pointer, tl::Tile;

template <typename T>
void softmax(Pointer<const T> x, Pointer<T> out, Tile<int> width, int BLOCK) {
  auto column = tl::arange(0, BLOCK);
  auto at = tl::program_id(0) * width + column;
  auto row = tl::cast<float>(tl::load(x + at, column < width, -INFINITY));
  auto shares = tl::exp(row - tl::max(row));
  tl::store(out + at, shares / tl::sum(shares), column < width);
}

template <typename T>
void matmul(Pointer<const T> a, Pointer<const T> b, Pointer<T> c, Tile<int> M, Tile<int> N, Tile<int> K, int BM, int BN,
            int BK) {
  auto m = tl::program_id(0) * BM + tl::arange(0, BM)(all, none);
  auto n = tl::program_id(1) * BN + tl::arange(0, BN)(none, all);
  auto total = tl::zeros<float>({BM, BN});
  for (auto done : tl::range(0, K, BK)) {
    auto k = done + tl::arange(0, BK);
    auto left = tl::load(a + m * K + k(none, all), m < M && k(none, all) < K);
    auto right = tl::load(b + k(all, none) * N + n, k(all, none) < K && n < N);
    total = tl::dot(left, right, total);
  }
  tl::store(c + m * N + n, total, m < M && n < N);
}

/// Causal. The tensors are indexed by head, token and feature, and the length is a multiple of BM and of BN.
template <typename T>
void attention(Pointer<const T> q, Pointer<const T> k, Pointer<const T> v, Pointer<T> out, Tile<int> length,
               Tile<float> scale, int DIM, int BM, int BN) {
  auto m = tl::program_id(0) * BM + tl::arange(0, BM)(all, none);
  auto features = tl::program_id(1) * length * DIM + tl::arange(0, DIM)(none, all);
  auto queries = tl::load(q + features + m * DIM);
  auto peak = tl::full<float>({BM}, -INFINITY);
  auto weight = tl::zeros<float>({BM});
  auto total = tl::zeros<float>({BM, DIM});
  for (auto done : tl::range(0, (tl::program_id(0) + 1) * BM, BN)) {
    auto n = done + tl::arange(0, BN);
    auto at = features + n(all, none) * DIM;
    auto scores = tl::dot(queries, tl::trans(tl::load(k + at))) * (scale * std::numbers::log2e);
    scores = tl::where(n(none, all) <= m, scores, -INFINITY);
    auto higher = tl::maximum(peak, tl::max(scores, 1));
    auto shrink = tl::exp2(peak - higher);
    auto shares = tl::exp2(scores - higher(all, none));
    weight = weight * shrink + tl::sum(shares, 1);
    total = tl::dot(tl::cast<T>(shares), tl::load(v + at), total * shrink(all, none));
    peak = higher;
  }
  tl::store(out + features + m * DIM, total / weight(all, none));
}

}  // namespace kernels
