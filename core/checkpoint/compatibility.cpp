// Checks that the tensors, embedding tables and optimizer state in a checkpoint or a safetensors
// file fit the job's model. A `StateSource` says which file to load, and which names to skip.
#include "core/checkpoint/compatibility.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "core/base/finite.h"
#include "core/base/mapped.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

/// A model of the wrong kind differs in every tensor, and a few examples are enough to show that.
constexpr size_t max_mismatches_shown = 5;

std::string describe_optimizer(const StoredOptimizer& optimizer) {
  return backticked(optimizer.name) + (optimizer.state_variables.empty()
                                           ? " with no state"
                                           : " with " + listed(optimizer.state_variables));
}

class FitCheck {
 public:
  FitCheck(const StoredModel& stored, const StateSource& source, const StateLayout& layout,
           Problems& problems)
      : stored_(stored), source_(source), layout_(layout), problems_(problems) {}

  void check_tensors_and_tables() {
    for (const TensorSpec& tensor : layout_.tensors) check_tensor(tensor);
    for (const TableSpec& table : layout_.tables) check_table(table);
    if (mismatches_ > max_mismatches_shown) {
      report(fmt::format("{} more in {} do not fit the model", mismatches_ - max_mismatches_shown,
                         file()),
             "check `model.def` and `model.params`");
    }
    const std::vector<std::string> surplus = surplus_names();
    if (!missing_.empty()) {
      report(fmt::format("{} lacks {}, which the model has", file(), listed(missing_)),
             missing_hint(surplus));
    }
    if (!surplus.empty()) {
      report(fmt::format("{} holds {}, which the model does not have", file(), listed(surplus)),
             "check `model.def` and `model.params`, or name them in `model.init_skip`");
    }
  }

  void check_globs() {
    std::vector<std::string> choices = mapped(layout_.tensors, &TensorSpec::name);
    for (const TableSpec& table : layout_.tables) choices.push_back(table.name);

    for (const std::string& glob : source_.skip) {
      const StateSource one_glob{.skip = {glob}};
      const auto skips_tensor = [&](const auto& tensor) {
        return one_glob.skips_tensor(tensor.name);
      };
      const auto skips_table = [&](const auto& table) { return one_glob.skips_table(table.name); };
      using std::ranges::any_of;
      if (any_of(layout_.tensors, skips_tensor) || any_of(stored_.tensors(), skips_tensor) ||
          any_of(layout_.tables, skips_table) || any_of(stored_.tables(), skips_table)) {
        continue;
      }
      report(backticked(glob) + " in `model.init_skip` matches no tensor and no table",
             suggestion(glob, choices), "model.init_skip");
    }
  }

  void check_optimizers(const Optimization& optimization) {
    const std::optional<Manifest>& manifest = stored_.manifest();
    if (!manifest) {
      report(file() + " holds weights only, and no state of an optimizer",
             "start from a checkpoint's folder, or leave `model.init_optimizer` out",
             "model.init_optimizer");
      return;
    }
    check_optimizer("the optimizer", manifest->dense_optimizer, optimization.dense);
    if (!std::ranges::all_of(layout_.tables,
                             [&](const auto& table) { return source_.skips_table(table.name); })) {
      check_optimizer("the tables' optimizer", manifest->table_optimizer, optimization.tables);
    }
  }

 private:
  void check_tensor(const TensorSpec& tensor) {
    wanted_tensors_.insert(tensor.name);
    if (source_.skips_tensor(tensor.name)) return;
    if (const TensorEntry* found = stored_.find_tensor(tensor.name)) {
      check_entry(*found, tensor.shape);
    } else {
      missing_.push_back(tensor.name);
    }
  }

  void check_table(const TableSpec& table) {
    wanted_tables_.insert(table.name);
    const TensorEntry* dense = find_dense_embedding(stored_, table);
    if (dense != nullptr) wanted_tensors_.insert(dense->name);
    if (source_.skips_table(table.name)) return;

    const StoredTable* found = stored_.find_table(table.name);
    if (dense != nullptr) {
      check_entry(*dense, {table.id_limit.value_or(0), table.dim});
    } else if (found == nullptr) {
      missing_.push_back(table.name);
    } else if (found->dim != table.dim) {
      report_mismatch(
          table.name,
          fmt::format("table {} has rows of {} in {}, but of {} in the model",
                      backticked(table.name), counted(found->dim, "number"), file(), table.dim));
    }
  }

