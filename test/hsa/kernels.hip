extern __attribute__((device, visibility("default"))) int total;

extern "C" __attribute__((global)) void add(int amount) { total += amount; }

extern "C" __attribute__((global)) void trap() { __builtin_trap(); }
