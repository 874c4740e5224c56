// Encodes one column's cells into the binary form of imported records, and gathers the column's
// statistics. A Layout says which columns the import keeps, and how it checks them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/features/column_stats.h"
#include "core/features/data_options.h"
#include "core/features/layout.h"
#include "core/store/record.h"

namespace edl {

/// What the encoders of one thread share.
struct EncodingState {
  MissingValues missing;
  std::string encoding;                 // The text encoding that the job names for its data files.
  std::vector<double> missing_numbers;  // The numbers among the job's `missing_values`.
  const Layout* layout = nullptr;
  NumberStyle numbers;  // The current file's decimal mark and thousands separator.
  const std::string* file = nullptr;
  const RecordLocation* location = nullptr;
  RecordBytes bytes;         // The encoders' output.
  RecordError record_error;  // Why an encoder has just refused the record.
};

class ColumnEncoder;

struct BoundCell {
  const Cell* cell = nullptr;
  ColumnEncoder* encoder = nullptr;
};

class ColumnEncoder {
 public:
  virtual ~ColumnEncoder() = default;

  /// Returns false if the value is invalid, so that its record must be rejected.
  virtual bool encode(const Cell& cell) = 0;

  /// Encodes neighbouring columns of one record, whose encoders all have the same class as `this`.
  /// A virtual call for each cell would cost as much as encoding the cell.
  virtual bool encode_run(std::span<const BoundCell> run) {
    return encode_each<ColumnEncoder>(run);
  }

  /// Encodes the values of many records into `stored`, if the column takes 8 bytes for each record.
  /// Returns false otherwise. It also returns false at an invalid value, and the statistics are
  /// then wrong.
  virtual bool encode_column(const ColumnValues& /*values*/, std::vector<uint64_t>& /*stored*/) {
    return false;
  }

  /// Stops adding distinct values to the statistics. Call it once the column has too many.
  virtual void stop_keeping_categories() {}

  /// The statistics since the last call. They omit distinct values that an earlier call returned.
  ColumnStats take_stats();
  /// `title` is the column's name as the file spells it. An `auxiliary` column becomes a feature
  /// only if the job names it.
  void set_title(std::string_view title, bool auxiliary);

 protected:
  ColumnEncoder(LayoutColumn layout, EncodingState& state);

  template <typename Encoder>
  static bool encode_each(std::span<const BoundCell> run) {
    for (const auto& [cell, encoder] : run) {
      if (!static_cast<Encoder*>(encoder)->encode(*cell)) return false;
    }
    return true;
  }

  /// Sets the record's error to "the column NAME" and then `cause`, and returns false.
  bool refuse(const std::string& cause, std::string hint);
  /// Whether a list exceeds the length that its column is padded to.
  [[nodiscard]] bool is_too_long(size_t length) const;
  bool refuse_length(size_t length);
  [[nodiscard]] const Column& column() const { return layout_.column; }

  // NOLINTBEGIN(readability-identifier-naming): protected, but named like private members.
  LayoutColumn layout_;
  EncodingState& state_;
  ColumnStats stats_;
  // NOLINTEND(readability-identifier-naming)
};

/// The arguments must outlive the encoder.
std::unique_ptr<ColumnEncoder> make_column_encoder(const LayoutColumn& column,
                                                   const DataOptions& options,
                                                   EncodingState& state);

std::unique_ptr<ColumnEncoder> make_hash_encoder(const LayoutColumn& column, EncodingState& state);
std::unique_ptr<ColumnEncoder> make_image_encoder(const LayoutColumn& column, ImageSize raw_size,
                                                  EncodingState& state);
std::unique_ptr<ColumnEncoder> make_time_encoder(const LayoutColumn& column, EncodingState& state);
std::unique_ptr<ColumnEncoder> make_label_encoder(const LayoutColumn& column,
                                                  const DataOptions& options, EncodingState& state);

}  // namespace edl
