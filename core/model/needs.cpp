// Reads the [data] table of a model's definition, which states what data the model needs, and makes
// a schema of typical data for displaying the model when there is no job.
#include "core/model/needs.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/config/keys.h"
#include "core/graph/params.h"

namespace edl {
namespace {

/// A history is a column that holds a sequence of ids. Its target is a column, such as the
/// candidate item, that shares its embedding table. All embedding layers use that one table.
/// `sequence_job_key` is the job key that made the column a sequence, for error messages.
void add_example_histories(const ModelNeeds& needs, Schema& schema) {
  constexpr int64_t example_length = 50;
  for (size_t i = 0; i < needs.histories.size(); ++i) {
    const std::string& table =
        needs.history_targets.empty() ? needs.histories[i] : needs.history_targets[i];
    if (!needs.history_targets.empty()) schema.ids.push_back({.name = table, .table = table});
    schema.ids.push_back({.name = needs.histories[i],
                          .table = table,
                          .combiner = Combiner::none,
                          .layers_share_table = true,
                          .max_length = example_length,
                          .sequence_job_key = "model.params"});
  }
}

Schema example_of_retrieval(const ModelNeeds& needs) {
  Schema schema{.targets = {{.task = Task::retrieval}}};
  for (const std::string& name : needs.query_columns)
    schema.ids.push_back({.name = name, .table = name, .tower = Tower::query});
  for (const std::string& name : needs.item_columns)
    schema.ids.push_back({.name = name, .table = name, .tower = Tower::item});
  return schema;
}

}  // namespace

ModelNeeds read_needs(const config::Node& table) {
  // The kinds of synthetic data, in the order of the enum `ModelNeeds::Sample`.
  const std::vector<std::string> samples = {"table", "images", "ids", "line"};
  std::string sample;
  std::string published_on;
  ModelNeeds needs;
  config::Keys keys;
  keys.add("sample", sample, "The records that `synthetic:N` makes.").one_of(samples);
  keys.add("takes_ids", needs.takes_ids, "Whether a libsvm file's indices are ids.");
  keys.add("takes_hashes", needs.takes_hashes, "Whether ids with no vocabulary stay ids anyway.");
  keys.add("history", needs.histories, "The columns that are sequences.");
  keys.add("target", needs.history_targets, "For each history, a column that shares its table.");
  keys.add("query", needs.query_columns, "For retrieval: the columns of the query's tower.");
  keys.add("item", needs.item_columns, "For retrieval: the columns of the item's tower.");
  keys.add("takes_bins", needs.takes_bins, "Whether bins are fitted to the numbers.");
  keys.add("image", needs.image_shape, "The usual [height, width, channels].")
      .at_least(1)
      .at_most(16384);
  keys.add("published_on", published_on, "The data that its published weights were trained on.")
      .one_of({"imagenet"});
  keys.add("classes", needs.fixed_class_count, "The number of classes.")
      .at_least(2)
      .at_most(1 << 24);
  keys.add("id_count", needs.id_count, "Ids in each record.").at_least(1).at_most(10'000);
  keys.add("id_limit", needs.id_limit, "Every id lies below it.").at_least(2).at_most(1e12);
  Problems problems;
  keys.read(table, "data", problems);
  throw_if_model_is_invalid(problems);

  if (table.find("target") != nullptr &&
      (needs.histories.empty() || needs.history_targets.size() != needs.histories.size())) {
    refuse_key(
        "model.params",
        fmt::format("`history` names {} and `target` {}, but they must pair off",
                    counted(std::ssize(needs.histories), "column"), needs.history_targets.size()),
        R"(write as in `{target = ["item", "shop"], history = ["items", "shops"]}`)");
  }
  needs.takes_label = table.find("query") == nullptr && table.find("item") == nullptr;
  if (!needs.takes_label && (needs.query_columns.empty() || needs.item_columns.empty())) {
    refuse_key("model.params", "a retrieval model needs columns in both `query` and `item`",
               R"(write as in `{query = ["user", "age"], item = ["film", "genres"]}`)");
  }
  if (published_on == "imagenet") {  // ImageNet's standard statistics for red, green and blue.
    needs.image_mean = {0.485, 0.456, 0.406};
    needs.image_std = {0.229, 0.224, 0.225};
  }
  if (sample.empty() && !needs.image_shape.empty()) sample = "images";
  if (sample.empty()) sample = needs.id_count ? "ids" : "table";
  needs.synthetic_kind =
      static_cast<ModelNeeds::Sample>(std::ranges::find(samples, sample) - samples.begin());
  if (needs.image_shape.size() != (sample == "images" ? 3 : 0)) {
    throw_invalid_model("an image model's [data] needs `image = [height, width, channels]`",
                        "other models leave it out", table.place);
  }
  if (needs.id_count.has_value() != needs.id_limit.has_value() ||
      needs.id_count.has_value() != (sample == "ids")) {
    throw_invalid_model(
        "a model of a fixed vocabulary needs both `id_count` and `id_limit` in [data]",
        "other models leave both out", table.place);
  }
  return needs;
}

Schema example_schema(const ModelNeeds& needs) {
  if (!needs.takes_label) return example_of_retrieval(needs);
  Schema schema;
  int64_t id_fields = needs.id_count.value_or(0);
  int64_t classes = 2;
  if (needs.synthetic_kind == ModelNeeds::Sample::images) {
    schema.dense.push_back({"image", needs.image_shape});
    classes = 10;
  } else if (needs.synthetic_kind == ModelNeeds::Sample::line) {  // Points on y = ax + b.
    schema.dense.push_back({"numeric", {1}});
    classes = 0;
  } else if (needs.synthetic_kind == ModelNeeds::Sample::table) {
    // The shape of Criteo's click log: 13 numbers and 26 ids.
    schema.dense.push_back({"numeric", {13}});
    id_fields = needs.takes_ids ? 26 : 0;
  }
  add_example_histories(needs, schema);
  for (int64_t field = 1; field <= id_fields; ++field) {
    const std::string name = "C" + std::to_string(field);
    schema.ids.push_back({.name = name, .table = name});
  }
  classes = needs.fixed_class_count.value_or(classes);
  for (int64_t index = 0; index < classes; ++index)
    schema.targets.front().classes.push_back(std::to_string(index));
  if (classes > 0) schema.targets.front().task = classes == 2 ? Task::binary : Task::multiclass;
  return schema;
}

}  // namespace edl
