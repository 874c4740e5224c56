// Encodes the cells of a label column into their stored form, and rejects records with bad labels.
// `observe` parses a value as a number, `note_category` gives a value's id, and both add to the
// column's statistics. `layout_` describes the column.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/node.h"
#include "core/features/column_values.h"
#include "core/features/task_options.h"
#include "core/import/value_encoder.h"

namespace edl {
namespace {

constexpr size_t max_suggested_renamings = 4;

std::string toml_string(std::string_view text) {
  return printable(config::to_inline_toml(config::Node::of_string(std::string(text))));
}

/// The job's `label_map`, by the id of each label that it renames.
using Renamings = std::unordered_map<uint64_t, std::string>;

Renamings renamings_of(const LayoutColumn& column, const DataOptions& options) {
  Renamings renamings;
  const TaskOptions task = label_options(options, column.task_name);
  for (const auto& [from, to] : task.label_map) renamings[category_id(trimmed(from))] = to;
  return renamings;
}

/// Encodes a multi-label column. An empty field has no labels, and a missing value is stored as a
/// list that holds only `no_id`.
class LabelListEncoder final : public ValueEncoder {
 public:
  LabelListEncoder(const LayoutColumn& column, const DataOptions& options, EncodingState& state)
      : ValueEncoder(column, state), renamings_(renamings_of(column, options)) {}

  bool encode(const Cell& cell) override {
    ids_.clear();
    const std::string_view field = cell.kind == Cell::Kind::text ? trimmed(cell.text) : "";
    if (cell.kind == Cell::Kind::missing || (!field.empty() && is_missing(field))) {
      ids_.push_back(no_id);
    } else {
      for (const std::string_view text :
           texts_of(cell.kind == Cell::Kind::text ? as_list(field) : cell))
        add(trimmed(text));
    }
    state_.bytes.put(static_cast<uint32_t>(ids_.size()));
    state_.bytes.put_bytes(ids_.data(), ids_.size() * sizeof(uint64_t));
    return true;
  }

 private:
  /// Reads `['a', 'b']`, or splits at the default separators. If the job states its own separator,
  /// the field stays whole here, and `texts_of` splits it.
  const Cell& as_list(std::string_view field) {
    literal_.clear();
    if (!field.empty() && parse_list_literal(field, literal_)) {
      parts_.assign(literal_.begin(), literal_.end());
    } else {
      parts_.clear();
      const std::string_view separators = column().separator.empty() ? "|;," : "";
      for (size_t end = 0; end != std::string_view::npos; field.remove_prefix(end + 1)) {
        end = field.find_first_of(separators);
        parts_.push_back(field.substr(0, end));
      }
    }
    list_.set_texts(parts_);
    return list_;
  }

  void add(std::string_view text) {
    if (const auto found = renamings_.find(category_id(text)); found != renamings_.end())
      text = found->second;
    if (!text.empty()) ids_.push_back(note_category(text));
  }

  Renamings renamings_;
  std::vector<uint64_t> ids_;
  std::vector<std::string> literal_;
  std::vector<std::string_view> parts_;
  Cell list_;
};

class LabelEncoder final : public ValueEncoder {
 public:
  LabelEncoder(const LayoutColumn& column, const DataOptions& options, EncodingState& state)
      : ValueEncoder(column, state),
        classes_(layout_.classes),
        renamings_(renamings_of(column, options)) {
    for (const std::string& name : classes_) class_ids_.insert(value_id(column.column, name));
  }

  bool encode(const Cell& cell) override {
    // The first scan of the data stores nothing. It gathers statistics to infer the columns' types.
    const bool stats_only = column().kind == Column::Kind::stats_only;
    const std::span<const std::string_view> texts = texts_of(rename(cell) ? renamed_ : cell);
    // Only in a job with named tasks ([task.NAME]) may a record lack a label.
    if (texts.empty() && !stats_only && !layout_.task_name.empty()) return put_missing();
    if (texts.size() != 1) return stats_only || refuse_count(texts.size());
    const std::string_view text = trimmed(texts[0]);
    const Reading reading = observe(text);
    // `1,5` in a file with decimal commas is the same class as `1.5`.
    const bool respelt = state_.numbers.decimal == ',' && !std::isnan(reading.number) &&
                         text.find(',') != std::string_view::npos;
    const uint64_t id = note_category(respelt ? plain_text(reading.number) : text);
    if (stats_only) return true;
    if (column().kind == Column::Kind::number) {
      if (column().stores_doubles) {
        state_.bytes.put(reading.number);
      } else {
        state_.bytes.put(static_cast<float>(reading.number));
      }
      return !std::isnan(reading.number) || refuse_non_number(text);
    }
    state_.bytes.put(id);
    return classes_.empty() || class_ids_.contains(id) || refuse_class(text);
  }

