// Writes and reads manifest.json, which describes a checkpoint: its training state, embedding
// tables and files, and the job and data that it came from.
#include "core/checkpoint/manifest.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "core/base/json_text.h"
#include "core/base/mapped.h"
#include "core/checkpoint/format.h"
#include "core/checkpoint/state_text.h"

namespace edl {
namespace {

// Bounds that keep sums and products of a manifest's numbers from overflowing.
constexpr int64_t max_manifest_count = int64_t{1} << 60U;
constexpr int64_t max_stored_file_bytes = int64_t{1} << 40U;
constexpr int64_t max_stored_rows = int64_t{1} << 36U;
constexpr int64_t max_stored_dim = int64_t{1} << 20U;
constexpr int64_t max_stored_shards = int64_t{1} << 20U;
constexpr size_t max_stored_state_variables = 16;

// Each `visit_members` lists a struct's members in their stored order, for both a MemberWriter and
// a MemberReader. A third argument to `visit` is the largest integer that the reader accepts.

void visit_members(MetricValues::value_type& metric, auto& visit) {
  visit("name", metric.first);
  visit("value", metric.second);
}

void visit_members(SegmentFile& file, auto& visit) {
  visit("name", file.name);
  visit("bytes", file.bytes);
  visit("stamp", file.stamp);  // The file's modification time.
  visit("checksum", file.checksum);
}

// A segment is a group of data files that are trained on together.
void visit_members(Segment& segment, auto& visit) {
  visit("first_version", segment.first_version);
  visit("first_epoch", segment.first_epoch);
  visit("records", segment.records);
  visit("fingerprint", segment.fingerprint);
  visit("groups", segment.groups);
  visit("files", segment.files);
  // Two members name files in the data cache, and must not lead out of it: `fingerprint` the file
  // of the records, and `groups` the file of their values in the `data.group` column.
  visit.require("fingerprint",
                (segment.fingerprint + segment.groups).find("..") == std::string::npos);
  visit.require("files", !segment.files.empty());
}

void visit_members(TrainingState& state, auto& visit) {
  visit("version", state.version);  // The count of training steps.
  visit("optimizer_updates", state.optimizer_updates);
  visit("records_trained", state.records_trained);
  visit("epoch_loss_sum", state.epoch_loss_sum);
  visit("epoch_weight", state.epoch_weight);
  visit("epoch_records", state.epoch_records);
  visit("evaluated_version", state.evaluated_version);
  visit("metrics", state.metrics);
  // Manifests of earlier releases lack the members that `visit.has` guards. `baseline` holds the
  // metrics of a constant predictor.
  if (visit.has("baseline")) visit("baseline", state.baseline);
  visit("best_version", state.best_version);
  visit("best_score", state.best_score);
  visit("evaluations_since_best", state.evaluations_since_best);
  visit("stopped_early", state.stopped_early);
  if (visit.has("validation_fingerprint"))
    visit("validation_fingerprint", state.validation_fingerprint);
  if (visit.has("segments")) visit("segments", state.segments);
  if (!visit.has("high_loss_steps")) return;
  // For detecting divergence. A relative loss is a step's loss over that of all-zero outputs.
  visit("least_relative_loss", state.least_relative_loss);
  visit("high_loss_steps", state.high_loss_steps);
}

void visit_members(StoredOptimizer& optimizer, auto& visit) {
  visit("name", optimizer.name);
  visit("slots", optimizer.state_variables);
  visit.require("slots", optimizer.state_variables.size() <= max_stored_state_variables);
}

void visit_members(StoredTable& table, auto& visit) {
  visit("name", table.name);
  visit("dim", table.dim, max_stored_dim);
  visit.require("dim", table.dim > 0);
  visit("rows", table.rows, max_stored_rows);
  // `waiting` counts the ids that have no row yet. Format 1 lacks it and the members after it.
  if (!visit.has("waiting")) return;
  visit("waiting", table.waiting, max_stored_rows);
  visit("expired", table.expired);  // How many rows were dropped for their age.
  visit("expire_after_steps", table.expire_after_steps);
  visit("frozen", table.frozen);
}

void visit_members(StoredFile& file, auto& visit) {
  // A name must not lead out of the checkpoint's folder.
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-.";
  visit("name", file.name);
  visit.require("files", file.name.find_first_not_of(letters) == std::string::npos &&
                             file.name.ends_with(".safetensors"));
  visit("bytes", file.bytes, max_stored_file_bytes);
  visit("checksum", file.checksum);
  visit("shard", file.shard, max_stored_shards);  // Set only for a file of table rows.
  if (visit.has("version")) visit("version", file.version);
}

void visit_members(Manifest& manifest, auto& visit) {
  // Names the function that hashes ids. On reading, `check_supported` has compared it already.
  std::string id_hash(id_hash_name);
  visit("format_version", manifest.format_version);
  visit("weights_digest", manifest.weights_digest);
  // The `weights_digest` of the last checkpoint that training saved or resumed from before this.
  if (visit.has("previous_digest")) visit("previous_digest", manifest.previous_digest);
  visit("parameters", manifest.parameters);  // The number of trainable weights.
  visit("state", manifest.state);
  visit("dense_optimizer", manifest.dense_optimizer);
  visit("table_optimizer", manifest.table_optimizer);
  visit("tables", manifest.tables);
  visit("shards", manifest.shards, max_stored_shards);
  visit("files", manifest.files);
  visit("data_fingerprint", manifest.provenance.data_fingerprint);
  visit("data_records", manifest.provenance.data_records);
  visit("id_hash", id_hash);
  visit("job", manifest.provenance.job);
  visit("model_source", manifest.provenance.model_source);
  visit("features", manifest.provenance.features);
}

struct MemberWriter {
  Json object;

