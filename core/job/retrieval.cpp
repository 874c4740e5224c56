#include "core/job/retrieval.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/dataset/segment_data.h"
#include "core/features/towers.h"
#include "core/formats/column_names.h"

namespace edl {
namespace {

/// A query's negatives are the other items of its minibatch, so minibatches are larger than usual.
constexpr int64_t retrieval_minibatch_size = 256;

/// If a larger share of the records repeats a pair of query and item, as with groceries or songs,
/// an item that a user has had is a good answer. A few repeats are only a log's duplicates.
constexpr double most_repeats_of_one_off_items = 0.05;

std::vector<PreparedData> training_parts(const Plan& plan) {
  std::vector<PreparedData> parts = {plan.train};
  for (size_t later = 1; later < plan.segments.size(); ++later) {
    parts.push_back(segment_data(plan.segments[later], plan.job.data, plan.cache_folder));
  }
  return parts;
}

const Feature* query_id(const Plan& plan) {
  return id_of_tower(plan.definition.needs(), plan.features.parts(), Tower::query);
}

}  // namespace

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
  if (plan.scoring) items.add(*plan.scoring, ReadOptions::Use::evaluate);
  return items;
}

std::optional<SeenItems> left_out_items(const Plan& plan) {
  const Feature* id = query_id(plan);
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
  if (seen.share_of_repeats() > most_repeats_of_one_off_items) return std::nullopt;
  return seen;
}

std::string left_out_summary(const Plan& plan) {
  if (!left_out_items(plan)) return "with those that a query had in training";
  return fmt::format("without those that the same {} had in training",
                     backticked(query_id(plan)->title));
}

std::vector<std::string> retrieval_keys(const Plan& plan) {
  const Features::Parts& parts = plan.features.parts();
  std::vector<std::string> keys = plan.job.data.key;
  std::erase_if(keys, [&](const std::string& key) {
    return std::ranges::any_of(parts.inputs, [&](const Feature& feature) {
      return feature.unread && feature.column.name == resolve_column(key, parts.header);
    });
  });
  if (!keys.empty()) return keys;
  for (const Tower tower : {Tower::query, Tower::item}) {
    const Feature* id = id_of_tower(plan.definition.needs(), parts, tower);
    if (id != nullptr && !id->unread) keys.push_back(id->title);
  }
  return keys;
}

}  // namespace edl
