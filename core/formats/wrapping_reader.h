// Base classes for readers that wrap another reader and add columns to its records.
#pragma once

#include <memory>
#include <utility>

#include "core/formats/reader.h"

namespace edl {

/// Cuts a file into chunks as `inner` does, and starts with a copy of `inner`'s FileInfo.
class WrappingReader : public Reader {
 public:
  explicit WrappingReader(std::unique_ptr<Reader> inner) : inner_(std::move(inner)) {
    info_ = inner_->info();
  }

  bool next(Chunk& chunk) final {
    const bool has_chunk = inner_->next(chunk);
    // How many spreadsheet rows of totals `inner` skipped, which it knows only at the file's end.
    info_.totals_rows = inner_->info().totals_rows;
    return has_chunk;
  }

 protected:
  [[nodiscard]] const Reader& inner() const { return *inner_; }

 private:
  std::unique_ptr<Reader> inner_;
};

/// Passes every call on to `target`. A reader fills a sink's cells, one for each column, and then
/// accepts or rejects the record. `take_column` offers a column's values for a whole chunk at once.
class ForwardingSink : public RecordSink {
 public:
  explicit ForwardingSink(RecordSink& target) : target_(target) {}

  Cell& cell(std::string_view column) override { return target_.cell(column); }
  bool take_column(std::string_view column, const ColumnValues& values) override {
    return target_.take_column(column, values);
  }
  void accept(const RecordLocation& location) override { target_.accept(location); }
  void reject(const RecordLocation& location, RecordError record_error) override {
    target_.reject(location, std::move(record_error));
  }

 private:
  RecordSink& target_;
};

}  // namespace edl
