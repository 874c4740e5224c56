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

/// Each bad record is counted, and this many get a diagnostic of their own.
inline constexpr size_t max_named_bad_records = 1000;

/// Throws when the records have more distinct columns between them than the limit.
void check_column_count(size_t count, const Source& source);

/// One thread's sink: turns a chunk's records into their stored form. A record costs time and bytes
/// for the columns that it has, however many the others have.
class RecordEncoder final : public RecordSink {
 public:
  /// The arguments outlive it.
  RecordEncoder(const Layout& layout, const DataOptions& options);

  /// Replaces the results below by those of `chunk`.
  void encode(const Source& source, const Reader& reader, Chunk& chunk);

  [[nodiscard]] std::string_view bytes() const {
    return transposed_bytes_ > 0 ? transposed_ : state_.bytes.view();
  }
  [[nodiscard]] const std::vector<uint64_t>& ends() const { return ends_; }
  [[nodiscard]] int64_t bad_records() const { return bad_records_; }
  [[nodiscard]] const std::vector<Diagnostic>& reports() const { return reports_; }
  /// Adds the chunk's statistics to those of the chunks before it.
  void move_stats_to(DataStats& stats);

  Cell& cell(std::string_view column) override;
  bool take_column(std::string_view column, const ColumnValues& values) override;
  void accept(const RecordLocation& location) override;
  void reject(const RecordLocation& location, RecordError record_error) override;

 private:
  /// A column of the files, which any number of the layout's may read.
  struct NamedCell {
    Cell cell;
    std::vector<size_t> positions;            // Of the layout's columns that read it.
    size_t absent_bytes = 0;                  // What a sparse record saves by lacking it.
    std::unique_ptr<ColumnEncoder> profiler;  // Takes its statistics if the layout does not.
    bool is_in_record = false;
    bool is_in_chunk = false;
    bool is_taken = false;  // Whether the chunk's values came through `take_column`.
  };

  struct Binding {
    Cell* cell = nullptr;
    std::unique_ptr<ColumnEncoder> encoder;
    std::vector<uint64_t> stored;  // Each record's bytes, if `is_taken`.
    bool is_taken = false;
  };

  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };

  NamedCell& find(std::string_view spelling);
  /// `title` is the file's spelling of the name. `auxiliary`: a feature only if the job names it.
  void set_title(const NamedCell& named, std::string_view title, bool auxiliary);
  /// Whether the chunk's columns all came through `take_column`, so that no cell is left to encode.
  [[nodiscard]] bool has_taken_all() const;
  /// Turns the taken columns into all the chunk's records.
  void transpose_taken();
  /// Dense stores every column, and sparse omits the absent ones. False when the record is bad.
  bool encode_dense();
  bool encode_sparse();
  void finish_record();
  void forget_record_cells();

  const Layout& layout_;
  const DataOptions& options_;
  EncodingState state_;
  const Source* source_ = nullptr;
  bool has_fixed_columns_ = false;  // If set, the reader asks for its cells once per chunk.

  std::vector<Binding> bindings_;  // One for each column of the layout.
  /// The bindings, cut where the encoders' class changes.
  std::vector<std::vector<BoundCell>> runs_;
  std::vector<size_t> required_;           // The positions that no record leaves out.
  std::vector<size_t> absent_offsets_{0};  // Running sums of the columns' absent bytes.
  std::unordered_map<std::string, NamedCell> by_key_;
  std::unordered_map<std::string, NamedCell*, TextHash, std::equal_to<>> by_spelling_;
  NamedCell unwanted_;  // Receives the columns that nothing reads.

  std::vector<NamedCell*> chunk_cells_;
  std::vector<NamedCell*> record_cells_;
  std::vector<NamedCell*> profiled_cells_;  // Those of `record_cells_` that have a profiler.
  std::vector<NamedCell*> taken_cells_;     // They leave `record_cells_` at the first record.
  size_t absent_bytes_ = 0;                 // What the record would save by being sparse.
  std::vector<size_t> sparse_order_;        // The positions that a sparse record stores.

  std::string transposed_;       // The chunk's records, if all their columns were taken.
  size_t transposed_bytes_ = 0;  // The size of each of those, or 0 for any other chunk.

  std::vector<uint64_t> ends_;  // Where each record ends in `bytes()`.
  int64_t bad_records_ = 0;
  std::vector<Diagnostic> reports_;
};

}  // namespace edl
