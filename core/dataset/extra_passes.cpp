// Plans the passes that `edl evaluate` makes after the whole data set: one for each slice of
// `--by COLUMN`, and for `--importance` repeated samples that are scored with each column shuffled.
// The passes are kept in the data's Locator, which tells workers what records to read.
#include "core/dataset/extra_passes.h"

#include <algorithm>
#include <set>

#include "core/dataset/slices.h"

namespace edl {
namespace {

constexpr int64_t importance_repeats = 5;

// Permutation importance scores a sample once per column, so many columns get a smaller sample.
constexpr int64_t max_records_per_repeat = 1'000'000;
constexpr int64_t least_importance_sample = 1000;
constexpr int64_t max_importance_sample = 10'000;

void add_importance_passes(const Features& features, Locator& locator) {
  const std::vector<Feature>& inputs = features.spec().inputs;
  std::vector<int64_t> first_inputs;  // The index of each column's first feature.
  std::set<std::string> columns;
  for (int64_t input = 0; input < std::ssize(inputs); ++input) {
    // In a two-tower model, shuffling an item's feature would create items that do not exist.
    if (inputs[input].tower == Tower::item) continue;
    if (columns.insert(inputs[input].column.name).second) first_inputs.push_back(input);
  }
  const int64_t records =
      std::min(locator.evaluated_records,
               std::clamp(max_records_per_repeat / std::max<int64_t>(1, std::ssize(first_inputs)),
                          least_importance_sample, max_importance_sample));
  for (int64_t repeat = 0; repeat < importance_repeats; ++repeat) {
    // Each repeat scores its own range of the randomly permuted records: once as they are, and
    // then once with each column shuffled.
    ExtraPass pass;
    pass.set_kind(ExtraPass::SAMPLE);
    pass.set_records(records);
    pass.set_first_record(repeat * records);
    pass.set_repeat(repeat);
    locator.passes.push_back(pass);
    pass.set_kind(ExtraPass::SHUFFLED);
    for (const int64_t input : first_inputs) {
      pass.set_name(inputs[input].title);  // The column's name, as the file spells it.
      pass.set_input(input);
      locator.passes.push_back(pass);
    }
  }
}

}  // namespace

PreparedData with_extra_passes(PreparedData data, const PassRequest& request,
                               const Features& features, const DataOptions& options,
                               const PrepareContext& context) {
  if (request.by.empty() && !request.importance) return data;
  Locator locator = Locator::from_text(data.locator);
  if (locator.synthetic) {
    throw command_error(
        "`--by` and `--importance` need the columns of files, and these records are synthetic",
        "name the records to evaluate on with `--data FILE`");
  }
  locator.evaluated_records = request.records;  // The records of the main pass.
  if (!request.by.empty()) {
    locator.slice_column = request.by;
    Slices slices = slice_records(locator, features, options, context);
    // The name of a cache entry that lists each slice's record numbers.
    locator.slice_list = std::move(slices.list);
    locator.passes = std::move(slices.passes);
  }
  if (request.importance) add_importance_passes(features, locator);

  // The extra passes' minibatches are numbered on from those of the main pass.
  int64_t minibatches = ceil_div(request.records, request.minibatch_size);
  for (ExtraPass& pass : locator.passes) {
    pass.set_first_minibatch(minibatches);
    minibatches += ceil_div(pass.records(), request.minibatch_size);
    pass.set_end_minibatch(minibatches);
  }
  data.locator = locator.to_text();
  return data;
}

std::vector<ExtraPass> extra_passes_of(const PreparedData& data) {
  return Locator::from_text(data.locator).passes;
}

}  // namespace edl
