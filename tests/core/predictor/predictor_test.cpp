// The predictor against `edl predict` on a cluster, with models that the real binary trains.
#include "core/predictor/predictor.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "cli/workspace/served_path.h"
#include "core/base/mapped.h"
#include "tests/allocations/counted_allocations.h"
#include "tests/data_files/image_writers.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

using Row = std::vector<std::pair<std::string, std::string>>;
using Rows = std::vector<Row>;

std::string table_of(const Rows& rows) {
  std::string text = fmt::format("{}\n", fmt::join(mapped(rows[0], &Row::value_type::first), ";"));
  for (const Row& row : rows)
    text += fmt::format("{}\n", fmt::join(mapped(row, &Row::value_type::second), ";"));
  return text;
}

/// `kinds` scales the number of distinct values, so that more of them give unseen ones.
Rows shop_rows(int count, uint64_t kinds) {
  Rows rows;
  for (int row = 0; row < count; ++row) {
    const RandomKey key = RandomKey(kinds).with(row);
    const auto or_missing = [&](int draw, const std::string& text) {
      const uint64_t lot = key.with("missing").below(draw, 16);
      return lot > 1 ? text : std::string(lot == 0 ? "" : "NA");
    };
    const auto item = [&](int draw) { return fmt::format("i{}", key.below(draw, 4 * kinds)); };
    const uint64_t price = key.below(0, 9000);
    rows.push_back(
        {{"Order", fmt::format("o{}", row)},
         {"Unit Price", or_missing(0, fmt::format("{},{:02}", price / 100, price % 100))},
         {"Plan", or_missing(1, fmt::format("plan{}", key.below(1, kinds)))},
         {"user", or_missing(2, fmt::format("u{}", key.below(2, 10 * kinds)))},
         {"day", fmt::format("{:02}/{:02}/2024", 1 + key.below(3, 28), 1 + key.below(4, 12))},
         {"note", fmt::format("Word{} and word{}", key.below(5, kinds), key.below(6, kinds))},
         {"item", item(7)},
         {"history", or_missing(3, item(8) + '|' + item(9) + '|' + item(10))},
         {"bought", price + key.below(11, 3000) > 6000 ? "yes" : "no"},
         {"size", std::string(1, "SML"[key.below(12, 3)])},
         {"spent", std::to_string(price / 7)}});
  }
  return rows;
}

constexpr std::string_view shop_job = R"(
data = {train = "train.csv", key = "Order", ids = ["user", "item"], text = "note"}
train = {epochs = 1, minibatch_size = 16}
)";

class Served {
 public:
  explicit Served(const Workspace& edl, const std::string& layer = "") {
    Console console({.quiet = true});
    model_ = open_served_path({.path = edl.path("run"), .layer = layer}, console)->current();
  }

  [[nodiscard]] const ServedPlan& plan() const { return *model_->plan; }

  const Predictions& predict(std::span<const Row> rows, bool plain_numbers = false) {
    const auto read = [&](RecordSink& sink) {
      for (const Row& row : rows) {
        texts_.clear();
        texts_.reserve(row.size());
        for (const auto& [name, value] : row) {
          Cell& cell = sink.cell(name);
          cell.set_texts({&texts_.emplace_back(value), 1});  // As the reader of JSON does.
          cell.texts_are_json_numbers = plain_numbers;
        }
        sink.accept({});
      }
    };
    return predictor_.predict(*model_, std::cref(read));
  }

  std::vector<float> outputs(const Row& row, bool plain_numbers = false) {
    return predict({&row, 1}, plain_numbers).outputs;
  }

  /// The file that `edl predict` would write, from requests of `batch` records.
  std::string file_of(std::span<const Row> rows, size_t batch) {
    const std::vector<std::string>& names = plan().plan().job.data.key;
    const size_t width = plan().schema().output_width();
    const ScratchFolder folder;
    const std::unique_ptr<FileSystem> files = make_disk_file_system();
    std::vector<std::string> warnings;
    const auto writer = make_prediction_writer(plan().schema(), names, {.path = folder.path("out")},
                                               *files, warnings);
    for (; !rows.empty(); rows = rows.subspan(std::min(batch, rows.size()))) {
      const Predictions& answer = predict(rows.first(std::min(batch, rows.size())));
      for (int64_t record = 0; record < answer.records; ++record) {
        const auto keys =
            mapped(std::span(answer.keys).subspan(record * names.size(), names.size()),
                   [](const auto& key) { return std::string_view(key.value()); });
        writer->write(keys, std::span(answer.outputs).subspan(record * width, width));
      }
    }
    writer->finish();
    return folder.read("out");
  }

 private:
  std::shared_ptr<const ServedModel> model_;
  Predictor predictor_;
  std::vector<std::string_view> texts_;
};

