// Generates `synthetic:N` data, in which each record is a function of the seed and its number. A
// RandomKey names a stream of random numbers, and `key.with(x)` derives an independent stream.
// `key.uniform(i)` and `key.below(i, bound)` are the stream's i-th number. A Locator says which
// records to use.
#include "core/dataset/synthetic.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/base/maths.h"
#include "core/features/stored_labels.h"
#include "core/schema/minibatch_reset.h"
#include "core/store/minibatch_order.h"

namespace edl {
namespace {

constexpr uint64_t synthetic_ids_per_field = 38'461;
constexpr int64_t pattern_cells = 7;  // An image pattern is a grid of this many squares a side.

/// Rescales a uniform number in [0, 1) to mean 0 and variance 1.
float centred(float uniform) { return (uniform - 0.5F) * 2 * std::numbers::sqrt3_v<float>; }

/// Draws a rank in [1, count], with a probability that falls as rank^-1.1.
class ZipfRanks {
 public:
  explicit ZipfRanks(uint64_t count)
      : count_(count), span_(1 - maths::pow(static_cast<double>(count) + 1, -0.1)) {}

  [[nodiscard]] uint64_t operator()(float uniform) const {
    // Inverts the distribution function: the rank is (1 - uniform * span)^-10.
    const double root = 1 / (1 - (uniform * span_));
    const double square = root * root;
    const double fourth = square * square;
    return std::min(count_, static_cast<uint64_t>(static_cast<int64_t>(fourth * fourth * square)));
  }

 private:
  uint64_t count_;
  double span_;
};

/// How many values of `data.group` (such as users or queries) the records are spread over. It is 0
/// unless `data.group` is set and the records are read for evaluation.
uint64_t synthetic_groups(const Locator& locator, const DataOptions& options,
                          ReadOptions::Use use) {
  constexpr int64_t default_group_records = 20;
  if (options.group.empty() || use != ReadOptions::Use::evaluate) return 0;
  // `data.group = "synthetic:N"` asks for N groups.
  return synthetic_record_count({options.group}, "data.group")
      .value_or(ceil_div(locator.selection.size(), default_group_records));
}

/// An image is one of a few fixed random patterns under noise. Any other record gets a score, which
/// is a fixed random weighting of its numbers and ids. The label follows from the pattern or score.
class SyntheticDataset final : public Dataset {
 public:
  SyntheticDataset(const Locator& locator, const Features& features, const DataOptions& options,
                   const ReadOptions& read)
      : schema_(features.schema()),
        image_(features.spec().image),
        order_(locator.selection, read, options.shuffle),
        label_rule_(RandomKey(locator.selection.seed).with("synthetic rule")),
        stream_(label_rule_.with(locator.synthetic_seed_salt)),
        predicts_(read.use == ReadOptions::Use::predict),
        labelled_targets_(target_count(features.spec())),
        key_columns_(options.key.size()),
        group_count_(synthetic_groups(locator, options, read.use)) {
    for (const Feature& feature : features.spec().inputs) {
      const int64_t limit = feature.column.index_limit;
      if (limit > 0) id_limit_ = limit;
    }
    if (id_limit_ > 0) ranks_ = ZipfRanks(id_limit_ - 1);
  }

  void load(int64_t pass, int64_t index, Minibatch& minibatch) override {
    const std::span<const int64_t> record_numbers = order_.records(pass, index);
    reset_minibatch(schema_, std::ssize(record_numbers), minibatch);
    minibatch.skipped.clear();
    minibatch.keys.clear();
    const RandomKey group_key = stream_.with("group");
    minibatch.groups.resize(group_count_ > 0 ? record_numbers.size() : 0);
    for (size_t row = 0; row < minibatch.groups.size(); ++row) {
      minibatch.groups[row] = 1 + group_key.below(record_numbers[row], group_count_);
    }
    if (!predicts_) minibatch.labels.resize(labelled_targets_ * record_numbers.size());
    make_ids(record_numbers, minibatch.ids);
    if (schema_.is_retrieval()) identify_items(minibatch);
    for (size_t row = 0; row < record_numbers.size(); ++row) {
      make_record(stream_.with(record_numbers[row]), row, minibatch);
      if (predicts_)
        minibatch.keys.resize((row + 1) * key_columns_, std::to_string(record_numbers[row]));
    }
  }

