// A checkpoint's manifest. Each input gets a valid checksum, or none would reach the parser.
#include "core/checkpoint/manifest.h"
#include "tests/fuzz/fuzz_target.h"

namespace edl::fuzz {

std::vector<std::string> seeds() {
  const std::string text = manifest_to_text(
      {.format_version = 1,
       .state = {.version = 9, .metrics = {{"loss", 0.25}, {"auc", {}}}, .best_version = 4},
       .provenance = {.job = "seed = 1\n", .features = "{}"},
       .dense_optimizer = {"adagrad", {"sum"}},
       .tables = {{"users", 4, 10}},
       .shards = 1,
       .files = {{"model.safetensors", 80, "ab"}, {"tables-0-0.safetensors", 90, "cd", 0}}});
  return {text.substr(0, text.size() - sealed_manifest("").size())};
}

void run(std::string_view bytes) {
  const std::string text = manifest_to_text(manifest_from_text(sealed_manifest(bytes), "input"));
  EDL_ASSERT(manifest_to_text(manifest_from_text(text, "again")) == text);
}

}  // namespace edl::fuzz
