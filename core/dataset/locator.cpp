#include "core/dataset/locator.h"

#include "core/base/error.h"
#include "core/dataset/notes.pb.h"

namespace edl {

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
          .paths = {note.paths().begin(), note.paths().end()}};
}

}  // namespace edl
