/* Logs hits as windows, in bursts that fit the budget.

   A window closes when enough functions have run, and their tracepoints are armed again. After a burst
   that the budget can't pay for, they stay disarmed for a pause. Then nothing in the program calls
   the runtime, so a helper, the pacer, ends the pause. */
#include "recorder.h"

Header *header;

enum { STOPPED, OPEN, TURNING, PAUSED, WAKING };

static uint32_t mode, run;
static uint32_t window_hits, burst_windows;
static int64_t window_opened, paused_at, paused_at_cpu, wake_at;
static uint64_t hits_in_pause;

/* The kernel clears this in a forked child, which so learns that it is one. */
static struct {
  uint32_t process;
  uint32_t patching; /* How many threads are writing to text that they aren't running. */
  uint32_t pauses;   /* The pacer sleeps on this. */
  long pacer, pacer_parent; /* Process ids. The parent is 0 without a pacer. */
  bool pacer_is_thread;
} *own;

static void append(uint32_t what, uint32_t value) {
  uint64_t position = ADD(header->event_count, 1);
  if (position >= header->event_capacity) return;
  Event *event = (Event *)(code_ranges() + header->range_count) + position;
  event->what = what;
  event->value = value;
  __atomic_store_n(&event->process, own->process, __ATOMIC_RELEASE);
}

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static uint32_t saturated(int64_t value) { return smaller(value, UINT32_MAX); }
static bool change_mode(uint32_t from, uint32_t to) { return REPLACE(mode, from, to); }

/* Returns when recording may go on. Once the log has some size, the price doubles as it grows, so
   each doubling of a run's length adds the same amount to it. */
static int64_t charge(int64_t cost, int64_t now) {
  int64_t halvings = LOAD(header->event_count) / header->events_per_halving - 5;
  int64_t price = cost * header->time_per_cost << smaller(larger(halvings, 0), 16);
  int64_t seen = LOAD(header->paid_until), until;
  do until = larger(seen, now) + price;
  while (!REPLACE(header->paid_until, seen, until));
  return until - header->credit;
}

static bool install(void) {
  int64_t start = nanoseconds(WALL_CLOCK), start_cpu = nanoseconds(THREAD_CLOCK);
  bool installed = install_tracepoints();
  int64_t now = nanoseconds(WALL_CLOCK), cpu = nanoseconds(THREAD_CLOCK) - start_cpu;
  /* Half as much again goes on freeing the memory. */
  if (ADD(header->spare, -cpu * 3 / 2) <= 0) charge((now - start) * 3 / 2, now);
  return installed;
}

static bool is_waking(void) { return LOAD(mode) == WAKING; }

static void end_pause(void) {
  ADD(own->patching, 1);
  if (change_mode(PAUSED, WAKING)) {
    if (tracepoints) provoke_hit(is_waking);
    else if (!install()) STORE(mode, STOPPED);
  }
  ADD(own->patching, -1);
}

static void close_all_files(void) {
  enum { CLOSE_RANGE = 436, RANGE_UNSHARE = 2, UNSHARE_FILES = 0x400, FILE_LIMIT = 7 };
  if (system_call(CLOSE_RANGE, 0, ~0u, RANGE_UNSHARE, 0, 0, 0) == 0) return;
  uint64_t limit[2] = {0, 0};
  SYSCALL(prlimit64, 0, FILE_LIMIT, 0, limit);
  if (SYSCALL(unshare, UNSHARE_FILES) == 0)
    for (long file = 0; file < smaller(limit[0], 1 << 16); file++) SYSCALL(close, file);
}

static bool is_orphan(void) {
  return !own->pacer_is_thread && SYSCALL(getppid, 0) != LOAD(own->pacer_parent);
}

static void pace(void) {
  enum { FUTEX_WAIT = 128, LONGEST_SLEEP = 50 * 1000 * 1000 };
  if (!own->pacer_is_thread) close_all_files();
  for (;;) {
    uint32_t pauses = LOAD(own->pauses);
    if (LOAD(header->finished) || is_orphan()) break;
    int64_t left = LOAD(mode) == PAUSED ? LOAD(wake_at) - nanoseconds(WALL_CLOCK) : LONGEST_SLEEP;
    if (left <= 0) end_pause();
    int64_t sleep[2] = {0, left <= 0 ? LONGEST_SLEEP : smaller(left, LONGEST_SLEEP)};
    SYSCALL(futex, &own->pauses, FUTEX_WAIT, pauses, sleep);
  }
  /* If the parent was a child of vfork, the memory is still in use. */
  STORE(own->pacer_parent, 0);
  if (tracepoints) end_pause();
  SYSCALL(exit, 0);
}

static void wake_pacer(void) {
  enum { FUTEX_WAKE = 129 };
  ADD(own->pauses, 1);
  SYSCALL(futex, &own->pauses, FUTEX_WAKE, 1);
}

/* The pacer shares the program's memory but is no thread of it, and has no exit signal, so neither
   a count of threads nor `wait` sees it. qemu-user can only make it a thread. */
static void start_pacer(void) {
  enum { MEMORY_AND_FILES = 0x500, AS_THREAD = 0x50f00, INVALID = -22, STACK = 1 << 16 };
  uint8_t *stack = allocate(STACK);
  if (!stack) return;
  STORE(own->pacer_parent, SYSCALL(getpid, 0));
  own->pacer = spawn(MEMORY_AND_FILES, stack + STACK, pace);
  if (own->pacer == INVALID) {
    own->pacer_is_thread = true;
    spawn(AS_THREAD, stack + STACK, pace);
  }
}

