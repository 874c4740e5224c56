// Predicts for a request's raw records in one process, through the same code that training uses.
// A plan is a job with its features and its model's structure, but no weights.
#include "core/predictor/predictor.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"
#include "core/features/featurizer.h"
#include "core/features/hashed_sample.h"
#include "core/import/record_encoder.h"
#include "core/predictor/found_ids.h"
#include "core/predictor/served_record.h"
#include "core/predictor/served_table.h"

namespace edl {
namespace {

// A short request can cause much work: a tensor's name or a nested JSON key is read again for each
// value, and a feature cross of lists has an id per combination. docs/serving.md lists the limits.
constexpr int64_t max_request_name_bytes = int64_t{256} << 20U;
constexpr int64_t max_request_ids = 10'000'000;

/// A minibatch of long lists or texts runs before it is full, once its records pass this size.
constexpr size_t max_waiting_bytes = size_t{8} << 20U;

constexpr const char* several_requests_hint = "send the records in several requests";
/// Replaces RecordEncoder's error hints, which advise changing the job. A client cannot do that.
constexpr const char* bad_value_hint =
    "write the value as the training data did; a missing value is null";

bool crosses_a_list(const Features::Spec& spec) {
  return std::ranges::any_of(spec.crosses, [&](const Feature& cross) {
    return std::ranges::any_of(spec.inputs, [&](const Feature& input) {
      return input.column.is_list && std::ranges::count(cross.crossed_inputs, input.name) > 0;
    });
  });
}

/// Caps the minibatch size: larger minibatches are no faster, and every thread has buffers for one.
int64_t served_minibatch_size(const Plan& plan) {
  const Features::Spec& spec = plan.features.spec();
  const int64_t most = !spec.image.shape.empty() || crosses_a_list(spec) ? 8 : 256;
  return std::min(most, plan.job.train.minibatch_size);
}

/// Whether the model knows `id`: it is in the feature's vocabulary, has an embedding row, or is an
/// index in range. `found` caches ids whose rows this minibatch has already found.
bool is_known_value(const Feature& feature, const ServedPlan::KnownValues& known,
                    const ServedModel& model, const FoundIds& found, uint64_t id) {
  if (feature.type == Feature::Type::categorical)
    return std::ranges::binary_search(known.vocabulary, id);
  if (known.table) {
    return id == known.padding_id || found.contains(*known.table, id) ||
           !model.tables[*known.table]->find(id).empty();
  }
  // An index can be out of range only where `index:value` pairs are laid out as a dense vector.
  if (feature.type != Feature::Type::indices || feature.dense_width == 0) return true;
  return std::cmp_less(id - feature.first_index, feature.dense_width);
}

/// Adds a record to each column's counts of missing and unseen values. `record` points at the first
/// input feature. The caller has counted every column as missing, so a value subtracts 1 again.
void count_record(const ServedModel& model, const FoundIds& found, RecordCursor record,
                  std::span<ColumnCounts> columns) {
  const std::vector<Feature>& inputs = model.plan->plan().features.spec().inputs;
  for (size_t input = record.skip_absent_columns(); input < inputs.size();
       input += 1 + record.skip_absent_columns()) {
    const Feature& feature = inputs[input];
    const ServedPlan::KnownValues& known = model.plan->known_values()[input];
    // Unset if the model does not read the feature, or if another feature made from the same column
    // counts that column's values.
    if (!known.column) {
      record.skip(feature.column);
      continue;
    }
    ColumnCounts& counts = columns[*known.column];
    if (feature.column.kind == Column::Kind::number || feature.type == Feature::Type::image) {
      counts.missing -= record.take_is_missing(feature.column) ? 0 : 1;
      continue;
    }
    const int64_t before = counts.values;
    take_input_ids(feature, record, [&](uint64_t id) {
      ++counts.values;
      counts.unseen += is_known_value(feature, known, model, found, id) ? 0 : 1;
    });
    counts.missing -= counts.values > before ? 1 : 0;
  }
}

}  // namespace

/// Encodes raw records, computes their features and runs the network, for the models of one plan.
class Predictor::Pipeline final : public RecordSink {
 public:
  explicit Pipeline(std::shared_ptr<const ServedPlan> served)
      : served_(std::move(served)),
        plan_(served_->plan()),
        minibatch_size_(served_minibatch_size(plan_)),
        layout_(layout_for(plan_.features.spec(), ReadOptions::Use::predict, /*keys=*/{})),
        record_(*served_),
        encoder_(layout_, plan_.job.data),
        featurizer_(plan_.features, /*augment=*/{}),
        network_(plan_.model.make_network({.max_records = minibatch_size_, .training = false})) {}

  [[nodiscard]] bool serves(const ServedModel& model) const { return served_ == model.plan; }

