// Matches the data's columns to the named inputs of a model imported from ONNX. A column's "title"
// is its name as the data spells it, and its `name` is the normalised form. A "request" is what the
// job asks for one feature. The "usual" features are those that a model not imported would get.
// A `target` is one of the model's inputs, and `seen` is a column's statistics. The title is empty
// for a column that the files lack.
#include "core/features/named_inputs.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/label.h"
#include "core/features/requests.h"
#include "core/features/task_options.h"

namespace edl {
namespace {

using ColumnList = std::vector<const ColumnStats*>;

/// Replaces the inferred features by those that feed the named inputs of an imported model.
class InputBinder {
 public:
  InputBinder(const SchemaInferenceInput& input, const DataStats& stats, InferredSchema& bound)
      : inference_(input), stats_(stats), usual_(bound), bound_(bound) {
    std::vector<Diagnostic> repeated_warnings;  // The usual inference has already given these.
    requests_ = match_requests(input, stats, repeated_warnings);
    std::vector<std::string> keys;
    keys.reserve(stats.index_by_name.size());
    for (const auto& [key, position] : stats.index_by_name) keys.push_back(key);
    std::ranges::sort(keys, natural_less);
    std::map<std::string, size_t> positions;
    for (const std::string& title : input.file_info.columns)
      positions.try_emplace(normalized_column_name(title), positions.size());
    std::ranges::stable_sort(keys, {}, [&](const std::string& key) {
      return positions.contains(key) ? positions.at(key) : positions.size();
    });
    for (const std::string& key : keys) {
      if (!stats.find(key)->title.empty()) columns_.push_back(stats.find(key));
    }
  }

  void bind() {
    Features::Parts& parts = bound_.parts;
    parts.inputs.clear();
    bound_.requests.clear();
    parts.image = {};
    for (const NamedInput& target : inference_.needs.onnx_inputs) {
      const ColumnList columns = named_columns(target);
      if (wants_image(target, columns)) {
        take_image(target);
        continue;
      }
      take_columns(target, columns.empty() ? all_numbers(target) : columns);
    }
    check_dense_input();
    check_requests_were_used();
    for (const Feature& feature : usual_.parts.inputs) {
      if (std::ranges::count(parts.ignored, feature.title) == 0)
        parts.ignored.push_back(feature.title);
    }
    const auto is_taken = [&](const std::string& title) {
      return taken_.contains(normalized_column_name(title));
    };
    std::erase_if(parts.ignored, is_taken);
    std::erase_if(parts.record_id_columns, is_taken);
    fit_label_to_one_output();
  }

 private:
  [[nodiscard]] bool has_one_input() const { return inference_.needs.onnx_inputs.size() == 1; }

  /// Whether the column is the label, the weight, in `data.key` or in `data.ignore`.
  [[nodiscard]] bool is_reserved(const ColumnStats& seen) const {
    const auto asked = requests_.by_column.find(seen.name);  // An empty list means ignored.
    return inference_.is_label(seen.name) || seen.name == requests_.weight ||
           std::ranges::count(requests_.record_id_columns, seen.name) > 0 ||
           (asked != requests_.by_column.end() && asked->second.empty());
  }

  [[nodiscard]] const ColumnStats* column_named(const std::string& name) const {
    const ColumnStats* seen = stats_.find(resolve_column(name, inference_.file_info.columns));
    return seen == nullptr || seen->title.empty() ? nullptr : seen;
  }

  /// The titles of the columns that are not reserved.
  [[nodiscard]] std::vector<std::string> free_titles() const {
    std::vector<std::string> free;
    for (const ColumnStats* seen : columns_) {
      if (!is_reserved(*seen)) free.push_back(seen->title);
    }
    return free;
  }

  /// The columns that `model.inputs` lists for `target`. If it lists none, the column that has the
  /// input's name, if there is one.
  [[nodiscard]] ColumnList named_columns(const NamedInput& target) const {
    ColumnList found;
    // Some exporters name the inputs by number. Such an input is not matched by name, since the
    // number would be taken as a column's position.
    if (target.columns.empty() && !parse_index(target.name)) {
      const ColumnStats* seen = column_named(target.name);
      if (seen != nullptr && !is_reserved(*seen) && !is_one_of_several(target, *seen))
        found.push_back(seen);
    }
    for (const std::string& pattern : target.columns) add_matches(target, pattern, found);
    return found;
  }

