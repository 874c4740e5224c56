// Reads the tensors of an ONNX file. Their elements may lie in external data files, which must be
// in `folder_`, the model's folder. A Refusal is the exception for a model that cannot be imported.
#include "core/onnx_import/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <limits>

#include <fmt/core.h>
#include <onnx/onnx.pb.h>

#include "core/base/file_system.h"
#include "core/base/text.h"

namespace edl::onnx_import {
namespace {

using Proto = onnx::TensorProto;

[[noreturn]] void refuse_tensor(const Proto& proto, const std::string& problem) {
  throw Refusal(fmt::format("cannot be read: the tensor {} {}", backticked(proto.name()), problem));
}

float from_float16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return bits >= 0x8000 ? -magnitude : magnitude;
}

/// Clamps a finite double to float's range, since masks often hold their type's lowest value.
float from_double(double value) {
  constexpr double most = std::numeric_limits<float>::max();
  return static_cast<float>(std::isfinite(value) ? std::clamp(value, -most, most) : value);
}

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16U); }
float from_boolean(uint8_t value) { return value == 0 ? 0 : 1; }
float from_float(float value) { return value; }
template <typename Stored>
int64_t from_integer(Stored value) {
  return static_cast<int64_t>(value);
}

struct ElementSource {
  const Proto& proto;
  int64_t count;
  std::function<std::string(int64_t bytes)> read_external;

  /// Converts each element with `from`. `list` has the elements if the tensor has no raw bytes.
  template <typename Element, typename Stored, typename List>
  Blob convert(Element (*from)(Stored), const List& list) const {
    const auto bytes = static_cast<int64_t>(count * sizeof(Stored));
    const bool is_external = proto.data_location() == Proto::EXTERNAL;
    const std::string external = is_external ? read_external(bytes) : "";
    const std::string& raw = is_external ? external : proto.raw_data();
    if (raw.empty() ? list.size() != count : std::ssize(raw) != bytes) {
      refuse_tensor(proto, "does not hold as many numbers as its shape says");
    }
    const Blob blob = HeapAllocator().allocate(count * sizeof(Element));
    const std::span<Element> elements = blob.as<Element>();
    for (int64_t i = 0; i < count; ++i) {
      Stored stored{};
      if (raw.empty()) {
        stored = static_cast<Stored>(list[static_cast<int>(i)]);
      } else {
        std::memcpy(&stored, &raw[i * sizeof(Stored)], sizeof(Stored));
      }
      elements[i] = from(stored);
    }
    return blob;
  }

  [[nodiscard]] Blob elements() const {
    const auto& int32s = proto.int32_data();  // ONNX also keeps narrower types in this list.
    switch (proto.data_type()) {
      case Proto::FLOAT:
        return convert(from_float, proto.float_data());
      case Proto::DOUBLE:
        return convert(from_double, proto.double_data());
      case Proto::FLOAT16:
        return convert(from_float16, int32s);
      case Proto::BFLOAT16:
        return convert(from_bfloat16, int32s);
      case Proto::BOOL:
        return convert(from_boolean, int32s);
      case Proto::INT8:
        return convert(from_integer<int8_t>, int32s);
      case Proto::UINT8:
        return convert(from_integer<uint8_t>, int32s);
      case Proto::INT16:
        return convert(from_integer<int16_t>, int32s);
      case Proto::UINT16:
        return convert(from_integer<uint16_t>, int32s);
      case Proto::INT32:
        return convert(from_integer<int32_t>, int32s);
      case Proto::UINT32:
        return convert(from_integer<uint32_t>, proto.uint64_data());
      case Proto::UINT64:
        return convert(from_integer<uint64_t>, proto.uint64_data());
      default:
        return convert(from_integer<int64_t>, proto.int64_data());
    }
  }
};

int64_t checked_count(const Proto& proto) {
  if (proto.dims_size() > max_rank) {
    refuse_tensor(proto, fmt::format("has more than {} axes", max_rank));
  }
  int64_t bound = 1;  // Like `count`, but an empty axis counts as 1.
  int64_t count = 1;
  for (const int64_t size : proto.dims()) {
    if (size < 0) refuse_tensor(proto, "has a negative size");
    if (size > max_tensor_elements / bound) {
      refuse_tensor(proto, fmt::format("is too large: it has more than {} numbers",
                                       with_commas(max_tensor_elements)));
    }
    bound *= std::max<int64_t>(size, 1);
    count *= size;
  }
  return count;
}

