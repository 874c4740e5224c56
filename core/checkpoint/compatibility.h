// Checks that the tensors and embedding tables in a checkpoint or safetensors file fit a model.
#pragma once

#include "core/base/error.h"
#include "core/checkpoint/load.h"
#include "core/checkpoint/stored_model.h"

namespace edl {

/// Finds the tensor that holds an embedding table with a fixed vocabulary, as PyTorch's
/// `nn.Embedding` stores it: `NAME.weight` with no ids, in which row i belongs to id i. Returns
/// null when there is none.
const TensorEntry* find_dense_embedding(const StoredModel& stored, const TableSpec& table);

/// Throws a UserError for a NaN or an infinity. Otherwise the first step would fail, and its error
/// would blame the learning rate.
void require_finite(const StoredModel& stored, const std::string& name,
                    std::span<const float> values);

/// Adds an error to `problems` for each way in which `stored` does not fit the model's tensors and
/// tables (`layout`) or its optimizers. `source` holds the options for loading it, such as which
/// tensors to skip and whether to load the optimizers' state.
void check_compatible(const StoredModel& stored, const StateSource& source,
                      const StateLayout& layout, const Optimization& optimization,
                      Problems& problems);

}  // namespace edl
