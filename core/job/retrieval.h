// A retrieval job trains a two-tower model that ranks items for a query, such as a user. This file
// has such a job's defaults, and the items that it ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/dataset/item_list.h"
#include "core/dataset/seen_items.h"
#include "core/job/plan.h"

namespace edl {

/// Gives retrieval's own defaults to job keys that `table`, the job file's TOML, leaves out. Adds
/// an error for each job key whose value does not suit retrieval.
void resolve_retrieval_job(const config::Node& table, Job& job, Problems& problems);

/// The items of the training data and of the evaluated data. The plan must outlive them.
ItemList ranked_items(const Plan& plan);

/// The items that each query has in the training data, which an evaluation leaves out of its
/// ranking. Returns nothing if query-item pairs often recur, or no id tells the queries apart.
std::optional<SeenItems> left_out_items(const Plan& plan);

/// A phrase for the user that says whether an evaluation leaves out each query's training items.
std::string excluded_items_summary(const Plan& plan);

/// The columns that identify the rows that `edl predict` writes: those that `data.key` names, or
/// else each tower's id column. When one layer's output is written in place of predictions, both
/// choices skip the columns of features that this layer does not depend on.
std::vector<std::string> retrieval_id_columns(const Plan& plan);

}  // namespace edl
