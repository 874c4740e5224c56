// Guesses from a column's name what its numbers are (ids, quantities, times and so on), and for a
// label, whether the task is regression or classification. A `title` is the name as the data file
// spells it.
#include "core/features/name_hints.h"

#include <algorithm>
#include <string>
#include <vector>

#include <absl/strings/ascii.h>

#include "core/formats/values.h"

namespace edl {
namespace {

// Each list of words has a space before and after every word.
constexpr std::string_view id_words =
    " id ids uuid guid key code codes cod zip zipcode postcode postalcode pincode barcode fips sku "
    "isbn ean upc ";
// English words that end in `id` and do not name an id.
constexpr std::string_view words_ending_in_id =
    " acid aid bid carotid covid fluid grid humid hybrid invalid kid lipid liquid mid pyramid "
    "rapid "
    "solid triglycerid valid ";
constexpr std::string_view ids_ending_in_oid = " geoid oid photoid promoid repoid videoid ";
constexpr std::string_view measure_words =
    " amount cost distance height hours km miles minutes price qty quantity seconds speed temp "
    "temperature volume weight ";
// Things whose name, alone or followed by `no` or `number`, heads a column of ids.
constexpr std::string_view named_things =
    " account brand category city country county customer department dept district flight invoice "
    "iso item merchant movie "
    "patient phone product region route school shop site state station store subject team user "
    "vendor ";
// Words for a serial number, whose values are ids if none repeats.
constexpr std::string_view serial_words =
    " index idx no nr num number obs record row rownames serial ";
// Words such as the `count` of `user_count`, which cancel any hint from the rest of a name.
constexpr std::string_view quantity_words =
    " avg count duration elapsed latency length mean n of per size spent sum total ";
constexpr std::string_view time_words = " at created dt epoch modified ts unix updated utc when ";
// Coordinates in space or time, which may count up by one and yet are not row ids.
constexpr std::string_view axis_words =
    " age day days hour minute month period quarter second step t week x y year z ";
// More words that suggest regression in the name of a label.
constexpr std::string_view amount_words =
    " age calls children claims clicks cnt count counts days goals income orders points quality "
    "rank rating ratings rings rooms salary sales score stars total units views visits votes "
    "years ";
constexpr std::string_view class_words =
    " activity category class classes cluster digit genre group intent kind language letter "
    "segment species topic type variety ";

bool is_listed_in(std::string_view list, const std::string& word) {
  return list.find(" " + word + " ") != std::string_view::npos;
}

/// The runs of ASCII letters in lower case, with camel case split: `itemID_2` has `item` and `id`.
std::vector<std::string> words_of_name(std::string_view title) {
  std::vector<std::string> words;
  char last = ' ';
  for (const char letter : title) {
    if (absl::ascii_isalpha(letter)) {
      if (!absl::ascii_isalpha(last) || (absl::ascii_islower(last) && absl::ascii_isupper(letter)))
        words.emplace_back();
      words.back() += absl::ascii_tolower(letter);
    }
    last = letter;
  }
  return words;
}

/// `joined` is the name's words without gaps.
bool names_an_id(const std::vector<std::string>& words, const std::string& joined) {
  const std::string& last = words.back();
  if (is_listed_in(id_words, last) || words.front() == "id") return true;
  // Most words that end in `oid`, such as `opioid` and `centroid`, do not name ids.
  if (last.ends_with("oid")) return is_listed_in(ids_ending_in_oid, last);
  if (last.ends_with("id") && !last.ends_with("paid") && !is_listed_in(words_ending_in_id, last))
    return true;
  for (const std::string_view ending : {"", "no", "nr", "num", "number"}) {
    if (joined.ends_with(ending) &&
        is_listed_in(named_things, joined.substr(0, joined.size() - ending.size())))
      return true;
  }
  return false;
}

}  // namespace

NameHint hint_of_name(std::string_view title) {
  const std::vector<std::string> words = words_of_name(title);
  const auto has_word_of = [&](std::string_view list) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return is_listed_in(list, word); });
  };
  if (words.empty() || has_word_of(quantity_words) || (words.size() > 1 && words[0] == "num"))
    return NameHint::none;
  std::string joined;
  for (const std::string& word : words) joined += word;

  if (names_an_id(words, joined)) return NameHint::id;
  if (is_listed_in(measure_words, words.back())) return NameHint::quantity;
  if (has_word_of(time_words) || joined.find("time") != std::string::npos ||
      joined.find("date") != std::string::npos) {
    return NameHint::timestamp;
  }
  if (has_word_of(axis_words)) return NameHint::axis;
  if (is_listed_in(serial_words, words.back())) return NameHint::serial;
  // Click logs give their anonymised categorical columns names such as `C14`.
  return (joined == "c" || joined == "cat") && is_digit(title.back()) ? NameHint::anonymous
                                                                      : NameHint::none;
}

// Whether the name suggests a quantity or a time, whose values are not to be taken for ids.
bool names_a_number(std::string_view title) {
  return task_suggested_by_name(title) == Task::regression ||
         hint_of_name(title) == NameHint::timestamp;
}

std::optional<Task> task_suggested_by_name(std::string_view title) {
  const std::vector<std::string> words = words_of_name(title);
  if (words.empty()) return std::nullopt;
  const auto is_amount = [](const std::string& word) {
    // A lone letter, such as `y` or `n`, may name anything.
    return word.size() > 1 && word != "of" &&
           (is_listed_in(amount_words, word) || is_listed_in(measure_words, word) ||
            is_listed_in(quantity_words, word) || is_listed_in(axis_words, word));
  };
  const std::string& last = words.back();
  if (words.size() > 1 && is_listed_in(" n nb num number ", words[0])) return Task::regression;
  if (is_amount(last)) return Task::regression;
  if (is_listed_in(class_words, last) || last.ends_with("class") || last.ends_with("type") ||
      hint_of_name(title) == NameHint::id) {
    return Task::multiclass;
  }
  return std::ranges::any_of(words, is_amount) ? std::optional(Task::regression) : std::nullopt;
}

}  // namespace edl
