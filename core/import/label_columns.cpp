// Tells the readers of data files which columns are labels. `fitted` is the inputs and labels as
// fitted to the training data. It may come from another job's checkpoint, so a label column that is
// set in this job's `options` takes precedence.
#include "core/import/label_columns.h"

#include <algorithm>

#include "core/base/mapped.h"
#include "core/formats/column_names.h"

namespace edl {

void set_label_columns(const std::vector<std::string>& columns, ReaderOptions& reading) {
  if (columns.empty()) return;
  reading.label = columns.front();
  // A multi-task job has a further label for each task after the first.
  reading.task_labels.assign(columns.begin() + 1, columns.end());
}

std::vector<std::string> label_columns(const Features::Spec& fitted, const DataOptions& options) {
  const std::vector<std::string>& header =
      options.columns.empty() ? fitted.header : options.columns;
  return mapped(fitted.labels, [&](const LabelFeature& label) {
    const auto task = std::ranges::find(options.tasks, label.name, &TaskOptions::name);
    const std::string& stated = task == options.tasks.end() ? options.label : task->label;
    return stated.empty() ? label.column.name : resolve_column(stated, header);
  });
}

}  // namespace edl
