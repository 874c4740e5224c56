// The records and first weights are those of tests/reference/training.py.
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/checkpoint/safetensors.h"
#include "tests/e2e/harness.h"
#include "tests/support/model_harness.h"
#include "tests/support/reference_table.h"

namespace edl::test {
namespace {

constexpr int64_t reference_records = 155;

std::vector<int> keyed_integers(std::string_view name, int bound, int64_t count) {
  std::vector<int> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<int>(double{RandomKey().with(name).uniform(i)} * bound);
  }
  return values;
}

std::string idx_bytes(const Shape& shape, const std::vector<int>& values) {
  std::string bytes = {0, 0, 8, static_cast<char>(shape.size())};
  for (const int64_t size : shape) bytes += {0, 0, 0, static_cast<char>(size)};
  for (const int value : values) bytes += static_cast<char>(value);
  return bytes;
}

/// A word whose id is `bucket` under `hash_buckets = 30`.
std::string word_in_bucket(int bucket) {
  std::string word = "w";
  while (std::cmp_not_equal(hash_text(word) % 30, bucket)) word += 'w';
  return word;
}

std::string reference_histories() {
  const std::vector<int> ids = keyed_integers("ids", 30, reference_records * 4);
  const std::vector<int> lengths = keyed_integers("lengths", 7, reference_records);
  const std::vector<int> past = keyed_integers("past", 30, reference_records * 6 * 2);
  std::string text = "label,item,items,shop,shops\n";
  for (int record = 0; const int label : keyed_integers("labels", 2, reference_records)) {
    text += std::to_string(label);
    for (const int pair : {0, 1}) {
      text += ',' + word_in_bucket(ids[(record * 4) + pair]) + ',';
      for (int place = 0; place < lengths[record]; ++place)
        text += (place == 0 ? "" : "|") + word_in_bucket(past[(((record * 6) + place) * 2) + pair]);
    }
    text += '\n';
    ++record;
  }
  return text;
}

/// Each task but `click` lacks a third of its labels.
std::string records_with_tasks() {
  const std::vector<int> numbers = keyed_integers("numbers", 8, reference_records * 3);
  const std::vector<int> items = keyed_integers("items", 30, reference_records);
  const auto label = [](const std::string& task, int bound, int64_t record) {
    const bool is_known =
        task == "click" || keyed_integers("has " + task, 3, record + 1).back() > 0;
    return is_known ? std::to_string(keyed_integers(task, bound, record + 1).back()) : "";
  };
  std::string text = "x0,x1,x2,item,click,buy,kind,time\n";
  for (int64_t i = 0; i < reference_records; ++i) {
    text +=
        fmt::format("{},{},{},{},{},{},{},{}\n", numbers[3 * i] / 4.0, numbers[(3 * i) + 1] / 4.0,
                    numbers[(3 * i) + 2] / 4.0, items[i], label("click", 2, i), label("buy", 2, i),
                    label("kind", 3, i), label("time", 50, i));
  }
  return text;
}

void write_reference_records(Workspace& workspace) {
  workspace.write("tasks.csv", records_with_tasks());
  std::vector<int> pixels = keyed_integers("pixels", 256, reference_records * 28 * 28);
  const auto in_border = [](size_t position) { return position < 5 || position >= 23; };
  for (size_t i = 0; i < pixels.size(); ++i) {
    if (in_border(i % 28) || in_border(i / 28 % 28)) pixels[i] = 0;
  }
  workspace.write("images-idx3-ubyte", idx_bytes({reference_records, 28, 28}, pixels));
  workspace.write("labels-idx1-ubyte",
                  idx_bytes({reference_records}, keyed_integers("labels", 10, reference_records)));

  const std::vector<int> ids = keyed_integers("ids", 30, reference_records * 4);
  const std::vector<int> weights = keyed_integers("id weights", 4, reference_records * 4);
  std::string text;
  size_t next = 0;
  for (const int label : keyed_integers("labels", 2, reference_records)) {
    text += std::to_string(label);
    for (int field = 0; field < 4; ++field, ++next) {
      text += fmt::format(" {}:{}", ids[next], (1 + weights[next]) / 2.0);
    }
    text += '\n';
  }
  workspace.write("ids.libsvm", text);
  workspace.write("histories.csv", reference_histories());
}

std::vector<float> first_values(const config::Node& tensor) {
  const Shape shape = integers_of(*tensor.find("shape"));
  if (shape.size() == 1) {
    const bool zeros = tensor.name.ends_with("bias") || tensor.name.ends_with("mean");
    return std::vector<float>(shape[0], zeros ? 0 : 1);  // NOLINT(*-braced-init-list): a count.
  }
  std::vector<float> values = random_floats(RandomKey().with(tensor.name), element_count(shape));
  const int64_t inputs = element_count(shape) / shape[0];
  for (float& value : values) value = static_cast<float>(value / std::sqrt(inputs));
  return values;
}

/// The tensors of 30 rows are tables, whose row i is id i.
void write_first_weights(const config::Node& tensors, FileSystem& disk, const std::string& path) {
  std::vector<uint64_t> ids(30);
  std::iota(ids.begin(), ids.end(), 0);
  std::vector<TensorEntry> entries;
  for (const config::Node& tensor : tensors.children) {
    if (integers_of(*tensor.find("shape"))[0] != std::ssize(ids)) continue;
    entries.push_back({tensor.name.substr(0, tensor.name.rfind('.')) + ".ids", "U64", {30}});
  }
  const size_t tables = entries.size();
  for (const config::Node& tensor : tensors.children) {
    entries.push_back({tensor.name, "F32", integers_of(*tensor.find("shape"))});
  }
  SafetensorsWriter writer(disk, path, entries);
  for (size_t table = 0; table < tables; ++table) writer.write(ids);
  for (const config::Node& tensor : tensors.children) writer.write(first_values(tensor));
  writer.finish();
}

/// `settings` are for `edl train`.
void check_ten_steps(const std::string& model, const std::string& data,
                     const std::string& settings) {
  const config::Node reference = read_reference_table("training.toml");
  const config::Node& tensors = *reference.find(model);
  const std::unique_ptr<FileSystem> disk = make_disk_file_system();
  Workspace workspace;
  write_reference_records(workspace);
  write_first_weights(tensors, *disk, workspace.path("first.safetensors"));
  workspace.write("job.toml", fmt::format(R"(
    model = {{ def = "{}", init_from = "first.safetensors" }}
    data = {{ train = "{}", shuffle = false }}
    train = {{ minibatch_size = 8, grads_to_wait = 2, epochs = 1 }})",
                                          model, data));

