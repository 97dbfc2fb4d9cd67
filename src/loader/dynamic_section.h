#pragma once

#include <link.h>

namespace cuvee::loader {

// Zero if the file has no such entry.
inline Elf64_Xword dynamic_value(const link_map& file, Elf64_Sxword tag) {
  for (const Elf64_Dyn* entry = file.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// glibc has usually added the load address to these entries already.
template <class T>
T* dynamic_table(const link_map& file, Elf64_Sxword tag) {
  const Elf64_Addr value = dynamic_value(file, tag);
  return reinterpret_cast<T*>(value != 0 && value < file.l_addr ? value + file.l_addr : value);
}

}  // namespace cuvee::loader
