// Cuts strided tensors of one shape into planes of two axes, so that an elementwise kernel is only
// a pair of loops. Tensor 0 is the kernel's result, and the others are its operands.
#include "core/tensor/planes.h"

#include <algorithm>
#include <cstdlib>

#include "core/tensor/parallel.h"

namespace edl {
namespace {

/// The axes of tensors of one shape, from the innermost outwards. Neighbouring axes that are
/// contiguous in every tensor are merged into one.
class MergedAxes {
 public:
  explicit MergedAxes(std::initializer_list<const Tensor*> tensors) : tensors_(tensors) {
    const Tensor& result = *tensors_[0];
    for (int axis = result.rank - 1; axis >= 0; --axis) {
      count_ *= result.shape[axis];
      if (result.shape[axis] != 1) append(axis);
    }
    while (rank_ < 2) axes_[rank_++] = {1, {}};
    if (axes_[0].strides[0] != 1) bring_unit_stride_inward(0);
    if (std::abs(axes_[0].strides[1]) > 1) bring_unit_stride_inward(1);
  }

  [[nodiscard]] int64_t count() const { return count_; }

  /// Calls `kernel` on planes that cover the elements [begin, end), in the merged axes' order.
  void run(int64_t begin, int64_t end, PlaneKernel kernel) const {
    const int64_t columns = axes_[0].size;
    const int64_t rows = axes_[1].size;
    Index index{};
    int64_t rest = begin;
    for (int axis = 0; rest > 0; rest /= axes_[axis++].size) index[axis] = rest % axes_[axis].size;

    for (int64_t left = end - begin; left > 0;) {
      Plane plane = plane_at(index);
      plane.columns = std::min(columns - index[0], left);
      plane.rows = plane.columns == columns ? rows - index[1] : 1;
      if (plane.rows * plane.columns > left) plane.rows = left / columns;
      kernel(plane);
      left -= plane.rows * plane.columns;
      index[0] = 0;
      index[1] += plane.rows;
      for (int axis = 1; axis + 1 < rank_ && index[axis] == axes_[axis].size; ++axis) {
        index[axis] = 0;
        ++index[axis + 1];
      }
    }
  }

 private:
  using Index = std::array<int64_t, max_rank>;  // A position along each merged axis.

  struct Axis {
    int64_t size;
    std::array<int64_t, Plane::most_tensors> strides;
  };

  /// Adds the tensors' `axis` as the new outermost axis, or merges it into the present outermost
  /// one if the two are contiguous in every tensor.
  void append(int axis) {
    Axis& next = axes_[rank_];
    const Axis& last = axes_[std::max(rank_ - 1, 0)];
    next.size = tensors_[0]->shape[axis];
    bool continues = rank_ > 0;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      next.strides[i] = tensors_[i]->strides[axis];
      continues = continues && next.strides[i] == last.strides[i] * last.size;
    }
    if (continues) {
      axes_[rank_ - 1].size *= next.size;
    } else {
      ++rank_;
    }
  }

  /// If tensor number `which` has the stride 1 along an axis further out than axis number `which`,
  /// swaps those two axes.
  void bring_unit_stride_inward(int which) {
    for (int axis = which + 1; axis < rank_; ++axis) {
      if (axes_[axis].strides[which] == 1) {
        std::swap(axes_[axis], axes_[which]);
        return;
      }
    }
  }

  [[nodiscard]] Plane plane_at(const Index& index) const {
    Plane plane;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      int64_t offset = 0;
      for (int axis = 0; axis < rank_; ++axis) offset += index[axis] * axes_[axis].strides[i];
      plane.views[i] = {tensors_[i]->data + (offset * element_bytes(tensors_[i]->type)),
                        axes_[1].strides[i], axes_[0].strides[i]};
    }
    return plane;
  }

  std::span<const Tensor* const> tensors_;
  int64_t count_ = 1;
  int rank_ = 0;  // At least 2 once built.
  std::array<Axis, max_rank> axes_;
};

}  // namespace

// Computing an element takes about as long as moving `cost` floats.
void for_each_plane(std::initializer_list<const Tensor*> tensors, int64_t cost,
                    PlaneKernel kernel) {
  const MergedAxes axes(tensors);
  parallel_for(axes.count(), cost,
               [&](int64_t begin, int64_t end) { axes.run(begin, end, kernel); });
}

}  // namespace edl
