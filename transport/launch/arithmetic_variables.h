// The environment variables by which libraries choose their code, their threads or their cores.
// No process of edl keeps any, so that its results follow from the job alone.
#pragma once

namespace edl {

/// `variable` is `NAME=value`.
bool steers_arithmetic(const char* variable);

/// Runs this program again without such variables, if any is set. It belongs in `.preinit_array`:
/// OpenMP binds the process to a core as soon as it is initialised, and the loader has by then
/// obeyed glibc's settings, which only a new start undoes.
void restart_without_arithmetic_variables(int count, char** words, char** variables);

}  // namespace edl
