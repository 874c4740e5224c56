// Computes statistics for reports about a data set, from its store: the cache of its imported
// records. A selection is the subset of the store's records that the data set uses. A Locator
// says where both are, unless the data is synthetic: generated as it is read, and never stored.
#include "core/dataset/inspection.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/base/mapped.h"
#include "core/dataset/cached_import.h"
#include "core/dataset/prepare.h"
#include "core/features/featurizer.h"

namespace edl {
namespace {

/// Returns `read(store, selection)`, after importing the data again if its store is missing or
/// damaged.
template <typename Read>
auto read_store(const InspectedData& inspected, const Locator& locator, const Read& read) {
  const auto attempt = [&] {
    const std::optional<OpenRecords> records = locator.open();
    if (!records) refuse_damaged_store();
    return read(*records->store, records->selection);
  };
  try {
    return attempt();
  } catch (const DamagedStore&) {
    import_again(locator, inspected.features, inspected.use, inspected.options, inspected.context);
    return attempt();
  }
}

}  // namespace

// Counts each input's missing values, and those unseen in training, in the first `records` records.
// `table_ids` lists the ids in each input's embedding table.
std::vector<ValueCounts> count_values(const InspectedData& inspected, const IdsByInput& table_ids,
                                      int64_t records) {
  const Locator locator = Locator::from_text(inspected.data.locator);
  const Features::Spec& spec = inspected.features.spec();
  if (locator.synthetic || !has_non_image_inputs(spec)) return {};
  const bool has_keys = inspected.use == ReadOptions::Use::predict;
  return read_store(inspected, locator, [&](const Store& store, const Selection& selection) {
    return count_values(spec, table_ids,
                        {.store = store,
                         .selection = selection,
                         .count = records,
                         .key_columns = has_keys ? inspected.options.key.size() : 0},
                        inspected.context.threads);
  });
}

// A copy of the features, with the rates of missing and unseen values measured on these records.
Features with_training_shares(const InspectedData& inspected) {
  const Locator locator = Locator::from_text(inspected.data.locator);
  Features::Spec spec = inspected.features.spec();
  if (locator.synthetic || !has_non_image_inputs(spec)) return inspected.features;
  return read_store(inspected, locator, [&](const Store& store, const Selection& selection) {
    fit_missing_and_unseen_shares(compute_feature_stats(spec, store, selection, inspected.context),
                                  store, selection, inspected.context.threads, spec);
    return Features(spec);
  });
}

std::vector<std::vector<double>> class_totals(const InspectedData& inspected) {
  const Features::Spec& spec = inspected.features.spec();
  auto zeros = mapped(inspected.features.schema().targets, [](const Target& target) {
    return std::vector<double>(target.classes.size());
  });
  if (std::ranges::all_of(zeros, [](const auto& classes) { return classes.empty(); })) return zeros;
  const Featurizer featurizer(inspected.features, /*augment=*/{});
  const Locator locator = Locator::from_text(inspected.data.locator);
  return read_store(inspected, locator, [&](const Store& store, const Selection& selection) {
    auto totals = zeros;
    Minibatch single;
    for (int64_t i = 0; i < selection.size(); ++i) {
      RecordCursor record = store.record(selection(i));
      if (record.take_is_bad()) continue;  // A bad record is one that failed to import.
      for (const Feature& input : spec.inputs) record.skip(input.column);
      single.weights.clear();
      featurizer.load_labels({&record, 1}, single);
      for (size_t target = 0; target < totals.size(); ++target) {
        if (totals[target].empty() || std::isnan(single.labels[target])) continue;
        totals[target][static_cast<size_t>(single.labels[target])] +=
            single.weights.empty() ? 1 : single.weights[0];
      }
    }
    return totals;
  });
}

RecordSample sample_records(const InspectedData& inspected, size_t label) {
  const Locator locator = Locator::from_text(inspected.data.locator);
  return read_store(inspected, locator, [&](const Store& store, const Selection& selection) {
    return sample_records(inspected.features.spec(), label, store, selection);
  });
}

std::vector<bool> find_integer_keys(const InspectedData& inspected) {
  const size_t keys = inspected.options.key.size();
  const Locator locator = Locator::from_text(inspected.data.locator);
  if (locator.synthetic || keys == 0) return {};
  return read_store(inspected, locator, [&](const Store& store, const Selection& /*all*/) {
    std::vector<bool> are_integers(keys, true);
    for (int64_t i = 0; i < store.records(); ++i) {
      RecordCursor record = store.record(i);
      record.take_is_bad();  // Even a bad record has its identifying (`data.key`) columns.
      for (size_t key = 0; key < keys; ++key) {
        const std::string_view text = record.take_text();
        int64_t number = 0;
        std::from_chars(text.begin(), text.end(), number);
        if (!text.empty() && std::to_string(number) != text) are_integers[key] = false;
      }
    }
    return are_integers;
  });
}

// The cells as the files spell them. The store has only their hashes or numbers, so this imports
// the files again.
std::vector<std::string> cell_texts(const InspectedData& inspected,
                                    const std::vector<CellPlace>& places) {
  std::vector<std::string> texts(places.size());
  if (places.empty()) return texts;
  const Features::Spec& fitted = inspected.features.spec();
  Features::Spec spec{.labels = fitted.labels, .header = fitted.header};
  for (const CellPlace& place : places) {
    const std::string& name = fitted.inputs[place.input].column.name;
    spec.inputs.push_back({.column = {.name = name, .kind = Column::Kind::text}});
  }
  const Features as_texts(std::move(spec));
  DataOptions options = inspected.options;
  options.key.clear();
  // These two name a column by which to hold out validation records. No split is wanted here.
  options.validation_time = options.validation_group = "";
  PrepareContext quiet = inspected.context;
  quiet.warn = nullptr;

  PreparedData data;
  try {
    // Here `key` is the job setting that error messages would name as the source of the paths.
    data = prepare_scoring(Locator::from_text(inspected.data.locator).paths, /*key=*/"",
                           inspected.use, options, as_texts, quiet);
  } catch (const UserError&) {
    return texts;  // No record has any of these columns.
  }
  const InspectedData reread{data, inspected.use, options, as_texts, quiet};
  return read_store(reread, Locator::from_text(data.locator),
                    [&](const Store& store, const Selection& /*all*/) {
                      for (size_t i = 0; i < places.size(); ++i) {
                        if (places[i].record >= store.records()) continue;
                        RecordCursor record = store.record(places[i].record);
                        if (record.take_is_bad()) continue;
                        for (size_t column = 0; column <= i; ++column)
                          texts[i] = record.take_text();
                      }
                      return texts;
                    });
}

}  // namespace edl
