// Public data sets, with their files as published. EDL_TEST_DATA names the folder that holds them.
#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>

#include "core/base/file_system.h"
#include "tests/data_files/reading.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

/// A workspace with the data sets under `data/`.
struct PublicWorkspace : Workspace {
  PublicWorkspace() {
    std::filesystem::create_directory_symlink(std::filesystem::absolute(public_data_folder()),
                                              path("data"));
  }
};

/// A data set, with a score to reach that no constant prediction comes near.
struct PublicTable {
  std::string_view path;
  std::string_view label;
  std::string_view metric;
  double bound = 0;
  std::string_view label_map = "{}";
};

// The comments give what the best constant scores on the whole file.
const std::vector<PublicTable>& public_tables() {
  static const std::vector<PublicTable> tables = {
      {"adult/adult.data", "14", "auc", 0.89},
      {"auto-mpg/auto-mpg.data", "0", "rmse", 4},  // 7.8
      {"heart/Heart.csv", "AHD", "auc", 0.8},
      // As its authors use it: any label above 0 is disease.
      {"heart/processed.cleveland.data", "13", "auc", 0.8, "{2 = 1, 3 = 1, 4 = 1}"},
      {"iris/iris.data", "4", "accuracy", 0.85},  // 0.33
      {"libsvm/agaricus.txt.train", "label", "auc", 0.99},
      {"libsvm/heart_scale", "label", "auc", 0.8},
      {"penguins/penguins.csv", "species", "accuracy", 0.9},                // 0.44
      {"penguins/penguins_raw.csv", "Species", "accuracy", 0.9},            // 0.44
      {"tfrecord/mnist.tfrecord", "image_class", "accuracy", 0.8},          // 0.12
      {"tfrecord/penguin/Split-train", "species", "accuracy", 0.85},        // 0.44
      {"tfrecord/taxi", "payment_type", "accuracy", 0.9},                   // 0.66
      {"wine-quality/winequality-red.csv", "quality", "accuracy", 0.52},    // 0.43
      {"wine-quality/winequality-white.csv", "quality", "accuracy", 0.52},  // 0.45
  };
  return tables;
}

void check_beats_a_constant(const PublicTable& table, const Json& result) {
  const auto score = result["metrics"][table.metric].get<double>();
  const bool lower_is_better = table.metric == "rmse";
  CHECK_MESSAGE((lower_is_better ? score < table.bound : score > table.bound), table.path, ": ",
                score);
}

constexpr std::string_view adult_job = R"([model]
def = "mlp"

[data]
train = "data/adult/adult.data"
validation = "data/adult/adult.test"
label = 14
label_map = {"<=50K." = "<=50K", ">50K." = ">50K"}

[train]
epochs = 3
)";

}  // namespace

TEST_SUITE_BEGIN("public data" * doctest::skip(public_data_folder().empty()));

TEST_CASE("each table beats a constant from a job of ten lines") {
  for (const PublicTable& table : public_tables()) {
    PublicWorkspace edl;
    const bool is_large = table.path.starts_with("adult") || table.path.ends_with("taxi");
    edl.write("job.toml",
              fmt::format("[model]\ndef = 'mlp'\n[data]\ntrain = 'data/{}'\nlabel = '{}'\n"
                          "label_map = {}\nvalidation_fraction = 0.2\n[train]\nminibatch_size = "
                          "32\nepochs = {}\n",
                          table.path, table.label, table.label_map, is_large ? 2 : 20));
    check_beats_a_constant(table, edl.result("train job.toml"));
  }
}

TEST_CASE("each table beats a constant from the job that init writes") {
  for (const PublicTable& table : public_tables()) {
    PublicWorkspace edl;
    edl.result(fmt::format("init data/{} --label {} --set 'data.label_map={}' --output job.toml",
                           table.path, table.label, table.label_map));
    PublicTable judged = table;
    if (table.label == "quality") judged = {table.path, table.label, "rmse", 0.75};  // 0.81, 0.89
    check_beats_a_constant(judged, edl.result("train job.toml"));
  }
}

