#include "core/dataset/locator.h"

#include "core/base/error.h"
#include "core/dataset/notes.pb.h"
#include "core/store/store.h"

namespace edl {

std::optional<Selection> Locator::open_selection() const {
  if (split_list.empty()) return selection;
  Selection listed = selection;
  listed.list = Store::open(cache_folder, split_list);
  return listed.list ? std::optional(listed) : std::nullopt;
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

std::string Locator::to_text() const {
  notes::Locator note;
  note.set_total(selection.total);
  note.set_held(selection.held);
  note.set_takes_held(selection.takes_held);
  note.set_seed(selection.seed);
  note.set_synthetic(synthetic);
  note.set_synthetic_stream(synthetic_stream);
  note.set_cache_folder(cache_folder);
  note.set_store(store);
  note.mutable_paths()->Add(paths.begin(), paths.end());
  note.set_split_list(split_list);
  note.set_group_list(group_list);
  note.mutable_passes()->Add(passes.begin(), passes.end());
  note.set_evaluated_records(evaluated_records);
  note.set_slice_column(slice_column);
  note.set_slice_list(slice_list);
  return note.SerializeAsString();
}

Locator Locator::from_text(const std::string& text) {
  notes::Locator note;
  if (!note.ParseFromString(text)) throw IoError("the plan's note on its data is damaged");
  return {.selection = {.total = note.total(),
                        .held = note.held(),
                        .takes_held = note.takes_held(),
                        .seed = note.seed()},
          .synthetic = note.synthetic(),
          .synthetic_stream = note.synthetic_stream(),
          .cache_folder = note.cache_folder(),
          .store = note.store(),
          .paths = {note.paths().begin(), note.paths().end()},
          .split_list = note.split_list(),
          .group_list = note.group_list(),
          .passes = {note.passes().begin(), note.passes().end()},
          .evaluated_records = note.evaluated_records(),
          .slice_column = note.slice_column(),
          .slice_list = note.slice_list()};
}

}  // namespace edl
