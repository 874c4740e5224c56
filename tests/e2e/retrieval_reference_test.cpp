// `two_tower` and its metrics against references: PyTorch, and a plain ranking of all items.
#include <cmath>
#include <map>
#include <set>

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "core/checkpoint/safetensors.h"
#include "core/formats/values.h"
#include "tests/e2e/harness.h"
#include "tests/support/model_harness.h"
#include "tests/support/reference_table.h"

namespace edl::test {
namespace {

int keyed_below(std::string_view name, int64_t record, int bound) {
  return static_cast<int>(double{RandomKey().with(name).uniform(record)} * bound);
}

/// The records of tests/reference/two_tower.py.
std::string twin_pairs() {
  std::string text = "user,age,item,tags,price,weight\n";
  for (int64_t i = 0; i < 155; ++i) {
    const int item = std::min(keyed_below("items", i, 12), keyed_below("other items", i, 12));
    text += fmt::format("{},{},{},{}|{},{},{}\n", keyed_below("users", i, 9),
                        keyed_below("ages", i, 8) / 4.0, item, item % 5, (item + 2) % 5,
                        item % 4 / 2.0, 1 + keyed_below("weights", i, 3));
  }
  return text;
}

std::vector<float> first_twin_values(const config::Node& tensor) {
  std::vector<float> values = random_floats(RandomKey().with(tensor.name),
                                            element_count(integers_of(*tensor.find("shape"))));
  for (float& value : values) value /= 2;
  return values;
}

/// The rows of a table of the twin, by their rising ids. Row i is that of the value i.
std::map<uint64_t, int64_t> twin_rows(const config::Node& tensor) {
  std::map<uint64_t, int64_t> rows;
  if (tensor.name.find("embedding") == std::string::npos) return rows;
  for (int64_t row = 0; row < integers_of(*tensor.find("shape"))[0]; ++row) {
    rows[category_id(std::to_string(row))] = row;
  }
  return rows;
}

/// The twin's values of a tensor in the order of a safetensors file.
std::vector<float> as_stored(const config::Node& tensor, const std::vector<float>& values) {
  const std::map<uint64_t, int64_t> rows = twin_rows(tensor);
  if (rows.empty()) return values;
  const int64_t dim = std::ssize(values) / std::ssize(rows);
  std::vector<float> stored;
  for (const auto& [id, row] : rows) {
    stored.insert(stored.end(), values.begin() + (row * dim), values.begin() + ((row + 1) * dim));
  }
  return stored;
}

void write_first_twin_weights(const config::Node& tensors, FileSystem& disk,
                              const std::string& path) {
  std::vector<TensorEntry> entries;
  std::vector<uint64_t> ids;
  for (const config::Node& tensor : tensors.children) {
    const std::map<uint64_t, int64_t> rows = twin_rows(tensor);
    if (rows.empty()) continue;
    entries.push_back(
        {tensor.name.substr(0, tensor.name.rfind('.')) + ".ids", "U64", {std::ssize(rows)}});
    for (const auto& [id, row] : rows) ids.push_back(id);
  }
  for (const config::Node& tensor : tensors.children) {
    entries.push_back({tensor.name, "F32", integers_of(*tensor.find("shape"))});
  }
  SafetensorsWriter writer(disk, path, entries);
  writer.write(ids);
  for (const config::Node& tensor : tensors.children) {
    writer.write(as_stored(tensor, first_twin_values(tensor)));
  }
  writer.finish();
}

TEST_CASE("ten steps of two_tower, with repeated and frequent items, match PyTorch") {
  const config::Node reference = read_reference_table("two_tower.toml");
  const config::Node& tensors = *reference.find("two_tower");
  const std::unique_ptr<FileSystem> disk = make_disk_file_system();
  Workspace edl;
  edl.write("pairs.csv", twin_pairs());
  write_first_twin_weights(tensors, *disk, edl.path("first.safetensors"));
  edl.write("job.toml", R"(
    model.def = "two_tower"
    model.params = "query=[user,age];item=[item,tags,price];embedding_dim=3;width=6;dim=4;temperature=0.2;id_dropout=0"
    model.init_from = "first.safetensors"
    data = { train = "pairs.csv", weight = "weight", shuffle = false }
    features.raw = { columns = ["age", "price"], transform = "none" }
    features.tags = { type = "categorical", separator = "|" }
    train = { minibatch_size = 8, grads_to_wait = 2, epochs = 1 }
    optimizer = { name = "sgd", learning_rate = 0.02 })");

  CHECK(edl.result("train job.toml --servers 2 --run-dir run")["model_version"] == 10);
  edl.result("export run --output last.safetensors");

  const SafetensorsReader last(*disk, edl.path("last.safetensors"));
  for (const config::Node& tensor : tensors.children) {
    const std::vector<float> before = as_stored(tensor, first_twin_values(tensor));
    REQUIRE(last.find(tensor.name) != nullptr);
    std::vector<float> change = last.read_floats(*last.find(tensor.name), 0, std::ssize(before));
    for (size_t i = 0; i < change.size(); ++i) change[i] -= before[i];
    const std::vector<float> expected = as_stored(tensor, floats_of(*tensor.find("change")));
    CHECK_MESSAGE(relative_error(change, expected) < 1e-3, tensor.name);
  }
}

using VectorsByKey = std::map<std::string, std::vector<float>>;
using ScoresByItem = std::map<std::string, float>;

VectorsByKey vectors_in(const std::string& csv) {
  VectorsByKey vectors;
  const std::vector<std::string> lines = lines_of(csv);
  for (const std::string& line : std::span(lines).subspan(1)) {
    const std::vector<std::string> cells = absl::StrSplit(line, ',');
    std::vector<float>& vector = vectors[cells[0]] = {};
    for (const std::string& cell : std::span(cells).subspan(1)) vector.push_back(std::stof(cell));
  }
  return vectors;
}

ScoresByItem scores_for(const std::vector<float>& query, const VectorsByKey& items) {
  ScoresByItem scores;
  for (const auto& [item, vector] : items) {
    float& score = scores[item];
    for (size_t i = 0; i < query.size(); ++i) score = std::fma(query[i], vector[i], score);
  }
  return scores;
}

/// Items that tie take each of their places equally often.
double share_of_places_in_top(const std::vector<float>& falling, float score, int64_t k) {
  const auto places = std::ranges::equal_range(falling, score, std::greater());
  const int64_t in_top = std::count(falling.begin(), falling.begin() + k, score);
  return static_cast<double>(in_top) / static_cast<double>(places.size());
}

using ItemsByUser = std::map<std::string, std::multiset<std::string>>;

/// A user's `left_out` items are no rivals of the item that is ranked.
template <typename ScoresOf>
void check_ranking_metrics(const Json& metrics, const ItemsByUser& held, ItemsByUser left_out,
                           const ScoresOf& scores_of) {
  std::map<std::string, double> sums;
  double records = 0;
  for (const auto& [user, items] : held) {
    const ScoresByItem scores = scores_of(user);
    const std::multiset<std::string>& seen = left_out[user];
    std::vector<float> unseen;
    double exponentials = 0;
    for (const auto& [item, score] : scores) {
      if (seen.contains(item)) continue;
      unseen.push_back(score);
      exponentials += std::exp(double{score});
    }
    std::ranges::sort(unseen, std::greater());
    const std::set<std::string> distinct(items.begin(), items.end());
    for (const std::string& item : distinct) {
      const float own = scores.at(item);
      std::vector<float> falling = unseen;
      double all = exponentials;
      if (seen.contains(item)) {
        falling.insert(std::ranges::lower_bound(falling, own, std::greater()), own);
        all += std::exp(double{own});
      }
      const auto repeats = static_cast<double>(items.count(item));
      for (const int64_t k : {5, 1500}) {
        const double found = share_of_places_in_top(falling, own, k);
        sums[fmt::format("recall@{}", k)] += found / static_cast<double>(distinct.size());
        sums[fmt::format("hit_rate@{}", k)] += found * repeats;
      }
      sums["loss"] += (std::log(all) - own) * repeats;
      records += repeats;
    }
  }
  for (const auto& [name, sum] : sums) {
    const double mean =
        sum / (name.starts_with("recall") ? static_cast<double>(held.size()) : records);
    CHECK_MESSAGE(metrics[name].template get<double>() == doctest::Approx(mean).epsilon(1e-6),
                  name);
  }
}

TEST_CASE("recall@K, hit_rate@K and the loss match a plain ranking of all items, with ties") {
  bool users_come_back = false;
  SUBCASE("but those that the user has had") {}
  SUBCASE("those too, where users come back to their items") { users_come_back = true; }
  // Items that training never saw all get one vector, and so tie.
  std::string train = "user,item\n";
  std::map<std::string, int> trained;
  ItemsByUser had;
  for (int64_t i = 0; i < 3000; ++i) {
    const std::string user = fmt::format("u{}", i % 30);
    const int bound = users_come_back && i % 7 < 2 ? 5 : 1 + keyed_below("bound", i, 2000);
    const std::string item = fmt::format("i{}", keyed_below("item", i, bound));
    if (!users_come_back && had[user].contains(item)) continue;
    if (!users_come_back) had[user].insert(item);
    train += fmt::format("{},{}\n", user, item);
    ++trained[item];
  }
  std::string validation = "user,item\n";
  ItemsByUser held;
  for (int64_t i = 0; i < 7000; ++i) {
    const std::string user =
        fmt::format("u{}", keyed_below("user", i, 1 + static_cast<int>(i % 33)));
    const std::string item = fmt::format("i{}", keyed_below("held", i, i % 5 == 0 ? 20 : 3500));
    validation += fmt::format("{},{}\n", user, item);
    held[user].insert(item);
  }
  Workspace edl;
  edl.write("train.csv", train);
  edl.write("validation.csv", validation);
  edl.write("job.toml", R"(
    model = { def = "two_tower", params = "dim=4;embedding_dim=4;width=8", metrics = ["recall@5", "recall@1500", "hit_rate@5", "hit_rate@1500"] }
    data = { train = "train.csv", validation = "validation.csv", group = "user" }
    train.epochs = 1)");

  const Json trained_run = edl.result("train job.toml --workers 2 --servers 2");
  const std::string both = " --data train.csv --data validation.csv";
  const VectorsByKey items = vectors_in(edl.run("predict job.toml --layer item_tower" + both).out);
  const VectorsByKey users = vectors_in(edl.run("predict job.toml --layer query_tower" + both).out);
  const auto by_model = [&](const std::string& user) { return scores_for(users.at(user), items); };
  check_ranking_metrics(trained_run["metrics"], held, had, by_model);

  const Json evaluated = edl.result("evaluate job.toml --workers 3");
  CHECK(evaluated["metrics"] == trained_run["metrics"]);
  // A minibatch this large is compared with the items in two slices.
  REQUIRE(items.size() > 2560);
  CHECK(edl.result("evaluate job.toml --workers 1 --set train.minibatch_size=7000")["metrics"] ==
        trained_run["metrics"]);

  ScoresByItem popularity;
  for (const auto& [item, vector] : items)
    popularity[item] = static_cast<float>(std::log(1 + trained[item]));
  check_ranking_metrics(evaluated["baseline"], held, had,
                        [&](const std::string&) { return popularity; });
}

}  // namespace
}  // namespace edl::test
