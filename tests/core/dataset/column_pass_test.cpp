// A chunk of Parquet or Arrow is encoded by whole columns. Cell by cell must give the same.
#include <array>
#include <cmath>
#include <tuple>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/arrow/columnar.h"
#include "core/base/random.h"
#include "core/import/columns_to_rows.h"
#include "core/import/record_encoder.h"

namespace edl::test {
namespace {

using NamedValues = std::vector<std::pair<std::string, ColumnValues>>;

class ColumnsReader final : public Reader {
 public:
  ColumnsReader(const NamedValues& columns, size_t records, bool offers_columns)
      : columns_(columns), records_(records), offers_columns_(offers_columns) {
    for (const auto& [name, values] : columns) info_.columns.push_back(name);
  }

  bool next(Chunk& /*chunk*/) override { return false; }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    std::vector<std::pair<Cell*, const ColumnValues*>> by_cell;
    for (const auto& [name, values] : columns_) sink.cell(name);
    for (const auto& [name, values] : columns_) {
      if (offers_columns_) {
        REQUIRE(sink.take_column(name, values));
      } else {
        by_cell.emplace_back(&sink.cell(name), &values);
      }
    }
    if (sink.accept_taken_columns()) return;
    for (size_t i = 0; i < records_; ++i) {
      for (const auto& [cell, values] : by_cell) set_cell(*values, i, *cell);
      sink.accept(chunk.start);
    }
  }

 private:
  static void set_cell(const ColumnValues& values, size_t i, Cell& cell) {
    if (values.texts) {
      cell.set_text(values.texts->views[values.codes.empty() ? i : values.codes[i]]);
    } else if (std::isnan(values.doubles[i])) {
      cell.set_text("");
    } else {
      cell.set_doubles({&values.doubles[i], 1});
    }
  }

