// The rules by which `model.def = "auto"` chooses a model and training settings for the data. Each
// rule reads nothing but its arguments, so no choice depends on the machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/features/id_columns.h"
#include "core/schema/schema.h"

namespace edl {

/// `clicks` is tabular data in which id columns, such as user and item, predict the label.
enum class DataKind : uint8_t { tabular, clicks, images };

struct DataProfile {
  int64_t records = 0;  // Includes the records that are held out for validation.
  Task task = Task::regression;
  int64_t columns = 0;
  int64_t numeric_width = 0;  // The width of the numeric input.
  IdColumns ids;
  Shape image;                        // [height, width, channels], or empty.
  bool image_size_is_stated = false;  // The job sets `data.image.size`.
  bool has_columns_beside_image = false;
};

DataKind kind_of_data(const DataProfile& data);

/// `key=value` settings, as `--set` takes them, that choose the model and override its defaults.
std::vector<std::string> model_settings(const DataProfile& data);

int64_t minibatch_size_for(DataKind kind, int64_t records);

/// The share of the records to hold out for validation, or 0 when there are too few to spare any.
double held_out_share_for(DataKind kind, int64_t records);

/// How long to train a job that has validation data, and so can stop early.
struct EarlyStoppingLength {
  int64_t epochs = 0;
  int64_t steps_between_evaluations = 0;
  int64_t steps_of_patience = 0;
};

EarlyStoppingLength early_stopping_length_for(DataKind kind, int64_t records,
                                              int64_t steps_per_epoch);

}  // namespace edl
