// Compares new data with a checkpoint's training data, and warns of a "jump": a rise in a column's
// share of missing values, or of unseen values, which its vocabulary or embedding table lacks.
#include "core/job/drift.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/maths.h"
#include "core/base/text.h"
#include "core/checkpoint/stored_model.h"
#include "core/dataset/inspection.h"
#include "core/graph/graph.h"

namespace edl {
namespace {

/// A share of missing or unseen values must rise by at least this much for a warning.
constexpr double least_jump = 0.1;
constexpr size_t max_drift_warnings = 5;

/// The ids that a checkpoint holds for each input that has no vocabulary.
class CheckpointIds {
 public:
  CheckpointIds(const Plan& plan, FileSystem& files, const std::string& folder) {
    StoredModel stored(files, folder);
    const Graph& graph = plan.model.graph();
    for (const std::optional<size_t> table : tables_of_inputs(plan)) {
      std::span<const uint64_t>& ids = by_input_.emplace_back();
      if (!table) continue;
      const StoredTable* found = stored.find_table(graph.layout.tables[*table].name);
      // An embedding table whose rows expire cannot tell which ids training has seen.
      if (found == nullptr || found->expire_after_steps > 0) continue;
      const auto [entry, is_new] = by_table_.try_emplace(*table);
      if (is_new) entry->second = read_ids(stored, graph, *table);
      ids = entry->second;
    }
  }

  [[nodiscard]] const IdsByInput& by_input() const { return by_input_; }

 private:
  static std::vector<uint64_t> read_ids(StoredModel& stored, const Graph& graph, size_t table) {
    std::vector<uint64_t> ids;
    // `waiting` includes the ids that training has seen too rarely to give them a row.
    stored.scan_rows(
        *stored.find_table(graph.layout.tables[table].name), {.weights = false, .waiting = true},
        [&](const RowBatch& rows) { ids.insert(ids.end(), rows.ids.begin(), rows.ids.end()); });
    const std::optional<uint64_t> padding = graph.table_uses[table].padding_id;
    if (padding && !ids.empty()) ids.push_back(*padding);  // Padding is never unseen.
    return ids;
  }

  std::map<size_t, std::vector<uint64_t>> by_table_;
  IdsByInput by_input_;
};

/// `feature.title` is the column's name as the file spells it. The feature's
/// `missing_and_unseen_shares` are those of the training data, and `counts` are of the new data.
ColumnDrift drift_of(const Feature& feature, const ValueCounts& counts) {
  const MissingAndUnseenShares now = counts.shares();
  ColumnDrift drift{
      .name = feature.title, .missing = now.missing, .unseen = now.unseen.value_or(0)};
  if (const std::optional<MissingAndUnseenShares>& training = feature.missing_and_unseen_shares) {
    drift.training_missing = training->missing;
    drift.training_unseen = training->unseen.value_or(0);
  }
  return drift;
}

/// The highest shares of missing and unseen values that the checkpoint's training data explains.
MissingAndUnseenShares expected_shares(const Feature& feature, const ValueCounts& counts,
                                       size_t table_rows, const Manifest& manifest) {
  const int64_t records = manifest.provenance.data_records;
  const int64_t trained =
      std::clamp<int64_t>(manifest.state.records_trained, 1, std::max<int64_t>(records, 1));
  // New values never arrive faster than they did on average over the records trained on. This is
  // that rate as a share of the values, of which a list column has several per record.
  const auto arrival_rate = [&](size_t distinct, int64_t records_seen) {
    return static_cast<double>(distinct) * static_cast<double>(counts.records) /
           (static_cast<double>(records_seen) *
            static_cast<double>(std::max<int64_t>(counts.values, 1)));
  };
  if (std::optional<MissingAndUnseenShares> shares = feature.missing_and_unseen_shares) {
    // Until the first epoch ends, an embedding table lacks even some ids of the training data.
    if (trained < records)
      shares->unseen = std::max(shares->unseen.value_or(0), arrival_rate(table_rows, trained));
    return *shares;
  }
  // If the checkpoint has no shares from training, only an obvious jump counts: a column that is
  // wholly missing, or far more unseen values than a cut-off for rare values usually explains.
  constexpr double obvious_share = 0.25;
  return {
      .missing = counts.records_with_value == 0 ? obvious_share : 1,
      .unseen = std::max({obvious_share, arrival_rate(table_rows, trained),
                          arrival_rate(feature.vocabulary.size(), std::max(records, trained))})};
}

struct Jump {
  size_t input = 0;
  bool is_unseen = false;  // Whether the jump is in unseen values, or else in missing ones.
  double excess = 0;       // The observed share minus the expected share.
};

/// Tells a real rise of a share from chance.
struct JumpTest {
  int64_t training_records = 0;
  size_t columns = 0;

