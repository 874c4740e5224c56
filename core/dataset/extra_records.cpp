// Finds the records of the extra passes that `edl evaluate` scores after the data itself. A pass is
// a slice (the records with one value of a column), a random sample, or such a sample with one
// column shuffled, which measures that column's permutation importance.
#include "core/dataset/extra_records.h"

#include <algorithm>

#include "core/store/record_list.h"

namespace edl {
namespace {

/// Copies one column. A column that a sparse record lacks is written out as missing. An `indices`
/// column is a list of ids with weights, and the last case is a single id or category.
void copy_column(const Column& column, RecordCursor& from, RecordBytes& to) {
  const auto copy_bytes = [&](size_t size) { to.put_bytes(from.take_bytes(size).data(), size); };
  if (column.kind == Column::Kind::number) {
    for (int64_t i = 0; i < column.width; ++i) {
      if (column.stores_doubles) {
        to.put(from.take<double>());
      } else {
        to.put(from.take<float>());
      }
    }
  } else if (column.kind == Column::Kind::image) {
    const auto image = from.take<StoredImage>();
    to.put(image);
    copy_bytes(image.bytes);
  } else if (column.kind == Column::Kind::indices || column.is_list) {
    const auto count = from.take<uint32_t>();
    to.put(count);
    const size_t weight_bytes = column.kind == Column::Kind::indices ? sizeof(float) : 0;
    copy_bytes(count * (sizeof(uint64_t) + weight_bytes));
  } else {
    to.put(from.take<uint64_t>());
  }
}

}  // namespace

// Fills `records` for minibatch `index`, and returns their record numbers in the data files.
// `data.selection` maps an index among the evaluated records to such a number. `data.slice_list`
// holds the numbers grouped by slice, and `locator_` describes the data set and its passes.
std::span<const int64_t> ExtraRecords::find(const OpenRecords& data, int64_t index,
                                            std::vector<RecordCursor>& records) {
  const auto pass = std::ranges::upper_bound(locator_.passes, index, {}, &ExtraPass::end_minibatch);
  EDL_ASSERT(pass != locator_.passes.end());
  const int64_t records_done = (index - pass->first_minibatch()) * minibatch_size_;
  const int64_t first = pass->first_record() + records_done;
  const int64_t end = first + std::min(minibatch_size_, pass->records() - records_done);
  const int64_t evaluated = locator_.evaluated_records;
  const Permutation sample(evaluated, RandomKey(data.selection.seed).with("importance"));
  records.clear();
  selection_indices_.clear();
  positions_.clear();  // Collects the record numbers to return.
  for (int64_t position = first; position < end; ++position) {
    const int64_t number =
        pass->kind() == ExtraPass::SLICE
            ? listed_record(*data.slice_list, position)
            : data.selection(selection_indices_.emplace_back(sample(position % evaluated)));
    records.push_back(data.store->record(positions_.emplace_back(number)));
  }
  if (pass->kind() == ExtraPass::SHUFFLED) shuffle_column(data, *pass, records);
  return positions_;
}

// Each record takes the shuffled column from another record, its donor. Donors come from one
// permutation of all the evaluated records, so that neither the minibatches nor the order of the
// files limit how far a value moves. The importance may be measured several times, and each repeat
// has its own permutation.
void ExtraRecords::shuffle_column(const OpenRecords& data, const ExtraPass& pass,
                                  std::vector<RecordCursor>& records) {
  const Permutation donors(locator_.evaluated_records,
                           RandomKey(data.selection.seed).with("donors").with(pass.repeat()));
  // `inputs_` is the model's input features, several of which may read one column.
  const std::string& shuffled_name = inputs_.at(pass.input()).column.name;
  std::vector<size_t> ends;
  spliced_.cut_to(0);  // Empties the buffer that gets the changed copies of the records.
  for (size_t row = 0; row < records.size(); ++row) {
    RecordCursor own = records[row];
    if (own.take_is_bad()) {  // Reads the RecordForm that every record starts with.
      spliced_.put(RecordForm::bad);
      ends.push_back(spliced_.size());
      continue;
    }
    // A bad record (one that could not be imported) cannot be a donor. Following the permutation
    // past bad records gives a permutation of the good ones.
    RecordCursor donor = own;
    for (int64_t index = donors(selection_indices_[row]);; index = donors(index)) {
      donor = data.store->record(data.selection(index));
      if (!donor.take_is_bad()) break;
    }
    spliced_.put(RecordForm::dense);
    for (const Feature& input : inputs_) {
      const bool is_shuffled = input.column.name == shuffled_name;
      copy_column(input.column, is_shuffled ? donor : own, spliced_);
      (is_shuffled ? own : donor).skip(input.column);
    }
    spliced_.put_bytes(own.rest().data(), own.rest().size());  // The weight and the label.
    ends.push_back(spliced_.size());
  }
  for (size_t row = 0, begin = 0; row < records.size(); begin = ends[row++]) {
    records[row] = RecordCursor(spliced_.view().substr(begin, ends[row] - begin));
  }
}

}  // namespace edl
