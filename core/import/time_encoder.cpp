// Imports a column of dates or times as seconds since 1970, with NaN for a missing value.
#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/times.h"
#include "core/import/value_encoder.h"

namespace edl {
namespace {

class TimeEncoder final : public ValueEncoder {
 public:
  TimeEncoder(const LayoutColumn& layout, EncodingState& state) : ValueEncoder(layout, state) {}

  bool encode(const Cell& cell) override {
    const std::span<const std::string_view> texts = texts_of(cell);
    // Most times are in ISO 8601. Once the statistics have their example of a value that is no
    // number, such a time only raises their count of those.
    if (texts.size() == 1 && stats_.non_numbers > 0 && column().date_format.empty()) {
      if (const std::optional<Timestamp> timestamp = parse_iso_time(texts[0])) {
        ++stats_.non_numbers;
        return put(timestamp->seconds);
      }
    }
    // `observe` parses a text and counts it in the column's statistics. A cell of several texts is
    // no time, but all of them are counted.
    for (const std::string_view text : texts.subspan(std::min<size_t>(1, texts.size())))
      observe(text);
    if (texts.empty()) return put(NAN);
    const Reading reading = observe(texts[0]);
    const std::string_view text = trimmed(texts[0]);
    // A word is any text that is neither a number nor a missing value.
    if (!reading.is_word && std::isnan(reading.number)) return put(NAN);
    // pandas and MySQL write a missing time in these ways.
    if (text == "NaT" || text.starts_with("0000-00-00")) return put(NAN);
    if (texts.size() == 1) {
      if (const std::optional<Timestamp> timestamp = read(text, reading))
        return put(timestamp->seconds);
    }
    if (stats_.non_times++ == 0) stats_.first_non_time = printable(text, 80);
    // A value that does not parse either counts as missing or gets its record refused.
    if (!column().refuses_unfit_values) return put(NAN);
    return refuse(fmt::format("holds {}, which is not a date or a time", backticked(text)),
                  fmt::format("give its pattern in {}, or add it to `data.missing_values`",
                              backticked("features." + column().name + ".format")));
  }

 private:
  /// Appends the value to the encoded record. Returns true, as `encode` does for an accepted cell.
  bool put(double seconds) {
    state_.bytes.put(seconds);
    return true;
  }

  std::optional<Timestamp> read(std::string_view text, Reading reading) {
    const Column::DateOrder order = column().date_order;
    if (!column().date_format.empty()) {
      if (const std::optional<Timestamp> timestamp = parse_time_as(column().date_format, text))
        return timestamp;
    }
    if (!reading.is_word) return time_of_number(reading.number);
    const bool day_first = order == Column::DateOrder::day_first;
    const std::optional<Timestamp> timestamp = parse_time(text, day_first);
    // A timestamp's `order` is what its text shows: `day_first` for 25/12/2021, `either` for
    // 03/04/2021, and `unambiguous` for 2021-04-03, which needs no choice of day or month first.
    if (!timestamp || timestamp->order == Timestamp::Order::unambiguous) return timestamp;
    const Timestamp::Order other =
        day_first ? Timestamp::Order::month_first : Timestamp::Order::day_first;
    const bool job_gives_order =
        !column().date_format.empty() && order != Column::DateOrder::unknown;
    if (job_gives_order && timestamp->order == other) return std::nullopt;
    if (std::string& example = example_in_stats(timestamp->order); example.empty()) example = text;
    return timestamp;
  }

  std::string& example_in_stats(Timestamp::Order order) {
    if (order == Timestamp::Order::either) return stats_.ambiguous_date;
    return order == Timestamp::Order::day_first ? stats_.day_first_date : stats_.month_first_date;
  }
};

}  // namespace

std::unique_ptr<ColumnEncoder> make_time_encoder(const LayoutColumn& column, EncodingState& state) {
  return std::make_unique<TimeEncoder>(column, state);
}

}  // namespace edl
