// Declares and checks the keys of the job file's [data] and [features.NAME] tables.
#include "core/features/data_options.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/features/task_options.h"
#include "core/formats/splits.h"
#include "core/formats/values.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// Far more steps than any run takes, yet safe to subtract from a model version (a step count).
constexpr int64_t max_expiry_steps = 1'000'000'000'000'000;

void declare_sources(config::Keys& keys, DataOptions& options) {
  keys.add("train", options.train,
           "The records to train on: a file, folder, glob or list of them. `synthetic:N` makes N "
           "records that fit the model.")
      .path();
  keys.add("validation", options.validation, "The records to evaluate on.").path();
  keys.add("predict", options.predict, "The records to predict on. They need no label.").path();
  keys.add("follow", options.follow,
           "Keeps training on the files that appear in `train`, once on each, until stopped.");
  keys.add("settle_seconds", options.settle_seconds,
           "With `follow`: a new file is taken once it has not changed for this long.")
      .at_least(0.01)
      .at_most(1e6)
      .default_text("2");
  keys.add("validation_fraction", options.validation_fraction,
           "Holds out this share of `train` for evaluation.")
      .above(0)
      .below(1);
  keys.add("validation_time", options.validation_time,
           "Holds out the latest records by this column of dates, times or numbers: 0.2 of them, "
           "or `validation_fraction`.")
      .takes_scalars_as_text();
  keys.add("validation_group", options.validation_group,
           "Holds out whole groups of records that share a value of this column: about 0.2 of the "
           "records, or `validation_fraction`.")
      .takes_scalars_as_text();
  keys.add("format", options.format, "The format of the files.")
      .one_of({"csv", "jsonl", "libsvm", "parquet", "arrow", "idx", "npy", "cifar", "images",
               "tfrecord", "recordio"})
      .default_text("detected");
}

void declare_label(config::Keys& keys, DataOptions& options) {
  keys.add("label", options.label, "The column to predict, by name or by position from 0.")
      .takes_scalars_as_text()
      .default_text("the format's own, else `label`");
  keys.add("task", options.task,
           "What kind of label it is. A `multilabel` column lists any number of labels.")
      .one_of(task_types())
      .default_text("inferred");
  keys.add("label_map", options.label_map, R"(Renames label values, as in `{"yes." = "yes"}`.)")
      .takes_scalars_as_text();
  keys.add("positive_label", options.positive_label, "The class whose probability is reported.")
      .takes_scalars_as_text()
      .default_text("the later in sorted order");
}

void declare_column_roles(config::Keys& keys, DataOptions& options) {
  const auto add_role = [&](const char* name, std::vector<std::string>& columns, const char* help) {
    keys.add(name, columns, help).takes_scalars_as_text().default_text("inferred");
  };
  keys.add("columns", options.columns, "Names the columns of a file that has no header.")
      .takes_scalars_as_text()
      .default_text("the header");
  add_role("numeric", options.numeric, "Columns or globs to read as numbers and standardise.");
  add_role("categorical", options.categorical, "Columns or globs that get a fitted vocabulary.");
  add_role("ids", options.ids,
           "Columns or globs whose text is hashed to 64 bits, with no vocabulary.");
  add_role("datetime", options.datetime, "Columns or globs of dates, times or Unix timestamps.");
  add_role("text", options.text_columns, "Columns or globs of free text, read as bags of words.");
  keys.add("ignore", options.ignore, "Columns or globs to leave out.").takes_scalars_as_text();
  keys.add("key", options.key, "Columns that are copied into the predictions and are no features.")
      .takes_scalars_as_text()
      .default_text("a column that identifies each record");
  keys.add("weight", options.weight, "A column of record weights.").takes_scalars_as_text();
  keys.add(
          "group", options.group,
          "The column, such as a user or a query, within whose values `gauc` and `ndcg@K` rank the "
          "records. It may be a feature too.")
      .takes_scalars_as_text();
  keys.add(
      "class_weight", options.class_weight,
      R"(What each class counts for in the loss: "balanced", or a table such as `{yes = 5}`.)");
}

