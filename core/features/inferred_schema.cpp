// Decides how each column is used (as a number, category, id, label...). `seen` is a column's
// statistics. A `request` is what the job asks for a column, and `request.key` is the job key that
// asks, or empty. `needs` is what the model requires of its inputs. A column's `title` is its name
// as the file spells it, and its `name` is the normalised form. `seen.lengths` is the range of
// the number of values per cell, and `seen.first_length` is that number in the first filled cell.
#include "core/features/inferred_schema.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/features/column_match.h"
#include "core/features/crosses.h"
#include "core/features/date_order.h"
#include "core/features/image_input.h"
#include "core/features/label.h"
#include "core/features/name_hints.h"
#include "core/features/named_inputs.h"
#include "core/features/requests.h"
#include "core/features/sequences.h"
#include "core/features/towers.h"
#include "core/formats/input.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// A column that is to be a feature.
struct Candidate {
  const ColumnStats* seen = nullptr;
  FeatureRequest request;
};

bool holds_encoded_images(const ColumnStats& seen) { return seen.images > seen.non_numbers; }

Feature basic_feature(const Candidate& candidate, Feature::Type type, Column::Kind kind) {
  const ColumnStats& seen = *candidate.seen;
  const FeatureOptions& options = candidate.request.options;
  // A job's [features.NAME] table names the feature only if it selects one column, by name.
  // Every new feature reads `$1,200` as a number and `['a', 'b']` as a list.
  return {
      .type = type,
      .name = candidate.request.names_one_column ? normalized_column_name(options.name) : seen.name,
      .title = seen.title,
      .column = {.name = seen.name,
                 .kind = kind,
                 .separator = options.separator,
                 .reads_money_and_lists = true},
      .table = options.table,
      .embedding_dim = options.embedding_dim.value_or(0)};
}

Feature number_feature(const Candidate& candidate) {
  const FeatureOptions& options = candidate.request.options;
  const bool bucketed = !options.boundaries.empty();
  Feature feature = basic_feature(
      candidate, bucketed ? Feature::Type::buckets : Feature::Type::numeric, Column::Kind::number);
  const Extent<int64_t>& lengths = candidate.seen->lengths;
  feature.column.width = bucketed ? 1 : std::max<int64_t>(1, candidate.seen->first_length);
  // If this is set, an unparsable value makes its record invalid. Otherwise it counts as missing.
  feature.column.refuses_unfit_values =
      !candidate.request.is_type_inferred() || lengths.least < lengths.most;
  feature.column.stores_doubles = true;
  feature.column.reads_boolean_words = feature.spells_booleans_in_words =
      holds_boolean_words(*candidate.seen);
  feature.takes_signed_log = options.transform == "log";
  feature.boundaries = options.boundaries;
  return feature;
}

Feature datetime_feature(const Candidate& candidate) {
  Feature feature = basic_feature(candidate, Feature::Type::datetime, Column::Kind::number);
  Column& column = feature.column;
  column.is_timestamp = column.stores_doubles = true;
  column.refuses_unfit_values = !candidate.request.is_type_inferred();
  set_date_format(candidate.request.options.format, column);
  column.date_order = date_order_of(column, *candidate.seen);
  return feature;
}

/// A feature of categories or, without a vocabulary, of ids. Both are stored as hashes of the text.
Feature hashed_feature(const Candidate& candidate, bool has_vocabulary) {
  const FeatureOptions& options = candidate.request.options;
  Feature feature =
      has_vocabulary ? basic_feature(candidate, Feature::Type::categorical, Column::Kind::category)
                     : basic_feature(candidate, Feature::Type::ids, Column::Kind::id);
  feature.column.is_list = !options.separator.empty() || candidate.seen->lengths.most > 1;
  // A list that the sample of the data missed is no error: the schema is then inferred again.
  feature.column.refuses_unfit_values = false;
  if (feature.column.is_list) feature.combiner = combiner_named(options.combiner);
  feature.fill_text = trimmed(options.fill.value_or(""));
  feature.hash_buckets = options.hash_buckets.value_or(0);
  return feature;
}

