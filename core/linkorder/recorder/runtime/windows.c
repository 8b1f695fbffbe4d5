/* Logs hits as windows, in bursts that fit the budget.

   A window closes when enough different functions have run, and their tracepoints are armed again.
   A burst is a series of windows. Each window's cost is charged to a budget that all processes
   share, and after a burst that the budget can't pay for, recording pauses.

   A process has one state for each recorded binary:

     STOPPED  A hit only disarms its tracepoint.
     READY    The next hit begins a burst.
     OPEN     A window is open. A hit is logged, and disarms its tracepoint.
     PAUSED   Only first calls are logged. Sentinels stay armed, and the rest are disarmed.
     TURNING  One thread is making a transition, with its signals blocked. For the others it is
              like OPEN, but their hits can't close the window.

     From     On                                                 To       By
     STOPPED  the binary is loaded, with time to install         READY    begin_process
     STOPPED  the binary is loaded, without that time            PAUSED   begin_process
     any      a forked child's first hit, with credit left       READY    begin_process
     any      a forked child's first hit, without                PAUSED   begin_process
     READY    a hit                                              OPEN     begin_burst
     OPEN     the window fills                                   OPEN     close_window
     OPEN     it fills, the burst is over and the credit used    PAUSED   close_window
     PAUSED   a hit that finds the pause over                    READY    is_sentinel_hit
     any      the code can't be changed                          STOPPED  begin_process, begin_burst

   A transition that takes work passes through TURNING. One compare-and-swap enters that state, so
   one thread makes the transition and no thread waits.

   The runtime has no thread or timer, so only a hit can end a pause. A sentinel is a tracepoint
   that stays armed for that purpose: its stub runs a copy of the replaced instruction, which is
   ten times cheaper than to disarm it and arm it again. Every movable tracepoint begins a pause as
   a sentinel. Whenever they are hit too often one of them is disarmed, most likely a hot one, so
   the rarely called ones remain. */
#include "recorder.h"

enum { STOPPED, READY, OPEN, PAUSED, TURNING };

/* A sentinel's hit takes about 20 ns. They may be hit once in this many nanoseconds on average,
   and read the clock once in so many hits. A longer interval leaves whole phases of a program
   without sentinels, so that no burst begins in them; see docs/internals.md. */
enum { SENTINEL_INTERVAL = 1000, SENTINEL_STRIDE = 16 };

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

static bool change_state(Recorder *recorder, uint32_t from, uint32_t to) {
  return REPLACE(recorder->windows.state, from, to);
}

static void append(Recorder *recorder, uint32_t what, int64_t value) {
  append_event(&recorder->log, *recorder->windows.process, what, smaller(value, UINT32_MAX));
}

/* Returns the time at which recording may go on. Once the log has some size, the price doubles as
   it grows, so each doubling of a run's length adds the same amount to the log. */
static int64_t charge(Header *header, int64_t cost, int64_t now) {
  int64_t halvings = LOAD(header->event_count) / header->events_per_halving - 5;
  int64_t price = cost * header->time_per_cost << smaller(larger(halvings, 0), 16);
  int64_t seen = LOAD(header->paid_until), until;
  do until = larger(seen, now) + price;
  while (!REPLACE(header->paid_until, seen, until));
  return until - header->credit;
}

/* The budget is a share of wall time. The spare time is CPU time, so that a busy machine gives as
   many processes their tracepoints as a quiet one. */
static bool install(Recorder *recorder, bool uses_spare) {
  int clock = uses_spare ? THREAD_CLOCK : WALL_CLOCK;
  int64_t start = nanoseconds(clock);
  bool installed = install_tracepoints(recorder);
  int64_t end = nanoseconds(clock), cost = (end - start) * 3 / 2; /* 50% more for unmapping. */
  if (uses_spare) ADD(recorder->log.header->spare, -cost);
  else charge(recorder->log.header, cost, end);
  return installed;
}

