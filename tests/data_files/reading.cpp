#include "tests/data_files/reading.h"

#include <cstdlib>

#include <fmt/core.h>

#include "core/base/hash.h"
#include "core/formats/format.h"

namespace edl::test {
namespace {

std::string cell_text(const Cell& cell) {
  if (cell.kind == Cell::Kind::text || cell.kind == Cell::Kind::pixels)
    return std::string(cell.text);
  std::vector<std::string> parts;
  if (cell.kind == Cell::Kind::texts) {
    parts.assign(cell.texts.begin(), cell.texts.end());
  } else if (cell.kind == Cell::Kind::doubles) {
    for (const double number : cell.doubles) parts.push_back(number_text(number));
  } else {
    for (const float number : cell.numbers) {
      const bool paired = cell.kind == Cell::Kind::pairs;
      parts.push_back((paired ? fmt::format("{}:", cell.indices[parts.size()]) : "") +
                      number_text(number));
    }
  }
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text.append(i == 0 ? "" : "+").append(parts[i]);
  return text;
}

class RecordCollector final : public RecordSink {
 public:
  Cell& cell(std::string_view column) override { return cells_[normalized_column_name(column)]; }

  void accept(const RecordLocation& /*location*/) override {
    ReadRecord& record = records.emplace_back();
    for (auto& [name, value] : cells_) {
      if (value.kind != Cell::Kind::missing) record[name] = cell_text(value);
      value = {};
    }
  }

  void reject(const RecordLocation& location, RecordError record_error) override {
    records.push_back(
        {{"bad", fmt::format("{}: {}", location.line + location.record, record_error.cause)}});
    for (auto& [name, value] : cells_) value = {};
  }

  std::vector<ReadRecord> records;

 private:
  std::map<std::string, Cell> cells_;
};

template <typename T>
void hash_values(Hasher& hasher, const std::vector<T>& values) {
  hasher.add_number(values.size());
  hasher.add(std::as_bytes(std::span(values)));
}

}  // namespace

std::vector<ReadRecord> read_records(std::string_view bytes, const ReaderOptions& options,
                                     const std::string& name) {
  const OpenFile file(Input::of_bytes(name, bytes), {.path = name}, options);
  RecordCollector collector;
  for (Chunk chunk; file.reader().next(chunk);) file.reader().parse(chunk, collector);
  return collector.records;
}

TrainingData DataFolder::prepare(const std::string& keys, const Features* fitted) {
  options = {};
  warnings.clear();
  progress_calls = reading_calls = 0;
  config::Keys declared;
  declare(declared, options);
  Problems problems;
  declared.read(config::parse_toml("[data]\n" + keys, "job.toml", path()), "", problems);
  check(options, problems);
  problems.throw_if_errors();
  return prepare_training(options, needs, fitted, context());
}

PreparedData DataFolder::prepare_file(const std::string& name, const Features& features,
                                      ReadOptions::Use use) {
  return prepare_scoring({path(name)}, "", use, options, features, context());
}

Minibatch DataFolder::load(const PreparedData& data, const Features& features,
                           ReadOptions::Use use) const {
  Minibatch minibatch;
  open_dataset(data, features, options, {.use = use, .minibatch_size = data.records, .seed = seed})
      ->load(0, 0, minibatch);
  return minibatch;
}

std::string DataFolder::digest(const std::string& keys) {
  const TrainingData data = prepare(keys);
  const Minibatch minibatch = load(data.train, data.features, ReadOptions::Use::train);
  Hasher hasher;
  for (const IdField& field : data.features.schema().ids) hasher.add_text(field.table);
  for (const DenseInput& input : minibatch.dense) {
    hash_values(hasher, input.shape);
    hash_values(hasher, input.values);
  }
  for (const IdInput& input : minibatch.ids) {
    hash_values(hasher, input.values);
    hash_values(hasher, input.offsets);
    hash_values(hasher, input.weights);
  }
  hash_values(hasher, minibatch.labels);
  return hasher.hex();
}

PrepareContext DataFolder::context() {
  return {.seed = seed,
          .threads = threads,
          .cache_folder = path(".cache"),
          .warn = [this](const Diagnostic& warning) { warnings += render(warning, "warning"); },
          .progress =
              [this](std::string_view what, int64_t, int64_t) {
                ++progress_calls;
                reading_calls += what == "reading" ? 1 : 0;
              },
          .last_scan = last_scan};
}

std::string public_data_folder() {
  const char* folder = std::getenv("EDL_TEST_DATA");  // NOLINT(concurrency-mt-unsafe): never set.
  return folder == nullptr ? "" : folder;
}

}  // namespace edl::test
