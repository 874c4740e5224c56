// `edl serve` gives the bytes of `edl predict`, for every kind of model.
#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "core/base/mapped.h"
#include "tests/data_files/writers.h"
#include "tests/e2e/served.h"

namespace edl::test {
namespace {

const std::vector<std::string> served_table_models = {"tabular",   "linear", "mlp",
                                                      "wide_deep", "deepfm", "dcn"};
const std::vector<std::string> served_image_models = {"mnist", "mnist_subclass", "cifar10",
                                                      "cifar10_subclass", "resnet50"};

/// Trains, and checks that `edl serve` answers `records`, in batches of several sizes, as `edl
/// predict` does for the same records in the file `data`. That prediction runs on a cluster,
/// because in one process it would share the code with which `edl serve` loads the model.
void check_served_like_predict(Workspace& edl, const std::string& training, const std::string& data,
                               const std::vector<std::string>& records,
                               const std::string& options = "") {
  INFO(training, options);
  std::filesystem::remove_all(edl.path("run"));
  edl.result("train job.toml --run-dir run " + training);
  const Json predicted = edl.result(fmt::format(
      "predict --checkpoint run --workers 1 --data {} --output out.jsonl {}", data, options));
  const std::vector<std::string> lines = lines_of(edl.read("out.jsonl"));
  REQUIRE(lines.size() == records.size());
  // A model that gave one answer to all could not show a misread record.
  const auto values_of = [](const std::string& line) { return line.substr(line.rfind(':')); };
  const std::vector<std::string> values = mapped(lines, values_of);
  CHECK(std::set(values.begin(), values.end()).size() > 1);

  Served served(edl, "run " + options);
  HttpClient client(served.port());
  for (const size_t batch : {size_t{1}, size_t{3}, records.size()}) {
    for (size_t first = 0; first < records.size(); first += batch) {
      const size_t count = std::min(batch, records.size() - first);
      const std::string body = predict_body(std::span(records).subspan(first, count));
      REQUIRE(client.post("/predict", body).body ==
              predict_answer(predicted["model_version"], std::span(lines).subspan(first, count)));
    }
  }

  std::vector<std::pair<std::string, std::string>> requests;
  std::vector<std::string> answers;
  for (size_t first = 0; first < records.size();) {
    const size_t count = std::min(requests.size() % 3, records.size() - first);
    requests.emplace_back("/predict", predict_body(std::span(records).subspan(first, count)));
    answers.push_back(
        predict_answer(predicted["model_version"], std::span(lines).subspan(first, count)));
    first += count;
  }
  CHECK(mapped(served.post_together(requests), &HttpReply::body) == answers);
}

/// A column of each kind. `new.csv` and `records` hold the same untidy records.
struct ShopperWorkspace : Workspace {
  ShopperWorkspace() {
    write_training_data();
    std::string table = "ID,PRICE,Visits,plan,Member,joined_at,note,Item,past,other\n";
    const std::vector<std::vector<Json>> choices = {
        {"$1,200.50", 3.25, "NA", " 17 ", nullptr, 1e30, -4},
        {2, "3", "", "n/a", 7.0, "1e1"},
        {"basic", " pro ", "Gold", nullptr, "cafe\u0301", 5, "a \"b\", c"},
        {"yes", "No", true, false, nullptr},
        {"2024-03-05", "2023-12-31T23:59:59Z", "5 March 2024", nullptr},
        {"Great value!", "SLOW and dear", "", "нет слов"},
        {103, "104", "105.0", "never seen", nullptr},
        {"101|102", Json::array({103, "104", 999}), nullptr, 105, "101|102|103|104|105|106|107"}};
    for (size_t row = 0; row < 41; ++row) {
      Json record = {{"id", fmt::format("n{}", row)}, {"unknown", {{"nested", {1, 2}}}}};
      table += fmt::format("n{}", row);
      const std::array names = {"price",     " VISITS", "Plan", "member",
                                "Joined At", "NOTE",    "item", "past"};
      for (size_t column = 0; column < names.size(); ++column) {
        const Json& value = choices[column][(row + (row / 7 * column)) % choices[column].size()];
        record[names.at(column)] = value;
        table += ',' + csv_cell(value);
      }
      table += ",x\n";
      records.push_back(record.dump());
    }
    write("new.csv", table);
  }

