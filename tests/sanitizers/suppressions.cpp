// Debian's ZeroMQ is not built for ThreadSanitizer, which therefore cannot see that its lock-free
// queues order what passes through them. These are compiled in, so that they hold over ssh too.

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the runtime's name.
extern "C" const char* __tsan_default_suppressions() { return "race:libzmq.so\n"; }
