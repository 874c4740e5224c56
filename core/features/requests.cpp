// Works out what the job asks of each data column, from its lists, such as `data.numeric`, and its
// [features.NAME] tables. A `key` is a column's normalised name or a job key such as `data.weight`.
// A column's `title` is its name as the file spells it.
#include "core/features/requests.h"

#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/task_options.h"
#include "core/features/towers.h"
#include "core/formats/values.h"

namespace edl {
namespace {

struct ColumnMatch {
  std::string key;       // The column's normalised name.
  bool by_name = false;  // False if a glob matched.
};

/// Where lists in [data] claim the same column, the strongest claim wins: an exact name has
/// strength 3, a glob in `data.ignore` 2, and any other glob 1.
constexpr int strength_of_a_name = 3;

/// One of the lists in [data], and its claim on a column.
struct ListClaim {
  std::string type;  // The list's name, such as `numeric` or `ignore`.
  int strength = 0;
};

/// A key that the [features] table sets and that a column of `type` has no use for, or "".
std::string_view key_unfit_for(const FeatureOptions& feature, const std::string& type) {
  if (feature.min_count && (type == "numeric" || type == "datetime")) return "min_count";
  if (type == "datetime" || type == "text") {
    if (feature.fill) return "fill";
    if (!feature.separator.empty()) return "separator";
  }
  if (type != "numeric" && type != "datetime") return "";
  if (feature.embedding_dim) return "embedding_dim";
  if (feature.expire_after_steps) return "expire_after_steps";
  if (!feature.table.empty()) return "table";
  return feature.combiner.empty() ? "" : "combiner";
}

class RequestMatcher {
 public:
  RequestMatcher(const SchemaInferenceInput& input, const DataStats& stats,
                 std::vector<Diagnostic>& warnings)
      : input_(input), options_(input.options), stats_(stats), warnings_(warnings) {}