  /// By Chernoff's bound, chance passes this test in fewer than one of a thousand files.
  [[nodiscard]] bool passes(double share, int64_t records, double expected) const {
    constexpr double harmless_rise = 0.02;
    // The expected share is itself an estimate from the training records.
    const double ceiling =
        expected + harmless_rise + (0.5 / std::sqrt(std::max<int64_t>(training_records, 1)));
    if (share < expected + least_jump || share <= ceiling) return false;
    // The Kullback-Leibler divergence of `share` from `ceiling`.
    const double rest = share < 1 ? (1 - share) * maths::log((1 - share) / (1 - ceiling)) : 0;
    const double divergence = (share * maths::log(share / ceiling)) + rest;
    // 2000 is a thousand files times the two tests of each column.
    return static_cast<double>(records) * divergence >
           maths::log(2000 * static_cast<double>(columns));
  }
};

/// The shares that have jumped, the largest first. A column has at most one jump in missing values,
/// and one in unseen values.
std::vector<Jump> find_jumps(const std::vector<Feature>& inputs,
                             const std::vector<ValueCounts>& counts, const IdsByInput& table_ids,
                             const Manifest& manifest) {
  const JumpTest test{.training_records = manifest.provenance.data_records,
                      .columns = inputs.size()};
  std::vector<Jump> jumps;
  std::set<std::pair<std::string, bool>> found;
  for (size_t input = 0; input < counts.size(); ++input) {
    // `--layer` may ask for the output of a layer that does not depend on this input.
    if (inputs[input].is_unused_by_output) continue;
    const auto check = [&](bool is_unseen, double share, int64_t records, double expected) {
      if (test.passes(share, records, expected) &&
          found.emplace(inputs[input].column.name, is_unseen).second) {
        jumps.push_back({.input = input, .is_unseen = is_unseen, .excess = share - expected});
      }
    };
    const MissingAndUnseenShares now = counts[input].shares();
    const MissingAndUnseenShares expected =
        expected_shares(inputs[input], counts[input], table_ids[input].size(), manifest);
    check(/*is_unseen=*/false, now.missing, counts[input].records, expected.missing);
    check(/*is_unseen=*/true, now.unseen.value_or(0), counts[input].records_with_value,
          expected.unseen.value_or(0));
  }
  std::ranges::stable_sort(jumps, std::greater(), &Jump::excess);
  return jumps;
}

Diagnostic jump_warning(const Jump& jump, const Feature& feature, const ValueCounts& counts,
                        const std::string& example) {
  const ColumnDrift drift = drift_of(feature, counts);
  Diagnostic warning{
      .code = "data_drift",
      .message = fmt::format("{:.0f}% of the values of {} are {}",
                             100 * (jump.is_unseen ? drift.unseen : drift.missing),
                             backticked(feature.title), jump.is_unseen ? "unseen" : "missing"),
      .hint = "check that the column is written as it was in the training data"};
  if (const std::optional<double> training =
          jump.is_unseen ? drift.training_unseen : drift.training_missing) {
    warning.message += fmt::format(", against {:.0f}% in training", 100 * *training);
  }
  if (const std::optional<int64_t> record =
          jump.is_unseen ? counts.first_unseen : counts.first_missing) {
    warning.message += fmt::format(": record {} has {}", with_commas(*record + 1),
                                   example.empty() ? "no value" : backticked(example));
  }
  if (jump.is_unseen && !feature.vocabulary.empty() && !feature.column.splits_into_words) {
    warning.hint += ", which has " + listed(feature.vocabulary);
  }
  return warning;
}

void warn_of_jumps(std::vector<Jump> jumps, const std::vector<ValueCounts>& counts,
                   const InspectedData& data) {
  const size_t unlisted = jumps.size() - std::min(jumps.size(), max_drift_warnings);
  jumps.resize(jumps.size() - unlisted);
  std::vector<CellPlace> places;
  for (const Jump& jump : jumps) {
    const ValueCounts& of_input = counts[jump.input];
    places.push_back(
        {.input = jump.input,
         .record = (jump.is_unseen ? of_input.first_unseen : of_input.first_missing).value_or(0)});
  }
  const std::vector<std::string> examples = cell_texts(data, places);
  for (size_t i = 0; i < jumps.size(); ++i) {
    const size_t input = jumps[i].input;
    data.context.warn(
        jump_warning(jumps[i], data.features.spec().inputs[input], counts[input], examples[i]));
  }
  if (unlisted == 0) return;
  data.context.warn({.code = "data_drift",
                     .message = fmt::format("missing or unseen values have jumped in {}",
                                            counted(static_cast<int64_t>(unlisted), "more case")),
                     .hint = "`edl evaluate --json` and `edl predict --json` list every column"});
}

/// The job's features without the categories that a warm start added, so those count as unseen.
Features as_checkpoint_knows(const Plan& plan, const Checkpoint& checkpoint) {
  if (plan.purpose != Purpose::train) return plan.features;
  const Features stored = Features::from_json(checkpoint.manifest.provenance.features);
  Features::Spec spec = plan.features.spec();
  for (const Feature& old : stored.spec().inputs) {
    const auto now = std::ranges::find(spec.inputs, old.name, &Feature::name);
    if (old.type == Feature::Type::categorical && now != spec.inputs.end()) *now = old;
  }
  return Features(std::move(spec));
}

ReadOptions::Use read_use_of(Purpose purpose) {
  if (purpose == Purpose::train) return ReadOptions::Use::train;
  return purpose == Purpose::predict ? ReadOptions::Use::predict : ReadOptions::Use::evaluate;
}

}  // namespace

// The index of each input feature's embedding table. Unset if it has none, or has a vocabulary.
std::vector<std::optional<size_t>> tables_of_inputs(const Plan& plan) {
  const Graph& graph = plan.model.graph();
  std::map<std::string, size_t> tables_by_field;
  for (size_t table = 0; table < graph.table_uses.size(); ++table) {
    for (const int field : graph.table_uses[table].fields) {
      if (field >= std::ssize(graph.schema.ids)) continue;  // The model computes these ids.
      tables_by_field.try_emplace(graph.schema.ids[field].name, table);
    }
  }
  return mapped(plan.features.spec().inputs, [&](const Feature& feature) -> std::optional<size_t> {
    // An id field is a model input that holds ids. If a feature has several, their names end in
    // `_0`, `_1` and so on.
    const auto found =
        tables_by_field.find(feature.name + (feature.id_field_count > 1 ? "_0" : ""));
    if (found == tables_by_field.end() || !feature.vocabulary.empty()) return std::nullopt;
    return found->second;
  });
}

// Inspects only the first `records` records of the new data.
std::vector<ColumnDrift> measure_drift(const Plan& plan, int64_t records, FileSystem& files,
                                       const Checkpoint& checkpoint,
                                       const PrepareContext& context) {
  const Features features = as_checkpoint_knows(plan, checkpoint);
  const InspectedData data{.data = plan.purpose == Purpose::train ? plan.train : *plan.scoring_data,
                           .use = read_use_of(plan.purpose),
                           .options = plan.job.data,
                           .features = features,
                           .context = context};
  const std::vector<Feature>& inputs = features.spec().inputs;
  const CheckpointIds ids(plan, files, checkpoint.folder);
  const std::vector<ValueCounts> counts = count_values(data, ids.by_input(), records);
  warn_of_jumps(find_jumps(inputs, counts, ids.by_input(), checkpoint.manifest), counts, data);

  // Of several features of one column, the one with the most unseen values stands for the column.
  std::vector<ColumnDrift> columns;
  std::map<std::string, size_t> positions;
  for (size_t input = 0; input < counts.size(); ++input) {
    const Feature& feature = inputs[input];
    if (feature.is_unused_by_output) continue;
    const ColumnDrift column = drift_of(feature, counts[input]);
    const auto [entry, is_new] = positions.try_emplace(feature.column.name, columns.size());
    if (is_new) columns.push_back(column);
    if (column.unseen > columns[entry->second].unseen) columns[entry->second] = column;
  }
  return columns;
}

}  // namespace edl