void declare_text(config::Keys& keys, DataOptions& options) {
  TextOptions& text = options.text;
  keys.add("delimiter", text.delimiter,
           "The character between fields. A space stands for any run of spaces and tabs.")
      .default_text("detected");
  keys.add("quote", text.quote,
           "The character around a field that holds a delimiter or a line break. \"\" turns "
           "quoting off.")
      .default_text("detected");
  keys.add("escape", text.escape,
           "The character that makes the next one plain text, such as a backslash. \"\" turns "
           "escaping off.")
      .default_text("detected");
  keys.add("decimal", text.decimal, "The decimal mark. The other mark may then group thousands.")
      .one_of({".", ","})
      .default_text("detected");
  keys.add("header", text.header, "Whether the first row names the columns.")
      .default_text("detected");
  keys.add("skip_rows", text.skip_rows, "Lines to skip at the top of each text file.")
      .at_least(0)
      .default_text("detected");
  keys.add("comment", text.comment, "Lines of a table that start with this are skipped.")
      .default_text("detected");
  keys.add(
          "encoding", text.encoding,
          "The text's encoding, by any name that `iconv -l` lists. A byte order mark overrules it.")
      .default_text("UTF-8");
  keys.add("missing_values", options.missing_values,
           "The spellings of a missing value. An empty field is always one.")
      .takes_scalars_as_text()
      .default_text("`NA`, `#N/A`, `null`, `?` and the like");
}

void declare_image(config::Keys& keys, ImageOptions& image) {
  keys.add("size", image.size, "A side, [height, width] or [height, width, channels].")
      .at_least(1)
      .at_most(max_model_image_side)
      .default_text("the model's, else the data's");
  keys.add("resize", image.resize,
           "How an image of another shape is fitted: scaled and cut to its centre, stretched, or "
           "scaled and padded with black.")
      .one_of({"crop", "stretch", "pad"});
  keys.add("mean", image.mean, "Subtracted from pixels in [0, 1]: one number, or one per channel.")
      .default_text("0");
  keys.add("std", image.std, "Divides the pixels after that: one number, or one per channel.")
      .above(0)
      .default_text("1");
  keys.add("augment", image.augment,
           "Random changes while training: `flip` mirrors half of the images, and `crop` shifts "
           "each by up to an eighth of its size.")
      .one_of({"flip", "crop"});
  keys.add("column", image.column,
           "A table's column of image paths, which are relative to the table.")
      .default_text("detected");
}

void declare_feature(config::Keys& keys, FeatureOptions& feature) {
  keys.add("columns", feature.columns, "The columns or globs that these settings apply to.")
      .takes_scalars_as_text()
      .default_text("the column NAME");
  keys.add("cross", feature.cross,
           "Two or more columns or features whose combination is one id. They stay features too.")
      .takes_scalars_as_text();
  keys.add("type", feature.type, "How the columns are read.")
      .one_of({"numeric", "categorical", "ids", "datetime", "text"})
      .default_text("what the other keys imply, else inferred");
  keys.add("format", feature.format,
           "A date's pattern, as for strptime: `%d/%m/%Y`. It settles whether the day or the month "
           "comes first.")
      .default_text("detected");
  keys.add("transform", feature.transform,
           "For numbers. `log` takes sign(x) log(1 + abs(x)) and then standardises.")
      .one_of({"standardize", "log", "none"})
      .default_text("`standardize`, and `none` for an imported model");
  keys.add("boundaries", feature.boundaries,
           "Turns a number into its bucket. A boundary belongs to the bucket above it.");
  keys.add("fill", feature.fill, "Stands in for a missing value.")
      .takes_scalars_as_text()
      .default_text("the mean of numbers, else a vector of zeros");
  keys.add("separator", feature.separator, "Splits a field into a list.").default_text("detected");
  keys.add("combiner", feature.combiner,
           "How the vectors of a list become one. `none` keeps them as a padded sequence.")
      .one_of({"sum", "mean", "sqrtn", "none"})
      .default_text("`mean`, and `sqrtn` for text");
  keys.add("embedding_dim", feature.embedding_dim, "The length of each id's vector.")
      .at_least(1)
      .at_most(max_embedding_dim)
      .default_text("the model's");
  keys.add("hash_buckets", feature.hash_buckets, "Folds the ids into this many rows.").at_least(1);
  keys.add(
          "min_count", feature.min_count,
          "Categories seen less often count as unseen. An id gets its row once training has met it "
          "this often, and reads as zeros until then.")
      .at_least(1)
      .default_text("1, and 2 for text");
  keys.add("expire_after_steps", feature.expire_after_steps,
           "Drops an id's row, or its count towards `min_count`, once this many steps in a row "
           "have not used it.")
      .at_least(1)
      .at_most(max_expiry_steps)
      .default_text("never");
  keys.add("max_length", feature.max_length,
           "The length that a list is padded to. A sequence keeps the last items of a longer one. "
           "For an imported model that is a bad record.")
      .at_least(1)
      .at_most(max_numeric_width)
      .default_text(
          "an imported input's, else the longest in `data.train`; at most 200 for a sequence");
  keys.add("table", feature.table,
           "Features that name the same table share its rows, in all embedding layers.")
      .default_text("one per column");
}

