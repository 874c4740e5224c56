// Reads the job's [optimizer] TOML table and the tables inside it.
#include "core/optim/optimizer.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/config/keys.h"
#include "core/optim/kinds.h"
#include "core/optim/section_reader.h"

namespace edl {
namespace {

constexpr std::string_view default_optimizer_name = "adam";

const OptimizerKind& kind_named(std::string_view name) {
  return *std::ranges::find(optimizer_kinds(), name, &OptimizerKind::name);
}

std::vector<std::string> optimizer_names() {
  std::vector<std::string> names;
  for (const OptimizerKind& kind : optimizer_kinds()) names.emplace_back(kind.name);
  return names;
}

std::vector<std::string> optimizers_with_key(const std::string& key) {
  std::vector<std::string> names;
  for (const OptimizerKind& kind : optimizer_kinds()) {
    const std::unique_ptr<OptimizerSettings> settings = kind.make_settings();
    config::Keys keys;
    settings->declare(keys);
    if (keys.write().find(key) != nullptr) names.emplace_back(kind.name);
  }
  return names;
}

/// The table at `key`. Empty when the key is missing or is not a table.
config::Node inner_table(const config::Node& table, std::string_view key) {
  const config::Node* inner = table.find(key);
  return inner != nullptr && inner->kind == config::Node::Kind::table ? *inner : config::Node{};
}

/// Merges two tables, with `upper` winning. If it names another optimizer, `lower` is dropped.
config::Node overlay_optimizer(const config::Node& lower, const config::Node& upper) {
  return overlay(lower, upper, default_optimizer_name);
}

/// The model's default table (`lower`) and the job's (`upper`). Either may be empty.
struct TablePair {
  using Overlay = config::Node (*)(const config::Node& lower, const config::Node& upper);

  config::Node lower;
  config::Node upper;

