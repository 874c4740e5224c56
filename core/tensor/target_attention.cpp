// Attention of a target q over a padded sequence of items, as in the Deep Interest Network. An item
// with the vector k scores v · relu(k (A + diag(q) B) + c), where `weights` holds A, B and v, and
// `offsets` holds c. The result is the sum of the items weighted by the softmax of their scores. A
// place is a position in the sequence. Temporary buffers are padded to cache lines of 16 floats.
#include "core/tensor/target_attention.h"

#include <algorithm>

#include "core/tensor/elementwise.h"
#include "core/tensor/lanes.h"
#include "core/tensor/matrix.h"
#include "core/tensor/reductions.h"

namespace edl {
namespace {

/// Threads take records in blocks of this many. The weights' gradient is summed within each block,
/// and then over the blocks, so its rounding does not depend on the number of threads.
constexpr int64_t attention_block_records = 32;

float dot_floats(const float* a, const float* b, int64_t count) {
  return sum_of(count, [](auto x, auto y) { return x * y; }, a, b);
}

/// A record's places, without the padding before its first item.
struct UsedPlaces {
  int64_t first = 0;  // Counted over all records.
  int64_t count = 0;

  UsedPlaces(const TargetAttention& attention, int64_t record)
      : first(record * attention.sequence_length) {
    const int64_t end = first + attention.sequence_length;
    while (first < end && attention.mask[first] == 0) ++first;
    count = end - first;
  }
};

/// Writes A + diag(q) B, where A and B are the weight matrices and q is the record's target.
void mix_weights(const TargetAttention& attention, int64_t record, float* mixed) {
  const int64_t units = attention.hidden_units;
  for (int64_t row = 0; row < attention.width; ++row) {
    const float q = attention.targets[(record * attention.width) + row];
    const float* a = &attention.weights[row * units];
    const float* b = a + (attention.width * units);
#pragma omp simd
    for (int64_t i = 0; i < units; ++i) mixed[(row * units) + i] = std::fma(q, b[i], a[i]);
  }
}

void attend_in_record(const TargetAttention& attention, int64_t record, float* mixed, float* y) {
  const int64_t width = attention.width;
  const int64_t units = attention.hidden_units;
  const UsedPlaces used(attention, record);
  std::fill_n(y, width, 0.0F);
  if (used.count == 0) return;
  const float* items = &attention.items[used.first * width];
  float* hidden = &attention.hidden[used.first * units];
  const Floats probabilities = attention.probabilities.subspan(used.first, used.count);

  mix_weights(attention, record, mixed);
  // hidden = relu(items · mixed + c)
  multiply({items, used.count, width}, {mixed, width, units}, hidden,
           {attention.offsets.subspan(record * units, units), /*relu=*/true});
  const float* v = &attention.weights[2 * width * units];
  for (int64_t place = 0; place < used.count; ++place) {
    const bool is_padding = attention.mask[used.first + place] == 0;
    probabilities[place] =
        is_padding ? -float_infinity : dot_floats(hidden + (place * units), v, units);
  }
  softmax_rows(probabilities, used.count, /*logarithm=*/false, probabilities);
  for (int64_t place = 0; place < used.count; ++place)
    add_scaled(items + (place * width), probabilities[place], width, y);
}

/// The backward pass over the records of one block.
class AttentionBackward {
 public:
  static int64_t temporary_floats(const TargetAttention& attention) {
    return round_up(attention.width * attention.hidden_units, 16) +
           round_up(attention.sequence_length * (attention.hidden_units + 1), 16);
  }

  /// `weight_sums` is the block's part of the weights' gradient, and starts at zero.
  AttentionBackward(const TargetAttention& attention, const TargetAttentionGradients& gradients,
                    float* weight_sums, float* temporary)
      : attention_(attention),
        gradients_(gradients),
        weight_sums_(weight_sums),
        matrix_(temporary),
        hidden_gradient_(matrix_ + round_up(width_ * units_, 16)),
        score_gradient_(hidden_gradient_ + (attention.sequence_length * units_)) {}

  void run(int64_t record, const float* dy) {
    const UsedPlaces used(attention_, record);
    std::fill_n(&gradients_.items[record * attention_.sequence_length * width_],
                attention_.sequence_length * width_, 0.0F);
    std::fill_n(&gradients_.targets[record * width_], width_, 0.0F);
    std::fill_n(&gradients_.offsets[record * units_], units_, 0.0F);
    if (used.count == 0) return;
    through_softmax(used, dy);
    through_scores(used, &gradients_.offsets[record * units_]);
    through_product(used, record);
  }

