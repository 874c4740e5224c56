// The weights of a model imported from ONNX: how they get from its file to the parameter servers,
// and after training back to the PyTorch module that the file was exported from.
#pragma once

#include <string>

#include "core/base/file_system.h"
#include "core/checkpoint/export.h"
#include "core/checkpoint/load.h"
#include "core/job/plan.h"

namespace edl {

/// Where a run keeps a copy of its ONNX file's weights, since other hosts may not see that file and
/// it may change. Empty unless the plan trains an imported model.
std::string start_weights_path(const Plan& plan);

/// Where a new run's first weights come from, whether its model is imported or not.
StateSource initial_weights_source(FileSystem& files, const Plan& plan);

/// Checks a new run of an imported model. Reports signs that the export to ONNX changed what would
/// be trained, such as a BatchNorm folded away. Also reports mistakes in `model.init_skip`, which
/// names the tensors that are not to be loaded.
Problems check_onnx_start_weights(const Plan& plan);

/// Writes the ONNX file's weights to `start_weights_path`. Those in `model.init_skip` are
/// initialised afresh, unless the job starts from other weights (`model.init_from`).
void write_start_weights(FileSystem& files, const Plan& plan);

/// Whether the ONNX file is still there, and differs from `recorded`: the text in which a
/// checkpoint stored the file's graph and a digest of its weights.
bool onnx_file_changed(const ModelOptions& model, const std::string& recorded);

/// Throws a UserError if the job sets `model.inputs`, which maps columns to the ONNX model's
/// inputs, to anything other than what the checkpoint was trained with.
void expect_same_inputs(const ModelOptions& model, const Checkpoint& checkpoint);

/// Metadata for a file of exported weights, with JSON values: `classes` has the class names, and
/// `columns` the vocabulary or scaling of each input column that has one.
FileMetadata encoding_metadata(const Features& features);

/// The names, shapes and buffers that turn a safetensors export of an imported model into the
/// `state_dict` of its PyTorch module. `steps` becomes each trained BatchNorm's batch count.
StateDict state_dict_of(const Plan& plan, int64_t steps);

}  // namespace edl
