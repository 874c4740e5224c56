#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace edl {

/// What an embedding table holds for an id. A waiting id has not yet occurred often enough to get a
/// row. It is kept like a row with a single weight, which counts the id's occurrences.
enum class RowKind : uint8_t { row, waiting };
inline constexpr std::array row_kinds = {RowKind::row, RowKind::waiting};

/// Rows of one embedding table on their way to or from a file, column by column. A state variable
/// is a number that the optimizer keeps for each weight, such as a momentum.
struct RowBatch {
  std::vector<uint64_t> ids;
  std::vector<int64_t> versions;                    // [rows]: the step that last changed each row.
  std::vector<float> weights;                       // [rows, dim]
  std::vector<std::vector<float>> state_variables;  // [state variable][rows, dim]

  /// Keeps the rows for whose index `is_kept` is true, in their order. Any column but `ids` may be
  /// empty.
  template <typename Predicate>
  void keep_if(const Predicate& is_kept) {
    const size_t rows = ids.size();
    std::vector<size_t> kept;
    for (size_t row = 0; row < rows; ++row) {
      if (is_kept(row)) kept.push_back(row);
    }
    if (kept.size() == rows) return;
    const auto compact = [&]<typename Column>(Column& column) {
      const size_t width = column.size() / rows;
      Column rest(kept.size() * width);
      for (size_t i = 0; i < kept.size(); ++i) {
        std::copy_n(column.data() + (kept[i] * width), width, rest.data() + (i * width));
      }
      column = std::move(rest);
    };
    compact(ids);
    compact(versions);
    compact(weights);
    for (std::vector<float>& variable : state_variables) compact(variable);
  }
};

}  // namespace edl
