#include <set>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/hash.h"
#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using Floats = std::vector<float>;
using Offsets = std::vector<uint32_t>;
using Texts = std::vector<std::string>;

/// A folder whose training data is one text.
struct TableHarness : DataFolder {
  explicit TableHarness(std::string_view text) { write("train", text); }

  TrainingData fit(const std::string& keys = "") { return prepare("train = 'train'\n" + keys); }
  Minibatch records(const std::string& keys = "") { return load(fit(keys)); }
  std::string refusal(const std::string& keys = "") {
    return mistake_in([&] { fit(keys); });
  }
  Minibatch score(const TrainingData& data, std::string_view text) {
    write("test", text);
    return load(prepare_file("test", data.features, ReadOptions::Use::evaluate), data.features);
  }
};

/// Forty rows, each made by `row(i)`.
template <typename Row>
std::string forty_rows(std::string text, const Row& row) {
  for (int i = 0; i < 40; ++i) text += row(i) + "\n";
  return text;
}

Schema schema_of_labels(const std::string& labels, const std::string& keys = "") {
  std::string text = "x,label\n1,";
  for (const char letter : labels)
    text += letter == ' ' ? std::string("\n1,") : std::string{letter};
  return TableHarness(text).fit(keys).features.schema();
}

}  // namespace

TEST_CASE("numbers are standardised, and a missing one gets the training mean and a flag") {
  TableHarness table("x,label\n1,a\n3,b\nNA,a\n\"#N/A\",a\nnull,a\n?,a\n,a\nNone,a\n");
  const TrainingData data = table.fit();
  CHECK(table.load(data).dense[0].values ==
        Floats{-1, 0, 1, 0, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1});
  CHECK(table.score(data, "label,x\nb,12\n").dense[0].values == Floats{10, 0});
  CHECK(table.warnings.empty());
}

TEST_CASE("held-out records have no part in statistics or vocabularies") {
  TableHarness table("x,c,label\n1,p,a\n5,q,b\n2,r,a\n9,s,b\n");
  const TrainingData data = table.fit("validation_fraction = 0.5");
  const Floats numbers = table.load(data).dense[0].values;
  CHECK(std::set(numbers.begin(), numbers.end()) == std::set<float>{-1, 1});
  CHECK(table.load(data.validation.value(), data.features).ids[0].values.empty());
}

TEST_CASE("transforms, fills and buckets follow the job") {
  TableHarness table("a,b,c,label\n0,7,1,x\n-3,,10,y\n,9,50,y\n");
  const Minibatch records = table.records(
      "[features.a]\ntransform = 'log'\n[features.b]\ntransform = 'none'\nfill = -1\n"
      "[features.band]\ncolumns = 'c'\nboundaries = [10, 20]\n[features.c]\ntransform = 'none'");
  CHECK(records.dense[0].values == Floats{1, 0, 7, 1, -1, 0, -1, 10, 0, 1, 9, 50});
  CHECK(records.ids[0].name == "band");
  CHECK(records.ids[0].values == std::vector<uint64_t>{0, 1, 2});
}

TEST_CASE("an unseen or rare category has no id, and a new id has its own") {
  TableHarness table("c,user,label\nred,u1,a\nred,u2,b\nblue,u1,a\n");
  const TrainingData data = table.fit("ids = 'user'\n[features.c]\nmin_count = 2");
  const Minibatch records = table.score(data, "c,user,label\nblue,u9,a\nred,,a\ngreen,u1,b\n");
  CHECK(records.ids[0].offsets == Offsets{0, 0, 1, 1});
  CHECK(records.ids[1].values == std::vector{hash_text("u9"), hash_text("u1")});
}

TEST_CASE("long ids stay distinct from their neighbours") {
  const std::vector<std::string> ids = {"16777216",
                                        "16777217",
                                        "9007199254740992",
                                        "9007199254740993",
                                        "18446744073709551614",
                                        "18446744073709551615"};
  std::string csv = "user,label\n";
  std::string libsvm;
  for (const std::string& id : ids) {
    csv += fmt::format("{},{}\n", id, id.back() % 2);
    libsvm += fmt::format("{} {}:1\n", id.back() % 2, id);
  }
  for (const Minibatch& records :
       {TableHarness(csv).records("ids = 'user'"),
        TableHarness(csv).records("categorical = 'user'"), TableHarness(libsvm).records()}) {
    CHECK(std::set(records.ids[0].values.begin(), records.ids[0].values.end()).size() ==
          ids.size());
  }
}

