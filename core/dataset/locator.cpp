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
  for (const ExtraPass& pass : passes) {
    notes::ExtraPass& noted = *note.add_passes();
    noted.set_kind(static_cast<int>(pass.kind));
    noted.set_name(pass.name);
    noted.set_records(pass.records);
    noted.set_first_record(pass.first_record);
    noted.set_repeat(pass.repeat);
    noted.set_input(pass.input);
    noted.set_first_minibatch(pass.first_minibatch);
    noted.set_end_minibatch(pass.end_minibatch);
  }
  note.set_evaluated_records(evaluated_records);
  note.set_slice_column(slice_column);
  note.set_slice_list(slice_list);
  return note.SerializeAsString();
}

Locator Locator::from_text(const std::string& text) {
  notes::Locator note;
  if (!note.ParseFromString(text)) throw IoError("the plan's note on its data is damaged");
  std::vector<ExtraPass> passes;
  for (const notes::ExtraPass& noted : note.passes()) {
    passes.push_back({.kind = static_cast<ExtraPass::Kind>(noted.kind()),
                      .name = noted.name(),
                      .records = noted.records(),
                      .first_record = noted.first_record(),
                      .repeat = noted.repeat(),
                      .input = noted.input(),
                      .first_minibatch = noted.first_minibatch(),
                      .end_minibatch = noted.end_minibatch()});
  }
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
          .passes = std::move(passes),
          .evaluated_records = note.evaluated_records(),
          .slice_column = note.slice_column(),
          .slice_list = note.slice_list()};
}

}  // namespace edl
