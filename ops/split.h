// How operators on matrices divide their work among threads.
#pragma once

#include <algorithm>

#include "fuselet/ops/context.h"
#include "ops/support.h"

namespace fuselet::ops {

// Rough costs on one core. They decide only how many threads are woken.
inline constexpr double kCopyNanoseconds = 0.06;
inline constexpr double kMathNanoseconds = 0.15;
inline constexpr double kMultiplyAddNanoseconds = 0.012;

/// More tasks than workers let a fast worker help a slow one.
inline size_t tasks_for(size_t workers) { return workers == 1 ? 1 : 4 * workers; }

/// Calls `body(first, count)` over runs of rows.
template <class Body>
void split_rows(const Context& context, size_t rows, double row_nanoseconds, const Body& body) {
  const size_t workers = context.workers_for(double(rows) * row_nanoseconds);
  const size_t tasks = std::min(rows, tasks_for(workers));
  context.for_each(tasks, workers, [&](size_t task, size_t /*worker*/) {
    const Share share(rows, tasks, task);
    body(share.first, share.count);
  });
}

/// For elementwise work. Calls `body(part)`, where `part(matrix)` is one block of a matrix of
/// `rows` by `width`, or the matching columns of a matrix of one row.
template <class Body>
void split_elements(const Context& context, size_t rows, size_t width, double nanoseconds,
                    const Body& body) {
  constexpr size_t kColumns = 256;
  const auto run = [&](size_t row, size_t row_count, size_t column, size_t column_count) {
    body([&](const auto& matrix) {
      return matrix.rows == 1 ? matrix.take_columns(column, column_count)
                              : matrix.block(row, row_count, column, column_count);
    });
  };
  if (rows * kColumns >= width || rows >= 4 * context.threads()) {
    return split_rows(context, rows, double(width) * nanoseconds,
                      [&](size_t first, size_t count) { run(first, count, 0, width); });
  }
  split_rows(context, rows == 0 ? 0 : ceil_div(width, kColumns),
             double(rows * kColumns) * nanoseconds, [&](size_t first, size_t count) {
               run(0, rows, first * kColumns, std::min(count * kColumns, width - first * kColumns));
             });
}

}  // namespace fuselet::ops
