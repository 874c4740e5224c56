// Sets up sequence features: lists that reach the model item by item. A model may name a `history`
// column, such as the items that a user clicked, and a `target` column, the item to score. The two
// share an embedding table. A `FeatureRequest` holds the TOML job's settings for one feature, and
// its `key` says where they are in the job, such as `features.genre`. A `sequence_job_key` names
// the setting that made a feature a sequence, and is empty for other features.
#include "core/features/sequences.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"

namespace edl {
namespace {

/// Without a stated `max_length`, a sequence is as long as its longest list, up to this length.
constexpr int64_t max_default_length = 200;

/// A column that the model names as a history or a target.
struct ModelColumn {
  FeatureRequest* request = nullptr;
  const ColumnStats* seen = nullptr;  // What a scan of the data saw in the column.
};

/// Finds the feature that `name` refers to: a [features.NAME] section of the job, or else a column.
/// `role` is the model parameter that gave the name, `history` or `target`.
ModelColumn column_for_model(const SchemaInferenceInput& input, const DataStats& stats,
                             const std::string& name, const std::string& role,
                             ColumnRequests& requests) {
  for (auto& [column, column_requests] : requests.by_column) {
    for (FeatureRequest& request : column_requests) {
      // A section gives its NAME to a feature only if it selects a single column, by name.
      if (request.names_one_column &&
          normalized_column_name(request.options.name) == normalized_column_name(name))
        return {&request, stats.find(column)};
    }
  }
  const std::string column = resolve_column(name, input.file_info.columns);
  const std::string subject = fmt::format("the model's `{}` is {}", role, backticked(name));
  const ColumnStats* seen = stats.find(column);
  // A `title` is a column's name as the file spells it, and is empty if no file has the column.
  if (seen == nullptr || seen->title.empty()) {
    std::vector<std::string> titles;
    for (const ColumnStats& other : stats.columns) {
      if (!other.title.empty()) titles.push_back(other.title);
    }
    refuse_key("model.params",
               fmt::format("{}, but {} has no such column", subject, backticked(input.file)),
               name.starts_with('[')
                   ? R"(put the names of a list in quotes, as in `["a", "b"]`)"
                   : fmt::format("set `{}` in `model.params`; {}", role, suggestion(name, titles)));
  }
  const auto [entry, is_new] = requests.by_column.try_emplace(column);
  // A column with an empty list of requests is one that the job ignores.
  if ((!is_new && entry->second.empty()) || input.is_label(column) || column == requests.weight ||
      std::ranges::count(requests.record_id_columns, column) > 0) {
    refuse_key("model.params", subject + ", which is the label, the weight, the key or ignored",
               "name a column that is a feature");
  }
  if (is_new) entry->second.push_back({.key = "model.params"});
  return {&entry->second.front(), seen};
}

/// If only one of two features sets the option `key`, copies it to the other. Throws if they set
/// different values.
template <typename Value>
void make_alike(const char* key, Value FeatureOptions::* member, FeatureRequest& first,
                FeatureRequest& second) {
  Value& ours = first.options.*member;
  Value& theirs = second.options.*member;
  if (ours == Value{}) ours = theirs;
  if (theirs == Value{}) theirs = ours;
  if (ours == theirs) return;
  refuse_key(fmt::format("{}.{}", second.key, key),
             fmt::format("the model reads [{}] and [{}] together, and their `{}` differs",
                         first.key, second.key, key),
             "state it for one of them, and the other follows");
}

void share_table(const std::string& table, FeatureRequest& target, FeatureRequest& history) {
  make_alike("table", &FeatureOptions::table, target, history);
  make_alike("embedding_dim", &FeatureOptions::embedding_dim, target, history);
  make_alike("hash_buckets", &FeatureOptions::hash_buckets, target, history);
  if (target.options.table.empty()) target.options.table = history.options.table = table;
  if (target.is_type_inferred()) target.options.type = history.options.type;
  if (history.is_type_inferred()) history.options.type = target.options.type;
  for (FeatureRequest* request : {&target, &history}) {
    if (request->is_type_inferred()) request->options.type = "ids";
    const std::string& type = request->options.type;
    if (type == "ids" || (type == "categorical" && !request->options.hash_buckets)) continue;
    refuse_key(request->key,
               fmt::format("a history and its target cannot share a table, as `{}` makes one {}",
                           request->key, type),
               "give both the type `ids`, or without `hash_buckets` the type `categorical`");
  }
}

/// The separator found in most of the values sampled from the start of a column. A space is the
/// last resort.
std::optional<char> guess_separator(const ColumnStats& seen) {
  const std::vector<std::string_view> first_values = seen.first_values();
  const auto values_with = [&](char separator) {
    return std::ranges::count_if(first_values, [&](std::string_view text) {
      return text.find(separator) != std::string_view::npos;
    });
  };
  const char separator = std::ranges::max({'|', ';', ','}, {}, values_with);
  if (values_with(separator) > 0) return separator;
  return values_with(' ') > 0 ? std::optional(' ') : std::nullopt;
}

void refuse_swapped_columns(const ColumnStats& target, const ColumnStats& history) {
  if (history.multi_value_cells > 0 || guess_separator(history) ||
      (target.multi_value_cells == 0 && guess_separator(target) != '|')) {
    return;
  }
  refuse_key("model.params",
             fmt::format("the model's `target` {} holds lists, and its `history` {} does not",
                         backticked(target.title), backticked(history.title)),
             "swap them");
}

const std::string& embedding_table_of(const Feature& feature) {
  return feature.table.empty() ? feature.name : feature.table;
}

}  // namespace

void request_sequences(const SchemaInferenceInput& input, const DataStats& stats,
                       ColumnRequests& requests) {
  for (auto& [column, column_requests] : requests.by_column) {
    for (FeatureRequest& request : column_requests) {
      if (request.options.combiner == "none") request.sequence_job_key = request.key + ".combiner";
    }
  }
  const ModelNeeds& needs = input.needs;
  std::vector<FeatureRequest*> histories;
  histories.reserve(needs.histories.size());
  for (size_t i = 0; i < needs.histories.size(); ++i) {
    const ModelColumn column =
        column_for_model(input, stats, needs.histories[i], "history", requests);
    FeatureRequest& history = *column.request;
    histories.push_back(&history);
    if (history.options.combiner.empty()) history.sequence_job_key = "model.params";
    if (history.sequence_job_key.empty()) {
      refuse_key(
          history.key + ".combiner",
          fmt::format("`{}.combiner` makes one vector of the model's `history`", history.key),
          "remove it, or set it to \"none\"");
    }
    if (!needs.history_targets.empty()) {
      const std::string& name = needs.history_targets[i];
      const ModelColumn target = column_for_model(input, stats, name, "target", requests);
      refuse_swapped_columns(*target.seen, *column.seen);
      share_table(normalized_column_name(name), *target.request, history);
    }
    if (history.is_type_inferred()) history.options.type = "ids";
  }
  // A history without a `max_length` takes that of the first history that sets one.
  for (const FeatureRequest* source : histories) {
    for (FeatureRequest* history : histories) {
      if (!history->options.max_length) history->options.max_length = source->options.max_length;
    }
  }
}

void make_sequence(const FeatureRequest& request, const ColumnStats& seen, Feature& feature) {
  if (feature.type != Feature::Type::categorical && feature.type != Feature::Type::ids) {
    refuse_key(request.sequence_job_key,
               fmt::format("`{}` makes {} a sequence, but it holds no categories, ids or words",
                           request.sequence_job_key, backticked(feature.title)),
               "list it in `data.ids`");
  }
  if (request.options.fill) {
    refuse_key(request.key + ".fill",
               fmt::format("`fill` does not apply to the sequence {}", backticked(feature.title)),
               "remove it: a missing item is padding, and a sequence may be empty");
  }
  Column& column = feature.column;
  column.is_list = true;
  // Unless the items are the words of a text, a missing item keeps its position, as id 0.
  column.is_id_sequence = !column.splits_into_words;
  // Lists such as JSON's need no separator.
  if (column.separator.empty() && !column.splits_into_words && seen.lists_without_separator == 0)
    column.separator = guess_separator(seen).value_or('|');
  feature.combiner = Combiner::none;
  feature.sequence_job_key = request.sequence_job_key;
  feature.max_length = request.options.max_length.value_or(
      std::clamp<int64_t>(seen.lengths.most, 1, max_default_length));
}

// Gives the categorical features that share a sequence's embedding table one joint vocabulary.
void share_vocabularies(const DataOptions& options, Features::Spec& spec) {
  const auto has_min_count = [&](const Feature& feature) {
    return std::ranges::any_of(options.features, [&](const FeatureOptions& section) {
      return section.min_count &&
             covers_column(section.column_patterns(), feature.column.name, spec.header);
    });
  };
  std::vector<Feature>& inputs = spec.inputs;
  std::map<std::string, std::set<std::string>> vocabularies;  // By embedding table.
  for (const Feature& feature : inputs) {
    if (feature.combiner == Combiner::none) vocabularies.try_emplace(embedding_table_of(feature));
  }
  for (const Feature& feature : inputs) {
    if (const auto shared = vocabularies.find(embedding_table_of(feature));
        shared != vocabularies.end())
      shared->second.insert(feature.vocabulary.begin(), feature.vocabulary.end());
  }
  for (Feature& feature : inputs) {
    const auto shared = vocabularies.find(embedding_table_of(feature));
    // A feature keeps its own vocabulary if it is one-hot (has a `dense_width`), had only one value
    // in training, or has a `min_count` that leaves out its rare values.
    if (shared == vocabularies.end() || feature.type != Feature::Type::categorical ||
        feature.dense_width > 0 || feature.constant || has_min_count(feature)) {
      continue;
    }
    feature.vocabulary.assign(shared->second.begin(), shared->second.end());
  }
}

}  // namespace edl
