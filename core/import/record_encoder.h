// Encodes parsed records in the binary form in which imported data is stored. A `Layout` lists the
// columns to store, and a "position" is an index into that list. A `Cell` holds one column's value
// in the current record. A column is "taken" when the reader hands over its values for a whole
// chunk of the file at once, through `take_column`, and not cell by cell.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/formats/format.h"
#include "core/import/column_encoder.h"

namespace edl {

/// Every unusable (bad) record is counted, but only this many get a diagnostic of their own.
inline constexpr size_t max_named_bad_records = 1000;

/// Throws when `count`, the number of distinct columns in all the records, is over the limit.
void check_column_count(size_t count, const Source& source);

/// Turns a chunk's records into their stored form, on one thread. A record costs time and bytes for
/// the columns that it has, however many columns other records have.
class RecordEncoder final : public RecordSink {
 public:
  /// The arguments must outlive the encoder.
  RecordEncoder(const Layout& layout, const DataOptions& options);

  /// Encodes `chunk`. The four accessors below then describe that chunk alone.
  void encode(const Source& source, const Reader& reader, Chunk& chunk);

  [[nodiscard]] std::string_view bytes() const {
    return is_transposed_ ? transposed_ : state_.bytes.view();
  }
  [[nodiscard]] const std::vector<uint64_t>& ends() const { return ends_; }
  [[nodiscard]] int64_t bad_records() const { return bad_records_; }
  [[nodiscard]] const std::vector<Diagnostic>& reports() const { return reports_; }
  /// Adds the chunk's statistics to those of the chunks before it.
  void move_stats_to(DataStats& stats);

  Cell& cell(std::string_view column) override;
  bool take_column(std::string_view column, const ColumnValues& values) override;
  /// If every column was taken, encodes all the chunk's records at once and returns true.
  bool accept_taken_columns() override;
  void accept(const RecordLocation& location) override;
  void reject(const RecordLocation& location, RecordError record_error) override;

 private:
  /// A column of the data files. Any number of the layout's columns may read it.
  struct NamedCell {
    Cell cell;
    std::vector<size_t> positions;            // The layout's columns that read this column.
    size_t absent_bytes = 0;                  // What a sparse record saves by omitting the column.
    std::unique_ptr<ColumnEncoder> profiler;  // Gathers statistics if the layout lacks the column.
    bool is_in_record = false;
    bool is_in_chunk = false;
    bool is_taken = false;  // Whether the chunk's values came through `take_column`.
  };

  /// Ties a column of the layout to the cell that it reads and to its encoder.
  struct Binding {
    Cell* cell = nullptr;
    std::unique_ptr<ColumnEncoder> encoder;
    std::vector<uint64_t> stored;  // The encoded value for each record, if `is_taken`.
    bool is_taken = false;
  };

  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  NamedCell& find(std::string_view spelling);
  /// `title` is the file's spelling of the column's name. An `auxiliary` column becomes a feature
  /// only if the job names it.
  void set_title(const NamedCell& named, std::string_view title, bool auxiliary);
  /// A dense record stores every column, and a sparse record omits its absent columns. Both
  /// functions return false when the record is bad.
  bool encode_dense();
  bool encode_sparse();
  void finish_record();
  void forget_record_cells();

  const Layout& layout_;
  const DataOptions& options_;
  EncodingState state_;
  const Source* source_ = nullptr;
  /// Whether all the file's records have the same columns, as under a CSV header. The reader then
  /// calls `cell` once per column and chunk, instead of again for each record.
  bool has_fixed_columns_ = false;

  std::vector<Binding> bindings_;  // One for each column of the layout.
  /// `bindings_`, split into groups of consecutive columns whose encoders have the same class.
  std::vector<std::vector<BoundCell>> runs_;
  std::vector<size_t> required_;           // The positions that no record leaves out.
  std::vector<size_t> absent_offsets_{0};  // Prefix sums of `absent_bytes`, by position.
  std::unordered_map<std::string, NamedCell> by_key_;  // By the column's normalised name.
  std::unordered_map<std::string, NamedCell*, TextHash, std::equal_to<>> by_spelling_;
  NamedCell unwanted_;  // Receives the columns that nothing reads.

  std::vector<NamedCell*> chunk_cells_;     // The columns that occur in the current chunk.
  std::vector<NamedCell*> record_cells_;    // The columns that occur in the current record.
  std::vector<NamedCell*> profiled_cells_;  // Those of `record_cells_` that have a profiler.
  std::vector<NamedCell*> taken_cells_;     // The current chunk's taken columns.
  size_t absent_bytes_ = 0;                 // What the record would save by being sparse.
  std::vector<size_t> sparse_order_;        // The positions that a sparse record stores.

  std::string transposed_;      // The chunk's columns turned into records, if all were taken.
  bool is_transposed_ = false;  // Whether `transposed_` holds the current chunk.

  std::vector<uint64_t> ends_;  // Where each record ends in `bytes()`.
  int64_t bad_records_ = 0;
  std::vector<Diagnostic> reports_;
};

}  // namespace edl
