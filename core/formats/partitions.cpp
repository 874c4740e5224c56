// Hive-style partitions: a folder named `COLUMN=VALUE` gives that column to the files below it.
#include "core/formats/partitions.h"

#include <charconv>
#include <filesystem>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/formats/column_names.h"
#include "core/formats/encoding.h"
#include "core/formats/wrapping_reader.h"

namespace edl {
namespace {

/// Decodes the `%XX` escapes in a folder's name. Returns `text` if the result is not UTF-8.
std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const char* digits = text.data() + at + 1;
    const bool is_escape = text[at] == '%' && at + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[at];
    at += is_escape ? 2 : 0;
  }
  return is_utf8(plain) ? plain : std::string(text);
}

std::vector<Partition> partitions_above(const std::filesystem::path& file) {
  std::vector<Partition> partitions;
  for (auto folder = file.lexically_normal().parent_path();; folder = folder.parent_path()) {
    const std::string name = folder.filename();
    const size_t equals = name.find('=');
    if (equals == 0 || equals == std::string::npos) return partitions;
    const std::string value = percent_decoded(name.substr(equals + 1));
    partitions.insert(partitions.begin(),
                      {.column = percent_decoded(name.substr(0, equals)),
                       .value = value == "__HIVE_DEFAULT_PARTITION__" ? "" : value});
  }
}

class PartitionSink final : public ForwardingSink {
 public:
  PartitionSink(RecordSink& target, std::span<const Partition> partitions)
      : ForwardingSink(target), partitions_(partitions) {}

  /// Fills in the partition columns, except where the record has a value of its own.
  void accept(const RecordLocation& location) override {
    for (const Partition& partition : partitions_) {
      Cell& value = cell(partition.column);
      if (value.kind == Cell::Kind::missing) value.set_text(partition.value);
    }
    ForwardingSink::accept(location);
  }

 private:
  std::span<const Partition> partitions_;
};

class PartitionReader final : public WrappingReader {
 public:
  PartitionReader(std::unique_ptr<Reader> table, std::vector<Partition> partitions)
      : WrappingReader(std::move(table)), partitions_(std::move(partitions)) {
    for (const Partition& partition : partitions_) {
      if (has_column(info_.columns, partition.column)) continue;
      // The list is empty for a format without a header, and must stay so.
      if (!info_.columns.empty()) info_.columns.push_back(partition.column);
      info_.notes.push_back(backticked(partition.column) + " from the folders");
    }
  }

  void parse(Chunk& chunk, RecordSink& sink) const override {
    PartitionSink with_partitions(sink, partitions_);
    inner().parse(chunk, with_partitions);
  }

 private:
  std::vector<Partition> partitions_;
};

}  // namespace

void find_partitions(std::span<Source> sources) {
  std::map<std::string, std::set<std::string>> values;
  for (Source& source : sources) {
    if (!source.is_image) source.partitions = partitions_above(source.path);
    for (const Partition& partition : source.partitions) {
      values[partition.column].insert(partition.value);
    }
  }
  for (Source& source : sources) {
    for (Partition& partition : source.partitions) {
      partition.varies = values[partition.column].size() > 1;
    }
  }
}

std::unique_ptr<Reader> open_with_partitions(const Format& format, Input& input,
                                             const Source& source, const ReaderOptions& options) {
  // A partition becomes a column if its value differs between files, if the training data had that
  // column, or if the job names it.
  std::vector<Partition> partitions;
  for (const Partition& partition : source.partitions) {
    if (partition.varies || has_column(options.training_header, partition.column) ||
        has_column(options.columns_with_stated_role, partition.column)) {
      partitions.push_back(partition);
    }
  }
  if (partitions.empty()) return format.open(input, source, options);

  // The file's reader must not expect the partition columns among the training data's columns.
  ReaderOptions in_file = options;
  for (const Partition& partition : partitions) {
    std::erase_if(in_file.training_header, [&](const std::string& name) {
      return normalized_column_name(name) == normalized_column_name(partition.column);
    });
  }
  return std::make_unique<PartitionReader>(format.open(input, source, in_file),
                                           std::move(partitions));
}

}  // namespace edl
