// The trained weights follow from the records, and not from the files that hold them.
#include <fmt/core.h>

#include "core/base/random.h"
#include "tests/data_files/writers.h"
#include "tests/e2e/harness.h"

namespace edl::test {
namespace {

constexpr std::string_view any_data_job = R"([model]
def = "mlp"
params = "hidden=[4]"

[train]
minibatch_size = 4

[cluster]
workers = 1
threads = 1

[data]
validation_fraction = 0.2
)";

/// One way to store the records: each file's content, by its name.
using Twin = std::map<std::string, std::string>;

std::string digest_of_twin(const Twin& files) {
  Workspace edl;
  const std::string encoding = files.contains("sheet.csv") ? "encoding = 'windows-1252'\n" : "";
  for (const auto& [name, bytes] : files) edl.write("data/" + name, bytes);
  edl.write("job.toml", std::string(any_data_job) + encoding + "train = 'data'\n");
  return edl.result("train job.toml")["weights_digest"].get<std::string>();
}

void check_twins(const std::vector<Twin>& twins) {
  const std::string expected = digest_of_twin(twins[0]);
  for (const Twin& twin : std::span(twins).subspan(1)) {
    CHECK_MESSAGE(digest_of_twin(twin) == expected, twin.begin()->first);
  }
}

std::string joined_rows(const std::vector<std::string>& rows, size_t first, size_t end) {
  std::string text;
  for (size_t i = first; i < end; ++i) text += rows[i];
  return text;
}

}  // namespace

TEST_CASE("a table gives one digest in every format, compressed, split or saved by a spreadsheet") {
  constexpr size_t count = 30;
  std::vector<std::string> csv;
  std::vector<std::string> json;
  std::vector<std::string> examples;
  std::string sheet = "Sales for March;;;\r\n;;;\r\nLABEL;Units;Town;Unit Price\r\n";
  for (size_t i = 0; i < count; ++i) {
    const bool has_price = i % 7 != 3;
    const std::string price = has_price ? fmt::format("{}.1", i) : "";
    const std::string town = i % 3 == 0 ? "Nîmes, Gard" : "Lyon";
    csv.push_back(fmt::format("{},\"{}\",{},{}\n", price, town, i % 5, i % 2));
    json.push_back(fmt::format(R"({{"units": {}, "label": {}, "town": "{}", "unit_price": {}}})"
                               "\n",
                               i % 5, i % 2, town, has_price ? price : "null"));
    examples.push_back(bytes_feature("town", {town}) +
                       integer_feature("label", {static_cast<int64_t>(i % 2)}) +
                       float_feature("units", {static_cast<float>(i % 5)}) +
                       (has_price ? float_feature("unit_price", {std::stof(price)}) : ""));
    sheet += fmt::format("{}; {} ;{};{}\r\n", i % 2, i % 5, i % 3 == 0 ? "N\xEEmes, Gard" : "Lyon",
                         has_price ? fmt::format("{},1", i) : "#N/A");
  }
  const std::string header = "unit_price,town,units,label\n";
  const std::vector<std::string> early(examples.begin(), examples.begin() + 11);
  const std::vector<std::string> late(examples.begin() + 11, examples.end());
  check_twins({{{"all.csv", header + joined_rows(csv, 0, count)}},
               {{"sheet.csv", sheet}},
               {{"unicode.txt", utf16_of(sheet)}},
               {{"all.jsonl.zst", zstd_compressed(joined_rows(json, 0, count))}},
               {{"9.csv.gz", gzipped(header + joined_rows(csv, 0, 11))},
                {"10.jsonl", joined_rows(json, 11, count)}},
               {{"part-0.gz", gzipped(tfrecord_file(early))}, {"part-1", tfrecord_file(late)}},
               {{"data-0", recordio_chunk(early, RecordioCompressor::snappy) +
                               recordio_chunk(late, RecordioCompressor::gzip)}}});
}

