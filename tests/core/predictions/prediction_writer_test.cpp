#include "core/predictions/prediction_writer.h"

#include <doctest/doctest.h>

#include "tests/support/memory_file_system.h"
#include "tests/support/mistake.h"

namespace edl {
namespace {

struct Predictions {
  Target target{.task = Task::binary, .classes = {"no", "yes"}};
  std::vector<std::string> key;
  OutputOptions output;
  std::vector<std::string> warnings;

  /// Each record is a key and its outputs.
  std::string of(const std::vector<std::pair<std::string, std::vector<float>>>& records) {
    test::MemoryFileSystem files;
    files.make_folders("/out");
    output.path = "/out/predictions";
    const auto writer = make_prediction_writer({.targets = {target}}, key, output, files, warnings);
    for (const auto& [text, outputs] : records) {
      writer->write(std::vector<std::string_view>(key.size(), text), outputs);
    }
    writer->finish();
    files.lose_unsynced();
    return files.read_text(output.path);
  }
};

}  // namespace

TEST_CASE("each task has its usual columns") {
  CHECK(Predictions().of({{"", {0.75F}}, {"", {0.5F}}}) ==
        "prediction,probability\nyes,0.75\nno,0.5\n");
  CHECK(Predictions{.target = {.task = Task::regression}}.of({{"", {-21.3F}}}) ==
        "prediction\n-21.3\n");
  CHECK(Predictions{.target = {.task = Task::multiclass, .classes = {"a", "b,c", "d"}}}.of(
            {{"", {0.1F, 0.7F, 0.2F}}}) ==
        "prediction,probability_a,\"probability_b,c\",probability_d\n\"b,c\",0.1,0.7,0.2\n");
}

TEST_CASE("a regression's prediction has the digits that its output decides, and no more") {
  const auto written = [](double mean, double scale, float output) {
    return Predictions{.target = {.label_mean = mean, .label_scale = scale}}.of({{"", {output}}});
  };

  CHECK(written(1'700'000'000, 10, 0.125F) == "prediction\n1700000001.25\n");
  CHECK(written(1'700'000'000, 10, 1.0F / 3) == "prediction\n1700000003.333333\n");
  CHECK(written(0.1, 3, 0.1F) == "prediction\n0.4\n");
  CHECK(written(0, 1e-30, 1.0F / 3) == "prediction\n3.333333e-31\n");
  CHECK(written(0, 1e50, 0.1F) == "prediction\n1e+49\n");
}

TEST_CASE("a key comes back as written, and a skipped record keeps its row") {
  CHECK(Predictions{.key = {"Id"}}.of({{"18446744073709551616", {1}}, {"a\"\nb", {}}}) ==
        "Id,prediction,probability\n18446744073709551616,yes,1\n\"a\"\"\nb\",,\n");
  CHECK(Predictions{.target = {.task = Task::regression}}.of({{"", {}}}) == "prediction\n\"\"\n");
}

TEST_CASE("columns can be chosen and renamed") {
  Predictions predictions{.key = {"Id"}, .output = {.columns = {"Id", "Survived=prediction"}}};
  CHECK(predictions.of({{"7", {0.9F}}}) == "Id,Survived\n7,yes\n");

  predictions.target.classes = {"<=50K", ">50K"};
  predictions.output.columns = {"probability_<=50K", "low=probability_<=50K", "row=key"};
  CHECK(predictions.of({{"7", {0.25F}}}) == "probability_<=50K,low,row\n0.75,0.75,7\n");
}

TEST_CASE("an unknown column and a name used twice are refused") {
  const auto mistake = [](std::vector<std::string> columns) {
    return test::mistake_in([&] { Predictions{.output = {.columns = columns}}.of({}); });
  };

  CHECK(test::contains(mistake({"a=predicton"}), "did you mean `prediction`?"));
  CHECK(test::contains(mistake({"Id"}), "`data.key`"));
  CHECK(test::contains(mistake({"a=prediction", "a=probability"}), "two columns"));
}

TEST_CASE("text that a spreadsheet would run is guarded, with one warning") {
  Predictions predictions{.key = {"=k"}, .output = {.columns = {"=k"}}};

  CHECK(predictions.of({{"=1+1", {}}, {"@a,b", {}}, {"-1+2", {}}, {"-inf", {}}, {"\t=1", {}}}) ==
        "'=k\n'=1+1\n\"'@a,b\"\n'-1+2\n'-inf\n'\t=1\n");
  CHECK(predictions.warnings.size() == 1);
}

TEST_CASE("numbers need no guard, and --raw turns it off") {
  Predictions predictions{.key = {"k"}, .output = {.columns = {"k"}}};
  CHECK(predictions.of({{"-1", {}}, {"+2.5e-3", {}}, {"a=b", {}}}) == "k\n-1\n+2.5e-3\na=b\n");

  predictions.output.keeps_formulas = true;
  CHECK(predictions.of({{"=1+1", {}}}) == "k\n=1+1\n");
  CHECK(predictions.warnings.empty());
}

TEST_CASE("in JSON Lines a key is a string, and what is missing is null") {
  Predictions predictions{.key = {"id"}, .output = {.json_lines = true}};
  CHECK(predictions.of({{"=1", {0.25F}}, {"\"é\xFF", {}}}) ==
        R"({"id":"=1","prediction":"no","probability":0.25})"
        "\n"
        R"({"id":"\"é�","prediction":null,"probability":null})"
        "\n");

  predictions.target.classes = {"-1", "1"};
  CHECK(test::contains(predictions.of({{"", {0}}}), R"("prediction":-1,)"));
  predictions.target.classes = {"01", "2"};
  CHECK(test::contains(predictions.of({{"", {0}}}), R"("prediction":"01",)"));
}

TEST_CASE("more rows than the buffer holds all arrive") {
  const std::string text = Predictions().of({100'000, {"", {0.25F}}});

  CHECK(text.size() == std::string("prediction,probability\n").size() + (100'000 * 8));
}

}  // namespace edl
