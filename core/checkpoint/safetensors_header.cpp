#include "core/checkpoint/safetensors_header.h"

#include <algorithm>
#include <array>
#include <optional>
#include <tuple>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/base/json_text.h"
#include "core/checkpoint/format.h"

namespace edl {
namespace {

// Not `ordered_json`, whose objects take quadratic time to parse.
using HeaderJson = nlohmann::json;

constexpr int64_t max_tensor_bytes = int64_t{1} << 56U;
constexpr size_t max_tensor_axes = 64;

/// `entry[key]`, if it has at most `max_tensor_axes` whole numbers, none above `max_tensor_bytes`.
std::optional<std::vector<int64_t>> sizes_at(const HeaderJson& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || list->size() > max_tensor_axes) return {};
  std::vector<int64_t> sizes;
  for (const HeaderJson& item : *list) {
    if (!item.is_number_unsigned() || std::cmp_greater(item.get<uint64_t>(), max_tensor_bytes)) {
      return {};
    }
    sizes.push_back(item.get<int64_t>());
  }
  return sizes;
}

/// Whether the tensor fits in `max_tensor_bytes`. Axes of size 0 count as 1 here, so that no
/// partial product of an accepted shape overflows.
bool has_workable_size(const TensorEntry& tensor) {
  int64_t room = max_tensor_bytes / dtype_bytes(tensor.dtype);
  for (const int64_t size : tensor.shape) room /= std::max<int64_t>(size, 1);
  return room > 0;
}

int64_t data_bytes_of(const TensorEntry& tensor) {
  return element_count(tensor.shape) * dtype_bytes(tensor.dtype);
}

TensorEntry parse_tensor_entry(const std::string& name, const HeaderJson& entry,
                               const std::string& path) {
  const auto dtype = entry.find("dtype");
  const auto shape = sizes_at(entry, "shape");
  const auto range = sizes_at(entry, "data_offsets");
  if (dtype == entry.end() || !dtype->is_string() || !shape || !range || range->size() != 2) {
    throw_not_safetensors(path, backticked(name) + " lacks a valid dtype, shape or data_offsets");
  }
  TensorEntry tensor{
      .name = name, .dtype = dtype->get<std::string>(), .shape = *shape, .offset = range->front()};
  if (dtype_bytes(tensor.dtype) == 0) {
    throw_not_safetensors(path,
                          backticked(name) + " has the unknown dtype " + backticked(tensor.dtype));
  }
  if (!has_workable_size(tensor) || data_bytes_of(tensor) != range->back() - range->front()) {
    throw_not_safetensors(path, fmt::format("the shape {} of {} does not fit its data_offsets",
                                            shape_text(tensor.shape), backticked(name)));
  }
  return tensor;
}

/// Checks that the tensors, sorted by offset, cover the file's data with no gap or overlap.
void check_coverage(const std::vector<TensorEntry>& tensors, int64_t data_bytes,
                    const std::string& path) {
  int64_t end = 0;
  for (const TensorEntry& tensor : tensors) {
    if (tensor.offset != end) {
      throw_not_safetensors(path,
                            backticked(tensor.name) + " overlaps another tensor or leaves a gap");
    }
    end += data_bytes_of(tensor);
  }
  if (end != data_bytes) {
    throw_not_safetensors(path, fmt::format("its header describes {} of data, but it holds {}",
                                            counted(end, "byte"), with_commas(data_bytes)));
  }
}

std::string json_string_literal(const std::string& text) {
  return HeaderJson(text).dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false,
                               HeaderJson::error_handler_t::replace);
}

}  // namespace

int64_t dtype_bytes(std::string_view dtype) {
  constexpr auto sizes = std::to_array<std::pair<std::string_view, int64_t>>({{"F32", 4},
                                                                              {"U64", 8},
                                                                              {"I64", 8},
                                                                              {"F64", 8},
                                                                              {"C64", 8},
                                                                              {"I32", 4},
                                                                              {"U32", 4},
                                                                              {"F16", 2},
                                                                              {"BF16", 2},
                                                                              {"I16", 2},
                                                                              {"U16", 2},
                                                                              {"I8", 1},
                                                                              {"U8", 1},
                                                                              {"BOOL", 1},
                                                                              {"F8_E4M3", 1},
                                                                              {"F8_E5M2", 1},
                                                                              {"F8_E8M0", 1}});
  for (const auto& [name, bytes] : sizes) {
    if (name == dtype) return bytes;
  }
  return 0;
}

std::vector<TensorEntry> parse_safetensors_header(std::string_view text, int64_t data_bytes,
                                                  const std::string& path) {
  if (nests_too_deeply(text)) throw_not_safetensors(path, "its header nests too deeply");
  const HeaderJson header = HeaderJson::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) throw_not_safetensors(path, "its header is not a JSON object");

  std::vector<TensorEntry> tensors;
  for (const auto& [name, entry] : header.get_ref<const HeaderJson::object_t&>()) {
    if (name != "__metadata__") tensors.push_back(parse_tensor_entry(name, entry, path));
  }
  std::ranges::sort(tensors, {}, [](const TensorEntry& tensor) {
    return std::tuple(tensor.offset, data_bytes_of(tensor), std::string_view(tensor.name));
  });
  check_coverage(tensors, data_bytes, path);
  return tensors;
}

FileMetadata parse_safetensors_metadata(std::string_view text) {
  const HeaderJson header = HeaderJson::parse(text, nullptr, /*allow_exceptions=*/false);
  FileMetadata metadata;
  if (!header.contains("__metadata__")) return metadata;
  for (const auto& entry : header["__metadata__"].items()) {
    if (entry.value().is_string()) metadata[entry.key()] = entry.value().get<std::string>();
  }
  return metadata;
}

std::string safetensors_header(const std::vector<TensorEntry>& tensors,
                               const FileMetadata& metadata) {
  // PyTorch's loaders look for the metadata entry "format": "pt".
  std::string text = R"({"__metadata__":{"format":"pt")";
  for (const auto& [key, value] : metadata) {
    text += fmt::format(",{}:{}", json_string_literal(key), json_string_literal(value));
  }
  text += '}';
  int64_t offset = 0;
  for (const TensorEntry& tensor : tensors) {
    const int64_t end = offset + data_bytes_of(tensor);
    text += fmt::format(R"(,{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                        json_string_literal(tensor.name), tensor.dtype, shape_text(tensor.shape),
                        offset, end);
    offset = end;
  }
  text += '}';
  text.resize(round_up(std::ssize(text), 8), ' ');  // Aligns the data that follows.
  return text;
}

void throw_not_safetensors(const std::string& path, const std::string& cause) {
  throw UserError(
      Diagnostic{.code = "invalid_checkpoint",
                 .message = backticked_path(path) + " is not a valid safetensors file: " + cause,
                 .hint = "copy it again if it was cut short; convert PyTorch's own files with "
                         "`safetensors.torch.save_file`"});
}

}  // namespace edl