TEST_CASE("lists, hash buckets and shared tables reach the schema") {
  TableHarness table("tags,from,to,w,label\na|b|a,x,y,2,1\n,y,x,0.5,0\n");
  const TrainingData data = table.fit(
      "weight = 'w'\n[features.tags]\nseparator = '|'\ncombiner = 'sqrtn'\nhash_buckets = 1\n"
      "[features.places]\ncolumns = ['from', 't[o]']\ntable = 'place'\nembedding_dim = 3");
  const std::vector<IdField>& fields = data.features.schema().ids;
  const Minibatch records = table.load(data);
  CHECK(fields[0].table == "place");
  CHECK(fields[2].table == "place");
  CHECK(fields[2].embedding_dim == 3);
  CHECK(records.ids[0].values[0] == records.ids[2].values[1]);
  CHECK(fields[1].combiner == Combiner::sqrtn);
  CHECK(records.ids[1].offsets == Offsets{0, 3, 3});
  CHECK(records.ids[1].values == std::vector<uint64_t>{0, 0, 0});
  CHECK(records.weights == Floats{2, 0.5F});
  CHECK(table.score(data, "tags,from,to,label\na,x,y,1\n").weights == Floats{1});
}

TEST_CASE("arrays are vectors when their length is fixed, and bags of categories when it is not") {
  TableHarness table(R"({"v": [1, 3], "seen": [5], "label": 0})"
                     "\n"
                     R"({"v": [3, 1], "seen": [5, 6], "label": 1})");
  const Minibatch records = table.records();
  CHECK(records.dense[0].values == Floats{-1, 1, 1, -1});
  CHECK(records.ids[0].offsets == Offsets{0, 1, 3});
  CHECK(TableHarness("v,label\n1 3,0\n3 1,1\n")
            .records("[features.v]\ntype = 'numeric'\nseparator = ' '")
            .dense[0]
            .values == Floats{-1, 1, 1, -1});
}

TEST_CASE("a model without tables gets categories one-hot, and libsvm's values in their places") {
  TableHarness table("c,label\nred,0\nblue,1\n");
  TableHarness sparse("+1 1:4 3:1\n-1 1:2\n");
  table.needs.takes_ids = sparse.needs.takes_ids = false;
  CHECK(table.records().dense[0].values == Floats{0, 1, 1, 0});
  CHECK(sparse.records().dense[0].values == Floats{1, 0, 1, 0.5F, 0, 0});
  CHECK(contains(table.refusal("ids = 'c'"), "no embedding tables"));
}

TEST_CASE("libsvm rows of one length give a field per position, and others one bag") {
  const Minibatch even = TableHarness("1 1:1 7:1\n0 2:1 8:.5\n").records();
  CHECK(even.ids[1].values == std::vector<uint64_t>{7, 8});
  CHECK(even.ids[1].weights == Floats{1, 0.5F});
  CHECK(even.ids[0].weights.empty());
  CHECK(TableHarness("1 1:1 7:1\n0 2:1\n").records().ids[0].offsets == Offsets{0, 2, 3});
}

TEST_CASE("a model with a fixed vocabulary gets ids as written, and one past its limit is named") {
  for (const char* text : {"1 4:1 9:1\n0 3:1 10:1\n", "a,b,label\n4,9,1\n3,10,0\n"}) {
    TableHarness table(text);
    table.needs = {.takes_ids = true, .id_count = 2, .id_limit = 11};
    CHECK(table.records().ids.at(1).values == std::vector<uint64_t>{9, 10});
    table.needs.id_limit = 10;
    CHECK(contains(table.refusal(), "the id 10, and the model's `input_dim` of 10"));
  }
}