  void check_entry(const TensorEntry& found, const Shape& shape) {
    // A layer's tensors change shape together, so the hint's glob covers the whole layer.
    const std::string layer = found.name.substr(0, found.name.rfind('.') + 1);
    if (found.shape != shape) {
      report_mismatch(
          layer.empty() ? found.name : layer + "*",
          fmt::format("{} has the shape {} in {}, but {} in the model", backticked(found.name),
                      shape_text(found.shape), file(), shape_text(shape)));
    } else if (!converts_to_float(found.dtype)) {
      report_mismatch(found.name,
                      fmt::format("{} has the dtype {} in {}, not F32, F16, BF16 or F64",
                                  backticked(found.name), found.dtype, file()));
    }
  }

  void check_optimizer(std::string_view subject, const StoredOptimizer& stored,
                       const OptimizerChoice& choice) {
    const StoredOptimizer wanted = stored_optimizer(choice);
    if (stored.name == wanted.name && stored.state_variables == wanted.state_variables) return;
    report(fmt::format("{} is {} in {}, but {} in the job", subject, describe_optimizer(stored),
                       file(), describe_optimizer(wanted)),
           "use the same optimizer, or leave `model.init_optimizer` out", "model.init_optimizer");
  }

  [[nodiscard]] std::vector<std::string> surplus_names() const {
    std::vector<std::string> names;
    for (const TensorEntry& tensor : stored_.tensors()) {
      if (!wanted_tensors_.contains(tensor.name) && !source_.skips_tensor(tensor.name) &&
          std::ranges::count(source_.tolerated_extra_tensors, tensor.name) == 0) {
        names.push_back(tensor.name);
      }
    }
    for (const StoredTable& table : stored_.tables()) {
      if (!wanted_tables_.contains(table.name) && !source_.skips_table(table.name)) {
        names.push_back(table.name);
      }
    }
    return names;
  }

  [[nodiscard]] std::string missing_hint(const std::vector<std::string>& surplus) const {
    const std::string& first = missing_.front();
    for (const std::string& name : surplus) {
      if (name.ends_with("." + first)) {
        return fmt::format("its names start with {}: save it again without that",
                           backticked(name.substr(0, name.size() - first.size())));
      }
    }
    if (wanted_tables_.contains(first) && stored_.path().ends_with(model_file)) {
      return "a checkpoint keeps its tables in other files: name its folder instead";
    }
    return "name them in `model.init_skip` to start them from the seed";
  }

  void report_mismatch(const std::string& glob, const std::string& message) {
    if (++mismatches_ > max_mismatches_shown) return;
    report(message, fmt::format("change the model to fit, or start it from the seed with "
                                "`model.init_skip = [\"{}\"]`",
                                printable(glob)));
  }

  void report(const std::string& message, const std::string& hint,
              const std::string& key = "model.init_from") {
    problems_.errors.push_back(
        {.code = "invalid_checkpoint", .message = message, .hint = hint, .key = key});
  }

  [[nodiscard]] std::string file() const { return backticked_path(stored_.path()); }

  const StoredModel& stored_;
  const StateSource& source_;
  const StateLayout& layout_;
  Problems& problems_;
  std::set<std::string> wanted_tensors_;
  std::set<std::string> wanted_tables_;
  std::vector<std::string> missing_;
  size_t mismatches_ = 0;
};

}  // namespace

// An embedding table that is stored as one [ids, dim] tensor, as PyTorch saves it, or null. Row i
// belongs to id i, so the table needs a fixed vocabulary, whose size is `id_limit`. A checkpoint,
// which is recognised by its manifest, never stores a table this way.
const TensorEntry* find_dense_embedding(const StoredModel& stored, const TableSpec& table) {
  if (!table.id_limit || stored.manifest()) return nullptr;
  const TensorEntry* weight = stored.find_tensor(member_name(table.name, weight_column));
  if (weight != nullptr || stored.find_table(table.name) != nullptr) return weight;
  return stored.find_tensor(table.name);  // A PyTorch parameter without the `.weight` suffix.
}

void require_finite(const StoredModel& stored, const std::string& name,
                    std::span<const float> values) {
  if (all_finite(values)) return;
  throw UserError(Diagnostic{.code = "invalid_checkpoint",
                             .message = backticked(name) + " in " + backticked_path(stored.path()) +
                                        " holds a NaN or an infinity",
                             .hint = "use other weights, or name it in `model.init_skip`"});
}

void check_compatible(const StoredModel& stored, const StateSource& source,
                      const StateLayout& layout, const Optimization& optimization,
                      Problems& problems) {
  // With a `column_change`, the checkpoint was trained on other data columns than the job's, and
  // must fit the model built for the old ones.
  FitCheck check(stored, source,
                 source.column_change ? source.column_change->stored_layout : layout, problems);
  check.check_globs();
  check.check_tensors_and_tables();
  if (source.with_optimizer) check.check_optimizers(optimization);
}

}  // namespace edl
