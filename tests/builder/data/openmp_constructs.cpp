// Each construct that the adapter has. It prints only what no race can change.
#include <omp.h>
#include <sched.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <utility>
#include <vector>

#define PRAGMA(text) _Pragma(#text)
#define SHOW(value) printf("%s:%d %s = %lld\n", __func__, __LINE__, #value, (long long)(value))

// Reads and writes apart, so that threads lose counts unless they exclude each other.
static void count_slowly(volatile long &counter) {
  long before = counter;
  sched_yield();
  counter = before + 1;
}

#define LOOP(fixed, clause)                                                                    \
  {                                                                                            \
    std::vector<std::atomic<int>> visits(n), owner(n);                                         \
    long sum = 0, last = -1, once = 0, owners = 0;                                             \
    PRAGMA(omp parallel for clause reduction(+ : sum) lastprivate(last))                       \
    for (Index i = 0; i < n; i++) {                                                            \
      visits[i]++, owner[i] = omp_get_thread_num();                                            \
      sum += last = i;                                                                         \
    }                                                                                          \
    for (Index i = 0; i < n; i++) {                                                            \
      once += visits[i] == 1;                                                                  \
      owners = (owners * 31 + owner[i] * fixed) % 1000003;                                     \
    }                                                                                          \
    printf("%s of %ld: %ld %ld %ld %ld\n", #clause, (long)n, once, sum, n ? last : 0, owners); \
  }

#define ORDERED(clause)                                                                        \
  {                                                                                            \
    long order = 0;                                                                            \
    PRAGMA(omp parallel for ordered clause)                                                    \
    for (Index i = 0; i < n; i++) {                                                            \
      if (i % 3 == 1) continue;                                                                \
      PRAGMA(omp ordered)                                                                      \
      order = (order * 31 + i) % 1000003;                                                      \
    }                                                                                          \
    printf("ordered %s of %ld: %ld\n", #clause, (long)n, order);                               \
  }

template <typename Index>
static void loops(Index n) {
  LOOP(true, )
  LOOP(true, schedule(static, 1))
  LOOP(true, schedule(static, 3))
  LOOP(true, schedule(monotonic : static, 1000))
  LOOP(false, schedule(simd : static, 4))
  LOOP(false, schedule(dynamic))
  LOOP(false, schedule(monotonic : dynamic, 5))
  LOOP(false, schedule(guided, 2))
  LOOP(false, schedule(auto))
  LOOP(false, schedule(runtime))
  ORDERED()
  ORDERED(schedule(static, 2))
  ORDERED(schedule(dynamic, 2))
  ORDERED(schedule(guided))
  ORDERED(schedule(auto))
  ORDERED(schedule(runtime))
}

template <typename Index>
static void loops_at_the_limit() {
  Index top = std::numeric_limits<Index>::max(), step = top / 9;
  uint64_t fixed = 0, dynamic = 0;
#pragma omp parallel
  {
#pragma omp for reduction(+ : fixed) nowait
    for (Index i = top; i > step; i -= step) fixed += i % 1000;
#pragma omp for reduction(+ : dynamic) schedule(dynamic)
    for (Index i = top - 20; i < top; i++) dynamic += i % 1000;
  }
  SHOW(fixed), SHOW(dynamic);
}

static void clauses() {
  for (bool wanted : {true, false}) {
#pragma omp parallel if (wanted) num_threads(5) proc_bind(spread)
#pragma omp master
    SHOW(omp_get_num_threads()), SHOW(omp_get_level()), SHOW(omp_in_parallel());
#pragma omp parallel
#pragma omp single
    SHOW(omp_get_num_threads());
  }
}

static int own;
#pragma omp threadprivate(own)

static void synchronization() {
  long unnamed = 0, named = 0, locked = 0, singles = 0, copied = 0, early = 0, masked = -1;
  std::atomic<int> arrived{0};
  omp_lock_t lock;
  omp_init_lock(&lock);
  own = 7;
#pragma omp parallel copyin(own) reduction(+ : copied, early)
  {
    copied += own;
    for (int round = 1; round <= 5; round++) {
#pragma omp critical
      {
        count_slowly(unnamed);
#pragma omp critical(inner)
        sched_yield();
      }
#pragma omp critical(hinted) hint(omp_sync_hint_contended)
      count_slowly(named);
      omp_set_lock(&lock), count_slowly(locked), omp_unset_lock(&lock);
#pragma omp single nowait
#pragma omp atomic
      singles++;
      arrived++;
#pragma omp flush
#pragma omp barrier
      early += arrived < round * omp_get_num_threads();
    }
#pragma omp masked filter(1)
    masked = omp_get_thread_num();
  }
  omp_destroy_lock(&lock);
  SHOW(unnamed), SHOW(named), SHOW(locked), SHOW(singles), SHOW(copied), SHOW(early), SHOW(masked);
}

static void sections() {
  int ran = 0, last = 0;
#pragma omp parallel sections reduction(+ : ran) lastprivate(last)
  {
#pragma omp section
    ran += last = 1;
#pragma omp section
    ran += last = 10;
#pragma omp section
    ran += last = 100;
  }
  SHOW(ran), SHOW(last);
}

#pragma omp declare reduction(slow : long : (sched_yield(), omp_out += omp_in))

static void reductions() {
  long largest = 0, slow = 0, bins[3] = {}, early = 0;
#pragma omp parallel reduction(+ : early)
  {
#pragma omp for collapse(2) reduction(max : largest) reduction(slow : slow) reduction(+ : bins)
    for (int i = 0; i < 9; i++)
      for (int j = -4; j < 7; j += 2) largest = std::max<long>(largest, i * j), slow++, bins[i % 3]++;
    early += slow != 54;
  }
  SHOW(largest), SHOW(slow), SHOW(bins[2]), SHOW(early);
}

static void orphan(std::atomic<long> &total) {
#pragma omp for schedule(dynamic, 2)
  for (int j = 0; j < 11; j++) total += j * omp_get_num_threads() + omp_get_level();
}

static void nesting(int active_levels) {
  omp_set_nested(active_levels > 1);  // An older libgomp needs both.
  omp_set_max_active_levels(active_levels);
  std::atomic<long> total{0};
  int last = 0;
  orphan(total);
#pragma omp parallel for schedule(monotonic : dynamic) lastprivate(last)
  for (int i = 0; i < 7; i++) {
#pragma omp parallel num_threads(3) if (i % 3)
    orphan(total);
    last = i;
  }
  SHOW(total), SHOW(last);
  omp_set_max_active_levels(1);
}

// Each variable is one more argument, and those after the first few go on the stack.
template <typename... Values>
static void captures(Values... values) {
  long digest = 0;
#pragma omp parallel reduction(+ : digest)
  ((digest = (digest * 31 + values) % 1000003), ...);
  SHOW(digest);
}

template <int... Values>
static void captures_up_to(std::integer_sequence<int, Values...>) {
  captures(Values + 1 ...);
}

template <int... Counts>
static void captures_of() {
  (captures_up_to(std::make_integer_sequence<int, Counts>()), ...);
}

extern "C" void answer() {
#ifdef WITH_A_TASK
#pragma omp task
  sched_yield();
#endif
  for (int threads : {1, 2, 3, 7}) {
    omp_set_num_threads(threads);
    omp_set_schedule(threads % 2 ? omp_sched_static : omp_sched_guided, threads / 2);
    for (int n : {0, 1, 2, 7, 38})
      loops<int32_t>(n), loops<uint32_t>(n), loops<int64_t>(n), loops<uint64_t>(n);
    loops_at_the_limit<int32_t>(), loops_at_the_limit<uint32_t>();
    loops_at_the_limit<int64_t>(), loops_at_the_limit<uint64_t>();
    clauses(), synchronization(), sections(), reductions(), nesting(1), nesting(2);
    captures_of<1, 3, 4, 5, 6, 7, 150>();
  }
  fflush(stdout);
}
