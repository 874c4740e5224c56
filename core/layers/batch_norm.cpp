// Batch normalisation: normalises each channel (the last axis) over all other axes and all records.
#include <cmath>

#include "core/layers/common.h"
#include "core/tensor/elementwise.h"

namespace edl {
namespace {

/// The mean of fewer values than this has a standard error above a quarter of their deviation.
constexpr int64_t least_rows_to_measure = 16;

class BatchNorm final : public Operation {
 public:
  BatchNorm(int64_t channels, float epsilon)
      : Operation({.fuses_relu = true, .saved_floats = part_count * channels}),
        channels_(channels),
        epsilon_(epsilon) {}

  void forward(const LayerWork& work) const override {
    if (uses_minibatch(work)) {
      measure(work);
    } else {
      copy_floats(work.weights[running_mean], part(work, mean));
      copy_floats(work.weights[running_var], part(work, variance));
    }
    for (int64_t c = 0; c < channels_; ++c) {
      part(work, scale)[c] = work.weights[weight][c] * inverse_deviation(work, c);
    }
    parallel_for(rows(work), channels_, [&](int64_t begin, int64_t end) {
      const int64_t width = channels_;
      const float floor = relu_floor(work.relu);
      const float* means = part(work, mean).data();
      const float* scales = part(work, scale).data();
      const float* shifts = work.weights[bias].data();
      for (int64_t row = begin; row < end; ++row) {
        const float* x = &work.inputs[0][row * width];
        float* y = &work.output[row * width];
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) {
          y[c] = at_least(((x[c] - means[c]) * scales[c]) + shifts[c], floor);
        }
      }
    });
  }

  void backward(const LayerWork& work) const override {
    const Floats sums = work.scratch->take(2 * channels_);
    sum_gradients(work, sums);
    const Floats offsets = sums.first(channels_);
    const Floats slopes = sums.last(channels_);
    const auto count = static_cast<float>(rows(work));
    const bool measured = uses_minibatch(work);
    const float share = measured ? 1 / count : 0;
    for (int64_t c = 0; c < channels_; ++c) {
      const auto report = [&](Tensor tensor, float value) {
        if (!work.weight_gradients[tensor].empty()) work.weight_gradients[tensor][c] = value;
      };
      const float inverse = inverse_deviation(work, c);
      report(bias, offsets[c]);
      report(weight, slopes[c] * inverse);
      report(running_mean, part(work, mean)[c]);
      const float spread = part(work, variance)[c];
      report(running_var, measured ? spread * count / (count - 1) : spread);
      offsets[c] *= share;
      slopes[c] *= share * inverse * inverse;
    }
    if (!work.input_gradients[0].empty()) write_input_gradient(work, offsets.data(), slopes.data());
  }

 private:
  enum Tensor : uint8_t { weight, bias, running_mean, running_var };
  enum Part : uint8_t { mean, variance, scale, part_count };  // The parts of `work.saved`.

  [[nodiscard]] Floats part(const LayerWork& work, Part which) const {
    return work.saved.subspan(which * channels_, channels_);
  }
  [[nodiscard]] int64_t rows(const LayerWork& work) const {
    return std::ssize(work.output) / channels_;
  }
  [[nodiscard]] float inverse_deviation(const LayerWork& work, int64_t channel) const {
    return 1 / std::sqrt(part(work, variance)[channel] + epsilon_);
  }

  /// Whether to normalise by the minibatch's statistics. Training uses the running statistics, and
  /// reports them unchanged, when they are frozen or the minibatch is too small to measure.
  [[nodiscard]] bool uses_minibatch(const LayerWork& work) const {
    if (!work.training || (work.frozen[running_mean] && work.frozen[running_var])) return false;
    const bool is_remnant = 2 * work.records <= work.max_records;
    return rows(work) >= (is_remnant ? least_rows_to_measure : 2);
  }

