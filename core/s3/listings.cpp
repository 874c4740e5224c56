// Caches S3 listings and look-ups, to save requests. Each thread has its own cache, which lasts as
// long as any S3ListingCache lives on that thread.
#include "core/s3/listings.h"

#include <map>

namespace edl {
namespace {

/// After this many look-ups of single objects in a folder, the whole folder is listed.
constexpr size_t most_single_look_ups = 16;

struct KnownFolder {
  /// The folder's objects and subfolders, by name. An unset value means known to be absent.
  std::map<std::string, std::optional<ObjectInfo>> entries;
  bool is_listed = false;
  bool is_listed_at_every_depth = false;
};

thread_local int live_listing_caches = 0;
thread_local std::map<std::string, KnownFolder> known_folders;  // By normalised URL.

std::string url_above(const std::string& url) { return url.substr(0, url.rfind('/')); }

std::string name_in_url(const std::string& url) { return url.substr(url.rfind('/') + 1); }

void fetch_listing(const std::string& folder, bool recursive) {
  const auto mark_listed = [&](const std::string& url) {
    KnownFolder& known = known_folders[url];
    known.is_listed = true;
    known.is_listed_at_every_depth |= recursive;
  };
  for (const ObjectInfo& entry : list_objects(folder, recursive)) {
    std::optional<ObjectInfo>& known =
        known_folders[url_above(entry.path)].entries[name_in_url(entry.path)];
    if (!known || entry.is_folder) known = entry;
    if (recursive && entry.is_folder) mark_listed(entry.path);
  }
  mark_listed(folder);
}

/// Some tools mark a folder with an empty object of the same name.
std::optional<ObjectInfo> find_folder_or_object(const std::string& url) {
  std::optional<ObjectInfo> found = find_object(url);
  if (found && !found->is_folder && found->bytes == 0)
    found->is_folder = !object_names(url).empty();
  return found;
}

}  // namespace

S3ListingCache::S3ListingCache() { ++live_listing_caches; }

S3ListingCache::~S3ListingCache() {
  if (--live_listing_caches == 0) known_folders.clear();
}

std::optional<ObjectInfo> look_up_object(const std::string& url) {
  const S3ListingCache cache;
  const std::string normal = normal_url(url);
  const std::string name = name_in_url(normal);
  const std::string above = url_above(normal);
  KnownFolder& folder = known_folders[above];
  if (!folder.is_listed && !folder.entries.contains(name)) {
    const bool is_bucket = !is_s3(above);
    if (is_bucket || folder.entries.size() < most_single_look_ups) {
      folder.entries[name] = find_folder_or_object(normal);
    } else {
      fetch_listing(above, /*recursive=*/false);
    }
  }
  return folder.entries[name];
}

std::vector<std::string> object_names(const std::string& folder) {
  const S3ListingCache cache;
  const std::string normal = normal_url(folder);
  if (!known_folders[normal].is_listed) fetch_listing(normal, /*recursive=*/false);
  std::vector<std::string> names;
  for (const auto& [name, entry] : known_folders[normal].entries) {
    if (entry) names.push_back(name);
  }
  return names;
}

void prefetch_s3_listing(const std::string& folder) {
  const S3ListingCache cache;
  const std::string normal = normal_url(folder);
  if (!known_folders[normal].is_listed_at_every_depth) fetch_listing(normal, /*recursive=*/true);
}

}  // namespace edl
