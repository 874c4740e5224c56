// The spellings of amounts, moments, lists and words.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "core/base/random.h"
#include "core/formats/amounts.h"
#include "core/formats/list_literal.h"
#include "core/formats/times.h"
#include "core/formats/word_split.h"
#include "tests/data_files/reading.h"
#include "tests/data_files/writers.h"
#include "tests/support/mistake.h"

namespace edl::test {
namespace {

using Strings = std::vector<std::string>;

double seconds_in(std::string_view text, bool day_first = false) {
  return parse_time(text, day_first).value_or(Timestamp{.seconds = -1}).seconds;
}

Strings words_in(std::string_view text) {
  Strings words;
  split_words(text, words);
  return words;
}

/// A field of a Protocol Buffers message that holds fewer than 128 bytes.
std::string message_field(int number, const std::string& bytes) {
  return std::string{static_cast<char>((number * 8) + 2), static_cast<char>(bytes.size())} + bytes;
}

}  // namespace

TEST_CASE("a number may have a currency sign, a percent sign or grouped thousands") {
  const std::vector<std::pair<std::string, double>> amounts = {{"$2.39", 2.39},
                                                               {"$1,234.50", 1234.5},
                                                               {"1.234,50 €", 1234.5},
                                                               {"1\u202F234,5\u00A0€", 1234.5},
                                                               {"£ 1,234", 1234},
                                                               {"1.234 €", 1234},
                                                               {"-$5", -5},
                                                               {"$-5", -5},
                                                               {"($5.25)", -5.25},
                                                               {"+12.5%", 12.5},
                                                               {"12,5 %", 12.5},
                                                               {"1'234", 1234},
                                                               {"1 234 567", 1234567},
                                                               {"₹500", 500},
                                                               {"$1.5M", 1.5e6}};
  for (const auto& [text, number] : amounts) {
    CHECK_MESSAGE(parse_amount(text, {}).value_or(Amount{}).number == number, text);
  }
  for (const char* word :
       {"$", "$5%", "12-", "1,23", "12 34", "5M", "10-20%", "--5", "12 kg", "$5-$9"}) {
    CHECK_MESSAGE(!parse_amount(word, {}), word);
  }
}

TEST_CASE("every usual spelling of a moment gives the same seconds") {
  constexpr double timestamp = 1'615'728'600;  // 13:30 UTC on Sunday 14 March 2021.
  for (const char* text : {"2021-03-14 13:30",
                           "2021-03-14T13:30:00Z",
                           "2021-03-14 13:30:00.000",
                           "2021/3/14 1:30 PM",
                           "2021-03-14T15:30:00+02:00",
                           "2021-03-14 08:00:00-0530",
                           "2021-03-14 14:30:00+01",
                           "2021-03-14 13:30:00 UTC",
                           "2021-03-14 09:30:00 EDT",
                           "2021-03-14 14:30:00 Europe/Paris",
                           "2021-03-14T14:30+01:00[Europe/Paris]",
                           "20210314T133000Z",
                           "3/14/21 13:30",
                           "14/03/2021 13:30:00",
                           "14.03.2021 13:30",
                           "14-Mar-21 13:30",
                           "March 14th, 2021 at 1:30pm",
                           "Sun, 14 Mar 2021 13:30:00 GMT",
                           "Sun Mar 14 13:30:00 +0000 2021",
                           "Sun Mar 14 2021 14:30:00 GMT+0100 (CET)",
                           "14/Mar/2021:06:30:00 -0700",
                           "2021年3月14日 13:30"}) {
    CHECK_MESSAGE(seconds_in(text) == timestamp, std::string(text));
  }
  for (const double number : {timestamp, timestamp * 1e3, timestamp * 1e6, timestamp * 1e9,
                              20210314133000.0, 44269.5625}) {
    CHECK(time_of_number(number).value().seconds == timestamp);
  }
  CHECK(parse_time_as("%y%m%d%H%M", "2103141330").value().seconds == timestamp);
  CHECK(seconds_in("2021-03-14 13:30:00.123") == time_of_number(1'615'728'600'123).value().seconds);
  CHECK(seconds_in("2021-03") == seconds_in("Mar 2021"));
  CHECK(seconds_in("12:05 am") == 300);
}

TEST_CASE("what only resembles a date is none") {
  for (const char* text :
       {"2021-02-30", "1.2.10", "May", "3-4", "750-67-8428", "10.0.0.1", "3:1", "45:12", "1 2 2021",
        "Mon", "2021-03-14 x", "12:30 Mars/Base", "2021", "13/13/2021", ""}) {
    CHECK_MESSAGE(!parse_time(text, false), std::string(text));
  }
}

TEST_CASE("a date says whether it shows the order of day and month") {
  using enum Timestamp::Order;
  CHECK(parse_time("25/12/2021", false).value().order == day_first);
  CHECK(parse_time("12/25/2021", true).value().order == month_first);
  CHECK(parse_time("03/04/2021", true).value().order == either);
  CHECK(parse_time("04/04/2021", true).value().order == unambiguous);
  CHECK(seconds_in("03/04/2021", true) == seconds_in("2021-04-03"));
  CHECK(seconds_in("03/04/2021", false) == seconds_in("2021-03-04"));
  CHECK(seconds_in("03.04.2021", false) == seconds_in("2021-04-03"));
}

TEST_CASE("a list is read as Python, NumPy, JSON and PostgreSQL print it") {
  const std::vector<std::pair<std::string, Strings>> lists = {
      {R"(['a, b', "it's", 'q\'\n'])", {"a, b", "it's", "q'\n"}},
      {R"([u'Mich\xe8le', "\ud83d\ude00"])", {"Michèle", "😀"}},
      {"[0.1, 2, None]", {"0.1", "2", ""}},
      {"[[1. 2.]\n [3. 4.]]", {"1.", "2.", "3.", "4."}},
      {"{1,2}", {"1", "2"}},
      {"(40.7, -73.9)", {"40.7", "-73.9"}},
      {"(7,)", {"7"}},
      {"()", {}},
      {"[np.int64(7), np.float32(nan), np.str_('a, b')]", {"7", "", "a, b"}},
      {"[]", {}}};
  Strings items;
  for (const auto& [text, expected] : lists) {
    CHECK_MESSAGE(parse_list_literal(text, items), text);
    CHECK(items == expected);
  }
  for (const char* word : {"[deleted]", "(0, 10]", "(1,200)", "['a]", R"({"a": 1})", "["}) {
    CHECK_MESSAGE(!parse_list_literal(word, items), word);
  }
}

