#include "core/checkpoint/manifest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/hash.h"
#include "core/base/json.h"
#include "core/base/json_text.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

// Bounds that keep sums and products of a manifest's numbers from overflowing.
constexpr int64_t max_manifest_count = int64_t{1} << 60U;
constexpr int64_t max_stored_file_bytes = int64_t{1} << 40U;
constexpr int64_t max_stored_rows = int64_t{1} << 36U;
constexpr int64_t max_stored_dim = int64_t{1} << 20U;
constexpr size_t max_stored_variables = 16;

// Writing

/// JSON has no numbers that are not finite, so those become the words `nan`, `inf` and `-inf`.
Json real_json(std::optional<double> real) {
  if (!real) return nullptr;
  if (std::isnan(*real)) return "nan";
  if (std::isinf(*real)) return *real > 0 ? "inf" : "-inf";
  return *real;
}

Json state_json(const TrainingState& state) {
  Json json;
  json["version"] = state.version;
  json["optimizer_updates"] = state.optimizer_updates;
  json["records_trained"] = state.records_trained;
  json["epoch_loss_sum"] = real_json(state.epoch_loss_sum);
  json["epoch_weight"] = real_json(state.epoch_weight);
  json["epoch_records"] = state.epoch_records;
  json["evaluated_version"] = or_null(state.evaluated_version);
  json["metrics"] = Json::array();
  for (const auto& [name, value] : state.metrics) {
    json["metrics"].push_back({{"name", name}, {"value", real_json(value)}});
  }
  for (const auto& [name, value] : state.baseline) {
    json["baseline"].push_back({{"name", name}, {"value", real_json(value)}});
  }
  json["best_version"] = or_null(state.best_version);
  json["best_score"] = real_json(state.best_score);
  json["evaluations_since_best"] = state.evaluations_since_best;
  json["stopped_early"] = state.stopped_early;
  json["validation_fingerprint"] = state.validation_fingerprint;
  json["least_relative_loss"] = real_json(state.least_relative_loss);
  json["high_loss_steps"] = state.high_loss_steps;
  return json;
}

Json optimizer_json(const StoredOptimizer& optimizer) {
  return {{"name", optimizer.name}, {"slots", optimizer.state_variables}};
}

Json manifest_json(const Manifest& manifest) {
  Json json;
  json["format_version"] = manifest.format_version;
  json["weights_digest"] = manifest.weights_digest;
  json["parameters"] = manifest.parameters;
  json["state"] = state_json(manifest.state);
  json["dense_optimizer"] = optimizer_json(manifest.dense_optimizer);
  json["table_optimizer"] = optimizer_json(manifest.table_optimizer);
  json["tables"] = Json::array();
  for (const StoredTable& table : manifest.tables) {
    json["tables"].push_back({{"name", table.name}, {"dim", table.dim}, {"rows", table.rows}});
  }
  json["shards"] = manifest.shards;
  json["files"] = Json::array();
  for (const StoredFile& file : manifest.files) {
    json["files"].push_back({{"name", file.name},
                             {"bytes", file.bytes},
                             {"checksum", file.checksum},
                             {"shard", or_null(file.shard)}});
  }
  json["data_fingerprint"] = manifest.provenance.data_fingerprint;
  json["data_records"] = manifest.provenance.data_records;
  json["id_hash"] = id_hash_name;
  json["job"] = manifest.provenance.job;
  json["model_source"] = manifest.provenance.model_source;
  json["features"] = manifest.provenance.features;
  return json;
}

// Reading

/// Reads a JSON object of the manifest. A missing or invalid member throws std::invalid_argument.
class Members {
 public:
  // Not `ordered_json`, whose objects take quadratic time to parse.
  using Value = nlohmann::json;

  explicit Members(const Value& object) : object_(&object) {}