void train_run(Workspace& edl, std::string_view job, const std::string& options = "") {
  edl.write("job.toml", job);
  edl.result("train job.toml --run-dir run " + options);
}

void check_same_as_cluster(Workspace& edl, const Rows& rows, const std::string& data,
                           const std::string& layer = "") {
  const std::string line =
      "predict --checkpoint run --data " + data + (layer.empty() ? "" : " --layer " + layer);
  const Finished cluster = edl.run(line + " --workers 1 --servers 2");
  REQUIRE_MESSAGE(cluster.status == 0, cluster.err);
  REQUIRE(lines_of(cluster.out).size() == rows.size() + 1);
  const Finished alone = edl.run(line);
  CHECK(alone.out == cluster.out);
  CHECK(alone.err == cluster.err);
  Served served(edl, layer);
  for (const size_t batch : {1, 7, 1000}) CHECK(served.file_of(rows, batch) == cluster.out);
}

struct ShopRun : Workspace {
  explicit ShopRun(const std::string& options) {
    write("train.csv", table_of(shop_rows(160, 4)));
    write("new.csv", table_of(rows));
    train_run(*this, shop_job, options);
  }

  Rows rows = shop_rows(50, 6);
};

Row with_cell(Row row, const std::string& name, const std::string& value) {
  std::ranges::find(row, name, &Row::value_type::first)->second = value;
  return row;
}

}  // namespace

TEST_CASE("each model of tables gives the bits of a cluster, however its records are batched") {
  for (const char* options : {
           "--set data.label=size",
           "--set data.label=spent --set model.def=linear",
           "--set data.label=size --set model.def=mlp",
           "--set data.label=bought --set model.def=wide_deep "
           "--set 'features.pair.cross=[\"Plan\",\"item\"]'",
           "--set data.label=bought --set model.def=deepfm --set features.user.min_count=2 "
           "--set features.item.expire_after_steps=2",
           "--set data.label=bought --set model.def=dcn",
           "--set data.label=bought --set model.def=din",
           "--set model.def=mmoe --set task.bought.weight=1 --set task.spent.weight=1",
       }) {
    INFO(std::string(options));
    ShopRun edl(options);
    check_same_as_cluster(edl, edl.rows, "new.csv");
    const std::string evaluate = "evaluate --checkpoint run --data new.csv --by Plan --importance";
    CHECK(edl.result(evaluate) == edl.result(evaluate + " --workers 1"));
  }
}

TEST_CASE("a retrieval model gives a cluster's bits, and a tower needs only its own columns") {
  ShopRun edl(
      "--set model.def=two_tower --set 'model.params=query=[user,Plan];item=[item,size,note]'");
  check_same_as_cluster(edl, edl.rows, "new.csv");
  const std::string evaluate = "evaluate --checkpoint run --data new.csv";
  CHECK(edl.result(evaluate) == edl.result(evaluate + " --workers 1"));
  const Rows queries = mapped(edl.rows, [](const Row& row) { return Row{row[0], row[2], row[3]}; });
  check_same_as_cluster(edl, queries, "new.csv", "query_tower");
}

TEST_CASE("a history is read in the spelling that the training table had") {
  const Rows rows = mapped(shop_rows(60, 4), [](const Row& row) {
    return Row{row[6], {"history", fmt::format("[i1, {}]", row[6].second)}, row[8]};
  });
  Workspace edl;
  edl.write("train.csv", table_of(rows));
  train_run(edl,
            "data = {train = 'train.csv', label = 'bought'}\nmodel.def = 'din'\ntrain.epochs = 1");
  check_same_as_cluster(edl, rows, "train.csv");
}

TEST_CASE("imported models give a cluster's bits, with their embeddings as tables or not") {
  Rows rows;
  for (int row = 0; row < 30; ++row) {
    const auto id = [&](int draw) { return std::to_string(RandomKey(row).below(draw, 7)); };
    rows.push_back({{"input0", id(0) + ' ' + id(1) + ' ' + id(2) + (row % 2 == 0 ? "" : " 3 1")},
                    {"input1", id(3)},
                    {"input2", id(4) + ".5 " + id(5)},
                    {"label", std::string(1, "abc"[row % 3])}});
  }
  for (const auto& [file, options] :
       {std::pair{"clicks.onnx", "--set model.tables=items.weight"}, std::pair{"encoder.onnx", ""},
        std::pair{"recurrent.onnx", ""}}) {
    INFO(std::string(file));
    Workspace edl;
    edl.write("train.csv", table_of(rows));
    train_run(edl, "data.train = 'train.csv'\ntrain = {epochs = 1, minibatch_size = 8}",
              fmt::format("--set 'model.def={}' {}",
                          checkout_path("tests/reference/imported/") + file, options));
    check_same_as_cluster(edl, rows, "train.csv");
  }
}

