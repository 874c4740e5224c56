// Matches the data's columns to the named inputs of a model imported from ONNX. A column's "title"
// is its name as the data spells it, and its `name` is the normalised form. A "request" is what the
// job asks for one feature. The default features are those inferred before this matching.
// `seen` is a column's statistics, whose title is empty for a column that the files lack.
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
  InputBinder(const SchemaInferenceInput& inference, const DataStats& stats, InferredSchema& bound)
      : inference_(inference), stats_(stats), defaults_(bound), bound_(bound) {
    std::vector<Diagnostic> repeated_warnings;  // Inferring the defaults already gave these.
    requests_ = match_requests(inference, stats, repeated_warnings);
    std::vector<std::string> names;
    names.reserve(stats.index_by_name.size());
    for (const auto& [name, position] : stats.index_by_name) names.push_back(name);
    std::ranges::sort(names, natural_less);
    std::map<std::string, size_t> positions;
    for (const std::string& title : inference.file_info.columns)
      positions.try_emplace(normalized_column_name(title), positions.size());
    std::ranges::stable_sort(names, {}, [&](const std::string& name) {
      return positions.contains(name) ? positions.at(name) : positions.size();
    });
    for (const std::string& name : names) {
      if (!stats.find(name)->title.empty()) columns_.push_back(stats.find(name));
    }
  }

  void bind() {
    Features::Spec& spec = bound_.spec;
    spec.inputs.clear();
    bound_.requests.clear();
    spec.image = {};
    for (const NamedInput& input : inference_.needs.onnx_inputs) {
      const ColumnList columns = named_columns(input);
      if (wants_image(input, columns)) {
        take_image(input);
        continue;
      }
      take_columns(input, columns.empty() ? all_numbers(input) : columns);
    }
    check_dense_input();
    check_requests_were_used();
    // Columns that no input reads are listed as ignored.
    for (const Feature& feature : defaults_.spec.inputs) {
      if (std::ranges::count(spec.ignored, feature.title) == 0)
        spec.ignored.push_back(feature.title);
    }
    const auto is_taken = [&](const std::string& title) {
      return taken_.contains(normalized_column_name(title));
    };
    std::erase_if(spec.ignored, is_taken);
    std::erase_if(spec.record_id_columns, is_taken);
    fit_label_to_one_output();
  }

 private:
  [[nodiscard]] bool has_one_input() const { return inference_.needs.onnx_inputs.size() == 1; }

  /// Whether the column is the label, the sample weight, in `data.key` or in `data.ignore`.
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
  [[nodiscard]] std::vector<std::string> usable_titles() const {
    std::vector<std::string> titles;
    for (const ColumnStats* seen : columns_) {
      if (!is_reserved(*seen)) titles.push_back(seen->title);
    }
    return titles;
  }

  /// The columns that `model.inputs` lists for `input`. If it lists none, the column that has the
  /// input's name, if there is one.
  [[nodiscard]] ColumnList named_columns(const NamedInput& input) const {
    ColumnList found;
    // Some exporters name the inputs by number. Such an input is not matched by name, since the
    // number would be taken as a column's position.
    if (input.columns.empty() && !parse_index(input.name)) {
      const ColumnStats* seen = column_named(input.name);
      if (seen != nullptr && !is_reserved(*seen) && !is_one_of_several(input, *seen))
        found.push_back(seen);
    }
    for (const std::string& pattern : input.columns) add_matches(input, pattern, found);
    return found;
  }

  /// Whether a column only happens to be named like a model's only input, as `x` among `x`, `y`,
  /// `z`.
  [[nodiscard]] bool is_one_of_several(const NamedInput& input, const ColumnStats& seen) const {
    // `lengths.most` is the longest list in any cell, where a lone value counts as 1.
    const bool holds_single_numbers = seen.lengths.most == 1 && seen.non_numbers == 0;
    return has_one_input() && input.width > 1 && holds_single_numbers;
  }

  void add_matches(const NamedInput& input, const std::string& pattern, ColumnList& found) const {
    const std::string key = "model.inputs." + input.name;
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
               suggestion(pattern, usable_titles()));
  }

  [[nodiscard]] bool is_pixels(const Feature& feature) const {
    return feature.type == Feature::Type::image || defaults_.spec.image.from_numeric_columns;
  }

  [[nodiscard]] bool wants_image(const NamedInput& input, const ColumnList& columns) const {
    const ImageInput& image = defaults_.spec.image;
    if (image.shape.empty() || input.kind != NamedInput::Kind::floats) return false;
    // Colour pixels that are stored as numbers are passed on unchanged, in the model's own channel
    // order, unless the job sets an image option such as a size or a mean. Axis 2 is the channels.
    if (image.from_numeric_columns && image.shape[2] > 1 && !is_set(inference_.options.image))
      return false;
    if (columns.empty()) return input.takes_image || has_one_input();
    std::set<std::string> pixels;
    for (const Feature& feature : defaults_.spec.inputs) {
      if (is_pixels(feature)) pixels.insert(feature.column.name);
    }
    return pixels.size() == columns.size() && std::ranges::all_of(columns, [&](const auto* seen) {
             return pixels.contains(seen->name);
           });
  }

  void take_image(const NamedInput& input) {
    if (!bound_.spec.image.shape.empty()) {
      refuse_key("model.inputs",
                 fmt::format("the input {} would take a second image, and a record has one",
                             backticked(input.name)),
                 "give it columns of numbers, or export a module that takes one image");
    }
    bound_.spec.image = defaults_.spec.image;
    for (size_t i = 0; i < defaults_.spec.inputs.size(); ++i) {
      if (is_pixels(defaults_.spec.inputs[i]))
        add(input, defaults_.spec.inputs[i], defaults_.requests[i]);
    }
  }

  /// All columns of numbers, which a model's only input takes by default. A column whose feature
  /// type the job states (such as categorical) is included too.
  ColumnList all_numbers(const NamedInput& input) {
    ColumnList found;
    std::vector<std::string> left_out;
    for (const ColumnStats* seen : columns_) {
      const std::optional<size_t> index = default_index(*seen);
      if (!index || !has_one_input()) continue;
      const bool fits = holds_numbers_or_booleans(*seen, inference_.file_info.number_style) &&
                        (input.kind != NamedInput::Kind::integers || !seen->has_fractions);
      if (fits || !defaults_.requests[*index].is_type_inferred()) {
        found.push_back(seen);
      } else {
        left_out.push_back(seen->title);
      }
    }
    if (found.empty()) {
      refuse_key("model.inputs",
                 fmt::format("the model's input {} has no column in {}", backticked(input.name),
                             backticked(inference_.file)),
                 fmt::format("name its columns, as in `inputs.{} = [\"COLUMN\"]` in [model]; {}",
                             printable(input.name), suggestion(input.name, usable_titles())));
    }
    if (left_out.empty()) return found;
    bound_.warnings.push_back(
        {.code = "suspect_data",
         .message = fmt::format("the input {} takes all the numbers, and so not {}",
                                backticked(input.name), listed(left_out)),
         .hint = "list them in `data.ignore`, or in `data.categorical` to have them encoded",
         .key = "model.inputs"});
    return found;
  }

  [[nodiscard]] std::optional<size_t> default_index(const ColumnStats& seen) const {
    const auto found = default_indices_.find(seen.name);
    return found == default_indices_.end() ? std::nullopt : std::optional(found->second);
  }

  void take_columns(NamedInput input, const ColumnList& columns) {
    if (columns.size() > 1) input.width.reset();  // Only a lone column is padded to this width.
    for (const ColumnStats* seen : columns) {
      const std::optional<size_t> index = default_index(*seen);
      FeatureRequest request = index ? defaults_.requests[*index] : FeatureRequest{};
      const Feature feature =
          feature_for_input(input, *seen, inference_.file_info.number_style,
                            index ? &defaults_.spec.inputs[*index] : nullptr, request);
      add(input, feature, request);
    }
  }

  void add(const NamedInput& input, Feature feature, const FeatureRequest& request) {
    feature.onnx_input_name = input.name;
    while (!names_.insert(feature.name).second) feature.name += "_2";
    taken_.insert(feature.column.name);
    bound_.spec.inputs.push_back(std::move(feature));
    bound_.requests.push_back(request);
  }

  /// Pixels stored as columns of numbers fill the minibatch's only dense tensor, so the model's
  /// other inputs must all take integers.
  void check_dense_input() const {
    const std::vector<NamedInput>& inputs = inference_.needs.onnx_inputs;
    const auto integers = std::ranges::count(inputs, NamedInput::Kind::integers, &NamedInput::kind);
    if (!bound_.spec.image.from_numeric_columns || std::ssize(inputs) == integers + 1) return;
    refuse_key("model.inputs",
               "beside pixels that are columns of numbers, other inputs must take whole numbers",
               "keep the images in files, and give their paths in a column");
  }

  /// A request's `key` is the setting in the job's TOML that asks for the feature.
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

  /// A model with one output value (no `fixed_class_count`) tells at most two classes apart, so a
  /// numeric label with more values, such as a rating from 1 to 5, becomes a regression target.
  void fit_label_to_one_output() {
    if (has_named_targets(inference_.options)) return;  // A multi-task or multi-label job.
    TaskOptions options = inference_.labels.front();
    const ColumnStats& seen = *stats_.find(options.label);
    if (inference_.needs.fixed_class_count || !options.type.empty() || !is_mostly_numbers(seen) ||
        seen.distinct.size() <= 2) {
      return;
    }
    options.type = "regression";
    bound_.spec.labels = {infer_label(options, inference_.needs, seen, /*has_images=*/false)};
  }

  static std::map<std::string, size_t> indices_by_column(const std::vector<Feature>& features) {
    std::map<std::string, size_t> indices;
    for (size_t i = 0; i < features.size(); ++i) indices.try_emplace(features[i].column.name, i);
    return indices;
  }

  const SchemaInferenceInput&
      inference_;  // The job's options, the model's needs and the first file.
  const DataStats& stats_;
  const InferredSchema defaults_;
  const std::map<std::string, size_t> default_indices_ = indices_by_column(defaults_.spec.inputs);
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