  static bool has(const char* /*key*/) { return true; }
  static void require(const char* /*key*/, bool /*is_valid*/) {}
  void operator()(const char* key, auto& value, int64_t /*most*/ = 0) { object[key] = of(value); }

  template <typename T>
  static Json of(T& value) {
    if constexpr (std::is_same_v<T, double>) {
      // JSON has no numbers that are not finite, so those become the words `nan`, `inf` and `-inf`.
      if (std::isnan(value)) return "nan";
      return std::isinf(value) ? Json(value > 0 ? "inf" : "-inf") : Json(value);
    } else if constexpr (JsonScalar<T>) {
      return value;
    } else if constexpr (JsonOptional<T>) {
      return value ? of(*value) : Json();
    } else if constexpr (JsonList<T>) {
      Json items = Json::array();
      for (auto& item : value) items.push_back(of(item));
      return items;
    } else {
      MemberWriter members;
      visit_members(value, members);
      return std::move(members.object);
    }
  }
};

/// Reads a JSON object of the manifest. A missing or invalid member throws std::invalid_argument.
struct MemberReader {
  const nlohmann::json& object;  // Not `ordered_json`, whose objects take quadratic time to parse.

  [[nodiscard]] bool has(const char* key) const { return object.contains(key); }
  static void require(const char* key, bool is_valid) {
    if (!is_valid) throw std::invalid_argument(fmt::format("`{}` is missing or invalid", key));
  }
  void operator()(const char* key, auto& value, int64_t most = max_manifest_count) const {
    require(key, has(key) && read(object.at(key), value, most));
  }

