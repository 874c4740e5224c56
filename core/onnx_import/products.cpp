// Imports ONNX's matrix products, and `Einsum`, which is built from matrix products.
#include <algorithm>

#include "core/onnx_import/call.h"

namespace edl::onnx_import {
namespace {

/// A `Call` is one ONNX node with its inputs: `call[i]` is input i, and `has(i)` whether it is set.
Var gemm(const Call& call) {
  const auto matrix = [&](size_t index, const char* attribute) {
    return ops::transpose(call[index],
                          call.node.integer(attribute, 0) == 0 ? ops::Axes{0, 1} : ops::Axes{1, 0});
  };
  const auto scaled = [&](Var x, const char* attribute) {
    const float factor = call.node.real(attribute, 1);
    return factor == 1 ? x : x * factor;
  };
  const Var y = scaled(ops::matmul(matrix(0, "transA"), matrix(1, "transB")), "alpha");
  return call.has(2) ? y + scaled(call[2], "beta") : y;
}

/// An einsum operand, with a letter for each axis. The axes that an ellipsis covers are named by
/// the last digits of `ellipsis_digits`, so that operands align from the right, as in broadcasting.
struct Term {
  Var x;
  std::string letters;

  [[nodiscard]] Dims dims_for(const std::string& chosen) const {
    Dims dims;
    for (const char letter : chosen) dims.push_back(x.dims()[letters.find(letter)]);
    return dims;
  }

  [[nodiscard]] Var in_order(const std::string& order) const {
    ops::Axes axes;
    for (const char letter : order) axes.push_back(static_cast<int64_t>(letters.find(letter)));
    return ops::transpose(x, axes);
  }
};

bool has_letter(const std::string& letters, char letter) {
  return letters.find(letter) != std::string::npos;
}

/// Keeps the `letters` that are in `others` if `are_shared`, and otherwise those that are not.
std::string letters_where(std::string letters, const std::string& others, bool are_shared) {
  std::erase_if(letters, [&](char letter) { return has_letter(others, letter) != are_shared; });
  return letters;
}

constexpr std::string_view ellipsis_digits = "01234567";

/// Expands any ellipsis in `letters`. Where a letter repeats, takes the diagonal of those axes.
Term term_of(Var x, std::string letters) {
  const size_t dots = letters.find("...");
  if (dots != std::string::npos && std::ssize(letters) - 3 <= x.rank()) {
    letters.replace(dots, 3, ellipsis_digits.substr(max_rank - (x.rank() + 3 - letters.size())));
  }
  require(std::ssize(letters) == x.rank(), "has an equation that does not fit its inputs");
  for (size_t axis = letters.size(); axis-- > 0;) {
    const auto first = static_cast<int>(letters.find(letters[axis]));
    const auto second = static_cast<int>(axis);
    if (first == second) continue;
    const Var indices = ops::iota(*x.program, x.dim(first));
    const Var is_diagonal = ops::equal(reshape_along_axis(indices, first, x.rank()),
                                       reshape_along_axis(indices, second, x.rank()));
    x = ops::sum(ops::where(is_diagonal, x, ops::scalar_like(x, 0)), {second});
    letters.erase(axis, 1);
  }
  return {x, letters};
}

/// Sums over the axes whose letters are not in `needed`.
Term keep_only(const Term& term, const std::string& needed) {
  ops::Axes axes;
  for (int axis = 0; axis < term.x.rank(); ++axis) {
    if (!has_letter(needed, term.letters[axis])) axes.push_back(axis);
  }
  return {axes.empty() ? term.x : ops::sum(term.x, axes),
          letters_where(term.letters, needed, /*are_shared=*/true)};
}

/// Multiplies two terms, and sums over the letters that are not needed later.
Term contract(Term a, Term b, const std::string& needed) {
  a = keep_only(a, needed + b.letters);
  b = keep_only(b, needed + a.letters);
  const std::string shared = letters_where(a.letters, b.letters, /*are_shared=*/true);
  const std::string batch = letters_where(shared, needed, /*are_shared=*/true);
  const std::string inner = letters_where(shared, needed, /*are_shared=*/false);
  const std::string rows = letters_where(a.letters, shared, /*are_shared=*/false);
  const std::string columns = letters_where(b.letters, shared, /*are_shared=*/false);
  const Dims inner_dims = broadcast_dims(a.dims_for(inner), b.dims_for(inner));
  const auto matrices = [&](const Term& term, const std::string& own) {
    Dims dims = term.dims_for(batch + own);
    dims.insert(dims.end(), inner_dims.begin(), inner_dims.end());
    Dims flat = term.dims_for(batch);
    flat.insert(flat.end(), {element_count(term.dims_for(own)), element_count(inner_dims)});
    return ops::reshape(ops::broadcast(term.in_order(batch + own + inner), dims), flat);
  };
  const Var y = ops::matmul(matrices(a, rows), ops::move_axis(matrices(b, columns), -1, -2));
  Dims dims(y.dims().begin(), y.dims().end() - 2);
  for (const Dims& own : {a.dims_for(rows), b.dims_for(columns)})
    dims.insert(dims.end(), own.begin(), own.end());
  return {ops::reshape(y, dims), batch + rows + columns};
}

/// If the equation has no `->`, the result has the letters that appear once, in alphabetical order.
std::string result_letters(const std::string& equation, const std::vector<Term>& terms) {
  std::string all;
  for (const Term& term : terms) all += term.letters;
  const std::string digits = letters_where(std::string(ellipsis_digits), all, /*are_shared=*/true);
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) {
    std::erase_if(all, [&](char letter) { return std::ranges::count(equation, letter) != 1; });
    std::ranges::sort(all);
    return digits + all;
  }
  std::string letters = equation.substr(arrow + 2);
  if (has_letter(letters, '.')) letters.replace(letters.find('.'), 3, digits);
  require(letters_where(letters, all, /*are_shared=*/false).empty(),
          "has a result whose letters no input has");
  return letters;
}

Var einsum(const Call& call) {
  std::string equation = call.node.text("equation", "");
  std::erase(equation, ' ');
  require(equation.size() <= 256, "has too long an equation");
  std::string rest = equation.substr(0, equation.find("->")) + ',';
  require(std::ranges::count(rest, ',') == std::ssize(call.all_inputs()),
          "has an equation that does not fit its inputs");
  std::vector<Term> terms;
  for (const Var x : call.inputs) {
    terms.push_back(term_of(x, rest.substr(0, rest.find(','))));
    rest.erase(0, rest.find(',') + 1);
  }
  const std::string wanted = result_letters(equation, terms);
  Term result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = wanted;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].letters;
    result = contract(result, terms[next], needed);
  }
  return keep_only(result, wanted).in_order(wanted);
}

}  // namespace

Operators product_operators() {
  return {
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", [](const Call& call) { return ops::matmul(call[0], call[1]); }},
  };
}

}  // namespace edl::onnx_import