  [[nodiscard]] bool contains(const char* key) const { return object_->contains(key); }
  [[nodiscard]] Members object(const char* key) const {
    return Members(at(key, &Value::is_object));
  }
  [[nodiscard]] const Value& list(const char* key) const { return at(key, &Value::is_array); }
  [[nodiscard]] bool flag(const char* key) const { return at(key, &Value::is_boolean); }
  [[nodiscard]] std::string text(const char* key) const { return at(key, &Value::is_string); }

  [[nodiscard]] int64_t count(const char* key, int64_t most = max_manifest_count) const {
    const uint64_t number = at(key, &Value::is_number_unsigned);
    if (std::cmp_greater(number, most)) refuse(key);
    return static_cast<int64_t>(number);
  }

  [[nodiscard]] double real(const char* key) const {
    if (!has(key, &Value::is_string)) return at(key, &Value::is_number);
    if (text(key) == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (text(key) == "inf") return std::numeric_limits<double>::infinity();
    if (text(key) == "-inf") return -std::numeric_limits<double>::infinity();
    refuse(key);
  }

  [[nodiscard]] std::optional<int64_t> optional_count(const char* key) const {
    return has(key, &Value::is_null) ? std::nullopt : std::optional(count(key));
  }
  [[nodiscard]] std::optional<double> optional_real(const char* key) const {
    return has(key, &Value::is_null) ? std::nullopt : std::optional(real(key));
  }

  [[noreturn]] static void refuse(const char* key) {
    throw std::invalid_argument(fmt::format("`{}` is missing or invalid", key));
  }

 private:
  using TypeTest = bool (Value::*)() const noexcept;

  [[nodiscard]] bool has(const char* key, TypeTest is_right) const {
    const auto member = object_->find(key);
    return member != object_->end() && ((*member).*is_right)();
  }
  [[nodiscard]] const Value& at(const char* key, TypeTest is_right) const {
    if (!has(key, is_right)) refuse(key);
    return object_->at(key);
  }

  const Value* object_;
};

TrainingState read_state(const Members& json) {
  TrainingState state{.version = json.count("version"),
                      .optimizer_updates = json.count("optimizer_updates"),
                      .records_trained = json.count("records_trained"),
                      .epoch_loss_sum = json.real("epoch_loss_sum"),
                      .epoch_weight = json.real("epoch_weight"),
                      .epoch_records = json.count("epoch_records"),
                      .evaluated_version = json.optional_count("evaluated_version"),
                      .best_version = json.optional_count("best_version"),
                      .best_score = json.optional_real("best_score"),
                      .evaluations_since_best = json.count("evaluations_since_best"),
                      .stopped_early = json.flag("stopped_early")};
  // Manifests of earlier releases lack the next three members.
  if (json.contains("validation_fingerprint")) {
    state.validation_fingerprint = json.text("validation_fingerprint");
  }
  if (json.contains("high_loss_steps")) {
    state.least_relative_loss = json.optional_real("least_relative_loss");
    state.high_loss_steps = json.count("high_loss_steps");
  }
  for (const Members::Value& item : json.list("metrics")) {
    state.metrics.emplace_back(Members(item).text("name"), Members(item).optional_real("value"));
  }
  if (!json.contains("baseline")) return state;
  for (const Members::Value& item : json.list("baseline")) {
    state.baseline.emplace_back(Members(item).text("name"), Members(item).optional_real("value"));
  }
  return state;
}

StoredOptimizer read_stored_optimizer(const Members& json) {
  StoredOptimizer optimizer{.name = json.text("name")};
  for (const Members::Value& variable : json.list("slots")) {
    if (!variable.is_string() || optimizer.state_variables.size() == max_stored_variables)
      Members::refuse("slots");
    optimizer.state_variables.push_back(variable);
  }
  return optimizer;
}

StoredTable read_stored_table(const Members& json) {
  if (json.count("dim") == 0) Members::refuse("dim");
  return {.name = json.text("name"),
          .dim = json.count("dim", max_stored_dim),
          .rows = json.count("rows", max_stored_rows)};
}

StoredFile read_stored_file(const Members& json) {
  // A name must not lead out of the checkpoint's folder.
  const std::string name = json.text("name");
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos ||
      !name.ends_with(".safetensors")) {
    Members::refuse("files");
  }
  return {.name = name,
          .bytes = json.count("bytes", max_stored_file_bytes),
          .checksum = json.text("checksum"),
          .shard = json.optional_count("shard")};
}

