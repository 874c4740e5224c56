// The fitted features in a checkpoint.
#include "core/dataset/synthetic.h"
#include "core/features/features.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {

std::vector<std::string> seeds() {
  using enum ModelNeeds::Sample;
  std::vector<std::string> stored;
  for (const ModelNeeds::Sample sample : {table, images, ids, line}) {
    stored.push_back(
        synthetic_features({.synthetic_kind = sample, .takes_ids = true}, {}).to_json());
  }
  return stored;
}

void run(std::string_view bytes) {
  const Features features = Features::from_json(bytes);
  EDL_ASSERT(!features.summary().empty());
}

}  // namespace edl::fuzz