int64_t byte_count_in(const Proto& proto, const std::string& text) {
  int64_t number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || number < 0) {
    refuse_tensor(proto, "has the offset or length " + backticked(text));
  }
  return number;
}

}  // namespace

std::optional<ElementType> element_type_of(int64_t code) {
  switch (code) {
    case Proto::FLOAT:
    case Proto::DOUBLE:
    case Proto::FLOAT16:
    case Proto::BFLOAT16:
      return ElementType::float32;
    case Proto::BOOL:
      return ElementType::boolean;
    case Proto::INT8:
    case Proto::UINT8:
    case Proto::INT16:
    case Proto::UINT16:
    case Proto::INT32:
    case Proto::UINT32:
    case Proto::INT64:
    case Proto::UINT64:
      return ElementType::int64;
    default:
      return {};
  }
}

// `may_lack_values` is for a model that edl stored without its weights: a float tensor without raw
// data is then returned as a type and shape only.
StoredTensor TensorReader::read(const Proto& proto, bool may_lack_values) {
  const std::optional<ElementType> type = element_type_of(proto.data_type());
  if (!type) refuse_tensor(proto, fmt::format("has the unsupported type {}", proto.data_type()));
  const int64_t count = checked_count(proto);
  StoredTensor tensor{*type, Shape(proto.dims().begin(), proto.dims().end())};
  if (may_lack_values && type == ElementType::float32 && !proto.has_raw_data() && count > 0) {
    return tensor;
  }
  const auto read_external = [&](int64_t bytes) { return external_bytes(proto, bytes); };
  tensor.elements = ElementSource{proto, count, read_external}.elements();
  return tensor;
}

std::string TensorReader::path_within_folder(const std::string& location) const {
  namespace fs = std::filesystem;
  const std::string subject = "keeps its weights in " + backticked(location);
  if (!folder_) throw Refusal(subject + ", which cannot be read here");
  const Refusal outside(subject + ", which lies outside the model's folder",
                        "put the file itself, and not a link, beside the model");
  const fs::path relative(location);
  if (relative.is_absolute() || std::ranges::count(relative, fs::path("..")) > 0 ||
      location.find('\0') != std::string::npos) {
    throw Refusal(outside);
  }
  std::error_code error;
  const fs::path folder = fs::canonical(*folder_, error);
  const fs::path path = fs::canonical(folder / relative, error);
  if (!error && std::ranges::mismatch(folder, path).in1 != folder.end()) throw Refusal(outside);
  if (error || !fs::is_regular_file(path, error)) {
    throw Refusal(subject + ", which is missing or is not a file",
                  "copy that file into the model's folder too");
  }
  return path;
}

std::string TensorReader::external_bytes(const Proto& proto, int64_t bytes) {
  std::string location;
  int64_t offset = 0;
  for (const onnx::StringStringEntryProto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_count_in(proto, entry.value());
    if (entry.key() == "length" && byte_count_in(proto, entry.value()) != bytes) {
      refuse_tensor(proto, "has a length that does not fit its shape");
    }
  }
  const std::string path = path_within_folder(location);
  const std::unique_ptr<InputFile> file = make_disk_file_system()->open(path);
  if (offset > file->size() - bytes)
    refuse_tensor(proto, fmt::format("lies past the end of {}", backticked(location)));
  // Tensors may overlap in the file. Limiting the total read to 4 times the file's size keeps a
  // small file from filling the memory with copies of itself.
  bytes_read_[path] += bytes;
  if (bytes_read_[path] > 4 * file->size()) {
    refuse_tensor(proto,
                  fmt::format("overlaps too many other tensors in {}", backticked(location)));
  }
  std::string raw(bytes, '\0');
  file->read(offset, std::as_writable_bytes(std::span(raw)));
  return raw;
}

}  // namespace edl::onnx_import
