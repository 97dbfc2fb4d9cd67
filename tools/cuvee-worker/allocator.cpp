// Makes mimalloc the worker's malloc. LLVM allocates small objects all the time, and runs faster with it. Not every
// build of mimalloc replaces malloc by itself.

#include <malloc.h>
#include <mimalloc-new-delete.h>
#include <mimalloc.h>

#include <cstdlib>

// glibc's manual lists these under "Replacing malloc".
#pragma GCC visibility push(default)
extern "C" {
void* malloc(std::size_t size) noexcept { return mi_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return mi_calloc(count, size); }
void* realloc(void* block, std::size_t size) noexcept { return mi_realloc(block, size); }
void free(void* block) noexcept { mi_free(block); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept { return mi_aligned_alloc(alignment, size); }
void* memalign(std::size_t alignment, std::size_t size) noexcept { return mi_memalign(alignment, size); }
int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  return mi_posix_memalign(block, alignment, size);
}
std::size_t malloc_usable_size(void* block) noexcept { return mi_usable_size(block); }
}
#pragma GCC visibility pop
