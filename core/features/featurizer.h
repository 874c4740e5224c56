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

/// Turns imported records into a minibatch, by the feature encodings fitted on the training data.
/// It works a column at a time, and allocates nothing once the minibatch's buffers are big enough.
class Featurizer {
 public:
  /// `augment` names the random changes to images (`flip`, `crop`). It is empty unless training.
  Featurizer(const Features& features, const std::vector<std::string>& augment);
  ~Featurizer();

  /// Each cursor must point at its record's first input value, and is moved past the last. `key`
  /// seeds the random changes to images.
  void load_inputs(std::span<RecordCursor> records, RandomKey key, Minibatch& minibatch);
  /// Reads each record's weight and labels, which follow its inputs.
  void load_labels(std::span<RecordCursor> records, Minibatch& minibatch) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace edl
