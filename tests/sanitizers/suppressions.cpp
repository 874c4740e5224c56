// Debian's ZeroMQ is not built for ThreadSanitizer, which therefore cannot see that its lock-free
// queues order what passes through them. What it copies is not recorded at
// all: a report that is only suppressed stays in a list, whose search soon brings a role to a halt.
// These are compiled in, so that they hold over ssh too.

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the runtime's name.
extern "C" const char* __tsan_default_suppressions() {
  return "called_from_lib:libzmq.so\n"
         "race:libzmq.so\n";
}
