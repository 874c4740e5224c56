// Looks up and lists S3 objects, and caches the listings to save requests.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/s3/s3.h"

namespace edl {

/// While an S3Listings exists, the functions below cache S3's answers on its thread. A search for
/// data files then takes one request per thousand objects, instead of several per object.
class S3Listings {
 public:
  S3Listings();
  ~S3Listings();
  S3Listings(const S3Listings&) = delete;
  S3Listings& operator=(const S3Listings&) = delete;
};

/// Describes the object or folder at `url`, or the folder if both exist. Nothing if neither does.
std::optional<ObjectInfo> look_up_object(const std::string& url);

/// The names in a folder, in no particular order.
std::vector<std::string> object_names(const std::string& folder);

/// Lists a folder at every depth, so that later look-ups under an S3Listings need no request.
void list_tree_ahead(const std::string& folder);

}  // namespace edl
