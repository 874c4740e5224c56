#include "core/job/retrieval.h"

#include <algorithm>

#include "core/dataset/segment_data.h"
#include "core/features/towers.h"
#include "core/formats/column_names.h"

namespace edl {
namespace {

/// A query's negatives are the other items of its minibatch, so it is larger than usual.
constexpr int64_t retrieval_minibatch_size = 256;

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
  items.add(plan.train, ReadOptions::Use::train);
  for (size_t later = 1; later < plan.segments.size(); ++later) {
    items.add(segment_data(plan.segments[later], plan.job.data, plan.cache_folder),
              ReadOptions::Use::train);
  }
  if (plan.scoring) items.add(*plan.scoring, ReadOptions::Use::evaluate);
  return items;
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