 private:
  /// The full key of one of this label's settings in the job file.
  [[nodiscard]] std::string key(std::string_view setting) const {
    return task_key(layout_.task_name, setting);
  }

  bool put_missing() {
    if (column().kind == Column::Kind::number) {
      state_.bytes.put<double>(NAN);
    } else {
      state_.bytes.put(no_id);
    }
    return true;
  }

  /// The number as text, at the precision at which `observe` parsed it: as a double if the column
  /// accepts amounts such as `$1,200`, and else as a float.
  [[nodiscard]] std::string plain_text(double number) const {
    return column().reads_money_and_lists ? number_text(number)
                                          : number_text(static_cast<float>(number));
  }

  /// Sets `renamed_` and returns true if the job's `label_map` renames the cell's label.
  bool rename(const Cell& cell) {
    if (renamings_.empty()) return false;
    std::string text;
    if (cell.kind == Cell::Kind::text) text = cell.text;
    if (cell.kind == Cell::Kind::texts && cell.texts.size() == 1) text = cell.texts[0];
    if (cell.kind == Cell::Kind::numbers && cell.numbers.size() == 1) {
      text = number_text(cell.numbers[0]);
    }
    if (cell.kind == Cell::Kind::doubles && cell.doubles.size() == 1)
      text = number_text(cell.doubles[0]);
    const auto found = renamings_.find(category_id(trimmed(text)));
    if (found == renamings_.end()) return false;
    renamed_.set_text(found->second);
    return true;
  }

  bool refuse_label(std::string cause, std::string hint) {
    state_.record_error = {
        .cause = std::move(cause), .hint = std::move(hint), .is_about_label = true};
    return false;
  }

  bool refuse_count(size_t count) {
    const std::string name = backticked(stats_.title.empty() ? stats_.name : stats_.title);
    if (count > 1) {
      return refuse_label(
          fmt::format("the label {} is a list of {} values", name, count),
          fmt::format("a label is one class or one number, unless `{}` is \"multilabel\"",
                      key("type")));
    }
    return refuse_label(fmt::format("the label {} is missing", name),
                        "fill it in, or set `data.missing_values` if a class is spelt like `NA`");
  }

  bool refuse_non_number(std::string_view text) {
    return refuse_label(
        fmt::format("the label {} is not a finite number", backticked(text)),
        fmt::format("correct it, or set `{}` if the labels are classes", key("type")));
  }

  bool refuse_class(std::string_view text) {
    // The statistics keep distinct values only while features are being fitted to the data.
    const bool is_fitting = layout_.max_distinct > 0;
    return refuse_label(
        fmt::format("the label {} is {}: the classes are {}", backticked(text),
                    parse_index(text) ? "out of range" : "unknown", listed(classes_)),
        fmt::format("correct it, or rename it with `{} = {{{}}}`{}", key("label_map"),
                    suggested_renamings(text),
                    is_fitting ? "; if it is a class, set `data.task`, and the model's number of "
                                 "classes if it has one"
                               : ""));
  }

  /// Suggests `label_map` entries for the unknown label `text`. If it is a class plus a suffix, as
  /// in `yes.`, the other classes are likely to appear with that suffix too.
  [[nodiscard]] std::string suggested_renamings(std::string_view text) const {
    const auto similar = std::ranges::find_if(classes_, [&](const std::string& name) {
      return lowercase(text).starts_with(lowercase(name)) && !parse_index(text);
    });
    if (similar == classes_.end()) return toml_string(text) + " = \"CLASS\"";
    std::string renamings = toml_string(text) + " = " + toml_string(*similar);
    if (!text.starts_with(*similar) || classes_.size() > max_suggested_renamings) return renamings;
    const std::string ending(text.substr(similar->size()));
    for (const std::string& name : classes_) {
      if (name == *similar) continue;
      renamings += fmt::format(", {} = {}", toml_string(name + ending), toml_string(name));
    }
    return renamings;
  }

  const std::vector<std::string>& classes_;
  std::unordered_set<uint64_t> class_ids_;
  Renamings renamings_;
  Cell renamed_;
};

}  // namespace

std::unique_ptr<ColumnEncoder> make_label_encoder(const LayoutColumn& column,
                                                  const DataOptions& options,
                                                  EncodingState& state) {
  if (column.column.is_list) return std::make_unique<LabelListEncoder>(column, options, state);
  return std::make_unique<LabelEncoder>(column, options, state);
}

}  // namespace edl
