#include <doctest/doctest.h>

#include "core/base/hash.h"
#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

struct HistoryFolder : DataFolder {
  explicit HistoryFolder(std::string_view text) { write("train", text); }

  TrainingData fit(const std::string& keys = "") { return prepare("train = 'train'\n" + keys); }
  std::string refusal(const std::string& keys = "") {
    return mistake_in([&] { fit(keys); });
  }
  void ask_as_din() {
    needs.histories = {"past"};
    needs.history_targets = {"item"};
  }
};

/// Each record's items, which are single letters, as in "ab,,c_". A gap is `_`.
std::string letters_in(const Minibatch& minibatch, const std::string& name) {
  const IdInput& field = *std::ranges::find(minibatch.ids, name, &IdInput::name);
  std::string text;
  for (int64_t record = 0; record < minibatch.records; ++record) {
    if (record > 0) text += ',';
    for (uint32_t i = field.offsets[record]; i < field.offsets[record + 1]; ++i) {
      char found = field.values[i] == gap_id ? '_' : '?';
      for (char letter = 'a'; letter <= 'z'; ++letter) {
        if (field.values[i] == hash_text({&letter, 1})) found = letter;
      }
      text += found;
    }
  }
  return text;
}

const std::string past_is_sequence = "[features.past]\ncombiner = 'none'\n";

TEST_CASE("a sequence keeps the last items of its list") {
  HistoryFolder folder("past,label\na|b|c|d,0\n,1\nc,0\n");
  const TrainingData data = folder.fit(past_is_sequence + "max_length = 3");
  CHECK(letters_in(folder.load(data), "past") == "bcd,,c");
  CHECK(contains(data.features.summary(), "sequences: past (last 3)"));
  CHECK(folder.fit(past_is_sequence).features.schema().ids[0].max_length == 4);
}

