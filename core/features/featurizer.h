#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/random.h"
#include "core/features/features.h"
#include "core/schema/minibatch.h"
#include "core/store/record.h"

namespace edl {

/// Applies fitted features to stored records. It works a column at a time, and allocates nothing
/// once its minibatch has grown.
class Featurizer {
 public:
  /// `augment` names the random changes to images (`flip`, `crop`). It is empty unless training.
  Featurizer(const Features& features, const std::vector<std::string>& augment);
  ~Featurizer();

  /// Each record stands at its first input, and is moved past its last. `key` decides augmentation.
  void load_inputs(std::span<RecordCursor> records, RandomKey key, Minibatch& minibatch);
  /// Reads the weight and the labels, which follow the inputs.
  void load_labels(std::span<RecordCursor> records, Minibatch& minibatch) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace edl