  /// Whether a column only happens to be named like a model's only input, as `x` among `x`, `y`,
  /// `z`.
  [[nodiscard]] bool is_one_of_several(const NamedInput& target, const ColumnStats& seen) const {
    const bool holds_single_numbers = seen.lengths.most == 1 && seen.non_numbers == 0;
    return has_one_input() && target.width > 1 && holds_single_numbers;
  }

  void add_matches(const NamedInput& target, const std::string& pattern, ColumnList& found) const {
    const std::string key = "model.inputs." + target.name;
    if (const ColumnStats* seen = column_named(pattern)) {
      if (is_reserved(*seen)) {
        refuse_key(key,
                   fmt::format("{} is the label, the weight, the key or ignored, and so no input",
                               backticked(pattern)),
                   "remove it from one of the two places");
      }
      found.push_back(seen);
      return;
    }
    bool matched = false;
    for (const ColumnStats* seen : columns_) {
      if (is_reserved(*seen) || !matches_column(pattern, seen->name)) continue;
      matched = true;
      if (std::ranges::count(found, seen) == 0) found.push_back(seen);
    }
    if (matched) return;
    refuse_key(key,
               fmt::format("{} has no column {}", backticked(inference_.file), backticked(pattern)),
               suggestion(pattern, free_titles()));
  }

  [[nodiscard]] bool is_pixels(const Feature& feature) const {
    return feature.type == Feature::Type::image || usual_.parts.image.from_numeric_columns;
  }

  [[nodiscard]] bool wants_image(const NamedInput& target, const ColumnList& columns) const {
    const ImageInput& image = usual_.parts.image;
    if (image.shape.empty() || target.kind != NamedInput::Kind::floats) return false;
    // Colour pixels that are stored as numbers are passed on unchanged, in the model's own channel
    // order, unless the job sets an image option such as a size or a mean. Axis 2 is the channels.
    if (image.from_numeric_columns && image.shape[2] > 1 && !is_set(inference_.options.image))
      return false;
    if (columns.empty()) return target.takes_image || has_one_input();
    std::set<std::string> pixels;
    for (const Feature& feature : usual_.parts.inputs) {
      if (is_pixels(feature)) pixels.insert(feature.column.name);
    }
    return pixels.size() == columns.size() && std::ranges::all_of(columns, [&](const auto* seen) {
             return pixels.contains(seen->name);
           });
  }

  void take_image(const NamedInput& target) {
    if (!bound_.parts.image.shape.empty()) {
      refuse_key("model.inputs",
                 fmt::format("the input {} would take a second image, and a record has one",
                             backticked(target.name)),
                 "give it columns of numbers, or export a module that takes one image");
    }
    bound_.parts.image = usual_.parts.image;
    for (size_t i = 0; i < usual_.parts.inputs.size(); ++i) {
      if (is_pixels(usual_.parts.inputs[i]))
        add(target, usual_.parts.inputs[i], usual_.requests[i]);
    }
  }

  /// All columns of numbers, which a model's only input takes by default. A column whose feature
  /// type the job states (such as categorical) is included too.
  ColumnList all_numbers(const NamedInput& target) {
    ColumnList found;
    std::vector<std::string> left_out;
    for (const ColumnStats* seen : columns_) {
      const std::optional<size_t> usual = usual_index(*seen);
      if (!usual || !has_one_input()) continue;
      const bool fits = holds_numbers_or_booleans(*seen, inference_.file_info.number_style) &&
                        (target.kind != NamedInput::Kind::integers || !seen->has_fractions);
      if (fits || !usual_.requests[*usual].is_type_inferred()) {
        found.push_back(seen);
      } else {
        left_out.push_back(seen->title);
      }
    }
    if (found.empty()) {
      refuse_key("model.inputs",
                 fmt::format("the model's input {} has no column in {}", backticked(target.name),
                             backticked(inference_.file)),
                 fmt::format("name its columns, as in `inputs.{} = [\"COLUMN\"]` in [model]; {}",
                             printable(target.name), suggestion(target.name, free_titles())));
    }
    if (left_out.empty()) return found;
    bound_.warnings.push_back(
        {.code = "suspect_data",
         .message = fmt::format("the input {} takes all the numbers, and so not {}",
                                backticked(target.name), listed(left_out)),
         .hint = "list them in `data.ignore`, or in `data.categorical` to have them encoded",
         .key = "model.inputs"});
    return found;
  }