TEST_CASE("text that is not UTF-8 is refused with its record's number") {
  const ShopRun edl("--set data.label=size --set model.def=mlp");
  const Rows rows = {edl.rows[0], with_cell(edl.rows[1], "note", "caf\xE9")};
  CHECK(contains(mistake_in([&] { Served(edl).predict(rows); }), "record 2: "));
}

TEST_CASE("a mirror is followed through a resume, by the rows that changed") {
  const std::string options =
      "--set data.label=bought --set model.def=deepfm "
      "--set checkpoint.mirror=mirror --set checkpoint.every_steps=2";
  ShopRun edl(options);
  Console console({.quiet = true});
  const auto watcher = open_served_path({.path = edl.path("mirror"), .watches = true}, console);
  CHECK_FALSE(watcher->poll().swapped);

  const Json resumed =
      edl.result("train job.toml --run-dir run --resume --set train.epochs=2 " + options);
  const PollResult result = watcher->poll();
  CHECK(result.warnings.empty());
  CHECK_FALSE(result.read_all_rows);
  CHECK(resumed["weights_digest"] == watcher->current()->weights_digest);
}

TEST_CASE("small data is scored with no cluster, and fails as it would in one") {
  ShopRun edl("--set data.label=size --set model.def=linear");
  const std::string line = "predict --checkpoint run --data synthetic:5000 --json --output ";
  const auto with_small_files = [&](const std::string& options) {
    const std::string command = fmt::format("--fsize=100000 '{}' {}p.csv", program_path(), line);
    return edl.start_program("prlimit", command + options).wait();
  };
  const Finished alone = with_small_files("");
  edl.set_variable("TMPDIR", edl.path());
  const Finished cluster = with_small_files(" --workers 1 --set cluster.shared_memory=false");
  INFO(alone.err, cluster.err);
  CHECK(alone.status == 1);
  CHECK(cluster.status == 1);
  CHECK(alone.json()["error"]["code"] == cluster.json()["error"]["code"]);
  CHECK(contains(cluster.err, "the logs are in"));
  CHECK_FALSE(contains(alone.err, "the logs are in"));
  CHECK_FALSE(edl.exists("p.csv"));
}

TEST_CASE("libsvm's pairs are served from the text of their line") {
  Rows rows;
  std::string lines;
  for (int row = 0; row < 40; ++row) {
    const std::string pairs = fmt::format("{}:0.5 {}:{}", 1 + (row % 5), 7 + (row % 11), row);
    rows.push_back({{"features", pairs}});
    lines += fmt::format("{} {}\n", row % 2, pairs);
  }
  for (const std::string model : {"mlp", "deepfm"}) {
    Workspace edl;
    edl.write("data.libsvm", lines);
    train_run(edl, "data.train = 'data.libsvm'\ntrain.epochs = 1", "--set model.def=" + model);
    check_same_as_cluster(edl, rows, "data.libsvm");
    CHECK(contains(mistake_in([&] { Served(edl).outputs({{"features", "1:2 3:x"}}); }),
                   "record 1: the column `features` holds `3:x`"));
    for (const char* line : {"1:2 7:3\r\n", "qid:4 1:2 7:3 # a comment\n"}) {
      CHECK(Served(edl).outputs({{"features", line}}) ==
            Served(edl).outputs({{"features", "1:2 7:3"}}));
    }
  }
}

TEST_CASE("an image is served from its bytes, and never from a path") {
  Workspace edl;
  Rows table;
  Rows requests;
  for (int row = 0; row < 10; ++row) {
    const ImageSize size{.height = 20 + row, .width = 24, .channels = 3};
    std::string pixels(size.value_count(), '\0');
    for (size_t i = 0; i < pixels.size(); ++i)
      pixels[i] = static_cast<char>(RandomKey(row).below(i, 256));
    const std::string bytes = bmp_file(size, pixels);
    const std::string path = edl.write(fmt::format("{}.bmp", row), bytes);
    table.push_back({{"image", path}, {"label", std::to_string(row % 3)}});
    requests.push_back({{"image", bytes}});
  }
  edl.write("train.csv", table_of(table));
  train_run(edl, R"(model.def = "mnist"
    data = {train = "train.csv", task = "multiclass"}
    train = {epochs = 1, minibatch_size = 4})");
  check_same_as_cluster(edl, requests, "train.csv");
  CHECK(contains(mistake_in([&] { Served(edl).outputs(table[0]); }),
                 "record 1: the column `image` holds no JPEG"));
}