  /// Computes mean and variance in one pass, centred on a sample's mean to avoid cancellation.
  void measure(const LayerWork& work) const {
    const ConstFloats input = work.inputs[0];
    const int64_t width = channels_;
    const Floats centres = part(work, mean);
    const int64_t sampled = std::min<int64_t>(rows(work), 16);
    fill_zeros(centres);
    for (int64_t i = 0; i < sampled; ++i) {
      add_floats(
          input.subspan(i * (rows(work) - 1) / std::max<int64_t>(sampled - 1, 1) * width, width),
          centres);
    }
    for (float& centre : centres) centre /= static_cast<float>(sampled);

    const Floats sums = work.scratch->take(2 * width);
    fill_zeros(sums);
    sum_over_rows(rows(work), sums, *work.scratch, [&](int64_t begin, int64_t end, float* partial) {
      const float* centre = centres.data();
      for (int64_t row = begin; row < end; ++row) {
        const float* x = &input[row * width];
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) {
          const float difference = x[c] - centre[c];
          partial[c] += difference;
          partial[width + c] += difference * difference;
        }
      }
    });
    const auto count = static_cast<float>(rows(work));
    for (int64_t c = 0; c < width; ++c) {
      const float offset = sums[c] / count;
      centres[c] += offset;
      part(work, variance)[c] = rectified((sums[width + c] / count) - (offset * offset));
    }
  }

  /// sums = [Σ dy, Σ dy (x - mean)]. A fused ReLU's gate is applied to dy on the way.
  void sum_gradients(const LayerWork& work, Floats sums) const {
    const int64_t width = channels_;
    fill_zeros(sums);
    sum_over_rows(rows(work), sums, *work.scratch, [&](int64_t begin, int64_t end, float* partial) {
      const float* means = part(work, mean).data();
      const float* scales = part(work, scale).data();
      const float* shifts = work.weights[bias].data();
      for (int64_t row = begin; row < end; ++row) {
        const float* x = &work.inputs[0][row * width];
        float* dy = &work.output_gradient[row * width];
        if (work.relu) {
#pragma omp simd
          for (int64_t c = 0; c < width; ++c) {
            dy[c] = relu_gradient(((x[c] - means[c]) * scales[c]) + shifts[c], dy[c]);
          }
        }
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) {
          partial[c] += dy[c];
          partial[width + c] += dy[c] * (x[c] - means[c]);
        }
      }
    });
  }

  void write_input_gradient(const LayerWork& work, const float* offsets,
                            const float* slopes) const {
    parallel_for(rows(work), channels_, [&](int64_t begin, int64_t end) {
      const int64_t width = channels_;
      const float* means = part(work, mean).data();
      const float* scales = part(work, scale).data();
      for (int64_t row = begin; row < end; ++row) {
        const float* x = &work.inputs[0][row * width];
        const float* dy = &work.output_gradient[row * width];
        float* dx = &work.input_gradients[0][row * width];
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) {
          dx[c] = scales[c] * (dy[c] - offsets[c] - (slopes[c] * (x[c] - means[c])));
        }
      }
    });
  }

  int64_t channels_;
  float epsilon_;
};

OperationPtr make_batch_norm(NodeSetup& setup) {
  const Shape shape = {setup.input().back()};
  const Initializer ones{.scale = 1};
  const auto momentum = static_cast<float>(setup.settings().real("momentum"));
  setup.add_weight("weight", shape, ones);
  setup.add_weight("bias", shape, {});
  setup.add_tensor({.name = "running_mean", .shape = shape, .momentum = momentum});
  setup.add_tensor(
      {.name = "running_var", .shape = shape, .initializer = ones, .momentum = momentum});
  return std::make_shared<BatchNorm>(shape[0], static_cast<float>(setup.settings().real("eps")));
}

}  // namespace

LayerKind batch_norm_layer() {
  return {"batch_norm",
          {epsilon_setting(),
           {"momentum", 0.1, "How far a step moves the running statistics.", 0, 1},
           activation_setting()},
          make_batch_norm};
}

}  // namespace edl