  const Predictions& predict(const ServedModel& model,
                             const std::function<void(RecordSink&)>& read) {
    model_ = &model;
    name_bytes_ = id_count_ = 0;
    result_.records = 0;
    result_.outputs.clear();
    result_.keys.clear();
    result_.columns.assign(served_->input_columns().size(), {});
    record_.clear();
    encoded_.clear();
    ends_.clear();
    read(*this);
    run_minibatch();
    return result_;
  }

  // The request's parser fills each record's cells, and then calls `accept` or `reject`.
  Cell& cell(std::string_view column) override {
    name_bytes_ += std::ssize(column);
    if (name_bytes_ <= max_request_name_bytes) return record_.cell(column);
    refuse_size("the columns' names, counted once for each cell, pass the limit of " +
                    counted(max_request_name_bytes, "byte"),
                several_requests_hint);
  }

  void accept(const RecordLocation& /*location*/) override {
    const int64_t number = ++result_.records;
    record_.finish(number);
    try {
      encoder_.encode(source_, record_, chunk_);
    } catch (const UserError& error) {  // Thrown for text that is not in the job's encoding.
      refuse_record(number, error.diagnostics().front().message, bad_value_hint);
    }
    if (encoder_.bad_records() > 0)
      refuse_record(number, encoder_.reports().front().message, bad_value_hint);
    // The `data.key` columns identify a record, and are copied to its predictions.
    for (size_t key = 0; key < plan_.job.data.key.size(); ++key)
      record_.copy_key(key, result_.keys.emplace_back());
    record_.clear();
    encoded_ += encoder_.bytes();
    ends_.push_back(encoded_.size());
    if (std::ssize(ends_) == minibatch_size_ || encoded_.size() > max_waiting_bytes)
      run_minibatch();
  }

  void reject(const RecordLocation& /*location*/, RecordError record_error) override {
    refuse_record(result_.records + 1, record_error.cause, std::move(record_error.hint));
  }

 private:
  /// Points a cursor at each record in `encoded_`, past the flag that says whether it is invalid.
  void find_records() {
    cursors_.clear();
    for (size_t start = 0; const size_t end : ends_) {
      cursors_.emplace_back(std::string_view(encoded_).substr(start, end - start)).take_is_bad();
      start = end;
    }
  }

  void run_minibatch() {
    if (ends_.empty()) return;
    find_records();
    // The random key is unused, since augmentation is off.
    featurizer_.load_inputs(cursors_, RandomKey(0), minibatch_);
    for (const IdInput& input : minibatch_.ids) id_count_ += std::ssize(input.values);
    if (id_count_ > max_request_ids) {
      refuse_size("the records make more than the limit of " + counted(max_request_ids, "id"),
                  several_requests_hint);
    }
    served_->run_plugin_transform(minibatch_);
    model_->read_rows(network_->collect_ids(minibatch_), rows_, &found_);
    const std::span<const float> outputs =
        network_->infer(minibatch_, {.dense = model_->dense.as<float>(), .rows = rows_}).outputs;
    result_.outputs.insert(result_.outputs.end(), outputs.begin(), outputs.end());

    find_records();
    for (ColumnCounts& counts : result_.columns) counts.missing += std::ssize(cursors_);
    for (const RecordCursor& record : cursors_)
      count_record(*model_, found_, record, result_.columns);
    encoded_.clear();
    ends_.clear();
  }

  std::shared_ptr<const ServedPlan> served_;
  const Plan& plan_;
  int64_t minibatch_size_;
  Layout layout_;  // The columns of an encoded record.
  Source source_{.path = "the request"};
  Chunk chunk_;  // The encoder wants a piece of a file. A request has none, so this is blank.
  ServedRecord record_;  // The raw record being read. The encoder reads it as a one-record file.
  RecordEncoder encoder_;
  Featurizer featurizer_;
  std::unique_ptr<Network> network_;

  const ServedModel* model_ = nullptr;  // Valid only during `predict`.
  std::string encoded_;                 // The encoded records that wait for a full minibatch.
  std::vector<size_t> ends_;            // Where each record ends in `encoded_`.
  int64_t name_bytes_ = 0;              // Bytes of column names in the request so far.
  int64_t id_count_ = 0;                // Feature ids in the request so far.
  std::vector<RecordCursor> cursors_;
  Minibatch minibatch_;
  std::vector<float> rows_;  // The minibatch's embedding rows.
  FoundIds found_;
  Predictions result_;
};

Predictor::Predictor() = default;
Predictor::~Predictor() = default;

const Predictions& Predictor::predict(const ServedModel& model,
                                      const std::function<void(RecordSink&)>& read) {
  if (!pipeline_ || !pipeline_->serves(model)) pipeline_ = std::make_unique<Pipeline>(model.plan);
  return pipeline_->predict(model, read);
}

}  // namespace edl
