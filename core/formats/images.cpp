// Reads an image file as one record, whose label is the name of the class folder that holds it.
#include <utility>

#include <fmt/core.h>

#include "core/formats/format.h"
#include "core/formats/image_codec.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

class ImageFileReader final : public Reader {
 public:
  ImageFileReader(Input& input, const Source& source) : input_(input), class_(source.class_name) {
    info_.columns = {"image", "label", "file"};
    info_.unused_by_default = {"file"};
  }

  bool next(Chunk& chunk) override {
    if (std::exchange(done_, true)) return false;
    // The record is the whole file, so its location in the file is `{}`, here and in `parse`.
    chunk.start = {};
    chunk.bytes.clear();
    input_.take(max_record_bytes + 1, chunk.bytes);
    return true;
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    sink.cell("file").set_text(input_.path());
    if (std::ssize(chunk.bytes) > max_record_bytes) {
      sink.reject({}, {.cause = fmt::format("the image's file is larger than the limit of {} MiB",
                                            max_record_bytes >> 20)});
    } else if (!is_encoded_image(chunk.bytes)) {
      sink.reject({}, {.cause = chunk.bytes.empty()
                                    ? "the image's file is empty"
                                    : fmt::format("the file is no {} image", image_format_names),
                       .hint = "convert it, or remove it"});
    } else {
      sink.cell("image").set_text(chunk.bytes);
      sink.cell("label").set_text(class_);
      sink.accept({});
    }
  }

 private:
  Input& input_;
  std::string class_;
  bool done_ = false;
};

}  // namespace

const Format images_format = {
    .name = "images",
    .recognises = [](std::string_view start, std::string_view) { return is_encoded_image(start); },
    .open = [](Input& input, const Source& source, const ReaderOptions&)
        -> std::unique_ptr<Reader> { return std::make_unique<ImageFileReader>(input, source); }};

}  // namespace edl
