// The product behind `multiply` and the convolutions. It finds an element by adding the offsets of
// its row and its column, so the windows of an image are a matrix without being copied into one.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>

#include "core/tensor/matrix.h"

namespace edl::products {

/// The offsets, in floats, of a matrix's rows or columns: those of up to three nested loops.
class Offsets {
 public:
  struct Loop {
    int64_t count = std::numeric_limits<int64_t>::max();
    int64_t step = 0;
  };

  Offsets() : Offsets(1) {}
  explicit Offsets(int64_t step) { loops_[0].step = step; }
  /// The innermost loop comes first. The outermost carries on past its count.
  static Offsets nested(std::initializer_list<Loop> loops);

  /// The step of the innermost loop. The offsets are "even" if it is the only loop.
  [[nodiscard]] int64_t step() const { return loops_[0].step; }
  [[nodiscard]] bool is_even() const { return loops_[0].count == Loop().count; }
  /// Whether `length` offsets are consecutive, from each multiple of `length` on.
  [[nodiscard]] bool has_runs_of(int64_t length) const {
    return step() == 1 && (is_even() || loops_[0].count % length == 0);
  }
  void list(int64_t first, int64_t count, int64_t* offsets) const;

 private:
  std::array<Loop, 3> loops_;
};

struct Factor {
  const float* data = nullptr;
  Offsets rows;
  Offsets columns;

  [[nodiscard]] Factor t() const { return {data, columns, rows}; }
};

/// All methods give the same bits.
enum class Method : uint8_t { quickest, dense, skip_zeros_of_a, skip_zeros_of_b };

struct Product {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;
  Factor a;  // [rows, depth]
  Factor b;  // [depth, columns], with evenly spaced columns.
  float* result = nullptr;
  Offsets result_rows;  // A row's columns are consecutive.
  Epilogue epilogue;
  Write write = Write::replace;
  Terms terms = Terms::floats;
};

[[nodiscard]] Product product_of(const Matrix& a, const Matrix& b, float* result,
                                 const Epilogue& epilogue = {}, Write write = Write::replace);

/// To skip a factor's zeros, it must hold floats, and its rows or its columns must have runs of 64.
/// For those of `b`, all offsets must be evenly spaced too.
void compute(const Product& product, Method method = Method::quickest);

/// A rectangle of a matrix, such as the part of a result that one thread computes.
struct Part {
  int64_t first_row = 0;
  int64_t end_row = 0;
  int64_t first_column = 0;
  int64_t end_column = 0;
};

void compute_dense(const Product& product, const Part& part);
void compute_sparse(const Product& product, const Part& part);

/// Estimated times, counted in the multiplications of a dense product.
[[nodiscard]] double dense_cost(const Product& product);
[[nodiscard]] double sparse_cost(const Product& product);

/// The length of the fewest equal blocks that cover `length`: at most `most`, in whole `unit`s.
[[nodiscard]] int64_t block_length(int64_t length, int64_t most, int64_t unit);

}  // namespace edl::products