 private:
  /// For two-tower retrieval: identifies each record's item by a hash of the item tower's ids.
  void identify_items(Minibatch& minibatch) const {
    minibatch.items.assign(minibatch.records, 0);
    for (size_t field = 0; field < schema_.ids.size(); ++field) {
      if (schema_.ids[field].tower != Tower::item) continue;
      for (size_t row = 0; uint64_t& item : minibatch.items)
        item = RandomKey(item).bits(minibatch.ids[field].values[row++]);
    }
  }

  /// Fills in one row of the minibatch.
  void make_record(RandomKey record, size_t row, Minibatch& minibatch) const {
    const bool has_image = !image_.shape.empty();
    const auto fields = static_cast<float>(minibatch.ids.size());
    float score = fields == 0 ? 0 : id_scores_[row] / std::sqrt(fields);
    if (minibatch.dense.size() > (has_image ? 1 : 0)) {
      score += make_dense_values(record.with(2), row_of(minibatch.dense.back(), row));
    }
    const size_t classes = schema_.targets.front().classes.size();
    // Each class has its own pattern. In a regression, and in a multi-task or multi-label job
    // (whose targets have names), the pattern's number gives a score instead.
    const size_t patterns = classes == 0 || schema_.has_named_targets() ? pattern_cells : classes;
    const uint64_t pattern = record.below(0, patterns);
    if (has_image) {
      make_image(record.with(3), pattern, row_of(minibatch.dense.front(), row));
      score = centred((static_cast<float>(pattern) + 0.5F) / static_cast<float>(patterns));
    }
    for (size_t target = 0; target < labelled_targets_ && !predicts_; ++target) {
      // Each label after the first adds its own noise, so the labels are correlated but not equal.
      const float own_score =
          target == 0 ? score : (0.8F * score) + (0.6F * centred(record.with(4).uniform(target)));
      minibatch.labels[(target * minibatch.records) + row] =
          has_image && classes > 0 && !schema_.has_named_targets()
              ? static_cast<float>(pattern)
              : label_of(schema_.targets[target], own_score);
    }
  }

  /// Fills `numbers`, and returns their part of the score. The first number has weight 1.
  [[nodiscard]] float make_dense_values(RandomKey record, std::span<float> numbers) const {
    float score = 0;
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = centred(record.uniform(i));
      score += numbers[i] * (i == 0 ? 1 : centred(label_rule_.uniform(i)));
    }
    return score / std::sqrt(static_cast<float>(numbers.size()));
  }

  /// Draws the ids a field at a time, so that the CPU overlaps the arithmetic of different records.
  void make_ids(std::span<const int64_t> record_numbers, std::vector<IdInput>& fields) {
    if (fields.empty()) return;
    id_keys_.clear();
    for (const int64_t number : record_numbers) id_keys_.push_back(stream_.with(number).with(1));
    id_scores_.assign(record_numbers.size(), 0);
    for (size_t i = 0; i < fields.size(); ++i) {
      if (schema_.ids[i].combiner == Combiner::none) {  // A list of ids that is not pooled.
        make_histories(i, fields[i]);
        continue;
      }
      std::vector<uint64_t>& ids = fields[i].values;
      ids.resize(record_numbers.size());
      for (size_t row = 0; row < ids.size(); ++row) ids[row] = ranks_(id_keys_[row].uniform(i));
      // Under `id_limit_` all fields share one range, so a shift gives each field its own frequent
      // ids. Id 0 is padding and is skipped.
      const uint64_t shift = i * (id_limit_ / fields.size());
      for (uint64_t& id : ids) {
        id = id_limit_ > 1 ? 1 + ((id + shift) % (id_limit_ - 1)) : mix_bits((i << 32U) + id);
      }
      for (size_t row = 0; row < ids.size() && !predicts_; ++row) {
        id_scores_[row] += centred(label_rule_.uniform(~ids[row]));
      }
      if (id_limit_ == 1) std::ranges::fill(ids, 0);
      fields[i].offsets.resize(record_numbers.size() + 1);
      std::iota(fields[i].offsets.begin(), fields[i].offsets.end(), 0);
    }
  }