TEST_CASE("images give one digest as IDX, NumPy, CIFAR batches and PNG files") {
  constexpr int64_t count = 12;
  std::string pixels;
  std::string planes;
  std::string labels;
  std::string cifar;
  Twin pictures;
  for (int64_t i = 0; i < count; ++i) {
    std::string image(3072, '\0');
    std::string image_planes = image;
    for (size_t at = 0; at < image.size(); ++at) {
      image[at] = image_planes[(at % 3 * 1024) + (at / 3)] =
          static_cast<char>(RandomKey(i).bits(at));
    }
    pixels += image;
    planes += image_planes;
    labels += static_cast<char>(i / 4);
    cifar += labels.back() + image_planes;
    pictures[fmt::format("{}/{}.png", i / 4, i)] = png_file({32, 32, 3}, image);
  }
  const std::string label_array =
      npy_file("<i8", {count}, bytes_of(std::vector<int64_t>(labels.begin(), labels.end())));
  check_twins(
      {{{"train-images-idx4-ubyte.gz", gzipped(idx_file({count, 32, 32, 3}, pixels))},
        {"train-labels-idx1-ubyte", idx_file({count}, labels)}},
       {{"x_train.npy", npy_file("|u1", {count, 32, 32, 3}, pixels)}, {"y_train.npy", label_array}},
       {{"images.npy", npy_file("|u1", {count, 3, 32, 32}, planes)}, {"labels.npy", label_array}},
       {{"data_batch_1.bin", cifar}, {"batches.meta.txt", "a\nb\nc\n"}},
       pictures});
}

TEST_CASE("a 20-digit key comes back as written in a two-column submission, a bad row's too") {
  Workspace edl;
  edl.write("train.csv", "Id,Fare,Survived\n1,7,0\n2,70,1\n3,8,0\n4,80,1\n5,9,0\n");
  edl.write("test.csv", "Id,Fare\n18446744073709551617,75\n00000000000000000042,free\n");
  edl.write("job.toml",
            std::string(any_data_job) +
                "train = 'train.csv'\nlabel = 'Survived'\nkey = 'Id'\nmax_bad_records = 1\n");
  edl.result("train job.toml");
  const Finished finished = edl.run(
      "predict --checkpoint runs/job/latest --data test.csv --columns Id,Survived=prediction");
  const std::vector<std::string> lines = lines_of(finished.out);
  REQUIRE(lines.size() == 3);
  CHECK(lines[0] == "Id,Survived");
  CHECK((lines[1] == "18446744073709551617,0" || lines[1] == "18446744073709551617,1"));
  CHECK(lines[2] == "00000000000000000042,");
  CHECK(contains(finished.err, "test.csv:3"));
}

TEST_CASE("a truncated IDX file and a label out of range are named before a run is made") {
  Workspace edl;
  edl.write("job.toml",
            "[model]\ndef = 'mlp'\n[data]\ntrain = 'a-images.idx'\nvalidation = 'b-images.idx'\n");
  edl.write("a-labels.idx", idx_file({2}, "\1\2"));
  edl.write("b-labels.idx", idx_file({2}, "\1\77"));
  edl.write("b-images.idx", idx_file({2, 2, 2}, "abcdefgh"));
  edl.write("a-images.idx", idx_file({2, 2, 2}, "abcde"));
  CHECK(contains(edl.mistake("train job.toml"), "truncated"));
  edl.write("a-images.idx", idx_file({2, 2, 2}, "abcdefgh"));
  const std::string error = edl.mistake("train job.toml");
  CHECK(contains(error, "record 2: the label `63` is out of range"));
  CHECK(contains(error, "b-labels.idx"));
  CHECK_FALSE(edl.exists("runs"));
}

TEST_CASE("init writes a job that keeps the user's keys, makes a row id the key, and trains") {
  Workspace edl;
  std::string table = "row;\"size \"\"cm\"\"\";kind\n";
  for (int i = 0; i < 60; ++i)
    table += fmt::format("{};{},500;{}\n", i, 1 + (i * 7 % 9), i * 7 % 9 > 4 ? "big" : "small");
  edl.write("my data/table.csv", table);
  CHECK(contains(edl.mistake("init 'my data' --label kind"), "data.decimal"));

  const std::string line = "init 'my data' --label kind --set data.decimal=, --output job.toml";
  edl.result(line);
  CHECK(contains(edl.read("job.toml"), "train = \"my data\""));
  CHECK(contains(edl.read("job.toml"), "key = \"row\""));
  CHECK(edl.result("train job.toml")["metrics"]["auc"].get<double>() > 0.9);
  CHECK(contains(edl.mistake(line), "exists already"));
}

}  // namespace edl::test
