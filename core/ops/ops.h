// core/ops: the primitives that every model is made of. Each has a shape rule, a kernel, an ONNX
// form, and a gradient rule written in primitives. They may use core/tensor and core/schema.
//
// A Program is a computation graph, and a Var is one of its values. Each function here adds
// primitives to the program of its operands, and throws an OperandError for operands that do not
// fit. Axes and broadcasting follow NumPy. A transpose, slice or broadcast moves no data. Where it
// can, a transpose is deferred past later primitives, so that its inverse may cancel it. A Size is
// fixed or grows with the number of records in the minibatch, and Dims is a shape made of Sizes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/ops/program.h"
#include "core/tensor/functions.h"
#include "core/tensor/strided.h"
#include "core/tensor/window.h"

namespace edl::ops {

using Axes = std::vector<int64_t>;

// Constants and sizes

/// Floats, or booleans given as 0 and 1.
Var floats(Program& program, const Shape& shape, ConstFloats values,
           ElementType type = ElementType::float32);
Var integers(Program& program, const Shape& shape, std::span<const int64_t> values);
Var scalar(Program& program, double value, ElementType type = ElementType::float32);
Var scalar_like(Var x, double value);
/// `value` in the shape and type of `x`.
Var filled_like(Var x, double value);
/// The integers in [0, count).
Var iota(Program& program, Size count);
/// An integer scalar.
Var size_value(Program& program, Size size);

// Training. `stream` tells a model's random primitives apart: use a hash of the layer's name.

/// Floats in [0, 1) that depend only on the minibatch's random key and `stream`.
Var random_uniform(Program& program, const Dims& dims, uint64_t stream);
/// Inverted dropout in training, and `x` otherwise.
Var dropout(Var x, double rate, uint64_t stream);
/// Gives `training` in training, else `otherwise`. Both must have the same type and shape, and only
/// the chosen one is computed.
Var when_training(Var training, Var otherwise);
Var stop_gradient(Var x);

// Shapes, for any type

Var reshape(Var x, const Dims& dims);
/// Axis i of the result is axis `order[i]` of `x`.
Var transpose(Var x, const Axes& order);
Var move_axis(Var x, int64_t from, int64_t to);
/// Inserts an axis of size 1, at index `axis` of the result.
Var unsqueeze(Var x, int64_t axis);
Var broadcast(Var x, const Dims& dims);

/// `count` indices along an axis: start, start + step, ... The step may be negative.
struct Slice {
  int64_t axis = 0;
  Size start;
  Size count;
  int64_t step = 1;
};
Var slice(Var x, Slice part);
Var concatenate(const Vars& parts, int64_t axis);

/// Like NumPy's `take`: the axes of `indices` replace `axis`. If `wraps`, a negative index counts
/// from the end. Any other index outside the axis is a UserError.
Var gather(Var x, Var indices, int64_t axis, bool wraps = true);
/// The reverse of `gather` for floats: the axes of `rows` that match `indices` become one axis of
/// size `length`, and rows with the same index are added.
Var scatter_add(Var rows, Var indices, int64_t axis, Size length);

// Elementwise. Operands share a type. On booleans, minimum is "and" and maximum is "or".

Var cast(Var x, ElementType type);
Var apply(Function function, Var x);
/// dy f′(x). `at` is f(x) for relu, sigmoid, tanh, exp and sqrt, and x for the other functions.
Var function_gradient(Function function, Var at, Var dy);
/// In a tie, a maximum or minimum splits its gradient between `a` and `b`.
Var apply(Binary operation, Var a, Var b);
/// Bounds that pass the gradient to `x` in a tie, as PyTorch's clamp does.
Var at_least(Var x, Var floor);
Var at_most(Var x, Var ceiling);
Var where(Var condition, Var a, Var b);
Var logical_not(Var x);

inline Var relu(Var x) { return apply(Function::relu, x); }
inline Var exp(Var x) { return apply(Function::exp, x); }
inline Var log(Var x) { return apply(Function::log, x); }
inline Var equal(Var a, Var b) { return apply(Binary::equal, a, b); }
inline Var less(Var a, Var b) { return apply(Binary::less, a, b); }

// Operations along axes. With `keep_axes`, the reduced axes remain, with size 1.

/// `x` holds floats or integers.
Var sum(Var x, const Axes& axes, bool keep_axes = false);
Var mean(Var x, const Axes& axes, bool keep_axes = false);
/// The reverse of `broadcast`.
Var sum_to(Var x, const Dims& dims);
/// Tied maxima share the gradient.
Var max(Var x, const Axes& axes, bool keep_axes = false);
/// The index of the first maximum.
Var argmax(Var x, int64_t axis, bool keep_axis = false);
Var cumulative_sum(Var x, int64_t axis);
Var softmax(Var x, int64_t axis = -1);
Var log_softmax(Var x, int64_t axis = -1);
Var log_sum_exp(Var x, const Axes& axes, bool keep_axes = false);

// Products, convolutions and pooling, of floats. Images are [images, height, width, channels].

Var matmul(Var a, Var b);

/// How a window slides over an image. The caller need not set an axis's `length`, which is taken
/// from the image, nor in a convolution the window's `size`, which is taken from the weights.
struct WindowOptions {
  WindowAxis down;
  WindowAxis across;
  int64_t groups = 1;
};
/// weights: [height, width, channels / groups, filters]. `bias` is [filters], or none.
Var convolution(Var x, Var weights, Var bias, const WindowOptions& options);
/// The transpose of the convolution with these weights and options that would give `x`. Here
/// `options.down.length` and `options.across.length` are the result's height and width.
Var transposed_convolution(Var x, Var weights, const WindowOptions& options);
Var max_pool(Var x, const WindowOptions& options);
/// Each window's sum, times `scale`.
Var sum_pool(Var x, const WindowOptions& options, float scale);

/// Attention of each record's target over its sequence of items, as in the Deep Interest Network.
/// Item k of a record with target q and offset c scores v · relu(k (A + diag(q) B) + c), and
/// `weights` stacks A, B and v. Returns [records, width]: the items' softmax-weighted sum.
/// core/tensor/target_attention.h gives the operands' shapes.
Var target_attention(Var items, Var targets, Var offsets, Var weights, Var mask);

// Normalisation along the last axis, of floats. Operands other than `x` are vectors as long as that
// axis.

Var layer_norm(Var x, Var weight, Var bias, float epsilon);

struct BatchNormOptions {
  Var weight;
  Var bias;
  Var running_mean;
  Var running_variance;
  float epsilon = 1e-5F;
  /// Whether training normalises by the minibatch's statistics instead of the running ones. It
  /// falls back on the running ones if a channel has fewer than two values or, in a minibatch that
  /// is at most half full, fewer than `least_in_short_minibatch`.
  bool uses_minibatch_statistics = true;
  int64_t least_in_short_minibatch = 2;
};
struct BatchNormResult {
  Var y;
  Var mean;  // What the running statistics should move towards.
  Var variance;
};
BatchNormResult batch_norm(Var x, const BatchNormOptions& options);

}  // namespace edl::ops

namespace edl {

inline Var operator+(Var a, Var b) { return ops::apply(Binary::add, a, b); }
inline Var operator-(Var a, Var b) { return ops::apply(Binary::subtract, a, b); }
inline Var operator*(Var a, Var b) { return ops::apply(Binary::multiply, a, b); }
inline Var operator/(Var a, Var b) { return ops::apply(Binary::divide, a, b); }
inline Var operator+(Var a, double b) { return a + ops::scalar_like(a, b); }
inline Var operator-(Var a, double b) { return a - ops::scalar_like(a, b); }
inline Var operator-(double a, Var b) { return ops::scalar_like(b, a) - b; }
inline Var operator*(Var a, double b) { return a * ops::scalar_like(a, b); }
inline Var operator/(Var a, double b) { return a / ops::scalar_like(a, b); }
inline Var operator-(Var x) { return x * -1; }

}  // namespace edl
