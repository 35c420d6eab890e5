// The calls that clang makes for OpenMP (LLVM's kmp.h), answered by torch's runtime, libgomp.
// guest/link_openmp.py links this into a library only if it has every call that the library makes.
//
// clang counts each loop upwards in steps of 1, with both bounds included. The first two
// arguments of most calls, a source location and a thread's id, mean nothing to libgomp.

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef unsigned long long count;

void GOMP_parallel(void (*)(void *), void *, unsigned threads, unsigned binding);
void GOMP_parallel_start(void (*)(void *), void *, unsigned threads);
void GOMP_parallel_end(void);
void GOMP_barrier(void);
bool GOMP_single_start(void);
void GOMP_critical_name_start(void **);
void GOMP_critical_name_end(void **);
void GOMP_ordered_start(void);
void GOMP_ordered_end(void);
void GOMP_loop_end_nowait(void);
typedef bool start_chunked(bool up, count start, count end, count step, count chunk, count *,
                           count *);
start_chunked GOMP_loop_ull_dynamic_start, GOMP_loop_ull_guided_start,
    GOMP_loop_ull_ordered_static_start, GOMP_loop_ull_ordered_dynamic_start,
    GOMP_loop_ull_ordered_guided_start;
bool GOMP_loop_ull_runtime_start(bool, count, count, count, count *, count *);
bool GOMP_loop_ull_ordered_runtime_start(bool, count, count, count, count *, count *);
bool GOMP_loop_ull_runtime_next(count *, count *);
bool GOMP_loop_ull_ordered_runtime_next(count *, count *);
int omp_get_thread_num(void);
int omp_get_num_threads(void);

// Other libraries in the process may use the real libomp, and must not find these.
#pragma GCC visibility push(hidden)

#define CALLER void *location, int32_t id

// Parallel regions

// Calls `body` with `length` pointers, which C cannot do. `length` is even and at least 8.
void torchship_call(void *body, void **arguments, size_t length);
__asm__(".pushsection .text\n"
        ".p2align 4\n"
        ".globl torchship_call\n"
        ".hidden torchship_call\n"
        ".type torchship_call, %function\n"
        "torchship_call:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "  push %rbp\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset %rbp, -16\n"
        "  mov %rsp, %rbp\n"
        "  .cfi_def_cfa_register %rbp\n"
        "  mov %rdi, %r11\n"
        "  mov %rsi, %r10\n"
        "1:push -8(%r10,%rdx,8)\n"
        "  dec %rdx\n"
        "  cmp $6, %rdx\n"
        "  ja 1b\n"
        "  mov (%r10), %rdi\n"
        "  mov 8(%r10), %rsi\n"
        "  mov 16(%r10), %rdx\n"
        "  mov 24(%r10), %rcx\n"
        "  mov 32(%r10), %r8\n"
        "  mov 40(%r10), %r9\n"
        "  call *%r11\n"
        "  leave\n"
        "  .cfi_def_cfa %rsp, 8\n"
#elif defined(__aarch64__)
        "  stp x29, x30, [sp, #-16]!\n"
        "  .cfi_def_cfa_offset 16\n"
        "  .cfi_offset x29, -16\n"
        "  .cfi_offset x30, -8\n"
        "  mov x29, sp\n"
        "  .cfi_def_cfa_register x29\n"
        "  mov x9, x0\n"
        "  mov x10, x1\n"
        "  add x11, x1, x2, lsl #3\n"
        "  add x12, x1, #64\n"
        "1:cmp x11, x12\n"
        "  b.ls 2f\n"
        "  ldp x13, x14, [x11, #-16]!\n"
        "  stp x13, x14, [sp, #-16]!\n"
        "  b 1b\n"
        "2:ldp x0, x1, [x10]\n"
        "  ldp x2, x3, [x10, #16]\n"
        "  ldp x4, x5, [x10, #32]\n"
        "  ldp x6, x7, [x10, #48]\n"
        "  blr x9\n"
        "  mov sp, x29\n"
        "  ldp x29, x30, [sp], #16\n"
        "  .cfi_def_cfa sp, 0\n"
        "  .cfi_restore x29\n"
        "  .cfi_restore x30\n"
#else
#error "The adapter does not know this processor's calling convention."
#endif
        "  ret\n"
        ".cfi_endproc\n"
        ".size torchship_call, . - torchship_call\n"
        ".popsection\n");

// What the clauses ask of the next region that this thread starts.
static __thread struct clauses {
  unsigned threads, binding;
} asked;

static struct clauses take_clauses(void) {
  struct clauses taken = asked;
  asked = (struct clauses){0, 0};
  return taken;
}

struct region {
  void *body, **arguments;
  size_t length;
};

static void run_region(void *data) {
  struct region *region = data;
  int32_t thread = omp_get_thread_num();
  void *arguments[region->length];
  arguments[0] = arguments[1] = &thread;
  for (size_t n = 2; n < region->length; n++) arguments[n] = region->arguments[n];
  torchship_call(region->body, arguments, region->length);
}