void check_delimiter(TextOptions& text, Problems& problems) {
  const std::string word = lowercase(text.delimiter);
  if (word == "tab" || word == "\\t") text.delimiter = "\t";
  if (word == "space" || word == "spaces" || word == "whitespace") text.delimiter = " ";
  if (text.delimiter.size() > 1 || text.delimiter.find_first_of("\"\r\n") != std::string::npos) {
    problems.add_key_error("data.delimiter",
                           fmt::format("{} cannot separate fields", backticked(text.delimiter)),
                           R"(give one ASCII character, such as ";" or "\t")");
  }
}

void check_quoting(const TextOptions& text, Problems& problems) {
  for (const auto& [key, mark] : {std::pair("data.quote", text.quote.value_or("")),
                                  std::pair("data.escape", text.escape.value_or(""))}) {
    if (mark.empty() ||
        (mark.size() == 1 && mark != "\r" && mark != "\n" && mark != text.delimiter))
      continue;
    problems.add_key_error(
        key, fmt::format("`{}` cannot be {}", key, backticked(mark)),
        R"(give one ASCII character that is neither the delimiter nor a line break, or "")");
  }
}

/// If `data.train` is a folder of splits (`train/`, `val/` or the like), points it at the training
/// split. Also uses the validation split, unless the job names other validation data or holds out
/// some training records for validation.
void choose_splits(DataOptions& options, Problems& problems) {
  const std::optional<Splits> splits =
      options.train.size() == 1 ? find_splits(options.train[0]) : std::nullopt;
  if (!splits) return;
  const auto named = [](const std::string& path) {
    return backticked(path.substr(path.rfind('/') + 1));
  };
  std::string choice = "`data.train` holds splits: training on " + named(splits->train);
  const bool lacks_validation = options.validation.empty() && !options.holds_out();
  if (!splits->validation.empty() && (lacks_validation || options.validation == options.train)) {
    options.validation = {splits->validation};
    choice += " and validating on " + named(splits->validation);
  }
  options.train = {splits->train};
  problems.warnings.push_back(
      {.code = "splits_chosen",
       .message = choice,
       .hint = "to choose others, name them in `data.train` and `data.validation`"});
}

/// The split column, if any, decides which training records are held out for validation.
void check_split_column(const DataOptions& options, Problems& problems) {
  if (options.split_column().empty()) return;
  const std::string key =
      options.validation_time.empty() ? "data.validation_group" : "data.validation_time";
  if (!options.validation_time.empty() && !options.validation_group.empty()) {
    problems.add_key_error(
        "data.validation_group", "both `data.validation_time` and `data.validation_group` are set",
        "keep one: later records, or groups that training never saw; for both, split "
        "the files yourself and name one in `data.validation`");
  } else if (!options.validation.empty()) {
    problems.add_key_error(key, fmt::format("both `data.validation` and `{}` are set", key),
                           "keep one: a file of its own, or a part of the training records");
  }
}

void check_image(const ImageOptions& image, Problems& problems) {
  const std::vector<int64_t>& size = image.size;
  if (size.size() > 3 || (size.size() == 3 && size[2] != 1 && size[2] != 3)) {
    problems.add_key_error(
        "data.image.size", "`data.image.size` is not the size of an image",
        "give a side, [height, width], or [height, width, channels] with 1 or 3");
  }
}

/// A key of a [features.NAME] table: whether it is set, and whether it suits the feature's type.
struct TypedKey {
  std::string_view name;
  bool is_set = false;
  bool applies = false;
};

void check_keys_fit_type(const FeatureOptions& feature, Problems& problems) {
  const std::string type = stated_type(feature);
  if (type.empty()) return;
  const bool numeric = type == "numeric";
  const bool bucketed = numeric && !feature.boundaries.empty();
  const bool dated = type == "datetime";
  const bool text = type == "text";
  const bool embedded = !dated && (!numeric || bucketed);
  for (const TypedKey& key :
       {TypedKey{"transform", !feature.transform.empty(), numeric && !bucketed},
        TypedKey{"boundaries", !feature.boundaries.empty(), numeric},
        TypedKey{"separator", !feature.separator.empty(), !bucketed && !dated && !text},
        TypedKey{"format", !feature.format.empty(), dated},
        TypedKey{"fill", feature.fill.has_value(), !dated && !text},
        TypedKey{"combiner", !feature.combiner.empty(), !numeric && !dated},
        TypedKey{"embedding_dim", feature.embedding_dim.has_value(), embedded},
        TypedKey{"table", !feature.table.empty(), embedded},
        TypedKey{"hash_buckets", feature.hash_buckets.has_value(), type == "ids" || text},
        TypedKey{"min_count", feature.min_count.has_value(), !numeric && !dated},
        TypedKey{"expire_after_steps", feature.expire_after_steps.has_value(), embedded}}) {
    if (!key.is_set || key.applies) continue;
    problems.add_key_error(
        fmt::format("features.{}.{}", feature.name, key.name),
        fmt::format("`{}` does not apply to {}, whose type is {}{}", key.name,
                    backticked(feature.name), type, bucketed ? " with boundaries" : ""),
        "remove the key, or change `type`");
  }
}

