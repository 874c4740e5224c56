// Published data sets keep their splits side by side in one folder.
#pragma once

#include <optional>
#include <string>

namespace edl {

/// The path of each split: a folder or a glob.
struct Splits {
  std::string train;
  std::string validation;  // The test split if there is no other, or empty.
};

/// The splits of a folder that holds only `train/`, `val/`, `test/` or the like, each with folders
/// of classes, or of a folder that TensorFlow Datasets wrote. Nothing for any other path.
std::optional<Splits> find_splits(const std::string& folder);

}  // namespace edl