  [[nodiscard]] TablePair inner(std::string_view key) const {
    return {inner_table(lower, key), inner_table(upper, key)};
  }
  [[nodiscard]] bool empty() const { return lower.children.empty() && upper.children.empty(); }
  /// Merges `lower` onto `base`, and then `upper` onto the result.
  [[nodiscard]] config::Node over(const config::Node& base, Overlay combine) const {
    return combine(combine(base, lower), upper);
  }
};

struct OptimizerTable {
  OptimizerChoice choice;
  double weight_decay = 0;
  config::Node resolved;  // The optimizer's name and settings, with the defaults filled in.
};

/// `keys` already declares the table's other keys, such as `schedule`.
OptimizerTable read_optimizer_table(const SectionReader& reader, config::Keys& keys) {
  const std::string fallback(default_optimizer_name);
  const std::optional<std::string> name = reader.name("optimizer", fallback, optimizer_names());
  const OptimizerKind& kind = kind_named(name.value_or(fallback));

  OptimizerTable table{.choice = {.name = std::string(kind.name), .base_rate = kind.learning_rate},
                       .weight_decay = kind.weight_decay};
  std::unique_ptr<OptimizerSettings> settings = kind.make_settings();
  const auto declare_own = [&](config::Keys& into) {
    into.add("name", table.choice.name, "The optimizer.").one_of(optimizer_names());
    add_nonnegative_key(into, "learning_rate", table.choice.base_rate, "The size of a step.");
    add_nonnegative_key(into, "weight_decay", table.weight_decay, "Pulls weights towards zero.");
    settings->declare(into);
  };

  const size_t errors_before = reader.problems->errors.size();
  declare_own(keys);
  keys.hint_for("lr", "did you mean `learning_rate`?");
  // `read` returns false after an error. If a key is only for other optimizers, it names them.
  if (name && reader.read(keys, *name, optimizers_with_key)) settings->check(reader);
  if (reader.problems->errors.size() > errors_before) settings = kind.make_settings();
  settings->weight_decay = static_cast<float>(table.weight_decay);
  table.choice.optimizer = settings->make();

  config::Keys own_keys;
  declare_own(own_keys);
  table.resolved = own_keys.write();
  return table;
}

void require_table(const SectionReader& reader, const std::string& key, std::string_view example) {
  const config::Node* inner = reader.table->find(key);
  if (inner == nullptr || inner->kind == config::Node::Kind::table) return;
  reader.refuse(key, fmt::format("`{}.{}` must be a table", reader.where, key),
                fmt::format("write `{} = {{ name = \"{}\" }}`", key, example));
}

/// Reads [optimizer] itself, which is for the dense weights: all but the embedding tables.
OptimizerTable read_dense(const TablePair& pair, std::optional<double>& clip_norm,
                          std::optional<double>& average, Problems& problems) {
  const config::Node merged = pair.over({}, overlay_optimizer);
  const SectionReader reader{.table = &merged, .where = "optimizer", .problems = &problems};
  require_table(reader, "schedule", "cosine");
  require_table(reader, "embedding", "adagrad");

  std::optional<config::Node> read_separately;
  config::Keys keys;
  keys.add("clip_norm", clip_norm, "The largest norm of a minibatch's gradient.").above(0);
  keys.add("average", average, "The share of the steps so far that the model is averaged over.")
      .at_least(0)
      .at_most(1);
  keys.add("schedule", read_separately, "How the rate changes.");
  keys.add("embedding", read_separately, "The optimizer of the embedding tables.");
  OptimizerTable dense = read_optimizer_table(reader, keys);

  const config::Node schedule = pair.inner("schedule").over({}, overlay_schedule);
  dense.choice.schedule = read_schedule(schedule, "optimizer.schedule", problems);
  return dense;
}

/// Keys that [optimizer.embedding] omits take their values from `dense`.
OptimizerTable read_embedding(const TablePair& pair, const OptimizerTable& dense,
                              Problems& problems) {
  const config::Node merged = pair.over(dense.resolved, overlay_optimizer);
  const SectionReader reader{
      .table = &merged, .where = "optimizer.embedding", .problems = &problems};
  require_table(reader, "schedule", "cosine");

  std::optional<config::Node> read_separately;
  config::Keys keys;
  keys.add("schedule", read_separately, "How the rate changes.");
  keys.hint_for("clip_norm", "it covers the whole gradient, so it belongs in [optimizer]");
  keys.hint_for("average", "only dense weights are averaged, so it belongs in [optimizer]");
  OptimizerTable embedding = read_optimizer_table(reader, keys);

  embedding.choice.schedule = dense.choice.schedule;
  if (const TablePair own = pair.inner("schedule"); !own.empty()) {
    const config::Node schedule = own.over(write_schedule(dense.choice.schedule), overlay_schedule);
    embedding.choice.schedule = read_schedule(schedule, "optimizer.embedding.schedule", problems);
    embedding.resolved.set("schedule", write_schedule(embedding.choice.schedule));
  }
  return embedding;
}

}  // namespace

std::vector<StateVariable> OptimizerChoice::stored_variables() const {
  std::vector<StateVariable> variables = optimizer->state_variables();
  // When the model is a moving average, the latest weights, which training uses, are stored too.
  if (averages()) variables.push_back({.name = "latest"});
  return variables;
}

Optimization read_optimization(const config::Node& job, const config::Node& defaults,
                               Problems& problems) {
  if (job.kind != config::Node::Kind::table) {
    problems.errors.push_back({.code = "invalid_job",
                               .message = "`optimizer` must be a table",
                               .hint = "write `[optimizer]`, and under it `name = \"adam\"`",
                               .place = job.place,
                               .key = "optimizer"});
  }

  // The model's defaults are dropped if the job names another optimizer.
  TablePair pair{.upper = job.kind == config::Node::Kind::table ? job : config::Node{}};
  if (!changes_name(defaults, pair.upper, default_optimizer_name)) pair.lower = defaults;

  Optimization result;
  std::optional<double> average;
  const OptimizerTable dense = read_dense(pair, result.clip_norm, average, problems);
  result.dense = dense.choice;
  result.dense.averaged_share_of_steps = average.value_or(0);
  // Embedding tables use the dense weights' optimizer, unless [optimizer.embedding] is given.
  result.tables = dense.choice;
  // In asynchronous training, a worker updates its own copy of the weights between fetches from the
  // parameter servers. It uses SGD without momentum, whatever the job's optimizer is.
  const std::unique_ptr<OptimizerSettings> plain = sgd_settings();
  if (dense.choice.name == "sgd") plain->weight_decay = static_cast<float>(dense.weight_decay);
  result.plain_sgd = plain->make();

  result.resolved = dense.resolved;
  if (result.clip_norm) {
    result.resolved.set("clip_norm", config::Node::of_real(*result.clip_norm));
  }
  if (average) result.resolved.set("average", config::Node::of_real(*average));
  result.resolved.set("schedule", write_schedule(dense.choice.schedule));
  if (const TablePair embedding = pair.inner("embedding"); !embedding.empty()) {
    const OptimizerTable tables = read_embedding(embedding, dense, problems);
    result.tables = tables.choice;
    result.resolved.set("embedding", tables.resolved);
  }
  return result;
}

}  // namespace edl