void check_cross(const FeatureOptions& feature, Problems& problems) {
  if (feature.cross.empty()) return;
  const std::string prefix = "features." + feature.name + '.';
  if (feature.cross.size() < 2) {
    problems.add_key_error(prefix + "cross", "a cross needs two or more columns",
                           R"(write a list, such as `cross = ["user", "site"]`)");
  }
  for (const auto& [key, is_unfit] : {std::pair("columns", !feature.columns.empty()),
                                      std::pair("type", stated_type(feature) != "ids"),
                                      std::pair("fill", feature.fill.has_value()),
                                      std::pair("separator", !feature.separator.empty()),
                                      std::pair("combiner", feature.combiner == "none"),
                                      std::pair("max_length", feature.max_length.has_value())}) {
    if (!is_unfit) continue;
    problems.add_key_error(
        prefix + key,
        fmt::format("this `{}` does not apply to the cross {}", key, backticked(feature.name)),
        "remove it; the columns that are crossed can have [features] tables of their own");
  }
}

void check_feature(const FeatureOptions& feature, Problems& problems) {
  check_keys_fit_type(feature, problems);
  check_cross(feature, problems);
  const std::string prefix = "features." + feature.name;
  if (std::ranges::adjacent_find(feature.boundaries, std::greater_equal()) !=
      feature.boundaries.end()) {
    problems.add_key_error(prefix + ".boundaries", "the boundaries do not rise",
                           "sort them, and remove repeats");
  }
  if (!feature.format.empty() && feature.format.find('%') == std::string::npos) {
    problems.add_key_error(
        prefix + ".format",
        fmt::format("{} is not a pattern of strptime's", backticked(feature.format)),
        R"(write it as "%d/%m/%Y %H:%M")");
  }
  if (feature.fill && stated_type(feature) == "numeric" && !parse_number(*feature.fill)) {
    problems.add_key_error(prefix + ".fill",
                           fmt::format("{} is not a number", backticked(*feature.fill)),
                           "a numeric feature is filled with a number");
  }
}

}  // namespace

void declare(config::Keys& job, DataOptions& options) {
  config::Keys& keys = job.section("data", "Where the records are, and how to read them.");
  declare_sources(keys, options);
  declare_label(keys, options);
  declare_column_roles(keys, options);
  declare_text(keys, options);
  keys.add("transform", options.transform, "A plug-in's function over each minibatch.");
  keys.add("shuffle", options.shuffle, "Trains in a new random order in each epoch.");
  keys.add("max_bad_records", options.max_bad_records,
           "How many unreadable records to skip and report, in each of the data sets.")
      .at_least(0);
  declare_image(keys.section("image", "How images become the model's input."), options.image);
  job.named_sections("features", options.features, declare_feature,
                     "How some columns become the model's inputs.");
  job.named_sections("task", options.tasks, declare_task,
                     "One of several things that the model predicts, in place of `data.label`.");
}

void check(DataOptions& options, Problems& problems) {
  if (!options.validation.empty() && options.validation_fraction) {
    problems.add_key_error("data.validation_fraction",
                           "both `data.validation` and `data.validation_fraction` are set",
                           "keep one: a file of its own, or a share of the training records");
  }
  check_label_options(options, problems);
  check_split_column(options, problems);
  choose_splits(options, problems);
  check_delimiter(options.text, problems);
  check_quoting(options.text, problems);
  std::erase(options.key, "");
  check_image(options.image, problems);
  for (const FeatureOptions& feature : options.features) check_feature(feature, problems);
}

std::string stated_type(const FeatureOptions& feature) {
  if (!feature.type.empty()) return feature.type;
  if (!feature.cross.empty()) return "ids";
  if (!feature.transform.empty() || !feature.boundaries.empty()) return "numeric";
  if (!feature.format.empty()) return "datetime";
  if (feature.hash_buckets || feature.expire_after_steps) return "ids";
  const bool embedded = feature.min_count || feature.embedding_dim || !feature.table.empty() ||
                        !feature.combiner.empty() || !feature.separator.empty();
  return embedded ? "categorical" : "";
}

}  // namespace edl
