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

/// Throws the UserError for an invalid record of a prediction request. `number` counts from 1.
[[noreturn]] void refuse_record(int64_t number, const std::string& cause, std::string hint);

/// Throws the UserError, with the code `request_too_large`, for a request that is past a limit.
[[noreturn]] void refuse_size(std::string message, std::string hint);

/// One record of a prediction request, with one cell per column. It acts as the reader of a file
/// with that single record, so that it is encoded just as training data is. Settings that would be
/// detected from a file, such as the decimal mark, are taken from the training data.
class ServedRecord final : public Reader {
 public:
  /// `plan` describes the served model's job and features, and must outlive the record.
  explicit ServedRecord(const ServedPlan& plan);

  /// Makes every column absent.
  void clear();
  /// Marks a column as present, and returns its cell. `name` is normalised before it is looked up.
  Cell& cell(std::string_view name);
  /// Makes the cells ready to be parsed. Throws if the record lacks a column, has too much text,
  /// or has a date whose day and month could be swapped. `number` is as for `refuse_record`.
  void finish(int64_t number);
  /// Copies the record's value in column `index` of `data.key`, the columns that identify a record.
  void copy_key(size_t index, std::optional<std::string>& key) const;

  bool next(Chunk& /*chunk*/) override { return false; }
  void parse(Chunk& chunk, RecordSink& sink) const override;

 private:
  /// A column that the model reads, or that `data.key` names.
  struct Field {
    std::string name;       // For messages.
    std::string sink_name;  // The name that `parse` gives the sink. Empty if only in `data.key`.
    bool is_required = false;
    bool is_image = false;
    bool holds_numbers = false;
    bool holds_pairs = false;                // Whether it may hold libsvm's INDEX:VALUE.
    const Column* ambiguous_date = nullptr;  // Set if the order of day and month is unknown.

    bool is_given = false;
    Cell given;
    Cell to_parse;  // What is parsed: `given`, or a conversion of it that the buffers below hold.
    std::vector<std::string> texts;
    std::vector<std::string_view> views;
    std::vector<uint64_t> indices;
    std::vector<float> values;
  };

  /// The fields that one column name in a request refers to.
  struct FieldsOfName {
    std::optional<size_t> field;
    std::vector<size_t> nested;  // Fields such as `user.age`, which are missing if `user` is null.
  };

  struct TextHash {
    using is_transparent = void;
    size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
  };
  template <typename Value>
  using ByText = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

  size_t field_of(const std::string& key);  // By normalised name. Adds the field if it is new.
  void add_inputs(const ServedPlan& plan);
  void add_repeated_names(const std::vector<std::string>& header);
  const FieldsOfName* find(std::string_view spelling);
  [[noreturn]] void refuse_absent(const Field& field, int64_t number) const;
  void check_text_size(int64_t number) const;
  static void use_decimal_commas(Field& field);
  static void read_libsvm_pairs(Field& field, int64_t number);
  static void check_date(const Field& field, int64_t number);

  std::vector<Field> fields_;
  std::vector<size_t> key_fields_;  // The index in `fields_` of each column of `data.key`.
  ByText<FieldsOfName> by_normalized_name_;
  /// The normalised names of columns that training renamed after a clash: with the header `T,t`,
  /// `t` maps to `t_1`.
  ByText<std::string> repeated_names_;
  ByText<const FieldsOfName*> by_spelling_;  // Caches `find`. Null for a column that nothing reads.
  size_t spelling_bytes_ = 0;                // The size of `by_spelling_`.
  Cell discarded_cell_;                      // Takes the values of columns that nothing reads.
  bool was_trained_on_table_ = false;        // Whether the training data had a header, like CSV.
};

}  // namespace edl