void check_supported(const Members& json, const std::string& path) {
  const int64_t version = json.count("format_version");
  std::string cause;
  if (version > checkpoint_format_version) {
    cause = fmt::format("has format version {}, and this edl reads up to {}", version,
                        checkpoint_format_version);
  } else if (json.text("id_hash") != id_hash_name) {
    cause =
        "hashes ids with " + backticked(json.text("id_hash")) + ", which this edl does not know";
  } else {
    return;
  }
  throw UserError(Diagnostic{.code = "unsupported_checkpoint",
                             .message = backticked_path(path) + " " + cause,
                             .hint = "use the edl that wrote it, or a newer one"});
}

Manifest read_manifest(const Members& json) {
  Manifest manifest;
  manifest.format_version = json.count("format_version");
  manifest.state = read_state(json.object("state"));
  manifest.provenance.job = json.text("job");
  manifest.provenance.model_source = json.text("model_source");
  manifest.provenance.features = json.text("features");
  manifest.provenance.data_fingerprint = json.text("data_fingerprint");
  manifest.provenance.data_records = json.count("data_records");
  manifest.weights_digest = json.text("weights_digest");
  manifest.parameters = json.count("parameters");
  manifest.dense_optimizer = read_stored_optimizer(json.object("dense_optimizer"));
  manifest.table_optimizer = read_stored_optimizer(json.object("table_optimizer"));
  for (const Members::Value& item : json.list("tables")) {
    manifest.tables.push_back(read_stored_table(Members(item)));
  }
  manifest.shards = json.count("shards");
  for (const Members::Value& item : json.list("files")) {
    manifest.files.push_back(read_stored_file(Members(item)));
  }
  return manifest;
}

std::string manifest_seal(std::string_view members) {
  Hasher hasher;
  hasher.add(std::as_bytes(std::span(members)));
  return fmt::format("\n  \"checksum\": \"{}\"\n}}\n", hasher.hex());
}

bool is_sealed(std::string_view text) {
  const size_t members = text.size() - std::min(text.size(), manifest_seal("").size());
  return text.substr(members) == manifest_seal(text.substr(0, members));
}

}  // namespace

StoredOptimizer stored_optimizer(const OptimizerChoice& choice) {
  StoredOptimizer stored{.name = choice.name};
  for (const StateVariable& variable : choice.stored_variables())
    stored.state_variables.push_back(variable.name);
  return stored;
}

int64_t Manifest::bytes() const {
  int64_t total = 0;
  for (const StoredFile& file : files) total = std::min(total + file.bytes, max_manifest_count);
  return total;
}

std::string sealed_manifest(std::string_view members) {
  return std::string(members) + manifest_seal(members);
}

std::string manifest_to_text(const Manifest& manifest) {
  std::string text = manifest_json(manifest).dump(2, ' ', false, Json::error_handler_t::replace);
  text.replace(text.rfind('\n'), std::string::npos, ",");
  return sealed_manifest(text);
}

Manifest manifest_from_text(std::string_view text, const std::string& path) {
  if (!is_sealed(text)) throw_damaged(path, "it does not match its checksum");
  if (nests_too_deeply(text)) throw_damaged(path, "it nests too deeply");
  const Members::Value json = Members::Value::parse(text, nullptr, false);
  if (!json.is_object()) throw_damaged(path, "it is not a JSON object");
  try {
    check_supported(Members(json), path);
    return read_manifest(Members(json));
  } catch (const std::invalid_argument& error) {
    throw_damaged(path, error.what());
  }
}

}  // namespace edl