  static std::string csv_cell(const Json& value) {
    if (value.is_null()) return "";
    if (value.is_array()) return fmt::format("{}", fmt::join(mapped(value, csv_cell), "|"));
    std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (text.find_first_of(",\"") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + '"';
  }

  void write_training_data() {
    std::string table = "id,price,visits,Plan,member,Joined At,note,item,past,bought,size,spent\n";
    const std::array plans = {"basic", "pro", "caf\u00e9", ""};
    const std::array notes = {"great value", "slow and dear", "great but slow"};
    for (int row = 0; row < 96; ++row) {
      table +=
          fmt::format("r{},{},{},{},{},2024-{:02}-{:02},{},{},{}|{},{},{},{}.5\n", row,
                      row % 9 == 0 ? "NA" : fmt::format("${}.25", row * 7 % 40), row * 5 % 17,
                      plans.at(row % 4), row % 5 < 2 ? "yes" : "no", 1 + (row % 12), 1 + (row % 28),
                      notes.at(row % 3), 101 + (row % 7), 101 + (row % 5), 101 + (row * 3 % 7),
                      row % 7 < 3 ? "yes" : "no", "SML"[row / 2 % 3], row * 13 % 50);
    }
    write("train.csv", table);
    write("job.toml", R"(
train = {minibatch_size = 16, epochs = 2}
features.past.separator = "|"
[data]
train = "train.csv"
key = "id"
ids = ["item", "past"]
text = ["note"]
)");
  }

  void check(const std::string& training, const std::string& options = "") {
    check_served_like_predict(*this, training, "new.csv", records, options);
  }

  /// The options that train on one of the three labels.
  static std::string on_label(size_t index) {
    std::vector<std::string> labels = {"bought", "size", "spent"};
    std::swap(labels[0], labels[index % labels.size()]);
    return fmt::format(R"( --set data.label={} --set 'data.ignore=["{}","{}"]' )", labels[0],
                       labels[1], labels[2]);
  }

  std::vector<std::string> records;
};

TEST_CASE("serve gives predict's bytes for the models of tables, with each kind of label") {
  ShopperWorkspace edl;
  for (size_t index = 0; const std::string& model : served_table_models)
    edl.check("--set model.def=" + model + ShopperWorkspace::on_label(index++));
}

TEST_CASE("serve gives predict's bytes for histories, tasks, towers and a plug-in") {
  ShopperWorkspace edl;
  edl.check(R"(--set model.def=din --set 'model.params=target="item";history="past"')" +
            ShopperWorkspace::on_label(0));
  edl.check(
      "--set model.def=mmoe --set task.bought.label=bought --set task.size.label=size "
      "--set task.spent.label=spent");
  const std::string towers =
      R"(--set model.def=two_tower --set 'model.params=query=["p*","visits"];item=["item","note"]')";
  edl.check(towers);
  edl.check(towers, "--layer query_tower");
  const std::filesystem::path tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  edl.check("--set model.def=swish_net --set data.transform=clip_outliers --set model.zoo=" +
            (tests / "libplugin_example.so").string() + ShopperWorkspace::on_label(0));
}

TEST_CASE("serve gives predict's bytes for libsvm's lines") {
  Workspace edl;
  std::string lines;
  std::vector<std::string> records;
  for (int row = 0; row < 20; ++row) {
    const std::string pairs = fmt::format("{}:1 {}:1", 1 + (row % 7), 8 + (row % 5));
    lines += fmt::format("{} {}\n", row % 2, pairs);
    records.push_back(Json{{"features", pairs}}.dump());
  }
  edl.write("ids.libsvm", lines);
  edl.write("job.toml", "data.train = 'ids.libsvm'\ntrain = {minibatch_size = 4, epochs = 1}\n");
  check_served_like_predict(
      edl, "--set model.def=deepfm_functional_api --set 'model.params=input_dim=20;input_length=2'",
      "ids.libsvm", records);
  check_served_like_predict(edl, "--set model.def=linear", "ids.libsvm", records);
}

TEST_CASE("serve gives predict's bytes for images of any size and format, and opens no path") {
  Workspace edl;
  std::string table = "image,label\n";
  std::vector<std::string> records;
  for (int i = 0; i < 10; ++i) {
    const ImageSize size{
        .height = 20 + (9 * i), .width = 120 - (9 * i), .channels = i % 3 == 0 ? 1 : 3};
    std::string pixels(size.value_count(), '\0');
    for (size_t place = 0; place < pixels.size(); ++place)
      pixels[place] = static_cast<char>(place * (i + 1) / 7);
    const std::string name = fmt::format("img/{}.{}", i, i % 2 == 0 ? "png" : "jpg");
    const std::string file = i % 2 == 0 ? png_file(size, pixels) : jpeg_file(size, pixels);
    edl.write(name, file);
    table += fmt::format("{},{}\n", name, "abc"[i % 3]);
    const std::string prefix = i == 0 ? "data:image/png;base64," : "";
    records.push_back(Json{{"Image", prefix + absl::Base64Escape(file)}}.dump());
  }
  edl.write("train.csv", table);
  edl.write("job.toml",
            "data.train = 'train.csv'\ntrain = {minibatch_size = 4, max_steps = 1}\n"
            "optimizer.learning_rate = 1e-6\n");
  const auto check = [&](const std::string& model) {
    check_served_like_predict(edl, "--set model.def=" + model, "train.csv", records);
  };
  for (const std::string& model : served_image_models) check(model + " --set data.image.size=32");
  check(checkout_path("tests/reference/imported/resnet.onnx"));

  const Served served(edl, "run");
  for (const std::string& path : {std::string("img/0.png"), edl.path("img/0.png")}) {
    for (const std::string& text : {path, absl::Base64Escape(path)})
      CHECK(served.post(Json{{"records", {{{"image", text}}}}}.dump()).status == 400);
  }
}

TEST_CASE("every built-in model is served by a test of this file") {
  std::set<std::string> tested = {"din", "mmoe", "two_tower", "deepfm_functional_api"};
  tested.insert(served_table_models.begin(), served_table_models.end());
  tested.insert(served_image_models.begin(), served_image_models.end());
  const Json listed = Workspace().result("models");
  for (const Json& model : listed["models"]) CHECK_MESSAGE(tested.erase(model["name"]) == 1, model);
  CHECK(tested.empty());
}

}  // namespace
}  // namespace edl::test
