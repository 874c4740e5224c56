// A Locator says where a data set's records are, and which are selected: the held-out ones or the
// others. A Store is an entry of the disk cache, and a Locator names up to four:
// - `store`: the imported records.
// - `split_list`: the numbers of the training records, then those of the held-out ones.
// - `slice_list`: record numbers grouped by their value in `slice_column` (`edl evaluate --by`).
// - `group_list`: each record's group, from the column that `data.group` names.
// `edl evaluate` scores the first `evaluated_records` records, then makes `passes` over them for
// `--by` and `--importance`. `synthetic` records are not stored, but generated from a salted seed.
#include "core/dataset/locator.h"

#include "core/base/error.h"
#include "core/dataset/notes.pb.h"
#include "core/store/store.h"

namespace edl {

std::optional<Selection> Locator::open_selection() const {
  if (split_list.empty()) return selection;
  Selection listed = selection;
  listed.split_list = Store::open(cache_folder, split_list);
  return listed.split_list ? std::optional(listed) : std::nullopt;
}

std::optional<OpenRecords> Locator::open() const {
  const std::optional<Selection> selected = open_selection();
  if (!selected) return std::nullopt;
  OpenRecords records{.store = Store::open(cache_folder, store), .selection = *selected};
  if (!slice_list.empty()) records.slice_list = Store::open(cache_folder, slice_list);
  if (!records.store || (!slice_list.empty() && !records.slice_list)) return std::nullopt;
  if (!group_list.empty()) records.group_list = Store::open(cache_folder, group_list);
  if (!group_list.empty() && !records.group_list) return std::nullopt;
  return records;
}

// The text is a binary protobuf message.
std::string Locator::to_text() const {
  notes::Locator message;
  message.set_total(selection.total);
  message.set_held(selection.held_out);
  message.set_takes_held(selection.selects_held_out);
  message.set_seed(selection.seed);
  message.set_synthetic(synthetic);
  message.set_synthetic_stream(synthetic_seed_salt);
  message.set_cache_folder(cache_folder);
  message.set_store(store);
  message.mutable_paths()->Add(paths.begin(), paths.end());
  message.set_split_list(split_list);
  message.set_group_list(group_list);
  message.mutable_passes()->Add(passes.begin(), passes.end());
  message.set_evaluated_records(evaluated_records);
  message.set_slice_column(slice_column);
  message.set_slice_list(slice_list);
  return message.SerializeAsString();
}

Locator Locator::from_text(const std::string& text) {
  notes::Locator message;
  if (!message.ParseFromString(text)) throw IoError("the plan's note on its data is damaged");
  return {.selection = {.total = message.total(),
                        .held_out = message.held(),
                        .selects_held_out = message.takes_held(),
                        .seed = message.seed()},
          .synthetic = message.synthetic(),
          .synthetic_seed_salt = message.synthetic_stream(),
          .cache_folder = message.cache_folder(),
          .store = message.store(),
          .paths = {message.paths().begin(), message.paths().end()},
          .split_list = message.split_list(),
          .group_list = message.group_list(),
          .passes = {message.passes().begin(), message.passes().end()},
          .evaluated_records = message.evaluated_records(),
          .slice_column = message.slice_column(),
          .slice_list = message.slice_list()};
}

}  // namespace edl