  /// A history is a list of ids, drawn like those of its candidate: the first field that shares
  /// its embedding table. All of a record's histories have the same length. The record's score
  /// rises if the candidate's id is in the history, and falls otherwise.
  void make_histories(size_t index, IdInput& field) {
    const IdField& history = schema_.ids[index];
    const uint64_t candidate =
        std::ranges::find(schema_.ids, history.table, &IdField::table) - schema_.ids.begin();
    for (size_t row = 0; row < id_keys_.size(); ++row) {
      const RandomKey items = id_keys_[row].with(index);
      const uint64_t length = id_keys_[row].with("length").below(0, history.max_length + 1);
      const uint64_t candidate_rank = ranks_(id_keys_[row].uniform(candidate));
      bool has_candidate = false;
      for (uint64_t position = 0; position < length; ++position) {
        const uint64_t rank = ranks_(items.uniform(position));
        has_candidate |= rank == candidate_rank;
        field.values.push_back(mix_bits((candidate << 32U) + rank));
      }
      field.offsets.push_back(field.values.size());
      id_scores_[row] += has_candidate ? 1 : -1;
    }
  }

  void make_image(RandomKey noise, uint64_t pattern, std::span<float> pixels) const {
    const RandomKey squares = label_rule_.with("pattern").with(pattern);
    const int64_t height = image_.shape[0];
    const int64_t width = image_.shape[1];
    const int64_t channels = image_.shape[2];
    int64_t at = 0;
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        const int64_t square =
            (y * pattern_cells / height * pattern_cells) + (x * pattern_cells / width);
        for (int64_t channel = 0; channel < channels; ++channel, ++at) {
          pixels[at] = (squares.uniform((square * channels) + channel) + noise.uniform(at)) / 2;
          if (image_.mean.empty()) continue;
          pixels[at] = (pixels[at] - image_.mean[channel]) / image_.std[channel];
        }
      }
    }
  }

  static float label_of(const Target& target, float score) {
    if (target.task == Task::regression) return score;
    const auto classes = static_cast<float>(target.classes.size());
    const auto quantile = static_cast<float>(maths::normal_cdf(score));
    return std::min(classes - 1, std::floor(quantile * classes));
  }

  Schema schema_;
  ImageInput image_;
  MinibatchOrder order_;
  RandomKey label_rule_;  // Draws the score's weights and the image patterns, which all data share.
  RandomKey stream_;      // Draws the records. Data to evaluate or predict on gets its own.
  bool predicts_;
  size_t labelled_targets_;
  size_t key_columns_;  // How many columns identify a record in the predictions.
  uint64_t group_count_;
  uint64_t id_limit_ = 0;  // An exclusive upper bound on ids, or 0 for none.
  ZipfRanks ranks_{synthetic_ids_per_field};
  std::vector<RandomKey> id_keys_;  // Per record of the minibatch: the key that draws its ids.
  std::vector<float> id_scores_;    // Per record of the minibatch: its ids' part of the score.
};

}  // namespace

std::unique_ptr<Dataset> open_synthetic(const Locator& locator, const Features& features,
                                        const DataOptions& options, const ReadOptions& read) {
  return std::make_unique<SyntheticDataset>(locator, features, options, read);
}

}  // namespace edl