Feature text_feature(const Candidate& candidate) {
  const FeatureOptions& options = candidate.request.options;
  Feature feature = hashed_feature(candidate, !options.hash_buckets);
  feature.column.splits_into_words = feature.column.is_list = true;
  feature.combiner = options.combiner.empty() ? Combiner::sqrtn : combiner_named(options.combiner);
  return feature;
}

Feature cross_feature(const FeatureOptions& options, const Features::Spec& spec) {
  const ColumnStats no_column{.name = normalized_column_name(options.name), .title = options.name};
  Feature feature = hashed_feature({&no_column, {.options = options}}, /*has_vocabulary=*/false);
  feature.combiner = combiner_named(options.combiner);
  feature.layers_share_table = !options.table.empty();
  feature.crossed_inputs = crossed_inputs(options, spec);
  return feature;
}

/// A feature of libsvm's `index:value` pairs, or of ids for a model with a fixed vocabulary,
/// which takes `needs.id_count` ids per record, each below `needs.id_limit`.
Feature indices_feature(const Candidate& candidate, const ModelNeeds& needs, bool is_only_feature) {
  const FeatureOptions& options = candidate.request.options;
  if (!options.transform.empty() || !options.boundaries.empty() || options.fill ||
      options.hash_buckets || options.min_count || options.expire_after_steps ||
      (options.type == "numeric" && needs.id_limit)) {
    refuse_key(candidate.request.key,
               fmt::format("{} holds indices, which are used as written",
                           backticked(candidate.seen->title)),
               "only `combiner`, `embedding_dim`, `separator` and `table` apply to it");
  }
  Feature feature = basic_feature(candidate, Feature::Type::indices, Column::Kind::indices);
  if (!options.combiner.empty()) feature.combiner = combiner_named(options.combiner);
  feature.column.width = 0;  // A record may hold any number of indices.
  if (!needs.id_count && !needs.id_limit) return feature;

  feature.column.index_limit = needs.id_limit.value_or(0);
  feature.column.width = feature.id_field_count = is_only_feature ? needs.id_count.value_or(1) : 1;
  if (feature.column.separator.empty()) feature.column.separator = " ";
  if (feature.table.empty()) feature.table = "ids";
  if (is_only_feature) feature.name = "ids";
  return feature;
}

class SchemaInferrer {
 public:
  SchemaInferrer(const SchemaInferenceInput& input, const DataStats& stats)
      : input_(input), stats_(stats) {}

  InferredSchema make() {
    ColumnRequests requests = match_requests(input_, stats_, inferred_.warnings);
    request_sequences(input_, stats_, requests);
    request_crossed_columns(input_, stats_, requests);
    request_towers(input_, stats_, requests);
    Features::Spec& spec = inferred_.spec;
    spec.header = input_.file_info.columns;
    if (input_.file_info.number_style.allows_thousands_marks)
      spec.decimal_mark = input_.file_info.number_style.decimal;
    spec.weight_column = requests.weight;
    gather_candidates(requests);
    set_row_ids_aside(requests);
    find_image();
    check_id_count();
    for (const Candidate& candidate : candidates_) {
      spec.inputs.push_back(feature_of(candidate));
      if (!candidate.request.sequence_job_key.empty())
        make_sequence(candidate.request, *candidate.seen, spec.inputs.back());
      inferred_.requests.push_back(candidate.request);
    }
    make_names_unique();
    for (const FeatureOptions& feature : input_.options.features) {
      if (!feature.cross.empty()) spec.crosses.push_back(cross_feature(feature, spec));
    }
    std::ranges::sort(spec.crosses, natural_less, &Feature::name);
    assign_towers(input_.needs, spec);
    for (size_t i = 0; i < input_.labels.size(); ++i) {
      spec.labels.push_back(infer_label(input_.labels[i], input_.needs,
                                        label_stats(input_, stats_, i), !spec.image.shape.empty()));
    }
    return std::move(inferred_);
  }