TEST_CASE("one column can be a short and a long sequence") {
  HistoryFolder folder("past,label\na|b|c|d,0\nc,1\n");
  const Minibatch minibatch = folder.load(folder.fit(past_is_sequence + R"(max_length = 3
    [features.recent]
    columns = 'past'
    combiner = 'none'
    max_length = 1)"));
  CHECK(letters_in(minibatch, "past") == "bcd,c");
  CHECK(letters_in(minibatch, "recent") == "d,c");
}

TEST_CASE("a sequence is the same in every usual spelling of a list") {
  for (const char* list : {"a|b|c", "a b c", "a;b;c", "\"a, b, c\"", "\"['a', 'b', 'c']\""}) {
    HistoryFolder folder("past,x,label\n" + std::string(list) + ",1,0\nb,2,1\n,3,1\n");
    CHECK_MESSAGE(letters_in(folder.load(folder.fit(past_is_sequence)), "past") == "abc,b,",
                  std::string(list));
  }
}

TEST_CASE("the brackets around unquoted words are no part of a sequence's items") {
  for (const char* rows : {"\"[a, b, c]\",0\n[b],1\n[],1\n", "\"{a,b,c}\",0\n{b},1\n{},1\n"}) {
    HistoryFolder folder("past,label\n" + std::string(rows));
    CHECK(letters_in(folder.load(folder.fit(past_is_sequence)), "past") == "abc,b,");
  }
  HistoryFolder mixed("past,label\n\"[1, 2]\",0\n\"[a, 1, b]\",1\n");
  CHECK(letters_in(mixed.load(mixed.fit(past_is_sequence)), "past") == "??,a?b");
}

TEST_CASE("a history's separator is found after many records of one item") {
  std::string text = "item,past,label\n";
  for (int row = 0; row < 3000; ++row) text += "a,b,0\n";
  HistoryFolder folder(text + "a,b c d,1\n");
  folder.ask_as_din();
  CHECK(folder.fit().features.schema().ids.at(1).max_length == 3);
}

TEST_CASE("a sequence that is never split gets a warning that names the key") {
  std::string text = "past,label\n";
  for (int row = 0; row < 20; ++row) text += "a^b,0\na^b,1\nc,0\nc,1\n";
  HistoryFolder folder(text);
  folder.fit(past_is_sequence);
  CHECK(contains(folder.warnings, "`features.past.separator`"));
  folder.fit(past_is_sequence + "separator = '^'");
  CHECK(!contains(folder.warnings, "separator"));
}

TEST_CASE("the items of a JSON list are not split at their spaces") {
  HistoryFolder folder(R"({"past": ["a b", "c"], "label": 0}
{"past": ["c"], "label": 1})");
  CHECK(letters_in(folder.load(folder.fit(past_is_sequence)), "past") == "?c,c");
}

TEST_CASE("a missing, rare or unseen item keeps its place, so parallel lists stay aligned") {
  HistoryFolder folder("past,shops,label\na|b|a,x||y,0\na|c,x|,1\n");
  const TrainingData data =
      folder.fit(past_is_sequence + "min_count = 2\n[features.shops]\ncombiner = 'none'");
  CHECK(letters_in(folder.load(data), "past") == "a_a,a_");
  CHECK(letters_in(folder.load(data), "shops") == "x_y,x_");

  folder.write("test", "past,shops,label\nq|a,y|z,0\n");
  const Minibatch later = folder.load(
      folder.prepare_file("test", data.features, ReadOptions::Use::evaluate), data.features);
  CHECK(letters_in(later, "past") == "_a");
  CHECK(letters_in(later, "shops") == "y_");
}

TEST_CASE("an item that training saw only in a history is known as a target") {
  HistoryFolder folder("item,past,label\na,b|c,0\nd,b,1\n");
  const TrainingData data =
      folder.fit(past_is_sequence + "table = 'item'\n[features.item]\ntable = 'item'");
  for (const Feature& feature : data.features.spec().inputs)
    CHECK(feature.vocabulary == std::vector<std::string>{"a", "b", "c", "d"});
}

TEST_CASE("a model's history becomes a sequence that shares a table and keys with its target") {
  HistoryFolder folder("Item,past,label\n1,2 3,0\n2,1,1\n");
  folder.ask_as_din();
  const TrainingData data = folder.fit("[features.past]\nhash_buckets = 1000\nembedding_dim = 4");
  const std::vector<IdField>& fields = data.features.schema().ids;
  CHECK(fields.at(1).combiner == Combiner::none);
  CHECK(fields[0].table == fields[1].table);
  CHECK(fields[0].embedding_dim == 4);

  const Minibatch minibatch = folder.load(data);
  CHECK(minibatch.ids[0].values == std::vector{hash_text("1") % 1000, hash_text("2") % 1000});
  CHECK(minibatch.ids[1].values.back() == minibatch.ids[0].values.front());
}

TEST_CASE("a mistake about a sequence names its key") {
  HistoryFolder folder("item,past,x,label\na,b|c,0.5,0\nd,b,1.5,1\n");
  CHECK(contains(folder.refusal("[features.past]\nmax_length = 2"), "combiner = \"none\""));
  CHECK(contains(folder.refusal(past_is_sequence + "fill = 'a'"), "`fill` does not apply"));

  folder.ask_as_din();
  CHECK(contains(folder.refusal("[features.past]\ncombiner = 'mean'"), "features.past.combiner"));
  CHECK(contains(folder.refusal("ignore = ['past']"), "`history` is `past`"));
  CHECK(contains(folder.refusal("numeric = ['item']"), "`data.numeric`"));
  CHECK(contains(folder.refusal("[features]\nitem.table = 'a'\npast.table = 'b'"), "`table`"));
  std::swap(folder.needs.histories, folder.needs.history_targets);
  CHECK(contains(folder.refusal(), "swap them"));
  folder.needs.histories = {"pest"};
  CHECK(contains(folder.refusal(), "did you mean `past`?"));
}

}  // namespace
}  // namespace edl::test
