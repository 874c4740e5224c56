// Reads IDX and NumPy files: one array whose first axis counts the records, with the labels in a
// second file. An array of three or four axes holds images, and one of fewer holds a table.
#include "core/formats/array_file.h"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/formats/array_rows.h"
#include "core/formats/column_names.h"
#include "core/schema/limits.h"

namespace edl {
namespace {

/// Owns the text or number of one table cell, since a Cell holds only views.
struct ElementCell {
  Cell* cell = nullptr;
  float number = 0;
  double double_number = 0;
  std::string text;

  void set(std::string_view bytes, StoredElement type) {
    if (is_read_as_text(type)) {
      text = element_text(bytes, type);
      cell->set_text(text);
    } else if (type.size == sizeof double_number) {
      double_number = element_double(bytes, type);
      cell->set_doubles({&double_number, 1});
    } else {
      number = element_number(bytes, type);
      cell->set_numbers({&number, 1});
    }
  }
};

/// Owns the converted pixels of an image, since a Cell holds only views.
struct ImageCell {
  Cell* cell = nullptr;
  ImageSize size;
  bool channels_first = false;
  std::string bytes;
  std::vector<float> planes;  // The pixels with channels first.
  std::vector<float> numbers;

  void set(std::string_view record, StoredElement type) {
    if (type.kind == StoredElement::Kind::unsigned_integer && type.size == 1) {
      if (channels_first) {
        bytes.resize(record.size());
        interleave_channels<char>(record, size, bytes.data());
      }
      *cell = {.kind = Cell::Kind::pixels, .text = channels_first ? bytes : record, .size = size};
      return;
    }
    numbers.resize(size.value_count());
    for (size_t i = 0; i < numbers.size(); ++i) {
      numbers[i] = element_number(record.substr(i * type.size), type);
    }
    if (channels_first) {
      planes = numbers;
      interleave_channels<float>(planes, size, numbers.data());
    }
    *cell = {.kind = Cell::Kind::float_pixels, .numbers = numbers, .size = size};
  }
};

/// Describes the file in `info_`, a member of Reader.
class ArrayReader final : public Reader {
 public:
  ArrayReader(Input& input, const Source& source, const ReaderOptions& options,
              ArrayHeaderReader read_header)
      : rows_(input, read_header(input)),
        chunk_records_(std::max<size_t>(1, options.chunk_bytes / rows_.record_bytes())) {
    if (rows_.header().shape.size() > 2) {
      describe_images(source);
    } else {
      describe_table(source, options);
    }
    if (source.label_path.empty()) {
      info_.label_hint =
          "no label file was found: it lies beside this one, with `labels` for `images`, `data` or "
          "`features` in its name, or `y` for `x`";
    } else {
      open_labels(source, read_header);
    }
  }

  bool next(Chunk& chunk) override {
    const int64_t count = std::min(chunk_records_, rows_.records() - records_read_);
    chunk.start = {.record = records_read_ + 1, .offset = rows_.offset()};
    rows_.take(count, chunk.bytes);
    if (labels_) labels_->take(count, chunk.labels);
    records_read_ += count;
    if (count > 0) return true;
    rows_.expect_end();
    if (labels_) labels_->expect_end();
    return false;
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    const StoredElement type = rows_.header().type;
    ImageCell image = image_template_;
    std::vector<ElementCell> cells(table_columns_);
    for (size_t i = 0; i < cells.size(); ++i) cells[i].cell = &sink.cell(info_.columns[i]);
    if (cells.empty()) image.cell = &sink.cell("image");
    ElementCell label{.cell = labels_ ? &sink.cell(info_.columns.back()) : nullptr};

    const size_t size = rows_.record_bytes();
    RecordLocation location = chunk.start;
    for (size_t row = 0; row * size < chunk.bytes.size(); ++row) {
      const std::string_view record = std::string_view(chunk.bytes).substr(row * size, size);
      if (cells.empty()) image.set(record, type);
      for (size_t i = 0; i < cells.size(); ++i) cells[i].set(record.substr(i * type.size), type);
      if (labels_) {
        const StoredElement label_type = labels_->header().type;
        label.set(std::string_view(chunk.labels).substr(row * label_type.size), label_type);
      }
      sink.accept(location);
      ++location.record;
      location.offset += static_cast<int64_t>(size);
    }
  }

 private:
  void describe_images(const Source& source) {
    const Shape& axes = rows_.header().shape;
    Shape shape = {axes[1], axes[2], axes.size() > 3 ? axes[3] : 1};
    const auto is_channel_count = [](int64_t size) { return size == 1 || size == 3; };
    image_template_.channels_first = !is_channel_count(shape[2]) && is_channel_count(shape[0]);
    if (image_template_.channels_first) std::ranges::rotate(shape, shape.begin() + 1);
    const StoredElement::Kind kind = rows_.header().type.kind;
    if (!is_channel_count(shape[2]) || kind == StoredElement::Kind::bytes ||
        kind == StoredElement::Kind::utf32) {
      refuse_file(
          {.file = source.path},
          fmt::format("this array of shape {} holds no images", shape_text(rows_.header().shape)),
          "images are numbers with 1 or 3 channels; reshape anything else to "
          "[records, columns]");
    }
    image_template_.size = image_size_of(shape);
    info_.columns = {"image"};
    info_.notes.push_back(shape_text(shape));  // For the user to see.
  }

  void describe_table(const Source& source, const ReaderOptions& options) {
    table_columns_ = rows_.record_bytes() / rows_.header().type.size;
    if (table_columns_ > max_columns) {
      refuse_file({.file = source.path},
                  fmt::format("the array has more than {} columns, which is the limit",
                              with_commas(max_columns)),
                  "give images their height and width as axes of their own");
    }
    info_.columns = names_for_columns(table_columns_, options, {.file = source.path});
  }

  void open_labels(const Source& source, ArrayHeaderReader read_header) {
    Input& input = label_input_.emplace(Input::open(source.label_path));
    const ArrayRows& labels = labels_.emplace(input, read_header(input));
    if (labels.record_bytes() != labels.header().type.size || labels.records() != rows_.records()) {
      refuse_file({.file = source.label_path},
                  fmt::format("the labels have the shape {}, and {} holds {}",
                              shape_text(labels.header().shape), backticked(source.path),
                              counted(rows_.records(), "record")),
                  "each record needs one label: a class or a number, not a one-hot row");
    }
    info_.columns.emplace_back("label");
  }

  ArrayRows rows_;
  int64_t chunk_records_;
  std::optional<Input> label_input_;
  std::optional<ArrayRows> labels_;
  size_t table_columns_ = 0;  // 0 for images.
  ImageCell image_template_;
  int64_t records_read_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_array_file(Input& input, const Source& source,
                                        const ReaderOptions& options,
                                        ArrayHeaderReader read_header) {
  return std::make_unique<ArrayReader>(input, source, options, read_header);
}

}  // namespace edl