  CHECK(workspace.result("train job.toml --servers 2 --run-dir run " + settings)["model_version"] ==
        10);
  workspace.result("export run --output last.safetensors");

  const SafetensorsReader last(*disk, workspace.path("last.safetensors"));
  for (const config::Node& tensor : tensors.children) {
    const std::vector<float> before = first_values(tensor);
    REQUIRE(last.find(tensor.name) != nullptr);
    const std::vector<float> after =
        last.read_floats(*last.find(tensor.name), 0, std::ssize(before));
    std::vector<float> change;
    for (size_t i = 0; i < before.size(); i += 1 + (before.size() / 48))
      change.push_back(after[i] - before[i]);
    CHECK_MESSAGE(relative_error(change, floats_of(*tensor.find("change"))) < 1e-3, tensor.name);
  }
}

TEST_CASE("ten steps of mlp, with a short last one, match PyTorch") {
  check_ten_steps("mlp", "images-idx3-ubyte", "");
}

TEST_CASE("ten steps of mnist match PyTorch, with BatchNorm's statistics") {
  check_ten_steps("mnist", "images-idx3-ubyte",
                  "--set model.params=dropout=0 --set optimizer.learning_rate=0.001");
}

TEST_CASE("ten steps of deepfm on weighted ids match PyTorch") {
  check_ten_steps("deepfm", "ids.libsvm",
                  "--set 'model.params=hidden=[8,6];embedding_dim=3' --set optimizer.name=adagrad "
                  "--set optimizer.learning_rate=0.05");
}

TEST_CASE("ten steps of din on two histories, empty and cut ones included, match PyTorch") {
  check_ten_steps("din", "histories.csv",
                  R"(--set 'model.params=target=["item","shop"];history=["items","shops"];)"
                  "embedding_dim=3;attention_units=5;width=8;last_width=6' "
                  "--set features.items.max_length=4 --set features.item.hash_buckets=30 "
                  "--set features.shop.hash_buckets=30 "
                  "--set optimizer.name=sgd --set optimizer.learning_rate=0.5");
}

TEST_CASE("ten steps of mmoe, with four weighted and masked tasks, match PyTorch") {
  std::string boundaries = "1";  // Item i falls into bucket i, and so reads row i.
  for (int item = 2; item < 30; ++item) boundaries += ',' + std::to_string(item);
  check_ten_steps(
      "mmoe", "tasks.csv",
      "--set 'model.params=experts=3;expert_width=5;tower_width=4;embedding_dim=3' "
      "--set optimizer.name=sgd --set optimizer.learning_rate=0.1 --set task.click.weight=1 "
      "--set task.buy.weight=2 --set task.kind.weight=0.5 --set task.time.type=regression "
      "--set 'features.x.columns=x*' --set features.x.transform=none "
      "--set 'features.item.boundaries=[" +
          boundaries + "]'");
}

TEST_CASE("ten steps of deepfm_functional_api, with padding, match PyTorch") {
  check_ten_steps("deepfm_functional_api", "ids.libsvm",
                  "--set 'model.params=input_dim=30;embedding_dim=3;input_length=4;fc_unit=5'");
}

}  // namespace
}  // namespace edl::test
