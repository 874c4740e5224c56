#include <future>
#include <utility>

#include "core/dataset/stored_dataset.h"

namespace edl {
namespace {

class ReadAheadDataset final : public Dataset {
 public:
  ReadAheadDataset(std::unique_ptr<Dataset> dataset, int64_t minibatches)
      : dataset_(std::move(dataset)), minibatches_(minibatches) {}

  void load(int64_t pass, int64_t index, Minibatch& minibatch) override {
    if (loading_.valid() && expected_ == std::pair(pass, index)) {
      loading_.get();
      std::swap(minibatch, ahead_);
    } else {
      if (loading_.valid()) loading_.wait();
      dataset_->load(pass, index, minibatch);
    }
  }

  void expect(int64_t pass, int64_t index) override {
    if (index < 0 || index >= minibatches_) return;
    if (loading_.valid() && expected_ == std::pair(pass, index)) return;
    if (loading_.valid()) loading_.wait();
    expected_ = {pass, index};
    loading_ = std::async(std::launch::async,
                          [this, pass, index] { dataset_->load(pass, index, ahead_); });
  }

 private:
  std::unique_ptr<Dataset> dataset_;  // Used by one thread at a time.
  int64_t minibatches_;
  std::pair<int64_t, int64_t> expected_;
  Minibatch ahead_;
  std::future<void> loading_;  // Declared last, so that the thread is joined first.
};

}  // namespace

std::unique_ptr<Dataset> read_ahead(std::unique_ptr<Dataset> dataset, int64_t minibatches) {
  return std::make_unique<ReadAheadDataset>(std::move(dataset), minibatches);
}

}  // namespace edl