 private:
  void through_softmax(UsedPlaces used, const float* dy) {
    for (int64_t place = 0; place < used.count; ++place) {
      const int64_t at = used.first + place;
      score_gradient_[place] = dot_floats(dy, &attention_.items[at * width_], width_);
      add_scaled(dy, attention_.probabilities[at], width_, &gradients_.items[at * width_]);
    }
    const Floats scores(score_gradient_, used.count);
    softmax_backward(attention_.probabilities.subspan(used.first, used.count), scores, used.count,
                     /*logarithm=*/false, scores);
  }

  void through_scores(UsedPlaces used, float* offset_gradient) {
    const int64_t units = units_;
    const float* v = &attention_.weights[2 * width_ * units];
    float* v_sums = weight_sums_ + (2 * width_ * units);
    for (int64_t place = 0; place < used.count; ++place) {
      const float* hidden = &attention_.hidden[(used.first + place) * units];
      float* gradient = hidden_gradient_ + (place * units);
      const float d_score = score_gradient_[place];
#pragma omp simd
      for (int64_t i = 0; i < units; ++i) {
        v_sums[i] = std::fma(d_score, hidden[i], v_sums[i]);
        gradient[i] = relu_gradient(hidden[i], d_score * v[i]);
        offset_gradient[i] += gradient[i];
      }
    }
  }

  void through_product(UsedPlaces used, int64_t record) {
    const Matrix items{&attention_.items[used.first * width_], used.count, width_};
    const Matrix hidden{hidden_gradient_, used.count, units_};
    mix_weights(attention_, record, matrix_);
    multiply(hidden, Matrix{matrix_, width_, units_}.t(), &gradients_.items[used.first * width_],
             {}, Write::add);

    multiply(items.t(), hidden, matrix_);
    add_scaled(matrix_, 1, width_ * units_, weight_sums_);
    for (int64_t row = 0; row < width_; ++row) {
      const float* d_mixed = matrix_ + (row * units_);
      const int64_t b_index = (width_ + row) * units_;
      const int64_t q_index = (record * width_) + row;
      add_scaled(d_mixed, attention_.targets[q_index], units_, weight_sums_ + b_index);
      gradients_.targets[q_index] = dot_floats(d_mixed, &attention_.weights[b_index], units_);
    }
  }

  const TargetAttention& attention_;
  const TargetAttentionGradients& gradients_;
  int64_t width_ = attention_.width;
  int64_t units_ = attention_.hidden_units;
  float* weight_sums_;
  float* matrix_;           // [width, units]: the mixed weights, and then their gradient.
  float* hidden_gradient_;  // [places, units]
  float* score_gradient_;   // [places]
};

/// Calls `body(block, record)` for each record.
template <typename Body>
void each_attended_record(const TargetAttention& attention, const Body& body) {
  const int64_t floats_each = attention_block_records * attention.sequence_length * attention.width;
  parallel_each(ceil_div(attention.records, attention_block_records), floats_each,
                [&](int64_t block) {
                  const int64_t first = block * attention_block_records;
                  const int64_t end = std::min(first + attention_block_records, attention.records);
                  for (int64_t record = first; record < end; ++record) body(block, record);
                });
}

}  // namespace

void attend_to_target(const TargetAttention& attention, Floats y, Scratch& scratch) {
  const int64_t stride = round_up(attention.width * attention.hidden_units, 16);
  const Floats mixed = scratch.take(ceil_div(attention.records, attention_block_records) * stride);
  each_attended_record(attention, [&](int64_t block, int64_t record) {
    attend_in_record(attention, record, &mixed[block * stride], &y[record * attention.width]);
  });
}

void attend_to_target_backward(const TargetAttention& attention, ConstFloats dy,
                               const TargetAttentionGradients& gradients, Scratch& scratch) {
  const int64_t blocks = ceil_div(attention.records, attention_block_records);
  const int64_t weights = std::ssize(attention.weights);
  const int64_t stride = AttentionBackward::temporary_floats(attention);
  const Floats temporary = scratch.take(blocks * stride);
  const Floats sums = scratch.take(blocks * weights);
  fill_zeros(sums);
  each_attended_record(attention, [&](int64_t block, int64_t record) {
    AttentionBackward(attention, gradients, &sums[block * weights], &temporary[block * stride])
        .run(record, &dy[record * attention.width]);
  });
  // [blocks, weights] -> [weights]
  sum_columns({.length = blocks, .inner = weights}, sums, gradients.weights, scratch);
}

}  // namespace edl