  [[nodiscard]] std::optional<size_t> usual_index(const ColumnStats& seen) const {
    const auto found = usual_indices_.find(seen.name);
    return found == usual_indices_.end() ? std::nullopt : std::optional(found->second);
  }

  void take_columns(NamedInput target, const ColumnList& columns) {
    if (columns.size() > 1) target.width.reset();  // Only a lone column is padded to this width.
    for (const ColumnStats* seen : columns) {
      const std::optional<size_t> usual = usual_index(*seen);
      FeatureRequest request = usual ? usual_.requests[*usual] : FeatureRequest{};
      const Feature feature =
          feature_for_input(target, *seen, inference_.file_info.number_style,
                            usual ? &usual_.parts.inputs[*usual] : nullptr, request);
      add(target, feature, request);
    }
  }

  void add(const NamedInput& target, Feature feature, const FeatureRequest& request) {
    feature.onnx_input_name = target.name;
    while (!names_.insert(feature.name).second) feature.name += "_2";
    taken_.insert(feature.column.name);
    bound_.parts.inputs.push_back(std::move(feature));
    bound_.requests.push_back(request);
  }

  /// Pixels stored as columns of numbers fill the minibatch's only dense tensor, so the model's
  /// other inputs must all take integers.
  void check_dense_input() const {
    const std::vector<NamedInput>& inputs = inference_.needs.onnx_inputs;
    const auto integers = std::ranges::count(inputs, NamedInput::Kind::integers, &NamedInput::kind);
    if (!bound_.parts.image.from_numeric_columns || std::ssize(inputs) == integers + 1) return;
    refuse_key("model.inputs",
               "beside pixels that are columns of numbers, other inputs must take whole numbers",
               "keep the images in files, and give their paths in a column");
  }

  void check_requests_were_used() const {
    std::set<std::string> used;
    for (const FeatureRequest& request : bound_.requests) used.insert(request.key);
    for (const auto& [column, requests] : requests_.by_column) {
      for (const FeatureRequest& request : requests) {
        if (used.contains(request.key)) continue;
        refuse_key(request.key,
                   fmt::format("{} has no effect, since no input of the model reads {} in that way",
                               backticked(request.key), backticked(column)),
                   "name the column in `model.inputs`, or remove the key");
      }
    }
  }

  /// A model with one output value cannot tell more than two classes apart, so a numeric label with
  /// more values, such as a rating from 1 to 5, becomes a regression target.
  void fit_label_to_one_output() {
    if (has_named_targets(inference_.options)) return;  // A multi-task or multi-label job.
    TaskOptions options = inference_.labels.front();
    const ColumnStats& seen = *stats_.find(options.label);
    if (inference_.needs.fixed_class_count || !options.type.empty() || !is_mostly_numbers(seen) ||
        seen.distinct.size() <= 2) {
      return;
    }
    options.type = "regression";
    bound_.parts.labels = {infer_label(options, inference_.needs, seen, /*has_images=*/false)};
  }

  static std::map<std::string, size_t> indices_by_column(const std::vector<Feature>& features) {
    std::map<std::string, size_t> indices;
    for (size_t i = 0; i < features.size(); ++i) indices.try_emplace(features[i].column.name, i);
    return indices;
  }

  const SchemaInferenceInput&
      inference_;  // The job's options, the model's needs and the first file.
  const DataStats& stats_;
  const InferredSchema usual_;  // What a model that is not imported would get.
  const std::map<std::string, size_t> usual_indices_ = indices_by_column(usual_.parts.inputs);
  InferredSchema& bound_;  // The result.
  ColumnRequests requests_;
  /// In the file's order, or sorted by name if the file lists no columns, as in JSON Lines.
  ColumnList columns_;
  std::set<std::string> taken_;  // Normalised names of the columns that some input reads.
  std::set<std::string> names_;  // Names of features.
};

}  // namespace

void bind_named_inputs(const SchemaInferenceInput& input, const DataStats& stats,
                       InferredSchema& inferred) {
  InputBinder(input, stats, inferred).bind();
}

}  // namespace edl
