// Looks up and lists S3 objects, and caches the listings to save requests.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/s3/s3.h"

namespace edl {

/// While a thread has an instance, the functions below cache S3's answers for it. A search for data
/// files then takes one request per thousand objects, instead of several per object.
class S3ListingCache {
 public:
  S3ListingCache();
  ~S3ListingCache();
  S3ListingCache(const S3ListingCache&) = delete;
  S3ListingCache& operator=(const S3ListingCache&) = delete;
};

/// Describes the object or folder at `url`, or the folder if both exist. Nothing if neither does.
std::optional<ObjectInfo> look_up_object(const std::string& url);

/// The names in a folder, in no particular order.
std::vector<std::string> object_names(const std::string& folder);

/// Lists a folder at every depth, so that later look-ups under an S3ListingCache need no request.
void prefetch_s3_listing(const std::string& folder);

}  // namespace edl
