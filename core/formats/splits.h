// Finds the training and validation splits that a published data set keeps in one folder.
#pragma once

#include <optional>
#include <string>

namespace edl {

/// The path of each split: a folder or a glob.
struct Splits {
  std::string train;
  std::string validation;  // Falls back to the test split. Empty if there is neither.
};

/// The splits of a folder that holds only `train/`, `val/`, `test/` or the like, each with folders
/// of classes, or of a folder that TensorFlow Datasets wrote. Nothing for any other path.
std::optional<Splits> find_splits(const std::string& folder);

}  // namespace edl