  ColumnRequests match() {
    for (const TaskOptions& task : input_.labels) require_label(task);
    result_.weight = resolve_weight_column(options_.weight, input_.file_info.columns);
    if (!result_.weight.empty()) {
      if (!exists(result_.weight)) throw UserError(no_column(options_.weight, "data.weight"));
    }
    for (const std::string& name : options_.key) {
      const std::string key = resolve_column(name, input_.file_info.columns);
      if (!exists(key)) warnings_.push_back(no_key_column(name));
      // A column of `data.key` is no feature, unless a tower of a two-tower model reads it.
      // `input_.needs` is what the model requires of the data, including each tower's columns.
      if (tower_of_column(input_.needs, key, input_.file_info.columns) == Tower::none)
        result_.record_id_columns.push_back(key);
    }
    if (input_.is_label(result_.weight)) {
      refuse_key("data.weight", "the label cannot be the weight too", "name another column");
    }
    claim_list(options_.ignore, "ignore");
    claim_list(options_.numeric, "numeric");
    claim_list(options_.categorical, "categorical");
    claim_list(options_.ids, "ids");
    claim_list(options_.datetime, "datetime");
    claim_list(options_.text_columns, "text");
    for (const FeatureOptions& feature : options_.features) {
      if (feature.cross.empty()) claim_features_table(feature);
    }
    for (const auto& [column, claim] : claim_by_column_) {
      // An ignored column gets an entry with no requests.
      const auto [entry, is_new] = result_.by_column.try_emplace(column);
      if (!is_new || claim.type == "ignore") continue;
      entry->second.push_back({.options = {.type = claim.type}, .key = "data." + claim.type});
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool exists(const std::string& key) const {
    const ColumnStats* column = stats_.find(key);
    return column != nullptr && !column->title.empty();
  }

  [[nodiscard]] Diagnostic no_column(const std::string& name, const std::string& job_key) const {
    std::vector<std::string> titles = input_.file_info.columns;
    for (const ColumnStats& column : stats_.columns) {
      if (input_.file_info.columns.empty() && !column.title.empty()) titles.push_back(column.title);
    }
    const bool is_column_number = parse_index(name) && !input_.file_info.columns.empty();
    return {
        .code = "invalid_job",
        .message = fmt::format("{} has no column {}", backticked(input_.file), backticked(name)),
        .hint = is_column_number
                    ? fmt::format("its {} count from 0", counted(std::ssize(titles), "column"))
                    : suggestion(name, titles),
        .key = job_key};
  }

  /// `data.key` names the columns that identify a record in predictions. A missing column is only a
  /// warning, since the files to predict on may have it although the training files do not.
  [[nodiscard]] Diagnostic no_key_column(const std::string& name) const {
    Diagnostic warning = no_column(name, "data.key");
    if (name.find(',') == std::string::npos) return warning;
    config::Node names = config::Node::of_array({});
    for (const auto part : std::views::split(name, ',')) {
      names.children.push_back(
          config::Node::of_string(std::string(trimmed({part.begin(), part.end()}))));
    }
    warning.hint = "for several columns, write a list: " + printable(config::to_inline_toml(names));
    return warning;
  }

  void require_label(const TaskOptions& task) const {
    if (exists(task.label)) return;
    const std::string name = label_options(options_, task.name).label;
    const std::string key = task_key(task.name, "label");
    Diagnostic problem = no_column(name, key);
    if (options_.label.empty()) {
      problem.hint = fmt::format("name the column to predict in `{}`; {}", key, problem.hint);
    }
    // Prefer the file reader's advice, such as that the file has no header, unless the job already
    // names the columns in `data.columns` or gives the label by its position.
    if (!input_.file_info.label_hint.empty() && options_.columns.empty() && !parse_index(name)) {
      problem.hint = input_.file_info.label_hint;
    }
    throw UserError(std::move(problem));
  }

  /// The columns that a name or glob stands for. A glob skips the label, the weight column and the
  /// columns of `data.key`.
  std::vector<ColumnMatch> matches(const std::string& pattern, const std::string& job_key) {
    const auto is_reserved = [&](const std::string& key) {
      return input_.is_label(key) ||
             (!key.empty() &&
              (key == result_.weight || std::ranges::count(result_.record_id_columns, key) > 0));
    };
    const bool ignores = job_key == "data.ignore";
    const std::string named = resolve_column(pattern, input_.file_info.columns);
    if (exists(named)) {
      if (!is_reserved(named)) return {{.key = named, .by_name = true}};
      if (ignores && !input_.is_label(named)) return {};
      refuse_key(job_key,
                 fmt::format("{} is the label, the weight or the key, and no feature",
                             backticked(pattern)),
                 fmt::format("remove it from `{}`", job_key));
    }
    std::vector<ColumnMatch> found;
    for (const auto& [key, position] : stats_.index_by_name) {
      if (!is_reserved(key) && exists(key) && matches_column(pattern, key))
        found.push_back({.key = key});
    }
    if (found.empty() && !ignores) throw UserError(no_column(pattern, job_key));
    if (found.empty()) warnings_.push_back(no_column(pattern, job_key));
    return found;
  }

  void claim_list(const std::vector<std::string>& patterns, const std::string& type) {
    const int glob_strength = type == "ignore" ? 2 : 1;
    for (const std::string& pattern : patterns) {
      for (const ColumnMatch& match : matches(pattern, "data." + type)) {
        ListClaim& claim = claim_by_column_[match.key];
        const int strength = match.by_name ? strength_of_a_name : glob_strength;
        if (strength == claim.strength && type != claim.type) {
          refuse_key("data." + type,
                     fmt::format("the column {} is in both `data.{}` and `data.{}`",
                                 backticked(match.key), claim.type, type),
                     "keep it in one; two [features.NAME] tables can read a column in two ways");
        }
        if (strength > claim.strength) claim = {.type = type, .strength = strength};
      }
    }
  }

  void claim_features_table(const FeatureOptions& feature) {
    const std::string key = "features." + feature.name;
    std::map<std::string, bool> columns;  // For each matched column: `ColumnMatch::by_name`.
    for (const std::string& pattern : feature.column_patterns()) {
      for (const ColumnMatch& match : matches(pattern, key)) columns[match.key] |= match.by_name;
    }
    for (const auto& [column, by_name] : columns) {
      const std::optional<std::string> type = type_of(feature, column, by_name);
      if (!type) continue;
      FeatureRequest request{
          .options = feature, .key = key, .names_one_column = by_name && columns.size() == 1};
      request.options.columns.clear();
      request.options.type = *type;
      result_.by_column[column].push_back(std::move(request));
    }
  }

  /// The type that a [features] table and the lists in [data] give a column together: "" when it is
  /// inferred from the data, and nullopt when a list overrules the [features] table.
  [[nodiscard]] std::optional<std::string> type_of(const FeatureOptions& feature,
                                                   const std::string& column, bool by_name) const {
    std::string own_type = stated_type(feature);
    const auto listed = claim_by_column_.find(column);
    if (listed == claim_by_column_.end()) return own_type;
    const ListClaim& claim = listed->second;
    const bool listed_by_name = claim.strength == strength_of_a_name;
    const std::string key = "features." + feature.name;
    if (claim.type == "ignore") {
      if (!by_name) return std::nullopt;
      if (!listed_by_name) return own_type;
      refuse_key(
          key,
          fmt::format("the column {} is in both `data.ignore` and [{}]", backticked(column), key),
          "keep it in one");
    }
    // Keys that imply `ids`, such as `hash_buckets`, suit text too.
    if (claim.type == "text" && feature.type.empty() && own_type == "ids") return claim.type;
    // A type that is only implied, by keys such as `embedding_dim`, `separator` or
    // `expire_after_steps`, yields to the type of a list in [data].
    const bool yields = own_type.empty() || own_type == "categorical" ||
                        (own_type == "ids" && !feature.hash_buckets);
    if (!feature.type.empty() || !yields) return own_type;
    const std::string_view unfit = key_unfit_for(feature, claim.type);
    if (unfit.empty()) return claim.type;
    if (by_name != listed_by_name) return by_name ? std::optional(own_type) : std::nullopt;
    refuse_key(fmt::format("{}.{}", key, unfit),
               fmt::format("`{}` does not apply to {}, which is in `data.{}`", unfit,
                           backticked(column), claim.type),
               "remove the key, or list the column in `data.categorical`");
  }

  const SchemaInferenceInput& input_;
  const DataOptions& options_;
  const DataStats& stats_;
  std::vector<Diagnostic>& warnings_;
  std::map<std::string, ListClaim> claim_by_column_;
  ColumnRequests result_;
};

}  // namespace

ColumnRequests match_requests(const SchemaInferenceInput& input, const DataStats& stats,
                              std::vector<Diagnostic>& warnings) {
  return RequestMatcher(input, stats, warnings).match();
}

}  // namespace edl