static uint32_t begin_pause(Recorder *recorder, int64_t until) {
  Windows *windows = &recorder->windows;
  rearm_listed(recorder);
  windows->paused_at = windows->sentinels_checked_at = nanoseconds(WALL_CLOCK);
  windows->paused_at_cpu = nanoseconds(PROCESS_CLOCK);
  windows->sentinel_slack = 0;
  windows->wake_at = until;
  return PAUSED;
}

static uint32_t open_window(Recorder *recorder, int64_t now) {
  recorder->windows.window_opened = now;
  rearm_listed(recorder);
  STORE(recorder->windows.window_hits, 1);
  return OPEN;
}

static uint32_t begin_burst(Recorder *recorder) {
  Windows *windows = &recorder->windows;
  Header *header = recorder->log.header;
  /* Use CPU time if that is less, since a sleeping process runs no windows. */
  int64_t hidden = smaller(nanoseconds(WALL_CLOCK) - windows->paused_at,
                           nanoseconds(PROCESS_CLOCK) - windows->paused_at_cpu);
  if (!recorder->tracepoints.is_complete && !(may_install_late() && install(recorder, false))) {
    if (!header->error) ADD(header->missed, 1);
    return STOPPED;
  }
  append(recorder, MARK_BURST, windows->paused_at ? hidden / 1000 : 0);
  int64_t now = nanoseconds(WALL_CLOCK);
  charge(header, SWAP(windows->disarmed_in_pause, 0) * header->hit_cost, now);
  windows->burst_windows = 0;
  return open_window(recorder, now);
}

static uint32_t close_window(Recorder *recorder) {
  Windows *windows = &recorder->windows;
  Header *header = recorder->log.header;
  int64_t now = nanoseconds(WALL_CLOCK), duration = now - windows->window_opened;
  int64_t cost = smaller(duration, LOAD(windows->window_hits) * header->hit_cost);
  int64_t until = charge(header, cost, now);
  bool pauses = ++windows->burst_windows >= header->burst_windows && until > now;
  append(recorder, pauses ? MARK_PAUSE : MARK_WINDOW, duration);
  return pauses ? begin_pause(recorder, until) : open_window(recorder, now);
}

/* Installing all tracepoints can cost as much as a short process does. So once the spare time is
   gone, a process gets them only when nothing is owed, and then has the whole credit to run on.
   Any other starts with a pause and a few sentinels, which install the rest if it lives long. */
static uint32_t begin_process(Recorder *recorder) {
  Windows *windows = &recorder->windows;
  Header *header = recorder->log.header;
  *windows->process = ADD(header->process_count, 1) + 1;
  bool is_forked = windows->run;
  if (!is_forked) windows->run = *windows->process;
  append(recorder, MARK_PROCESS, windows->run);
  windows->paused_at = windows->disarmed_in_pause = 0;

  int64_t now = nanoseconds(WALL_CLOCK), paid_until = LOAD(header->paid_until);
  int64_t credit_from = paid_until - header->credit;
  if (is_forked && !recorder->tracepoints.is_complete)
    return begin_pause(recorder, windows->wake_at);
  if (is_forked) return credit_from > now ? begin_pause(recorder, credit_from) : READY;

  bool is_new_command = !SWAP(header->seen_commands[command_hash % COMMAND_SLOTS], true);
  bool has_spare = LOAD(header->spare) > (is_new_command ? -header->reserve : 0);
  if (has_spare || paid_until <= now) return install(recorder, has_spare) ? READY : STOPPED;
  if (!install_sampled_tracepoints(recorder)) return STOPPED;
  return begin_pause(recorder, larger(credit_from, now) + SECOND);
}

/* A signal handler that jumped out of the transition would leave the state at TURNING for good. */
static void turn(Recorder *recorder, uint32_t from, uint32_t (*transition)(Recorder *)) {
  enum { SET_MASK = 2 };
  uint64_t all = ~0ul, mask;
  SYSCALL(rt_sigprocmask, SET_MASK, &all, &mask, sizeof mask);
  if (change_state(recorder, from, TURNING)) STORE(recorder->windows.state, transition(recorder));
  SYSCALL(rt_sigprocmask, SET_MASK, &mask, 0, sizeof mask);
}

