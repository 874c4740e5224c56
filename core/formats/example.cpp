// Parses a serialized tf.Example or tf.SequenceExample into a record with one cell per feature.
#include "core/formats/example.h"

#include <optional>
#include <set>

#include "core/base/text.h"
#include "core/formats/example.pb.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// Turns each feature list of a SequenceExample into one feature with the values of all its time
/// steps. If a list and a context feature share a name, stops and returns that name.
std::optional<std::string> flatten_sequences(tf::Example& example) {
  if (!example.has_feature_lists()) return std::nullopt;
  std::set<std::string> names;
  for (const tf::Entry& entry : example.features().entry()) names.insert(entry.name());
  for (const tf::Sequence& sequence : example.feature_lists().sequence()) {
    if (names.contains(sequence.name())) return sequence.name();
    tf::Entry& entry = *example.mutable_features()->add_entry();
    entry.set_name(sequence.name());
    for (const tf::Value& step : sequence.steps().step()) entry.mutable_value()->MergeFrom(step);
  }
  return std::nullopt;
}

}  // namespace

/// Buffers that are reused from one record to the next.
struct ExampleParser::Memory {
  /// Backs the string views in one feature's cell. Integers become text, which keeps all 64 bits.
  struct Texts {
    std::vector<std::string> digits;
    std::vector<std::string_view> views;
  };

  tf::Example example;
  std::vector<Texts> texts;
};

ExampleParser::ExampleParser(RecordSink& sink) : sink_(sink), memory_(std::make_unique<Memory>()) {}

ExampleParser::~ExampleParser() = default;

void ExampleParser::parse(std::string_view message, const RecordLocation& location) {
  tf::Example& example = memory_->example;
  if (!example.ParseFromArray(message.data(), static_cast<int>(message.size()))) {
    sink_.reject(location, {.cause = "the record is not a tf.Example",
                            .hint = "write each record with `tf.train.Example.SerializeToString`"});
    return;
  }
  if (const std::optional<std::string> name = flatten_sequences(example)) {
    sink_.reject(location, {.cause = backticked(*name) + " names both a context feature and a list",
                            .hint = "rename one of them"});
    return;
  }
  const auto& entries = example.features().entry();
  if (entries.size() > max_columns) {
    sink_.reject(location, {.cause = "the record has more features than the limit of " +
                                     with_commas(max_columns)});
    return;
  }
  memory_->texts.resize(entries.size());
  auto texts = memory_->texts.begin();
  for (const tf::Entry& entry : entries) {
    Cell& cell = sink_.cell(entry.name());
    const tf::Value& value = entry.value();
    if (value.has_float_list()) {
      const auto& numbers = value.float_list().value();
      if (!numbers.empty()) cell.set_numbers({numbers.data(), static_cast<size_t>(numbers.size())});
      continue;
    }
    texts->digits.clear();
    for (const int64_t number : value.int64_list().value()) {
      texts->digits.push_back(std::to_string(number));
    }
    texts->views.assign(texts->digits.begin(), texts->digits.end());
    for (const std::string& bytes : value.bytes_list().value()) texts->views.emplace_back(bytes);
    cell.set_texts(texts++->views);
  }
  sink_.accept(location);
}

}  // namespace edl
