// The barriers that live in a word of shared memory: PTX's named barriers with a thread count, and mbarrier objects.
// The translator puts the fences around these calls.

namespace {

using Word = unsigned long long;
using SharedWord = Word [[clang::address_space(3)]];

Word read(SharedWord* word) { return __scoped_atomic_load_n(word, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP); }

// Applies `change` to the word atomically, and returns what it held before.
template <class State, class Change>
State update(SharedWord* word, Change change) {
  Word seen = read(word);
  for (;;) {
    State state = __builtin_bit_cast(State, seen);
    change(state);
    if (__scoped_atomic_compare_exchange_n(word, &seen, __builtin_bit_cast(Word, state), false, __ATOMIC_RELAXED,
                                           __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP)) {
      return __builtin_bit_cast(State, seen);
    }
  }
}

// All zeros when the kernel starts.
struct NamedBarrier {
  unsigned short generation;
  unsigned short arrived;  // threads, 32 for each warp
  unsigned short votes;
  unsigned short last_votes;  // of the generation before
};

constexpr unsigned kWarpSize = 32;

// The counts have the manual's ranges. The transactions may go below zero for a while, and wrap.
struct Mbarrier {
  Word expected : 20;
  Word pending : 20;
  Word transactions : 23;
  Word phase : 1;
};

}  // namespace

extern "C" {

// For one lane of each warp. Returns the generation that it joined.
unsigned cuvee_named_barrier_arrive(SharedWord* word, unsigned threads, unsigned votes) {
  const auto arrive = [&](NamedBarrier& barrier) {
    barrier.arrived += kWarpSize;
    barrier.votes += votes;
    if (barrier.arrived >= threads)
      barrier = {static_cast<unsigned short>(barrier.generation + 1), 0, 0, barrier.votes};
  };
  return update<NamedBarrier>(word, arrive).generation;
}

// Returns the votes of that generation, or -1 if it is not complete.
int cuvee_named_barrier_test(SharedWord* word, unsigned generation) {
  const auto barrier = __builtin_bit_cast(NamedBarrier, read(word));
  return barrier.generation != generation ? barrier.last_votes : -1;
}

int cuvee_named_barrier_wait(SharedWord* word, unsigned generation) {
  for (;;) {
    if (const int votes = cuvee_named_barrier_test(word, generation); votes >= 0) return votes;
    __builtin_amdgcn_s_sleep(1);
  }
}

void cuvee_mbarrier_init(SharedWord* word, unsigned count) {
  const Mbarrier barrier{.expected = count, .pending = count};
  __scoped_atomic_store_n(word, __builtin_bit_cast(Word, barrier), __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}

// Returns the state before.
Word cuvee_mbarrier_update(SharedWord* word, unsigned arrivals, unsigned drops, unsigned transactions) {
  const auto change = [&](Mbarrier& barrier) {
    barrier.expected -= drops;
    barrier.transactions += transactions;
    barrier.pending -= arrivals;
    if (barrier.pending != 0 || barrier.transactions != 0) return;
    barrier.pending = barrier.expected;
    barrier.phase ^= 1;
  };
  return __builtin_bit_cast(Word, update<Mbarrier>(word, change));
}

unsigned cuvee_mbarrier_phase(Word state) { return __builtin_bit_cast(Mbarrier, state).phase; }

unsigned cuvee_mbarrier_pending(Word state) { return __builtin_bit_cast(Mbarrier, state).pending; }

}  // extern "C"
