// For a 32-bit child process, which would complain that it cannot load the 64-bit library. This one declines.
extern "C" [[gnu::visibility("default")]] unsigned la_version(unsigned) { return 0; }