TEST_CASE("a record is read as training read its file, and a bad one is named with its column") {
  ShopRun edl("--set data.label=bought --set model.def=deepfm");
  Served served(edl);
  const Row row = with_cell(edl.rows[0], "Unit Price", "12,345");
  const std::vector<float> expected = served.outputs(row);

  Row respelt = row;
  respelt[1].first = " unit_price";
  respelt[2].first = "PLAN";
  respelt.emplace_back("unknown", "ignored");
  CHECK(served.outputs(respelt) == expected);
  const Row pointed = with_cell(row, "Unit Price", "12.345");
  CHECK(served.outputs(pointed, /*plain_numbers=*/true) == expected);
  CHECK(served.outputs(pointed) == served.outputs(with_cell(row, "Unit Price", "12345")));
  CHECK(served.outputs(with_cell(row, "day", "03/04/2024")) ==
        served.outputs(with_cell(row, "day", "2024-04-03")));

  const auto mistake = [&](const Row& bad) {
    return mistake_in([&] { served.predict(Rows{row, bad}); });
  };
  CHECK(contains(mistake(with_cell(row, "Unit Price", "cheap")),
                 "record 2: the column `Unit Price` holds `cheap`"));
  Row without = row;
  without.erase(without.begin() + 2);
  CHECK(contains(mistake(without), "record 2 has no column `Plan`"));
  CHECK(served.outputs(row) == expected);

  const Row keyless(row.begin() + 1, row.end());
  CHECK_FALSE(served.predict({&keyless, 1}).keys.at(0).has_value());
  CHECK(served.predict({}).records == 0);
}

TEST_CASE("a record may leave out a key that training's records did, and settles no date") {
  Workspace edl;
  std::string lines;
  for (int row = 0; row < 40; ++row) {
    lines += fmt::format(R"({{"user": {{"age": {}}}, "day": "2024-03-{:02}", {}"label": {}}})",
                         20 + (row % 7), 1 + (row % 28),
                         row % 3 == 0 ? "" : fmt::format("\"extra\": {}.5, ", row % 4), row % 2);
    lines += '\n';
  }
  edl.write("train.jsonl", lines);
  train_run(edl, "data.train = 'train.jsonl'\nmodel.def = 'mlp'\ntrain.epochs = 1");
  Served served(edl);
  const Row row = {{"user.age", ""}, {"day", "2024-03-04"}, {"extra", ""}};
  CHECK(served.outputs({{"user", ""}, {"day", "2024-03-04"}}) == served.outputs(row));
  CHECK(contains(mistake_in([&] { served.outputs({row[1]}); }), "has no column `user.age`"));
  const Rows dates = {with_cell(row, "day", "25/03/2024"), with_cell(row, "day", "04/03/2024")};
  CHECK(contains(mistake_in([&] { served.predict(dates); }),
                 "record 2: in the column `day`, either the day or the month"));
}

TEST_CASE("missing and unseen values are counted as `edl predict` counts them") {
  ShopRun edl("--set data.label=bought --set model.def=deepfm");
  const Json reported = edl.result("predict --checkpoint run --data new.csv --output p.csv");
  Served served(edl);
  const Predictions& answer = served.predict(edl.rows);
  REQUIRE(reported["columns"].size() == answer.columns.size());
  int64_t unseen = 0;
  for (size_t i = 0; i < answer.columns.size(); ++i) {
    const Json& column = reported["columns"][i];
    const ColumnCounts& counts = answer.columns[i];
    const auto share = [](int64_t part, int64_t whole) {
      return doctest::Approx(static_cast<double>(part) / std::max(1.0, static_cast<double>(whole)));
    };
    CHECK(column["name"] == served.plan().input_columns()[i].name);
    CHECK(column["missing"].get<double>() == share(counts.missing, answer.records));
    CHECK(column["unseen"].get<double>() == share(counts.unseen, counts.values));
    unseen += counts.unseen;
  }
  CHECK(unseen > 20);
}

TEST_CASE("a warm predictor allocates nothing for numbers, categories and ids") {
  ShopRun edl(
      "--set data.label=bought --set model.def=deepfm --set data.text=[] "
      "--set 'data.ignore=[\"note\",\"day\",\"history\"]'");
  Served served(edl);
  served.predict(edl.rows);
  const int64_t before = allocations_so_far();
  for (const Row& row : edl.rows) served.predict({&row, 1});
  CHECK(allocations_so_far() == before);
}

TEST_CASE("a plug-in's layers and transform are served") {
  const std::string plugin =
      std::filesystem::path(program_path()).replace_filename("tests/libplugin_example.so");
  ShopRun edl(
      "--set data.label=bought --set model.def=swish_net --set data.transform=clip_outliers "
      "--set model.zoo=" +
      plugin);
  check_same_as_cluster(edl, edl.rows, "new.csv");
}

}  // namespace edl::test
