// Questions about many objects, answered with few requests.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/s3/s3.h"

namespace edl {

/// While one of these lives, the functions below remember on its thread what S3 has answered. So a
/// search for data takes a request per thousand keys, and not several per key.
class S3Listings {
 public:
  S3Listings();
  ~S3Listings();
  S3Listings(const S3Listings&) = delete;
  S3Listings& operator=(const S3Listings&) = delete;
};

/// Nothing if there is neither an object nor a folder at `url`. Where there are both, the folder.
std::optional<ObjectInfo> look_up_object(const std::string& url);

/// The names in a folder, in no stated order.
std::vector<std::string> object_names(const std::string& folder);

/// Lists a folder at every depth, so that later look-ups under an S3Listings need no request.
void list_tree_ahead(const std::string& folder);

}  // namespace edl
