#include <set>

#include <doctest/doctest.h>

#include "tests/data_files/reading.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

struct CrossFolder : DataFolder {
  explicit CrossFolder(std::string_view text) { write("train", text); }

  TrainingData fit(const std::string& keys) { return prepare("train = 'train'\n" + keys); }
  IdInput crossed(const std::string& keys) { return load(fit(keys)).ids.back(); }
  std::string refusal(const std::string& keys) {
    return mistake_in([&] { crossed(keys); });
  }
};

size_t distinct_count(const std::vector<uint64_t>& ids) {
  return std::set(ids.begin(), ids.end()).size();
}

const std::string cross_of_a_and_b = "[features.both]\ncross = ['a', 'b']\n";

TEST_CASE("a cross has an id for each combination, and none where a column is missing") {
  CrossFolder folder("a,b,label\nx,y,0\ny,x,1\nx,x,0\nx,y,1\n,y,0\n");
  const IdInput ids = folder.crossed(cross_of_a_and_b);
  CHECK(ids.offsets == std::vector<uint32_t>{0, 1, 2, 3, 4, 4});
  CHECK(distinct_count(ids.values) == 3);
  CHECK(ids.values[0] == ids.values[3]);

  std::vector<uint64_t> folded = ids.values;
  for (uint64_t& id : folded) id %= 7;
  CHECK(folder.crossed(cross_of_a_and_b + "hash_buckets = 7").values == folded);
}

TEST_CASE("crossed columns stay features, and whole numbers among them are categories") {
  CrossFolder folder("a,b,label\n1,x,0\n2,y,1\n1,y,1\n");
  const std::string summary = folder.fit(cross_of_a_and_b).features.summary();
  CHECK(contains(summary, "categorical: a (2), b (2)"));
  CHECK(contains(summary, "cross both: a, b"));
}

TEST_CASE("a cross of a bucketed number follows its bucket") {
  CrossFolder folder("age,b,label\n10.5,x,0\n17,x,1\n18,x,0\n");
  for (const std::string name : {"age", "band"}) {
    const IdInput ids = folder.crossed(
        "[features]\nband = {columns = 'age', boundaries = [18]}\nboth.cross = ['b', '" + name +
        "']");
    CHECK(ids.values.at(0) == ids.values.at(1));
    CHECK(ids.values.at(0) != ids.values.at(2));
  }
}

TEST_CASE("a cross of lists has every pair of their items") {
  CrossFolder folder("a,b,label\np|q,x|y|z,0\nq,y,1\n");
  const IdInput ids = folder.crossed(cross_of_a_and_b);
  CHECK(ids.offsets == std::vector<uint32_t>{0, 6, 7});
  CHECK(distinct_count(ids.values) == 6);
  CHECK(ids.values[6] == ids.values[4]);
}

TEST_CASE("a cross has the same ids when the model gets its columns one-hot") {
  CrossFolder folder("a,b,label\nx,y,0\ny,x,1\n");
  const IdInput with_tables = folder.crossed(cross_of_a_and_b);
  folder.needs = {.takes_hashes = true};
  const Minibatch one_hot = folder.load(folder.fit(cross_of_a_and_b));
  REQUIRE(one_hot.ids.size() == 1);
  CHECK(one_hot.ids[0].values == with_tables.values);
}

TEST_CASE("a mistake about a cross names its key and its cause") {
  std::string many = "i";
  for (int i = 0; i < 400; ++i) many += "|i";
  CrossFolder folder("a,b,price,label\n" + many + ',' + many + ",0.5,0\nx,y,1.5,1\n");
  CHECK(contains(folder.refusal(cross_of_a_and_b), "more than 100,000 ids"));
  CHECK(contains(folder.refusal("[features.c]\ncross = ['a']"), "two or more"));
  CHECK(contains(folder.refusal("[features.c]\ncross = ['a', 'price']"), "`boundaries`"));
  CHECK(contains(folder.refusal("[features.c]\ncross = ['a', 'label']"), "features.c.cross"));
  CHECK(contains(folder.refusal("[features.a]\ncross = ['a', 'b']"), "a column's name"));
  CHECK(contains(folder.refusal(cross_of_a_and_b + "fill = 'x'"), "`fill` does not apply"));
  CHECK(contains(folder.refusal(cross_of_a_and_b + "[features.a]\ncombiner = 'none'"), "sequence"));
}

}  // namespace
}  // namespace edl::test
