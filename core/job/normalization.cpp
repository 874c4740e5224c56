// Pretrained weights expect images normalised with the mean and std of their training. Checkpoints
// and edl's exports record those values. Any other weights file gets those that the model's
// original authors published, such as ImageNet's.
#include "core/job/normalization.h"

#include <filesystem>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "core/checkpoint/catalog.h"
#include "core/checkpoint/format.h"
#include "core/checkpoint/safetensors.h"
#include "core/features/features.h"

namespace edl {
namespace {

std::vector<double> numbers_of_metadata(const std::string& text) {
  std::vector<double> numbers;
  for (const absl::string_view word : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back())) return {};
  }
  return numbers;
}

}  // namespace

FileMetadata normalization_metadata(const ImageInput& image) {
  if (image.mean.empty()) return {};
  return {{"image_mean", fmt::to_string(fmt::join(image.mean, ","))},
          {"image_std", fmt::to_string(fmt::join(image.std, ","))}};
}

// Sets the job's `image.mean` and `image.std`, unless it states either, and returns whether it did.
// `needs` holds the published values. `image.size` is [height, width, channels].
bool adopt_normalization(FileSystem& files, const std::string& weights_path,
                         const ModelNeeds& needs, ImageOptions& image) {
  const bool is_grey = image.size.size() == 3 && image.size[2] == 1;
  if (needs.image_mean.empty() || !image.mean.empty() || !image.std.empty() || is_grey)
    return false;
  FileMetadata metadata = SafetensorsReader(files, weights_path).metadata();
  const std::filesystem::path path = weights_path;
  if (path.filename() == model_file && files.exists(path.parent_path() / manifest_file)) {
    const Checkpoint checkpoint = open_checkpoint(files, path.parent_path());
    metadata = normalization_metadata(
        Features::from_json(checkpoint.manifest.provenance.features).spec().image);
  } else if (!metadata.contains("weights_digest")) {  // edl's own exports have this entry.
    image.mean = needs.image_mean;
    image.std = needs.image_std;
    return true;
  }
  image.mean = numbers_of_metadata(metadata["image_mean"]);
  image.std = numbers_of_metadata(metadata["image_std"]);
  return !image.mean.empty();
}

}  // namespace edl