  /// False for a value of another type, and for a count above `most`.
  template <typename T>
  static bool read(const nlohmann::json& json, T& value, int64_t most) {
    if constexpr (std::is_same_v<T, double>) {
      if (json != "nan" && json != "inf" && json != "-inf" && !json.is_number()) return false;
      value = json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
    } else if constexpr (std::is_same_v<T, int64_t>) {
      if (!json.is_number_unsigned() || std::cmp_greater(json.get<uint64_t>(), most)) return false;
      json.get_to(value);
    } else if constexpr (JsonScalar<T>) {
      if (json.type() != nlohmann::json(value).type()) return false;
      json.get_to(value);
    } else if constexpr (JsonOptional<T>) {
      return json.is_null() || read(json, value.emplace(), most);
    } else if constexpr (JsonList<T>) {
      const auto append = [&](const auto& item) { return read(item, value.emplace_back(), most); };
      return json.is_array() && std::all_of(json.begin(), json.end(), append);
    } else {
      if (!json.is_object()) return false;
      const MemberReader members{json};
      visit_members(value, members);
    }
    return true;
  }
};

void check_supported(const MemberReader& members, const std::string& path) {
  const auto refuse = [&](const std::string& cause) {
    throw UserError(Diagnostic{.code = "unsupported_checkpoint",
                               .message = backticked_path(path) + " " + cause,
                               .hint = "use the edl that wrote it, or a newer one"});
  };
  int64_t version = 0;
  members("format_version", version);
  if (version > checkpoint_format_version) {
    refuse(fmt::format("has format version {}, and this edl reads up to {}", version,
                       checkpoint_format_version));
  }
  std::string id_hash;
  members("id_hash", id_hash);
  if (id_hash == id_hash_name) return;
  refuse("hashes ids with " + backticked(id_hash) + ", which this edl does not know");
}

/// The seal ends a manifest: a checksum of the text before it (`members`), and the closing brace.
std::string manifest_seal(std::string_view members) {
  Hasher hasher;
  hasher.add(std::as_bytes(std::span(members)));
  return fmt::format("\n  \"checksum\": \"{}\"\n}}\n", hasher.hex());
}

bool is_sealed(std::string_view text) {
  const size_t seal_start = text.size() - std::min(text.size(), manifest_seal("").size());
  return text.substr(seal_start) == manifest_seal(text.substr(0, seal_start));
}

}  // namespace

StoredOptimizer stored_optimizer(const OptimizerChoice& choice) {
  return {choice.name, mapped(choice.stored_variables(), &StateVariable::name)};
}

int64_t Manifest::bytes() const {
  int64_t total = 0;
  for (const StoredFile& file : files) total = std::min(total + file.bytes, max_manifest_count);
  return total;
}

int64_t Manifest::written_bytes() const {
  int64_t total = 0;
  for (const StoredFile& file : files) {
    // A file of table rows that an older checkpoint wrote is a hard link to that checkpoint's file.
    const bool is_linked = format_version > 1 && file.shard && file.version < state.version;
    if (!is_linked) total = std::min(total + file.bytes, max_manifest_count);
  }
  return total;
}

std::string sealed_manifest(std::string_view members) {
  return std::string(members) + manifest_seal(members);
}

std::string manifest_to_text(const Manifest& manifest) {
  Manifest mutable_copy = manifest;
  Json json = MemberWriter::of(mutable_copy);
  if (manifest.state.baseline.empty()) json["state"].erase("baseline");
  if (manifest.state.segments.empty()) json["state"].erase("segments");
  std::string text = json.dump(2, ' ', false, Json::error_handler_t::replace);
  text.replace(text.rfind('\n'), std::string::npos, ",");
  return sealed_manifest(text);
}

std::string state_to_text(TrainingState state) {
  return MemberWriter::of(state).dump(-1, ' ', false, Json::error_handler_t::replace);
}

TrainingState state_from_text(std::string_view text) {
  TrainingState state;
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  MemberReader::require("state", MemberReader::read(json, state, max_manifest_count));
  return state;
}

Manifest manifest_from_text(std::string_view text, const std::string& path) {
  if (!is_sealed(text)) throw_damaged(path, "it does not match its checksum");
  if (nests_too_deeply(text)) throw_damaged(path, "it nests too deeply");
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) throw_damaged(path, "it is not a JSON object");
  try {
    const MemberReader members{json};
    check_supported(members, path);
    Manifest manifest;
    visit_members(manifest, members);
    return manifest;
  } catch (const std::invalid_argument& error) {
    throw_damaged(path, error.what());
  }
}

}  // namespace edl