TEST_CASE("the task and the classes are inferred from the labels") {
  CHECK(schema_of_labels("yes no").targets.front().classes == Texts{"no", "yes"});
  CHECK(schema_of_labels("yes no", "positive_label = 'no'").targets.front().classes ==
        Texts{"yes", "no"});
  CHECK(schema_of_labels("+1 -1 1.0").targets.front().classes == Texts{"-1", "+1"});
  CHECK(schema_of_labels("10 9 10 2 9 2").targets.front().classes == Texts{"2", "9", "10"});
  CHECK(schema_of_labels("0 1 2 3", "label_map = {2 = 1, 3 = 1}").targets.front().task ==
        Task::binary);
  CHECK(schema_of_labels("1").targets.front().classes == Texts{"0", "1"});
  CHECK(schema_of_labels("7").targets.front().task == Task::regression);
  CHECK(schema_of_labels("1 3 5 7").targets.front().label_mean == 4);
  CHECK(schema_of_labels("0.5 1 0.5 1").targets.front().task == Task::regression);
  CHECK(contains(mistake_in([] { schema_of_labels("a a"); }), "has 1 class: `a`"));
  CHECK(contains(mistake_in([] { schema_of_labels("a b c", "task = 'binary'"); }), "3 classes"));
}

TEST_CASE("a label outside the classes is named, with the renaming that mends it") {
  TableHarness table("x,label\n1,no\n2,yes\n");
  const TrainingData data = table.fit();
  const std::string error = mistake_in([&] { table.score(data, "x,label\n1,no.\n"); });
  CHECK(contains(error, R"(data.label_map = {"no." = "no", "yes." = "yes"})"));

  TableHarness numbered("x,label\n1,0\n2,1\n3,12\n");
  numbered.needs.fixed_class_count = 10;
  CHECK(contains(numbered.refusal(), "the label `12` is out of range"));
  CHECK(contains(numbered.refusal(), "train:4"));
  CHECK(numbered.fit("max_bad_records = 1").features.schema().targets.front().classes.size() == 10);
}

TEST_CASE("a copy of the label gets a warning, and row ids and an unnamed index are no features") {
  TableHarness table(forty_rows(",row,name,x,outcome,label\n", [](int i) {
    return fmt::format("{0},{1},n{0},{2},o{3},{3}", i, 139 - i, i % 7, i % 2);
  }));
  const TrainingData data = table.fit();
  CHECK(data.suspected_label_copies == Texts{"outcome"});
  CHECK(data.features.spec().record_id_columns == Texts{"name"});
  CHECK(contains(table.warnings, "`outcome` looks like a copy of the label"));
  CHECK(data.features.spec().ignored == Texts{"column_0", "row"});
}

TEST_CASE("stray words and units in a numeric column get a warning") {
  TableHarness table(forty_rows("x,mass,label\n", [](int i) {
    return fmt::format("{},{} kg,{}", i == 30 ? "unknown" : std::to_string(i % 7), i / 2, i % 2);
  }));
  const TrainingData data = table.fit();
  CHECK(data.features.schema().dense[0].shape == Shape{2});  // `x`, and whether it is missing.
  CHECK(contains(table.warnings, "1 stray word, such as `unknown`"));
  CHECK(contains(table.warnings, "train:32"));
  CHECK(contains(table.warnings, "`mass` looks numeric"));
}

TEST_CASE("keys that contradict each other or the data are refused") {
  TableHarness table("a,b,label\n1,x,0\n2,y,1\n");
  CHECK(contains(table.refusal("numeric = 'a'\nids = 'a'"), "in both"));
  CHECK(contains(table.refusal("numeric = 'label'"), "no feature"));
  CHECK(contains(table.refusal("ids = 'z*'"), "no column `z*`"));
  CHECK(contains(table.refusal("ignore = '*'"), "no column to learn from"));
  CHECK(contains(table.refusal("[features.a]\nboundaries = [2, 1]"), "do not rise"));
  CHECK(contains(table.refusal("[features.a]\ntype = 'numeric'\nmin_count = 2"), "does not apply"));
  CHECK(table.fit("numeric = '*'\ncategorical = 'b'").features.schema().ids.size() == 1);
}

TEST_CASE("stored features name their hash, and damaged ones are refused") {
  const std::string stored = TableHarness("a,b,label\n1,x,0\n2,y,1\n").fit().features.to_json();
  CHECK(Features::from_json(stored).to_json() == stored);
  for (const std::string_view part : {"xxh3_64", "\"dense_width\":1", "numeric"}) {
    std::string damaged = stored;
    damaged[damaged.find(part) + part.size() - 1] = '7';
    CHECK(contains(mistake_in([&] { Features::from_json(damaged); }), "cannot be used"));
  }
}

}  // namespace edl::test