TEST_CASE("a published test file is read with its training file's features") {
  PublicWorkspace edl;
  edl.write("job.toml", "[model]\ndef = 'linear'\n[train]\nepochs = 20\nminibatch_size = 16\n");
  for (const char* keys :
       {"--set data.train=data/libsvm/agaricus.txt.train --set "
        "data.validation=data/libsvm/agaricus.txt.test",
        "--set data.train=data/tfrecord/penguin/Split-train --set data.label=species "
        "--set data.validation=data/tfrecord/penguin/Split-eval"}) {
    CHECK(edl.result(fmt::format("train job.toml {}", keys))["metrics"]["accuracy"].get<double>() >
          0.75);
  }
}

TEST_CASE("each of our models reaches an AUC of 0.905 on Adult") {
  PublicWorkspace edl;
  edl.write("job.toml", adult_job);
  for (const std::string model : {"mlp", "wide_deep", "deepfm", "dcn"}) {
    const Json result = edl.result(
        "train job.toml --set 'model.params=embedding_dim=8;hidden=[256,128]' --set model.def=" +
        model);
    CHECK_MESSAGE(result["metrics"]["auc"].get<double>() >= 0.905, model);
  }
}

TEST_CASE("with no stated roles, bike sharing reaches an RMSE of 48 and SMS spam an AUC of 0.98") {
  PublicWorkspace edl;
  edl.write("job.toml", "[model]\ndef = 'mlp'\n[data]\nvalidation_fraction = 0.2\n");
  const Json bikes = edl.result(
      "train job.toml --set data.train=data/bike-sharing/bikeshare.csv --set data.label=count "
      "--set 'data.ignore=[\"casual\", \"registered\"]'");
  CHECK(bikes["metrics"]["rmse"].get<double>() <= 48);
  const Json messages =
      edl.result("train job.toml --set data.train=data/sms-spam/sms.tsv --set data.label=0");
  CHECK(messages["metrics"]["auc"].get<double>() >= 0.98);
}

TEST_CASE("without label_map, the error on Adult's test file spells it out") {
  PublicWorkspace edl;
  edl.write("job.toml", adult_job);
  const std::string error = edl.mistake("train job.toml --set 'data.label_map={}'");
  CHECK(contains(error, "adult.test:2"));
  CHECK(contains(error, R"(label_map = {"<=50K." = "<=50K", ">50K." = ">50K"})"));
}

TEST_CASE("cifar10 reaches an accuracy of 0.40 on 5,000 JPEG files") {
  PublicWorkspace edl;
  const std::string unpack =
      fmt::format("cd '{}' && tar xzf data/cifar10-jpeg/images.tar.gz", edl.path());
  REQUIRE(std::system(unpack.c_str()) ==
          0);  // NOLINT(cert-env33-c, concurrency-mt-unsafe): our own text.
  edl.write("job.toml",
            "[model]\ndef = 'cifar10'\n[data]\ntrain = 'train'\nvalidation = 'test'\n"
            "[train]\nminibatch_size = 32\nepochs = 5\n");
  CHECK(edl.result("train job.toml")["metrics"]["accuracy"].get<double>() >= 0.40);
}

TEST_CASE("the csv-spectrum cases parse to their JSON") {
  const auto files = make_disk_file_system();
  const std::string folder = public_data_folder() + "/csv-spectrum";
  const std::vector<std::string> names = files->list(folder + "/csvs");
  REQUIRE(names.size() >= 11);
  for (const std::string& name : names) {
    const std::string answer =
        fmt::format("{}/json/{}.json", folder, name.substr(0, name.size() - 4));
    const auto expected = Json::parse(files->read_text(answer)).get<std::vector<ReadRecord>>();
    CHECK_MESSAGE(
        read_records(files->read_text(fmt::format("{}/csvs/{}", folder, name))) == expected, name);
  }
}

TEST_SUITE_END();

}  // namespace edl::test
