#include "tests/e2e/clicks.h"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "core/base/random.h"

namespace edl::test {

std::string clicks_csv(int records, int first_user, int users) {
  const RandomKey key(first_user);
  std::string text = "user,item,price,clicked\n";
  for (int record = 0; record < records; ++record) {
    const int user = first_user + (record % users);
    const bool clicked = (user % 2 == 0) == (key.with("noise").uniform(record) < 0.9F);
    text += fmt::format("u{},i{},{},{}\n", user, key.with("item").below(record, 7),
                        key.with("price").below(record, 100), clicked ? "yes" : "no");
  }
  return text;
}

ClicksWorkspace::ClicksWorkspace() {
  write("train.csv", clicks_csv(320, 0, 40));
  write("test.csv", clicks_csv(100, 20, 40));
  write("job.toml", R"(
[model]
def = "deepfm"
params = "hidden=[8];embedding_dim=4"

[data]
train = "train.csv"
validation = "test.csv"
label = "clicked"
ids = ["user", "item"]

[train]
minibatch_size = 8
grads_to_wait = 4
epochs = 1

[optimizer]
name = "adam"
learning_rate = 0.05

[cluster]
workers = 2
threads = 1
)");
}

Json ClicksWorkspace::train(const std::string& run, const std::string& options) {
  return result(fmt::format("train job.toml --run-dir {} {}", run, options));
}

Json ClicksWorkspace::inspect(const std::string& path) {
  return result("checkpoint inspect " + path);
}

int64_t ClicksWorkspace::user_rows(const std::string& path) {
  const Json tables = inspect(path).at("tables");
  int64_t most = 0;
  for (const Json& table : tables) most = std::max(most, table.at("rows").get<int64_t>());
  return most;
}

std::string ClicksWorkspace::part_of(const std::string& folder, int shard) const {
  const std::vector<std::string> names = list(folder);
  const auto part = std::ranges::find_if(names, [&](const std::string& name) {
    return name.starts_with(fmt::format("tables-{}-", shard));
  });
  REQUIRE(part != names.end());
  return std::filesystem::path(folder) / *part;
}

void ClicksWorkspace::flip_last_bit(const std::string& name) {
  std::string bytes = read(name);
  bytes.back() = static_cast<char>(static_cast<unsigned char>(bytes.back()) ^ 1U);
  write(name, bytes);
}

}  // namespace edl::test