  const NamedValues& columns_;
  size_t records_;
  bool offers_columns_;
};

/// `first`, and then hexadecimal ids, a few of which spell numbers.
std::shared_ptr<const TextValues> large_dictionary(const TextValues& first) {
  const auto ids = std::make_shared<std::vector<std::string>>();
  for (uint64_t i = 0; i < 900; ++i)
    ids->push_back(fmt::format("{:06x}", mix_bits(i) >> 40U) + 'a');
  for (uint64_t i = 0; i < 20; ++i) ids->push_back(std::to_string(12'345'678 + i));
  auto dictionary = std::make_shared<TextValues>(TextValues{first.views, ids});
  dictionary->views.insert(dictionary->views.end(), ids->begin(), ids->end());
  return dictionary;
}

/// The fractions are eighths, so that their sums are exact in any order.
NamedValues random_columns(RandomKey key, size_t records) {
  static const auto words = std::make_shared<const TextValues>(
      TextValues{{"", "NA", "null", "true", "no", "7", "+7", "7.0", "2.5", "12345678", "9876543210",
                  "68fd1e64", "1e5", " Rome ", "Nîmes", "$5", "[]", "a_longer_word_than_most"}});
  static const std::shared_ptr<const TextValues> many_words = large_dictionary(*words);
  // A new dictionary for each chunk, whose codes stand for other words than the last one's did.
  const auto few_words = std::make_shared<TextValues>(TextValues{{""}});
  for (size_t i = 0; i < 5; ++i)
    few_words->views.push_back(many_words->views[50 + key.below(i, 40)]);
  constexpr std::array<double, 6> odd = {NAN, -0.0, -NAN, 0x1p40, -3, 70'000};
  ColumnValues whole;
  ColumnValues fractions;
  ColumnValues huge;
  ColumnValues label;
  ColumnValues coded{.texts = words};
  ColumnValues many{.texts = many_words};
  ColumnValues few{.texts = few_words};
  auto plain = std::make_shared<TextValues>();
  for (size_t i = 0; i < records; ++i) {
    const RandomKey row = key.with(i);
    const auto number = static_cast<double>(row.below(0, 50));
    whole.doubles.push_back(row.below(1, 5) == 0 ? odd[row.below(2, odd.size())] : number);
    fractions.doubles.push_back(row.below(3, 700) == 0 ? -number / 8 : whole.doubles.back());
    huge.doubles.push_back(row.below(4, 700) == 0 ? 1e300 : number);
    label.doubles.push_back(static_cast<double>(row.below(5, 3)));
    coded.codes.push_back(static_cast<int32_t>(row.below(6, words->views.size())));
    const size_t entries = row.below(8, 4) == 0 ? words->views.size() : many_words->views.size();
    many.codes.push_back(static_cast<int32_t>(row.below(9, entries)));
    few.codes.push_back(static_cast<int32_t>(row.below(10, few_words->views.size())));
    plain->views.push_back(words->views[row.below(7, words->views.size())]);
  }
  return {{"whole", whole}, {"fractions", fractions},    {"huge", huge}, {"numbered", whole},
          {"coded", coded}, {"plain", {.texts = plain}}, {"many", many}, {"few", few},
          {"label", label}};
}

Layout layout_of_random_columns(bool is_inferred, int64_t max_distinct) {
  Layout layout{.profiles_all_columns = is_inferred};
  const auto add = [&](const std::string& name, Column::Kind kind) {
    layout.columns.push_back({.column = {.name = name,
                                         .kind = kind,
                                         .refuses_unfit_values = false,
                                         .reads_money_and_lists = true,
                                         .stores_doubles = kind == Column::Kind::number},
                              .type_is_inferred = is_inferred,
                              .max_distinct = kind == Column::Kind::category ? max_distinct : 0});
  };
  for (const char* name : {"whole", "fractions", "huge"}) add(name, Column::Kind::number);
  for (const char* name : {"numbered", "coded", "plain", "many", "few"})
    add(name, is_inferred ? Column::Kind::category : Column::Kind::id);
  add("label", is_inferred ? Column::Kind::category : Column::Kind::number);
  layout.columns.back().role = LayoutColumn::Role::label;
  return layout;
}

auto compared_stats(const ColumnStats& seen) {
  return std::tie(seen.cells, seen.blanks, seen.na_cells, seen.numbers, seen.non_numbers,
                  seen.booleans, seen.money_or_percent_values, seen.has_fractions, seen.range.least,
                  seen.range.most, seen.sum, seen.lengths.least, seen.lengths.most,
                  seen.first_length, seen.first_non_number, seen.first_value_bytes, seen.distinct,
                  seen.too_many_distinct);
}

}  // namespace

TEST_CASE("whole columns give the records and the statistics that their cells give") {
  const Source source{.path = "file"};
  const DataOptions options;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    INFO("seed ", seed);
    const Layout layout = layout_of_random_columns(seed % 2 == 0, seed < 4 ? 100 : 2000);
    std::array encoders = {std::make_unique<RecordEncoder>(layout, options),
                           std::make_unique<RecordEncoder>(layout, options)};
    std::array<DataStats, 2> stats;
    for (const LayoutColumn& column : layout.columns) {
      for (DataStats& of_way : stats) of_way.add(column.column.name);
    }
    for (const size_t records : {1500 + seed, 1 + seed, 32 * (1 + seed), 2500 + seed}) {
      const NamedValues columns = random_columns(RandomKey(seed).with(records), records);
      for (size_t way = 0; way < 2; ++way) {
        Chunk chunk;
        encoders[way]->encode(source, ColumnsReader(columns, records, way == 0), chunk);
        encoders[way]->move_stats_to(stats[way]);
      }
      CHECK((encoders[0]->bytes() == encoders[1]->bytes()));
      CHECK(encoders[0]->ends() == encoders[1]->ends());
      for (size_t i = 0; i < columns.size(); ++i) {
        INFO(columns[i].first);
        CHECK((compared_stats(stats[0].columns[i]) == compared_stats(stats[1].columns[i])));
      }
    }
  }
}

TEST_CASE("columns of any number and length become rows, and the bytes between the rows stay") {
  for (size_t width = 1; width <= 10; ++width) {
    for (const size_t length : {1, 31, 32, 33, 100}) {
      std::vector columns(width, std::vector<uint64_t>(length));
      RecordBytes expected;
      for (size_t row = 0; row < length; ++row) {
        expected.put('-');
        for (auto& column : columns) expected.put(column[row] = mix_bits(expected.size()));
      }
      std::vector<const uint64_t*> starts;
      starts.reserve(width);
      for (const auto& column : columns) starts.push_back(column.data());
      std::string rows(expected.size(), '-');
      columns_to_rows(starts, length, &rows[1], rows.size() / length);
      CHECK(rows == expected.view());
    }
  }
}

}  // namespace edl::test
