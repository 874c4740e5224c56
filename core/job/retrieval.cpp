// What a job for a two-tower retrieval model needs: its defaults, and the items that an evaluation
// ranks or leaves out.
#include "core/job/retrieval.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/segment_data.h"
#include "core/features/towers.h"
#include "core/formats/column_names.h"

namespace edl {
namespace {

/// A query's negatives are the other items of its minibatch, so the default minibatch is large.
constexpr int64_t retrieval_minibatch_size = 256;

/// An evaluation leaves out the items paired with a query in the training data, unless more than
/// this share of the records repeat a (query, item) pair. Then, as with groceries or songs, such
/// items are good answers. Fewer repeats are taken for duplicates in the data.
constexpr double max_share_of_repeats = 0.05;

/// All the training data, with one element per segment: a group of files trained on together.
std::vector<PreparedData> training_parts(const Plan& plan) {
  std::vector<PreparedData> parts = {plan.train};
  for (size_t later = 1; later < plan.segments.size(); ++later) {
    parts.push_back(segment_data(plan.segments[later], plan.job.data, plan.cache_folder));
  }
  return parts;
}

const Feature* query_id_feature(const Plan& plan) {
  return id_of_tower(plan.definition.needs(), plan.features.spec(), Tower::query);
}

}  // namespace

// `table` is the job's TOML, which shows which settings the user left out.
void resolve_retrieval_job(const config::Node& table, Job& job, Problems& problems) {
  if (config::find_dotted(table, "train.minibatch_size") == nullptr) {
    job.train.minibatch_size = retrieval_minibatch_size;
  }
  if (job.train.minibatch_size < 2) {
    problems.add_key_error("train.minibatch_size",
                           "`train.minibatch_size` must be at least 2 for a retrieval model, whose "
                           "negatives are the minibatch's other items",
                           "remove it, for the default of 256");
  }
  if (job.data.follow) {
    problems.add_key_error(
        "data.follow",
        "a retrieval model cannot train under `data.follow`, as it is scored among all items",
        "add files to `data.train` and `--resume`, or start each run with `--init-from`");
  }
}

ItemList ranked_items(const Plan& plan) {
  ItemList items(plan.features, plan.job.data);
  for (const PreparedData& part : training_parts(plan)) items.add(part, ReadOptions::Use::train);
  if (plan.scoring_data) items.add(*plan.scoring_data, ReadOptions::Use::evaluate);
  return items;
}

// The items paired with each query in the training data, or nothing if an evaluation ranks them.
std::optional<SeenItems> left_out_items(const Plan& plan) {
  const Feature* id = query_id_feature(plan);
  // Queries cannot be told apart without an id, or if several ids may share a hash bucket.
  if (id == nullptr || id->hash_buckets > 0) return std::nullopt;
  const std::vector<IdField>& fields = plan.features.schema().ids;
  const auto field = std::ranges::find(fields, id->name, &IdField::name);
  if (field == fields.end()) return std::nullopt;
  SeenItems seen(field - fields.begin());
  for (const PreparedData& part : training_parts(plan)) {
    seen.add({.data = part,
              .use = ReadOptions::Use::train,
              .features = plan.features,
              .options = plan.job.data});
  }
  if (seen.share_of_repeats() > max_share_of_repeats) return std::nullopt;
  return seen;
}

std::string excluded_items_summary(const Plan& plan) {
  if (!left_out_items(plan)) return "with those that a query had in training";
  return fmt::format("without those that the same {} had in training",
                     backticked(query_id_feature(plan)->title));
}

// The columns that identify each output row of `edl predict`: those of `data.key`, or else each
// tower's id. A feature that the requested `--layer` does not depend on is left out.
std::vector<std::string> retrieval_id_columns(const Plan& plan) {
  const Features::Spec& spec = plan.features.spec();
  std::vector<std::string> keys = plan.job.data.key;
  std::erase_if(keys, [&](const std::string& key) {
    return std::ranges::any_of(spec.inputs, [&](const Feature& feature) {
      return feature.is_unused_by_output && feature.column.name == resolve_column(key, spec.header);
    });
  });
  if (!keys.empty()) return keys;
  for (const Tower tower : {Tower::query, Tower::item}) {
    const Feature* id = id_of_tower(plan.definition.needs(), spec, tower);
    if (id != nullptr && !id->is_unused_by_output) keys.push_back(id->title);
  }
  return keys;
}

}  // namespace edl
