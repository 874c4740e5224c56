// Reads and writes safetensors files: the header's length in 8 bytes, a JSON header, and then the
// tensors' data.
#include "core/checkpoint/safetensors.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/checkpoint/format.h"

namespace edl {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

constexpr int64_t header_length_bytes = sizeof(uint64_t);

float from_f16(uint16_t bits) { return std::bit_cast<_Float16>(bits); }

float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }

float from_f64(double value) { return static_cast<float>(value); }

}  // namespace

bool converts_to_float(std::string_view dtype) {
  return dtype == "F32" || dtype == "F16" || dtype == "BF16" || dtype == "F64";
}

// `contents`, unless null, is read in place of the file at `path`.
SafetensorsReader::SafetensorsReader(FileSystem& files, std::string path,
                                     std::shared_ptr<InputFile> contents)
    : files_(&files), path_(std::move(path)), contents_(std::move(contents)) {
  const std::shared_ptr<InputFile> file = open();
  if (file->size() < header_length_bytes) throw_not_safetensors(path_, "it has no header");
  uint64_t length = 0;
  file->read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (std::cmp_greater(length, max_safetensors_header_bytes)) {
    throw_not_safetensors(path_, "it does not start with the length of a header of at most 100 MB");
  }
  data_start_ = header_length_bytes + static_cast<int64_t>(length);
  if (data_start_ > file->size()) throw_not_safetensors(path_, "it ends inside its header");

  std::string header(length, '\0');
  file->read(header_length_bytes, std::as_writable_bytes(std::span(header)));
  tensors_ = parse_safetensors_header(header, file->size() - data_start_, path_);
  for (size_t i = 0; i < tensors_.size(); ++i) index_by_name_[tensors_[i].name] = i;
}

std::shared_ptr<InputFile> SafetensorsReader::open() const {
  if (contents_) return contents_;
  return files_->open(path_);
}

FileMetadata SafetensorsReader::metadata() const {
  std::string header(data_start_ - header_length_bytes, '\0');
  open()->read(header_length_bytes, std::as_writable_bytes(std::span(header)));
  return parse_safetensors_metadata(header);
}

const TensorEntry* SafetensorsReader::find(const std::string& name) const {
  const auto entry = index_by_name_.find(name);
  return entry == index_by_name_.end() ? nullptr : &tensors_[entry->second];
}

const TensorEntry& SafetensorsReader::require(const std::string& name, const Shape& shape) const {
  const TensorEntry* tensor = find(name);
  if (tensor == nullptr || tensor->shape != shape) {
    throw_damaged(path_,
                  "it lacks a tensor " + backticked(name) + " of shape " + shape_text(shape));
  }
  return *tensor;
}

void SafetensorsReader::read_bytes(const TensorEntry& tensor, int64_t first,
                                   std::span<std::byte> bytes) const {
  const int64_t element_bytes = dtype_bytes(tensor.dtype);
  EDL_ASSERT(std::ssize(bytes) <= (element_count(tensor.shape) - first) * element_bytes);
  open()->read(data_start_ + tensor.offset + (first * element_bytes), bytes);
}

template <typename Stored>
std::vector<float> SafetensorsReader::read_converted(const TensorEntry& tensor, int64_t first,
                                                     int64_t count,
                                                     float (*convert)(Stored)) const {
  std::vector<Stored> stored(count);
  read_bytes(tensor, first, std::as_writable_bytes(std::span(stored)));
  std::vector<float> values(count);
  std::ranges::transform(stored, values.begin(), convert);
  return values;
}

std::vector<float> SafetensorsReader::read_floats(const TensorEntry& tensor, int64_t first,
                                                  int64_t count) const {
  if (tensor.dtype == "F16") return read_converted(tensor, first, count, from_f16);
  if (tensor.dtype == "BF16") return read_converted(tensor, first, count, from_bf16);
  if (tensor.dtype == "F64") return read_converted(tensor, first, count, from_f64);
  if (tensor.dtype != "F32") {
    throw UserError(Diagnostic{.code = "invalid_checkpoint",
                               .message = backticked(tensor.name) + " in " +
                                          backticked_path(path_) + " has the dtype " + tensor.dtype,
                               .hint = "weights must be F32, F16, BF16 or F64"});
  }
  std::vector<float> values(count);
  read_bytes(tensor, first, std::as_writable_bytes(std::span(values)));
  return values;
}

SafetensorsWriter::SafetensorsWriter(FileSystem& files, const std::string& path,
                                     const std::vector<TensorEntry>& tensors,
                                     const FileMetadata& metadata)
    : name_(path.substr(path.rfind('/') + 1)), file_(files.create(path)) {
  const std::string header = safetensors_header(tensors, metadata);
  const uint64_t length = header.size();
  write_bytes(std::as_bytes(std::span(&length, 1)));
  write_bytes(std::as_bytes(std::span(header)));
  declared_bytes_ = written_bytes_;
  for (const TensorEntry& tensor : tensors) {
    declared_bytes_ += element_count(tensor.shape) * dtype_bytes(tensor.dtype);
  }
}

void SafetensorsWriter::write_bytes(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  file_->write(bytes);
  checksum_.add(bytes);
  written_bytes_ += std::ssize(bytes);
}

StoredFile SafetensorsWriter::finish() {
  EDL_ASSERT(written_bytes_ == declared_bytes_);
  file_->sync();
  return {.name = name_, .bytes = written_bytes_, .checksum = checksum_.hex()};
}

}  // namespace edl