 private:
  void gather_candidates(const ColumnRequests& requests) {
    auto names = mapped(stats_.index_by_name, [](const auto& entry) { return entry.first; });
    std::ranges::sort(names, natural_less);
    // The column in `data.validation_group` is not a feature by default: what a model learns of one
    // group is of no use for a group that it has never seen.
    const std::string& stated_group = input_.options.validation_group;
    const std::string group =
        stated_group.empty() ? "" : resolve_column(stated_group, input_.file_info.columns);
    for (const std::string& name : names) {
      if (input_.is_label(name) || name == requests.weight ||
          std::ranges::count(requests.record_id_columns, name) > 0)
        continue;
      const ColumnStats& seen = *stats_.find(name);
      if (seen.title.empty()) continue;  // The files have no such column.
      // A file's reader marks some columns, such as a row index, as unused unless the job asks.
      const size_t before = candidates_.size();
      if (const auto asked = requests.by_column.find(name); asked != requests.by_column.end()) {
        for (const FeatureRequest& request : asked->second) candidates_.push_back({&seen, request});
      } else if (!seen.is_unused_by_default && (stated_group.empty() || name != group) &&
                 (seen.numbers + seen.non_numbers + seen.images + seen.first_binary_value_bytes >
                      0 ||
                  seen.has_sparse_pairs || seen.indices.least <= seen.indices.most)) {
        candidates_.push_back({.seen = &seen});
      }
      if (candidates_.size() == before) inferred_.spec.ignored.push_back(seen.title);
    }
  }

  /// Takes row ids out of the features, since a model could only memorise them. One of them becomes
  /// the column that identifies each prediction, unless `data.key` names such columns.
  void set_row_ids_aside(const ColumnRequests& requests) {
    if (input_.needs.id_count || input_.needs.id_limit) return;
    std::vector<const ColumnStats*> row_ids;
    for (const auto& [seen, request] : candidates_) {
      if (!request.key.empty()) continue;
      if (may_be_row_id(*seen)) inferred_.possible_row_ids.insert(seen->name);
      if (is_row_id(*seen, stats_.records)) row_ids.push_back(seen);
    }
    if (row_ids.size() == candidates_.size()) return;
    std::erase_if(candidates_, [&](const Candidate& candidate) {
      return std::ranges::count(row_ids, candidate.seen) > 0;
    });
    std::ranges::stable_partition(
        row_ids, [](const ColumnStats* seen) { return hint_of_name(seen->title) == NameHint::id; });
    Features::Spec& spec = inferred_.spec;
    for (const ColumnStats* seen : row_ids) {
      (requests.record_id_columns.empty() && spec.record_id_columns.empty() ? spec.record_id_columns
                                                                            : spec.ignored)
          .push_back(seen->title);
    }
  }

  /// Finds the image input, if any: a column of encoded images, of raw pixel bytes or of lists of
  /// numbers, or else all the columns together, with one pixel value in each.
  void find_image() {
    const ImageOptions& options = input_.options.image;
    for (const Candidate& candidate : candidates_) {
      const ColumnStats& seen = *candidate.seen;
      if (!candidate.request.is_type_inferred()) continue;
      if (holds_encoded_images(seen)) {
        const Shape default_shape = usual_image_shape(input_.needs, seen);
        choose_image(seen, image_input(options, default_shape));
        return;
      }
      const bool is_blob = seen.first_binary_value_bytes > 0;
      if (auto image = image_of_size(options, input_.needs,
                                     is_blob ? seen.first_binary_value_bytes : seen.first_length);
          image && (is_blob || is_mostly_numbers(seen))) {
        image->from_numeric_columns = !is_blob;
        inferred_.has_raw_pixels = is_blob;
        choose_image(seen, *image);
        return;
      }
    }
    const bool all_numbers = std::ranges::all_of(candidates_, [](const Candidate& candidate) {
      return candidate.request.key.empty() && is_mostly_numbers(*candidate.seen) &&
             candidate.seen->lengths.most == 1;
    });
    if (auto image = image_of_size(options, input_.needs, std::ssize(candidates_));
        image && all_numbers) {
      inferred_.spec.image = *image;
      inferred_.spec.image.from_numeric_columns = true;
    }
  }

