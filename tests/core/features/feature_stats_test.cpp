#include "core/features/feature_stats.h"

#include <map>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/features/id_counts.h"
#include "core/features/number_counter.h"
#include "tests/data_files/reading.h"

namespace edl::test {
namespace {

/// Has gaps in each feature, and now and then a record with no label.
std::string table_of_every_role(int records) {
  std::string text = "amount,count,day,shop,user,word,zlist,weight,label\n";
  for (int i = 0; i < records; ++i) {
    const RandomKey row(i);
    uint64_t column = 100;
    const auto add = [&](const std::string& value) {
      text += (row.below(++column, 10) == 0 ? "" : value) + ',';
    };
    add(fmt::format("{}", 1000 * row.normal(0)));
    add(fmt::format("{}", row.below(1, 2000)));
    add(fmt::format("2024-03-{:02} 10:00", 1 + row.below(2, 28)));
    add(fmt::format("s{}", row.below(3, 300)));
    add(fmt::format("u{}", row.below(4, 5000)));
    add(fmt::format("w{}", row.below(5, 5000)));
    text += fmt::format("a|b,{},{}\n", row.below(6, 3),
                        row.below(7, 400) == 0 ? "" : fmt::format("{}", row.normal(8)));
  }
  return text;
}

void check_same_stats(const FeatureStats& a, const FeatureStats& b) {
  CHECK(a.records == b.records);
  CHECK(a.moments.count == b.moments.count);
  CHECK(a.moments.mean == b.moments.mean);
  CHECK(a.moments.squared_deviations == b.moments.squared_deviations);
  CHECK((a.counts == b.counts));
  const auto flat_bins = [](const FeatureStats& stats) {
    std::vector<double> flat;
    for (const auto& [place, bins] : stats.histograms) {
      for (const NumberBin& bin : bins)
        flat.insert(flat.end(), {bin.range.least, bin.range.most, static_cast<double>(bin.count)});
    }
    return flat;
  };
  CHECK(flat_bins(a) == flat_bins(b));
}

}  // namespace

TEST_CASE("records of one size, counted by columns, give the bits of records counted one by one") {
  DataFolder folder;
  folder.write("a.csv", table_of_every_role(17'000));
  const auto stats_with = [&](const std::string& keys) {
    const TrainingData data = folder.prepare(
        "train = 'a.csv'\nweight = 'weight'\nmax_bad_records = 999\nids = 'user'\n" + keys +
        "\n[features.count]\ntransform = 'log'\n[features.word]\nhash_buckets = 999");
    const auto store = Store::open(folder.path(".cache"), data.train.fingerprint);
    return compute_feature_stats(data.features.spec(), *store,
                                 {.total = store->records(), .held_out = 100}, folder.context());
  };
  const std::vector<FeatureStats> by_columns = stats_with("ignore = 'zlist'");
  const std::vector<FeatureStats> by_records = stats_with("");  // A list has no fixed size.
  REQUIRE(by_columns.size() == 7);
  REQUIRE(by_records.size() == 8);
  for (size_t i = 0; i < 6; ++i) check_same_stats(by_columns[i], by_records[i]);
  check_same_stats(by_columns.back(), by_records.back());
}

TEST_CASE("a negative number that is 0 as a float shares the bin of 0, and no other") {
  DataFolder folder;
  folder.write("a.csv", "x,label\n-1e-60,0\n-1e-40,1\n0,0\n");
  const TrainingData data = folder.prepare("train = 'a.csv'\nnumeric = 'x'");
  const auto store = Store::open(folder.path(".cache"), data.train.fingerprint);
  const std::vector<FeatureStats> stats = compute_feature_stats(
      data.features.spec(), *store, {.total = store->records()}, folder.context());
  const std::vector<NumberBin>& bins = stats[0].histograms.at(0);
  REQUIRE(bins.size() == 2);
  CHECK(bins[0].count == 1);
  CHECK(bins[1].count == 2);
}

TEST_CASE("numbers at the edges of the tally have their own moments, singly and in batches") {
  const std::vector<double> edges = {0,  -0.0,  1,    255,    256,     257, 0.5,
                                     -1, 255.5, 1e-9, 0x1p52, -0x1p52, NAN};
  for (uint64_t seed = 0; seed < 300; ++seed) {
    const RandomKey key(seed);
    const size_t count = 1 + key.below(0, NumberCounter::max_batch);
    const size_t kinds = 1 + key.below(1, edges.size());
    const Feature feature;
    NumberCounter singly(feature);
    NumberCounter batched(feature);
    std::array<double, NumberCounter::max_batch> batch{};
    batch.fill(NAN);
    Moments expected;
    for (size_t i = 0; i < count; ++i) {
      batch[i] = edges[(seed + key.below(2 + i, kinds)) % edges.size()];
      if (std::isnan(batch[i])) continue;
      singly.add(batch[i]);
      expected.add({.count = 1, .mean = batch[i]});
    }
    batched.add_batch(batch, count);

    const Moments moments = singly.finish_block();
    check_same_stats({.moments = moments}, {.moments = batched.finish_block()});
    CHECK(moments.count == expected.count);
    CHECK(moments.mean == doctest::Approx(expected.mean).scale(expected.scale()));
    CHECK(moments.squared_deviations == doctest::Approx(expected.squared_deviations));
    int64_t binned = 0;
    for (const NumberBin& bin : batched.bins()) binned += bin.count;
    CHECK(binned == expected.count);
    CHECK(batched.finish_block().count == 0);
  }
}

TEST_CASE("ids are counted as a map counts them") {
  for (const uint64_t range : {1, 5, 3000, 100'000}) {
    IdCounts counts;
    std::map<uint64_t, int64_t> expected;
    for (uint64_t i = 0; i < 60'000; ++i) {
      const RandomKey key = RandomKey(range).with(i);
      const uint64_t rank = key.below(0, 1 + key.below(1, range));
      const uint64_t id = rank % 2 == 0 ? rank : mix_bits(rank);
      counts.add(id);
      ++expected[id];
    }
    std::map<uint64_t, int64_t> found;
    counts.for_each([&](uint64_t id, int64_t count) { found[id] = count; });
    CHECK((found == expected));
  }
}

}  // namespace edl::test