/* For a hit in a pause: whether its tracepoint stays armed. Also ends the pause when it is due.
   Threads race for the counters, which only blurs the rate. */
static bool is_sentinel_hit(Recorder *recorder, const Tracepoint *tracepoint) {
  Windows *windows = &recorder->windows;
  bool is_repeated = tracepoint->is_movable && tracepoint->was_called;
  if (is_repeated && --windows->sentinel_countdown > 0) return true;
  int64_t now = nanoseconds(WALL_CLOCK);
  if (now >= windows->wake_at || recorder->log.header->finished) {
    change_state(recorder, PAUSED, READY);
    return false;
  }
  if (!is_repeated) return tracepoint->is_movable;
  int64_t slack = windows->sentinel_slack + (now - windows->sentinels_checked_at) -
                  SENTINEL_STRIDE * SENTINEL_INTERVAL;
  windows->sentinel_countdown = SENTINEL_STRIDE;
  windows->sentinels_checked_at = now;
  windows->sentinel_slack = larger(slack, 0);
  return slack >= 0;
}

/* The function that closes a window runs regularly but not too often, as a sentinel should. */
static void note_as_sampled(Recorder *recorder, uint32_t index, bool closed_window) {
  uint32_t *slot = &recorder->log.header->sampled[index % SAMPLED_FUNCTIONS];
  if (recorder->tracepoints.all[index].is_movable && (closed_window || !*slot)) *slot = index + 1;
}

static void log_hit(Recorder *recorder, uint32_t index, uintptr_t return_address) {
  Tracepoint *tracepoint = &recorder->tracepoints.all[index];
  uint32_t flags = LOAD(recorder->windows.state) == PAUSED ? IN_PAUSE : 0;
  if (!tracepoint->was_called) {
    tracepoint->was_called = true;
    flags |= FIRST_CALL;
    note_as_sampled(recorder, index, false);
  }
  if (flags == IN_PAUSE) return;
  uintptr_t offset = return_address - (uintptr_t)recorder->code;
  append(recorder, index | flags, offset > INT32_MAX ? OUTSIDE_CODE : offset);
}

void on_hit(Recorder *recorder, uint32_t index, uintptr_t return_address) {
  Windows *windows = &recorder->windows;
  Header *header = recorder->log.header;
  Tracepoint *tracepoint = &recorder->tracepoints.all[index];
  uint32_t state = LOAD(windows->state);
  if (state != STOPPED && !*windows->process) turn(recorder, state, begin_process);
  if (LOAD(windows->state) == PAUSED && is_sentinel_hit(recorder, tracepoint)) {
    if (!tracepoint->was_called) log_hit(recorder, index, return_address);
    return;
  }

  bool was_armed = disarm(recorder, index);
  state = LOAD(windows->state);
  if (state == STOPPED || header->finished) return;
  if (state == READY) turn(recorder, READY, begin_burst);
  if (!was_armed) return;
  if (state == PAUSED) windows->disarmed_in_pause++;
  if (state == OPEN && ADD(windows->window_hits, 1) >= header->window_functions) {
    note_as_sampled(recorder, index, true);
    turn(recorder, OPEN, close_window);
  }
  log_hit(recorder, index, return_address);
  list_as_disarmed(recorder, index);
}

void start_recording(Recorder *recorder) {
  Windows *windows = &recorder->windows;
  Header *header = recorder->log.header;
  ADD(header->load_count, 1);
  if (!windows->process && (windows->process = allocate(header->page_size)))
    SYSCALL(madvise, windows->process, header->page_size, WIPE_ON_FORK);
  windows->state = STOPPED;
  windows->run = 0;
  if (windows->process && map_tables(&recorder->log)) turn(recorder, STOPPED, begin_process);
  else header->error = NO_MEMORY;
}

/* A process that began with a pause may never have called one of its few sentinels. */
void note_exit(Recorder *recorder) {
  if (recorder->windows.state == PAUSED && !recorder->tracepoints.is_complete &&
      nanoseconds(PROCESS_CLOCK) - recorder->windows.paused_at_cpu > 2l * SECOND)
    ADD(recorder->log.header->missed, 1);
}