  /// Beside an image, other columns (its height, its file name) are features only if the job asks.
  void choose_image(const ColumnStats& seen, const ImageInput& image) {
    inferred_.spec.image = image;
    if (!image.from_numeric_columns) image_column_ = &seen;
    std::erase_if(candidates_, [&](const Candidate& candidate) {
      if (candidate.seen == &seen) return false;
      const bool dropped = candidate.request.key.empty();
      if (dropped) inferred_.spec.ignored.push_back(candidate.seen->title);
      if (dropped || !image.from_numeric_columns) return dropped;
      refuse_key(candidate.request.key,
                 fmt::format("{} cannot be a feature beside the list of pixels in {}",
                             backticked(candidate.seen->title), backticked(seen.title)),
                 fmt::format("remove it from `{}`", candidate.request.key));
    });
  }

  void check_id_count() const {
    const std::optional<int64_t> wanted = input_.needs.id_count;
    if (!wanted || candidates_.size() <= 1 || std::ssize(candidates_) == *wanted) return;
    refuse_key(
        "model.def",
        fmt::format("the model takes {} for each record, and {} has {}", counted(*wanted, "id"),
                    backticked(input_.file), counted(std::ssize(candidates_), "feature column")),
        "set `input_length` in `model.params`, list the other columns in `data.ignore`, or "
        "use `deepfm`, which takes any table");
  }

  [[nodiscard]] Feature feature_of(const Candidate& candidate) const {
    const ColumnStats& seen = *candidate.seen;
    const ModelNeeds& needs = input_.needs;
    if (&seen == image_column_) {
      Feature image = basic_feature(candidate, Feature::Type::image, Column::Kind::image);
      image.column.is_upright_at_full_depth = true;  // Obeys EXIF rotation, and keeps 16 bits.
      return image;
    }
    if (holds_encoded_images(seen) && !candidate.request.is_type_inferred()) {
      refuse_key(candidate.request.key, fmt::format("{} holds images", backticked(seen.title)),
                 "remove it from here; [data.image] says how images are read");
    }
    if (seen.has_sparse_pairs || needs.id_count || needs.id_limit) {
      return indices_feature(candidate, needs, candidates_.size() == 1);
    }
    if (seen.first_binary_value_bytes > 0 && candidate.request.is_type_inferred()) {
      refuse_file(
          {.file = input_.file},
          fmt::format("the column {} holds {} that are neither text nor an image file",
                      backticked(seen.title), counted(seen.first_binary_value_bytes, "byte")),
          "if they are pixels, give their shape in `data.image.size`; else list the column "
          "in `data.ignore` or `data.ids`");
    }
    if (!inferred_.spec.image.from_numeric_columns) return tabular_feature(candidate);
    Feature pixels = number_feature(candidate);
    pixels.column.stores_doubles = false;
    return pixels;
  }

  [[nodiscard]] Feature tabular_feature(Candidate candidate) const {
    const ColumnStats& seen = *candidate.seen;
    std::string type = candidate.request.options.type;
    if (candidate.request.is_type_inferred()) {
      const ColumnRole role = infer_role(seen);
      type = role.type;
      // Timestamps, texts and booleans take no `fill` (a stand-in for missing values), so a `fill`
      // implies numbers or categories.
      if (candidate.request.options.fill)
        type = is_mostly_numbers(seen) && type != "categorical" ? "numeric" : "categorical";
      // A feature cross prefers categories, as does a retrieval tower for its first column.
      if (candidate.request.prefers_categories && type == "numeric" && !seen.has_fractions)
        type = "categorical";
      candidate.request.options.separator = role.separator;
    }
    // A `combiner` pools a list's embeddings, so it implies that the cells are lists. The combiner
    // `none` makes a sequence, whose separator is chosen later.
    if (FeatureOptions& options = candidate.request.options;
        !options.combiner.empty() && options.combiner != "none" && options.separator.empty() &&
        type != "text") {
      options.separator = infer_role(seen).separator;
    }
    if (type == "numeric") return number_feature(candidate);
    if (type == "datetime") return datetime_feature(candidate);
    if (type == "text") return text_feature(candidate);
    Feature feature = hashed_feature(candidate, type != "ids");
    // A column that the job makes categorical is read as booleans if its first values spell them.
    feature.column.reads_boolean_words =
        type == "categorical" &&
        (!candidate.request.is_type_inferred() || candidate.request.prefers_categories) &&
        starts_with_booleans(seen);
    // `NA` is a category, and not a missing value, in a column that leaves missing cells empty.
    feature.column.na_is_category = !input_.options.missing_values && has_na_category(seen);
    return feature;
  }