int32_t __kmpc_global_thread_num(void *location) { return 0; }

void __kmpc_push_num_threads(CALLER, int32_t threads) { asked.threads = threads > 0 ? threads : 0; }

void __kmpc_push_proc_bind(CALLER, int binding) {
  // Both runtimes count alike, but clang has a number of its own for the new name of `master`.
  enum { MASTER = 2, PRIMARY = 5 };
  asked.binding = binding == PRIMARY ? MASTER : binding;
}

void __kmpc_fork_call(void *location, int32_t captured, void *body, ...) {
  size_t used = 2 + (size_t)captured, length = used < 8 ? 8 : used + used % 2;
  void *arguments[length];
  va_list rest;
  va_start(rest, body);
  for (size_t n = 2; n < length; n++) arguments[n] = n < used ? va_arg(rest, void *) : NULL;
  va_end(rest);
  struct clauses clauses = take_clauses();
  struct region region = {body, arguments, length};
  GOMP_parallel(run_region, &region, clauses.threads, clauses.binding);
}

// For a false `if` clause. The caller runs the body itself, as the team's only thread.
void __kmpc_serialized_parallel(CALLER) {
  take_clauses();
  GOMP_parallel_start(NULL, NULL, 1);
}

void __kmpc_end_serialized_parallel(CALLER) { GOMP_parallel_end(); }

// Synchronization

void __kmpc_barrier(CALLER) { GOMP_barrier(); }
void __kmpc_flush(void *location) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
int32_t __kmpc_single(CALLER) { return GOMP_single_start(); }
void __kmpc_end_single(CALLER) {}
int32_t __kmpc_master(CALLER) { return omp_get_thread_num() == 0; }
void __kmpc_end_master(CALLER) {}
int32_t __kmpc_masked(CALLER, int32_t thread) { return omp_get_thread_num() == thread; }
void __kmpc_end_masked(CALLER) {}
void __kmpc_ordered(CALLER) { GOMP_ordered_start(); }
void __kmpc_end_ordered(CALLER) { GOMP_ordered_end(); }

// A name is 32 bytes of zeros, which libraries share. libomp keeps its own lock at their start.
static void **lock_of(void **name) { return name + 2; }

void __kmpc_critical(CALLER, void **name) { GOMP_critical_name_start(lock_of(name)); }
void __kmpc_end_critical(CALLER, void **name) { GOMP_critical_name_end(lock_of(name)); }

void __kmpc_critical_with_hint(CALLER, void **name, uint32_t hint) {
  __kmpc_critical(location, id, name);
}

#define REDUCTION CALLER, int32_t variables, size_t size, void *data, void *combine, void **name

// 1 tells each thread to add its share to the result, and then to end the reduction.
int32_t __kmpc_reduce_nowait(REDUCTION) {
  if (omp_get_num_threads() > 1) __kmpc_critical(location, id, name);
  return 1;
}

void __kmpc_end_reduce_nowait(CALLER, void **name) {
  if (omp_get_num_threads() > 1) __kmpc_end_critical(location, id, name);
}

int32_t __kmpc_reduce(REDUCTION) {
  return __kmpc_reduce_nowait(location, id, variables, size, data, combine, name);
}

void __kmpc_end_reduce(CALLER, void **name) {
  __kmpc_end_reduce_nowait(location, id, name);
  GOMP_barrier();
}

// Loops and sections

enum schedule {
  STATIC_CHUNKED = 33,
  DYNAMIC = 35,
  RUNTIME = 37,
  STATIC_SIMD = 45,
  RUNTIME_SIMD = 47,
  ORDERED_STATIC_CHUNKED = 65,
  ORDERED_STATIC = 66,
  ORDERED_DYNAMIC = 67,
  ORDERED_GUIDED = 68,
  ORDERED_RUNTIME = 69,
  ORDERED_AUTO = 70,
  DISTRIBUTE_CHUNKED = 91,
  DISTRIBUTE = 92,
  // Monotonic or not. Every schedule here is monotonic, which satisfies both.
  MODIFIERS = 3 << 29,
};

// A thread's first iterations, and the distance to its next ones.
struct share {
  count start, length, stride;
  bool has_last;
};

static struct share static_share(int32_t schedule, count total, int64_t asked_chunk) {
  count threads = omp_get_num_threads(), thread = omp_get_thread_num();
  schedule &= ~MODIFIERS;
  // `distribute` divides among teams, and a library that starts several keeps libomp.
  if (threads == 1 || schedule == DISTRIBUTE || schedule == DISTRIBUTE_CHUNKED)
    return (struct share){0, total, total, true};
  struct share idle = {total, 0, 1, false};
  if (schedule == STATIC_CHUNKED || schedule == STATIC_SIMD) {
    count chunk = asked_chunk < 1 ? 1 : (count)asked_chunk < total ? (count)asked_chunk : total;
    count chunks = (total - 1) / chunk + 1, busy = chunks < threads ? chunks : threads;
    if (thread >= busy) return idle;
    return (struct share){thread * chunk, chunk, busy * chunk, thread == (chunks - 1) % threads};
  }
  if (thread >= total) return idle;
  count each = total / threads, extra = total % threads;
  count start = thread * each + (thread < extra ? thread : extra), length = each + (thread < extra);
  return (struct share){start, length, total, start + length == total};
}

