// Built under several names. It asks the driver for the compute capability, as a library of that name would.

#ifdef WITH_STATIC_CUBLAS
[[gnu::section(".cask_resource"), gnu::used, gnu::retain]] static const char kResource = 1;
#endif

extern "C" [[gnu::visibility("default")]] int ask(int (*compute_capability)(int* major, int* minor, int device)) {
  int major = 0;
  int minor = 0;
  return compute_capability(&major, &minor, 0) == 0 ? major * 10 + minor : -1;
}