  void make_names_unique() {
    std::set<std::string> names;
    for (Feature& feature : inferred_.spec.inputs) {
      while (!names.insert(feature.name).second) feature.name += "_2";
    }
  }

  const SchemaInferenceInput& input_;
  const DataStats& stats_;
  std::vector<Candidate> candidates_;
  const ColumnStats* image_column_ = nullptr;
  InferredSchema inferred_;
};

/// Sequences and feature crosses do not apply to an imported ONNX model, which always gets its
/// lists padded, and does its own embedding lookups.
void refuse_sequences_and_crosses(const DataOptions& options) {
  for (const FeatureOptions& feature : options.features) {
    if (feature.cross.empty() && feature.combiner != "none") continue;
    const std::string key =
        fmt::format("features.{}.{}", feature.name, feature.cross.empty() ? "combiner" : "cross");
    refuse_key(key, fmt::format("`{}` does not apply to an imported model", key), "remove it");
  }
}

}  // namespace

// A Layout says which columns to parse and store, and how. With `profiles_all_columns`, the other
// columns get statistics too.
Layout InferredSchema::layout() const {
  Layout layout = layout_for(spec, ReadOptions::Use::train, /*keys=*/{});
  layout.profiles_all_columns = true;
  layout.possible_row_ids = possible_row_ids;
  for (size_t i = 0; i < requests.size(); ++i) {
    LayoutColumn& column = layout.columns[i];
    column.type_is_inferred = requests[i].is_type_inferred();
    if (column.column.kind != Column::Kind::category) continue;
    column.max_distinct = column.type_is_inferred && !column.column.splits_into_words
                              ? max_inferred_vocabulary
                              : max_vocabulary;
  }
  for (LayoutColumn& column : std::span(layout.columns).last(spec.labels.size())) {
    column.max_distinct = column.column.is_list ? max_tasks : max_classes;
  }
  // Importing the records finds the size of encoded images by itself. The layout omits that size,
  // since any change to the layout means that the files are imported again.
  if (!has_raw_pixels) layout.raw_image_size = {};
  return layout;
}

InferredSchema infer_schema(const SchemaInferenceInput& input, const DataStats& stats) {
  InferredSchema inferred = SchemaInferrer(input, stats).make();
  if (input.needs.onnx_inputs.empty()) return inferred;
  refuse_sequences_and_crosses(input.options);
  bind_named_inputs(input, stats, inferred);
  return inferred;
}

// The layout for reading a sample of the data, before any column's type is known.
Layout sample_layout(const SchemaInferenceInput& input) {
  Layout layout{.profiles_all_columns = true};
  // Columns with a `separator` are split here too, since that gives the lengths of their lists.
  for (const FeatureOptions& feature : input.options.features) {
    if (feature.separator.empty()) continue;
    for (const std::string& pattern : feature.column_patterns()) {
      const std::string named = resolve_column(pattern, input.file_info.columns);
      std::vector<std::string> names = {named};
      for (const std::string& title : input.file_info.columns) {
        if (matches_column(pattern, normalized_column_name(title)))
          names.push_back(normalized_column_name(title));
      }
      for (const std::string& name : names) {
        layout.columns.push_back(
            {.column = {
                 .name = name, .separator = feature.separator, .reads_money_and_lists = true}});
      }
    }
  }
  for (const TaskOptions& task : input.labels) {
    layout.columns.push_back({.column = {.name = task.label, .reads_money_and_lists = true},
                              .role = LayoutColumn::Role::label,
                              .max_distinct = max_classes,
                              .task_name = task.name});
  }
  return layout;
}

Combiner combiner_named(const std::string& name) {
  if (name == "sum") return Combiner::sum;
  if (name == "none") return Combiner::none;
  return name == "sqrtn" ? Combiner::sqrtn : Combiner::mean;
}

bool is_set(const ImageOptions& image) {
  return !image.size.empty() || !image.mean.empty() || !image.std.empty() ||
         !image.augment.empty() || image.resize != ImageOptions().resize;
}

}  // namespace edl
