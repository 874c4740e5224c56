#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/formats/reader.h"
#include "core/predictor/served_plan.h"

namespace edl {

/// Throws the UserError for a request's record, which is counted from 1.
[[noreturn]] void refuse_record(int64_t number, const std::string& cause, std::string hint);

/// Throws the UserError, with the code `request_too_large`, for a request that is past a limit.
[[noreturn]] void refuse_size(std::string message, std::string hint);

/// The cells of one record of a request, which an encoder reads as a file of that one record. What
/// a file would show about itself, such as its decimal mark, is taken from the training data.
class ServedRecord final : public Reader {
 public:
  /// The plan must outlive the record.
  explicit ServedRecord(const ServedPlan& plan);

  /// Makes every column absent.
  void clear();
  /// The cell of a column in any spelling, which is then no longer absent.
  Cell& cell(std::string_view name);
  /// Makes the cells ready to be parsed. Throws if the record lacks a column, is ambiguous, or has
  /// too much text.
  void finish(int64_t number);
  /// The record's value in a column of `data.key`.
  void copy_key(size_t index, std::optional<std::string>& key) const;

  bool next(Chunk& /*chunk*/) override { return false; }
  void parse(Chunk& chunk, RecordSink& sink) const override;

 private:
  /// A column that the model reads, or that `data.key` names.
  struct Field {
    std::string name;    // For messages.
    std::string stored;  // The spelling for the encoder. Empty if only `data.key` names the column.
    bool is_required = false;
    bool is_image = false;
    bool holds_numbers = false;
    bool holds_pairs = false;                // Whether it may hold libsvm's INDEX:VALUE.
    const Column* ambiguous_date = nullptr;  // Set if training saw no order of day and month.

    bool is_given = false;
    Cell given;
    Cell ready;  // `given`, or else what it was turned into, which lies in the buffers below.
    std::vector<std::string> texts;
    std::vector<std::string_view> views;
    std::vector<uint64_t> indices;
    std::vector<float> values;
  };

  struct Name {
    std::optional<size_t> field;
    std::vector<size_t> nested;  // Fields such as `user.age`, which are missing if `user` is null.
  };

  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };
  template <typename Value>
  using ByText = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

  size_t field_of(const std::string& key);
  void add_inputs(const ServedPlan& plan);
  void add_repeated_names(const std::vector<std::string>& header);
  const Name* find(std::string_view spelling);
  [[noreturn]] void refuse_absent(const Field& field, int64_t number) const;
  void check_text_size(int64_t number) const;
  static void use_decimal_commas(Field& field);
  static void read_pairs(Field& field, int64_t number);
  static void check_date(const Field& field, int64_t number);

  std::vector<Field> fields_;
  std::vector<size_t> key_fields_;
  ByText<Name> by_key_;
  ByText<std::string> repeated_names_;  // The key of a name that training had in two spellings.
  ByText<const Name*> by_spelling_;     // A cache. Null for a name that nothing reads.
  size_t spelling_bytes_ = 0;
  Cell unwanted_;
  bool was_trained_on_table_ = false;  // False for records that name their own columns.
};

}  // namespace edl
