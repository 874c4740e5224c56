// The rules by which `model.def = "auto"` chooses a model and training settings. Data is of three
// kinds: `tabular`, `clicks` (tabular, where id columns such as user and item predict the
// label) and `images`.
#include "core/job/auto_rules.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

namespace edl {
namespace {

std::vector<std::string> tabular_settings(const DataProfile& data) {
  if (data.numeric_width > 500) return {"model.def=mlp"};  // Likely pixels, spectra or embeddings.
  std::vector<std::string> settings = {"model.def=tabular"};
  // The cost of the layer that reads all columns grows with their embeddings' width.
  const bool is_wide = data.columns > 64;
  if (is_wide) {
    settings.push_back(fmt::format("model.params.embedding_dim={}", data.columns > 128 ? 2 : 4));
  }
  if (data.records >= 10'000) return settings;
  // At the default learning rate, a model overfits within a few epochs if the records are very few
  // or the labels are binary.
  if (data.task == Task::binary) {
    settings.insert(settings.end(),
                    {"optimizer.learning_rate=0.001", "optimizer.embedding.learning_rate=0.01"});
  } else if (data.records < 1000) {
    settings.emplace_back("optimizer.learning_rate=0.001");
  } else if (!is_wide) {
    settings.insert(settings.end(), {"model.params.width=256", "model.params.dropout=0.2"});
  }
  return settings;
}

/// A little weight decay regularises the embeddings of rare ids. More decay would shrink the
/// embeddings before they have learnt how users and items interact.
std::vector<std::string> click_settings(const DataProfile& data) {
  std::vector<std::string> settings = {"model.def=deepfm", "optimizer.average=0.1"};
  if (data.records < 1'000'000) settings.emplace_back("optimizer.weight_decay=0.0001");
  return settings;
}

/// `image_size_is_stated` means that the job file sets `data.image.size`.
std::vector<std::string> image_settings(const DataProfile& data) {
  constexpr int64_t least_side = 8;  // The `cifar10` model halves an image three times.
  constexpr int64_t max_side = 64;
  const int64_t longest = std::max(data.image[0], data.image[1]);
  const int64_t channels = data.image[2];
  const bool is_too_small = std::min(data.image[0], data.image[1]) < least_side;
  if (data.has_columns_beside_image || (data.image_size_is_stated && is_too_small)) {
    return {"model.def=mlp"};
  }
  const auto scaled_side = [&](int64_t pixels) {
    return std::max(least_side, pixels * std::min(longest, max_side) / longest);
  };
  const bool suits_mnist = channels == 1 && (longest <= 32 || data.image_size_is_stated);
  return {suits_mnist ? "model.def=mnist" : "model.def=cifar10",
          fmt::format("data.image.size=[{}, {}, {}]", scaled_side(data.image[0]),
                      scaled_side(data.image[1]), channels)};
}

}  // namespace

DataKind kind_of_data(const DataProfile& data) {
  if (!data.image.empty()) return DataKind::images;
  const IdColumns& ids = data.ids;
  if (ids.count < 2) return DataKind::tabular;
  // An explained share sums, over columns, the share of the label's variance that each explains
  // alone. Ids may be predictive only in pairs, so for a binary label it is also enough that a
  // third of the columns are ids.
  const bool ids_carry_signal =
      data.task == Task::binary
          ? 2 * ids.id_explained_share >= ids.other_explained_share || 3 * ids.count >= data.columns
          : ids.id_explained_share >= 2 * ids.other_explained_share;
  return ids_carry_signal ? DataKind::clicks : DataKind::tabular;
}

std::vector<std::string> model_settings(const DataProfile& data) {
  const DataKind kind = kind_of_data(data);
  if (kind == DataKind::images) return image_settings(data);
  return kind == DataKind::clicks ? click_settings(data) : tabular_settings(data);
}

int64_t minibatch_size_for(DataKind kind, int64_t records) {
  if (kind == DataKind::images) return records < 2000 ? 16 : 32;
  if (kind == DataKind::tabular) {
    const auto root = static_cast<uint64_t>(std::sqrt(records));
    return std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(root)), 8, 512);
  }
  if (records < 2000) return 32;
  if (kind == DataKind::clicks && records < 1'000'000) return 64;
  return records < 1'000'000 ? 128 : 512;
}

double held_out_share_for(DataKind kind, int64_t records) {
  if (records < 10) return 0;
  if (records < (kind == DataKind::tabular ? 200 : 5000)) return 0.2;
  if (records < (kind == DataKind::images ? 200'000 : 20'000)) return 0.1;
  return records < 1'000'000 ? 0.05 : 0.02;
}

EarlyStoppingLength early_stopping_length_for(DataKind kind, int64_t records,
                                              int64_t steps_per_epoch) {
  // Each new best validation score writes a checkpoint, which takes longer than an epoch of a few
  // steps. So evaluations are at least 10 steps apart.
  const int64_t steps_of_whole_epochs = round_up(10, steps_per_epoch);
  if (kind == DataKind::images) {
    return {.epochs = std::clamp<int64_t>(600'000 / records, 3, 60),
            .steps_between_evaluations = steps_of_whole_epochs,
            .steps_of_patience = std::max<int64_t>(150, 4 * steps_of_whole_epochs)};
  }
  if (kind == DataKind::clicks) {
    // A click model's validation score peaks for less than an epoch, but may plateau for several
    // epochs before the model learns how ids interact.
    const int64_t period = std::max<int64_t>(20, ceil_div(steps_per_epoch, 4));
    return {.epochs = std::clamp<int64_t>(20'000'000 / records, 4, 200),
            .steps_between_evaluations = period,
            .steps_of_patience =
                std::clamp<int64_t>(3000, (records < 1'000'000 ? 12 : 4) * period, 60 * period)};
  }
  // A model of tabular data with text can start to overfit within an epoch, while on other tabular
  // data it improves slowly for dozens of epochs.
  const auto epochs =
      std::max<int64_t>(4, static_cast<int64_t>(540 / std::sqrt(std::sqrt(records))));
  return {.epochs = epochs,
          .steps_between_evaluations =
              steps_per_epoch < 20 ? steps_of_whole_epochs : ceil_div(steps_per_epoch, 2),
          .steps_of_patience = epochs * steps_per_epoch / 4};
}

}  // namespace edl