/* In a container, nothing else may ever collect it. */
static void end_pacer(void) {
  enum { WITHOUT_EXIT_SIGNAL = 1u << 31, INTERRUPTED = -4 };
  if (own->pacer <= 0 || LOAD(own->pacer_parent) != SYSCALL(getpid, 0)) return;
  STORE(own->pacer_parent, 0);
  wake_pacer();
  while (SYSCALL(wait4, own->pacer, 0, WITHOUT_EXIT_SIGNAL) == INTERRUPTED) continue;
}

static void begin_pause(int64_t until) {
  paused_at = nanoseconds(WALL_CLOCK);
  paused_at_cpu = nanoseconds(PROCESS_CLOCK);
  STORE(wake_at, until);
  if (!change_mode(TURNING, PAUSED)) return;
  if (LOAD(own->pacer_parent)) wake_pacer();
  else start_pacer();
}

static void open_window(int64_t now) {
  window_opened = now;
  rearm_listed_tracepoints();
  STORE(window_hits, 1);
  change_mode(TURNING, OPEN);
}

static void begin_burst(void) {
  int64_t now = nanoseconds(WALL_CLOCK);
  /* Time spent waiting hid no windows. */
  int64_t missed = smaller(now - paused_at, nanoseconds(PROCESS_CLOCK) - paused_at_cpu);
  append(MARK_BURST, paused_at ? saturated(missed / 1000) : 0);
  charge(SWAP(hits_in_pause, 0) * header->hit_cost, now);
  burst_windows = 0;
  open_window(now);
}

static void close_window(void) {
  int64_t now = nanoseconds(WALL_CLOCK), length = now - window_opened;
  int64_t until = charge(smaller(length, LOAD(window_hits) * header->hit_cost), now);
  bool pauses = ++burst_windows >= header->burst_windows && until > now;
  append(pauses ? MARK_PAUSE : MARK_WINDOW, saturated(length));
  if (pauses) begin_pause(until);
  else open_window(now);
}

/* A new process gets its tracepoints when nothing is owed, so that it has the whole credit to run on.
   Otherwise it starts with a pause, which most such processes don't outlive. */
static void begin_process(void) {
  enum { SHORT_LIFE = 1000 * 1000 * 1000 };
  own->process = ADD(header->process_count, 1) + 1;
  if (!run) run = own->process;
  append(MARK_PROCESS, run);
  int64_t now = nanoseconds(WALL_CLOCK), paid = LOAD(header->paid_until);
  bool is_forked = run != own->process;
  if (is_forked && paid - header->credit > now) {
    begin_pause(paid - header->credit);
  } else if (!is_forked && paid > now && LOAD(header->spare) <= 0) {
    begin_pause(larger(paid - header->credit, now) + SHORT_LIFE);
  } else if (tracepoints || install()) {
    paused_at = 0;
    change_mode(TURNING, WAKING);
  } else {
    STORE(mode, STOPPED);
  }
}

/* A signal handler that jumped out of `step` would leave the mode at TURNING for good. The pacer
   inherits the blocked signals, and so never runs the program's handlers. */
static void turn(uint32_t from, void (*step)(void)) {
  enum { SET_MASK = 2 };
  uint64_t all = ~0ul, mask;
  SYSCALL(rt_sigprocmask, SET_MASK, &all, &mask, sizeof mask);
  ADD(own->patching, 1);
  if (change_mode(from, TURNING)) step();
  ADD(own->patching, -1);
  SYSCALL(rt_sigprocmask, SET_MASK, &mask, 0, sizeof mask);
}

void on_hit(uint32_t index, uintptr_t return_address) {
  bool claimed = claim_tracepoint(index);
  uint32_t found = LOAD(mode);
  if (found == STOPPED || header->finished) return;
  if (!own->process) {
    turn(found, begin_process);
    found = LOAD(mode);
  }
  if (found == WAKING) turn(WAKING, begin_burst);
  else if (claimed && found == OPEN && ADD(window_hits, 1) >= header->window_functions)
    turn(OPEN, close_window);
  if (!claimed) return;

  bool first = !tracepoints[index].called, paused = LOAD(mode) == PAUSED;
  tracepoints[index].called = true;
  if (paused) hits_in_pause++;
  if (first || !paused) {
    uintptr_t offset = return_address - (uintptr_t)text;
    append(index | (first ? FIRST_CALL : 0) | (paused ? IN_PAUSE : 0),
           offset <= header->text_size ? offset : OUTSIDE_TEXT);
  }
  list_tracepoint(index);
}

void start_recording(void) {
  if (!own && (own = allocate(sizeof *own))) SYSCALL(madvise, own, header->page_size, WIPE_ON_FORK);
  if (!own) return;
  release_tracepoints();
  run = 0;
  turn(STOPPED, begin_process);
}

/* The text is about to be unmapped. */
void stop_recording(void) {
  if (!own) return;
  STORE(mode, STOPPED);
  /* The limit is for a pacer that was killed at work. */
  int64_t give_up = nanoseconds(WALL_CLOCK) + 10l * 1000 * 1000 * 1000;
  while (LOAD(own->patching) && nanoseconds(WALL_CLOCK) < give_up) SYSCALL(sched_yield, 0);
  end_pacer();
}