TEST_CASE("text is split into words in any script") {
  CHECK(words_in("WIN £100, it's Free!") == Strings{"win", "£", "100", "it", "s", "free"});
  CHECK(words_in("Straße CAFE\u0301 Привет") == Strings{"strasse", "café", "привет"});
  CHECK(words_in("नमस्ते दुनिया") == Strings{"नमस्ते", "दुनिया"});
  CHECK(words_in("很好吃。ok") == Strings{"很", "好", "很好", "吃", "好吃", "ok"});
}

TEST_CASE("a JSON array of objects gives a list for each of their keys") {
  const ReadRecord record = read_records(
      R"({"items": [{"sku": "a", "in": {"n": 1}}, {"in": {"n": 2}, "sku": "b"}], "after": 3})")[0];
  CHECK(record.at("items.sku") == "a+b");
  CHECK(record.at("items.in.n") == "1+2");
  CHECK(record.at("after") == "3");
}

TEST_CASE("a SequenceExample's list holds the values of all its steps") {
  const auto sequence = [](const std::string& name) {
    std::string steps;
    for (const char* word : {"a", "b"})
      steps += message_field(1, message_field(1, message_field(1, word)));
    return message_field(2, message_field(1, message_field(1, name) + message_field(2, steps)));
  };
  const std::vector<ReadRecord> records =
      read_records(tfrecord_file({integer_feature("label", {1}) + sequence("seen"),
                                  integer_feature("label", {1}) + sequence("label")}));
  CHECK(records[0] == ReadRecord{{"label", "1"}, {"seen", "a+b"}});
  CHECK(contains(records[1].at("bad"), "`label` names both"));
}

TEST_CASE("the quick reading of ISO 8601 agrees with the general one, and takes no other text") {
  for (uint64_t seed = 0; seed < 20'000; ++seed) {
    const RandomKey key(seed);
    std::string text =
        fmt::format("{:04}-{:02}-{:02}{}{:02}:{:02}:{:02}.{:06}", key.below(0, 10'000),
                    key.below(1, 14), key.below(2, 33), " T"[key.below(3, 2)], key.below(4, 26),
                    key.below(5, 62), key.below(6, 62), key.below(7, 1'000'000));
    text.resize(std::array<size_t, 5>{10, 19, 20, 23, 26}[key.below(8, 5)]);
    const bool is_damaged = key.below(9, 4) == 0;
    if (is_damaged) text[key.below(10, text.size())] = "0-/:. Tx"[key.below(11, 8)];
    CAPTURE(text);
    const std::optional<Timestamp> quick = parse_iso_time(text);
    const std::optional<Timestamp> general = parse_time(text, seed % 2 == 0);
    if (!is_damaged) CHECK(quick.has_value() == general.has_value());
    if (!quick) continue;
    CHECK(quick->seconds == general.value().seconds);
    CHECK(quick->order == general.value().order);
  }
}

}  // namespace edl::test