void __kmpc_for_static_fini(CALLER) {}

// The loops that this thread is in, innermost first. libgomp hands out the first chunk as a loop
// starts, where clang asks for it afterwards.
static __thread struct loop {
  struct loop *outer;
  count lower, total, start, end;
  bool ordered, fresh, has_chunk;
} *innermost;

static bool first_chunk(struct loop *loop, int32_t schedule, count chunk) {
  count total = loop->total, *start = &loop->start, *end = &loop->end;
  switch (schedule) {
    case DYNAMIC:
      return GOMP_loop_ull_dynamic_start(true, 0, total, 1, chunk, start, end);
    case RUNTIME:
    case RUNTIME_SIMD:
      return GOMP_loop_ull_runtime_start(true, 0, total, 1, start, end);
    case ORDERED_STATIC:
      return GOMP_loop_ull_ordered_static_start(true, 0, total, 1, 0, start, end);
    case ORDERED_STATIC_CHUNKED:
      return GOMP_loop_ull_ordered_static_start(true, 0, total, 1, chunk, start, end);
    case ORDERED_DYNAMIC:
      return GOMP_loop_ull_ordered_dynamic_start(true, 0, total, 1, chunk, start, end);
    case ORDERED_GUIDED:
    case ORDERED_AUTO:
      return GOMP_loop_ull_ordered_guided_start(true, 0, total, 1, chunk, start, end);
    case ORDERED_RUNTIME:
      return GOMP_loop_ull_ordered_runtime_start(true, 0, total, 1, start, end);
    default:  // `guided`, and `auto`, which libomp also takes for it.
      return GOMP_loop_ull_guided_start(true, 0, total, 1, chunk, start, end);
  }
}

static void start_loop(int32_t schedule, count lower, count total, int64_t chunk) {
  struct loop *loop = malloc(sizeof *loop);
  if (!loop) abort();
  schedule &= ~MODIFIERS;
  bool ordered = schedule >= ORDERED_STATIC_CHUNKED && schedule <= ORDERED_AUTO;
  *loop = (struct loop){innermost, lower, total, .ordered = ordered, .fresh = true};
  loop->has_chunk = first_chunk(loop, schedule, chunk < 1 ? 1 : chunk);
  innermost = loop;
}

static struct loop *next_chunk(void) {
  struct loop *loop = innermost;
  // These two follow whichever schedule the loop started with.
  if (!loop->fresh)
    loop->has_chunk = loop->ordered ? GOMP_loop_ull_ordered_runtime_next(&loop->start, &loop->end)
                                    : GOMP_loop_ull_runtime_next(&loop->start, &loop->end);
  loop->fresh = false;
  if (loop->has_chunk) return loop;
  GOMP_loop_end_nowait();
  innermost = loop->outer;
  free(loop);
  return NULL;
}

void __kmpc_dispatch_deinit(CALLER) {}

#define LOOPS(width, Index, Step)                                                                \
  void __kmpc_for_static_init_##width(CALLER, int32_t schedule, int32_t *has_last, Index *lower, \
                                      Index *upper, Step *stride, Step step, Step chunk) {       \
    *has_last = false;                                                                           \
    *stride = 1;                                                                                 \
    if (*upper < *lower) return;                                                                 \
    struct share share = static_share(schedule, (count)*upper - *lower + 1, chunk);              \
    *lower += share.start;                                                                       \
    *upper = *lower + share.length - 1;                                                          \
    *stride = share.stride;                                                                      \
    *has_last = share.has_last;                                                                  \
  }                                                                                              \
  void __kmpc_dispatch_init_##width(CALLER, int32_t schedule, Index lower, Index upper,          \
                                    Step step, Step chunk) {                                     \
    start_loop(schedule, lower, upper < lower ? 0 : (count)upper - lower + 1, chunk);            \
  }                                                                                              \
  int32_t __kmpc_dispatch_next_##width(CALLER, int32_t *has_last, Index *lower, Index *upper,    \
                                       Step *stride) {                                           \
    struct loop *loop = next_chunk();                                                            \
    if (!loop) return false;                                                                     \
    *lower = loop->lower + loop->start;                                                          \
    *upper = loop->lower + loop->end - 1;                                                        \
    *stride = 1;                                                                                 \
    *has_last = loop->end == loop->total;                                                        \
    return true;                                                                                 \
  }                                                                                              \
  void __kmpc_dispatch_fini_##width(CALLER) {}

LOOPS(4, int32_t, int32_t)
LOOPS(4u, uint32_t, int32_t)
LOOPS(8, int64_t, int64_t)
LOOPS(8u, uint64_t, int64_t)
