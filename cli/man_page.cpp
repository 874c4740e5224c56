// A program that the build runs to print the man page edl(1) from the table of commands.
#include <string>

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/terminal/parser.h"

namespace edl {
namespace {

constexpr const char* man_opening = R"(.TH EDL 1 "" "edl )" EDL_VERSION R"(" "User Commands"
.SH NAME
edl \- train models on CPUs, across processes and hosts that come and go
.SH SYNOPSIS
.B edl
.I COMMAND
.RI [ ARGUMENT ...]
.SH DESCRIPTION
.B edl
reads a job in TOML, and trains, evaluates or predicts with a master, parameter servers and workers:
on one host, over ssh, on Slurm or on Kubernetes.
Results go to standard output, and messages to standard error.
.SH OPTIONS
Every command takes these.
)";

constexpr const char* man_ending = R"(.SH EXIT STATUS
.TP
0
Done.
.TP
1
The job failed.
.TP
2
A mistake in the command, the job or the data.
.TP
3
A \fB\-\-require\fR is not met.
.TP
130, 143
Stopped by a signal, after a checkpoint.
.SH ENVIRONMENT
.TP
.B EDL_CACHE_DIR
Where imported data is kept, instead of \fI~/.cache/edl\fR.
.TP
.B EDL_TOKEN
The bearer token that HTTP requests must have.
.TP
.B EDL_ISA
\fBavx2\fR or \fBavx512\fR: the vectors to compute with, instead of the widest that the CPU has.
.TP
.B NO_COLOR
Turns colour off.
.SH SEE ALSO
The manual is in \fIshare/doc/edl\fR, and jobs that run as they are in \fIshare/edl/configs\fR, both
under the prefix of the installation, such as \fI/usr\fR.
)";

/// Escapes `text` for roff. The leading `\&` keeps a first `.` from being read as a request.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char letter : text) {
    if (letter == '-') escaped += '\\';
    escaped += letter == '\'' ? "\\(aq" : std::string(1, letter);
  }
  return escaped;
}

void print_arguments(const std::vector<Argument>& arguments) {
  for (const Argument& argument : arguments) {
    fmt::print(".TP\n.B {}\n{}\n", roff(argument.name), roff(argument.help));
  }
}

void print_man_page() {
  ConsoleOptions console;
  fmt::print("{}", man_opening);
  print_arguments(console_arguments(console));
  fmt::print(".SH COMMANDS\n");
  for (const CommandRow& row : command_table()) {
    if (row.make == nullptr) continue;  // A group of commands, such as `checkpoint`.
    fmt::print(".SS edl {}\n{}\n", row.name, roff(row.summary));
    print_arguments(row.make()->arguments());
    fmt::print(".PP\nExample:\n.B {}\n", roff(row.example));
  }
  fmt::print("{}", man_ending);
}

}  // namespace
}  // namespace edl

int main() { edl::print_man_page(); }
