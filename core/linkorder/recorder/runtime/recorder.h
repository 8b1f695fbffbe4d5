/* The runtime: the part of the recorder that lives in the recorded process.

   Each function gets a tracepoint: one of its first instructions is replaced by a jump to a stub.
   When the function runs, the stub logs the hit, disarms the tracepoint and resumes the function.
   No signal, lock or thread is involved, so a tracepoint may be armed again whatever the program's
   threads are doing.

     attach.c       enters the process, and finds the recorded binaries in it
     windows.c      the state machine: when hits are logged, and when recording pauses
     tracepoints.c  installs, arms and disarms them, through x86_64.c or aarch64.c
     log.c          the file that linkorder shares with all recorded processes
     exec.c         carries the recorder into the programs that this one starts
     unwind.c       lets a backtrace pass through a stub
     loader.c       finds glibc's functions
     memory.c       the two C library functions that compilers rely on */
#pragma once

#include "system.h"

/* Some code, as an offset from the binary's lowest code address. */
typedef struct {
  uint32_t offset, size;
} Range;

enum { MAX_RANGES = 64, SAMPLED_FUNCTIONS = 8, COMMAND_SLOTS = 1024 };

/* The start of a log. There is one log for each recorded binary, and log.py has the same layout.
   Times are in nanoseconds. */
typedef struct {
  uint64_t magic, page_size;
  FileIdentity file;
  uint64_t exports; /* As `export_filter` gives them. */
  uint64_t code_address, function_count, range_count;
  uint64_t functions_position, code_position, events_position; /* The log's other parts. */

  uint64_t window_functions, burst_windows, event_capacity, events_per_halving;
  /* The budget is a token bucket. Each nanosecond of overhead moves `paid_until` on, and recording
     pauses while that is over `credit` ahead of now. `spare` is an extra budget for installing. */
  int64_t hit_cost;      /* The most that a hit is taken to cost. */
  int64_t time_per_cost; /* A nanosecond of cost is paid off by this many of running. */
  int64_t credit;        /* Processes pause when `paid_until` is this far ahead. */
  int64_t reserve;       /* How far a new kind of command may overdraw `spare`. */

  int64_t paid_until; /* When the costs so far will be paid off. */
  int64_t spare;      /* The time left for installing tracepoints free of charge. */
  uint64_t event_count, process_count;
  uint64_t load_count; /* How often the binary was loaded. A forked child doesn't load it. */
  uint64_t unwatched; /* Functions with no room for a tracepoint, in the latest process. */
  uint64_t error;     /* The errno of a process whose code couldn't be changed. */
  uint64_t missed;    /* Processes that loaded the binary, and should have been recorded. */
  uint64_t escaped;   /* Programs that started where they couldn't reach the log. */
  uint64_t finished;

  Range ranges[MAX_RANGES];                 /* The code of each executable segment. */
  uint32_t sampled[SAMPLED_FUNCTIONS];      /* Functions that ran lately: an index plus 1, or 0. */
  uint8_t seen_commands[COMMAND_SLOTS];     /* Flags, by the hash of a command line. */
  char path[64];                            /* Of this log. */
  char copy[4096];                          /* Of a static binary's copy, or empty. */
} Header;

typedef struct {
  uint32_t process; /* From 1. Written last, so 0 marks an event that a kill cut short. */
  uint32_t what;    /* A function's index, with flags, or a mark. */
  uint32_t value;   /* For a function: its return address, as an offset into the code. */
} Event;

#define FIRST_CALL 0x40000000u
#define IN_PAUSE 0x20000000u
#define MARK_PROCESS 0x80000000u /* The value is the process that began this run. */
#define MARK_BURST 0x80000001u   /* A window opens after a pause of `value` microseconds. */
#define MARK_WINDOW 0x80000002u  /* A window closes after `value` nanoseconds; the next opens. */
#define MARK_PAUSE 0x80000003u   /* The same, but none opens. */
#define OUTSIDE_CODE 0xffffffffu

typedef struct {
  uint64_t disarmed_bytes, armed_bytes; /* The `length` bytes at `offset`, in each state. */
  uint32_t offset;
  uint32_t next;    /* In the list of disarmed tracepoints: an index plus 1, or 0. */
  uint16_t frame;   /* The bytes that the function has pushed when it gets here. */
  uint8_t length;   /* 0 where the function has no tracepoint. */
  bool is_movable;  /* The stub runs a copy of the replaced instruction, so it may stay armed. */
  bool is_armed, was_called;
} Tracepoint;

/* One process's view of a log. */
typedef struct {
  Header *header;
  Range *functions;
  Event *chunks[2];          /* The two parts of the events that are mapped, */
  uint64_t chunk_numbers[2]; /* and which parts they are. */
} Log;

/* A loaded binary's tracepoints, and the memory of their stubs. */
typedef struct {
  Tracepoint *all;   /* One for each function. */
  uint32_t disarmed; /* The head of their list. */
  bool is_complete;  /* False while only a sample of them is installed. */
  uint8_t *area;     /* Stubs near the code, in consecutive slots. */
  size_t area_size, used_slots, page_count;
  uint8_t *own_pages; /* A bit for each page near the code: does it hold stubs? */
} Tracepoints;

/* windows.c explains these. */
typedef struct {
  uint32_t state, run;
  uint32_t *process; /* The kernel clears it in a forked child, which so learns that it is one. */
  uint32_t window_hits, burst_windows;
  int64_t window_opened;
  int64_t paused_at, paused_at_cpu, wake_at, disarmed_in_pause;
  int64_t sentinel_countdown, sentinel_slack, sentinels_checked_at;
} Windows;

/* All that a process keeps about one recorded binary. */
typedef struct {
  Log log;
  uint8_t *code; /* Its lowest code address, or NULL if the process hasn't loaded it. */
  bool loaded_at_start;
  Tracepoints tracepoints;
  Windows windows;
} Recorder;

/* What static.py tells the runtime in a copy. Addresses are the copy's own, before loading. */
typedef struct {
  uint64_t own_address, entry;
  uint64_t unwind_lookup, program_unwind_table, runtime_unwind_table; /* 0 if there is none. */
  uint64_t runtime_address, runtime_size;
  char log_path[64];
} StaticCopy;

/* attach.c */
extern StaticCopy static_copy;
extern Recorder *recorders;
extern size_t recorder_count;
extern uintptr_t main_stack;
extern uint32_t command_hash; /* Of the process's arguments, without their digits. */

/* windows.c */
void start_recording(Recorder *recorder);
void note_exit(Recorder *recorder);
void on_hit(Recorder *recorder, uint32_t index, uintptr_t return_address);

/* tracepoints.c */
bool install_tracepoints(Recorder *recorder);
bool install_sampled_tracepoints(Recorder *recorder);
void release_tracepoints(Recorder *recorder);
bool disarm(Recorder *recorder, uint32_t index);
void list_as_disarmed(Recorder *recorder, uint32_t index);
void rearm_listed(Recorder *recorder);
uint8_t *stub_area(Recorder *recorder, size_t size, size_t reach);
bool add_stub_page(Recorder *recorder, uintptr_t place);
bool is_in_stub_page(Recorder *recorder, uintptr_t place);
void replace_function(uint8_t *function, void *replacement);

/* log.c */
bool open_log(Log *log, const char *path);
bool map_tables(Log *log);
bool has_logged_code(Log *log, const uint8_t *code);
void append_event(Log *log, uint32_t process, uint32_t what, uint32_t value);

/* exec.c */
const char *take_log_paths(char **variables);
void follow_exec(const char *log_paths);

/* unwind.c */
void replace_unwind_lookup(uintptr_t load_bias);

/* loader.c */
bool has_glibc(void);
void *glibc_function(const char *name);
const char *runtime_path(void);
uint64_t export_filter(uintptr_t load_bias);

/* x86_64.c or aarch64.c */
typedef struct {
  uintptr_t program_address; /* Where the program would be, or 0 for "in the link register". */
  unsigned pushed;           /* The bytes by which the stub has moved the stack pointer. */
} StubFrame;

bool may_install_late(void);
void plan_tracepoints(Recorder *recorder);
void plan_one_tracepoint(Recorder *recorder, uint32_t index);
void write_tracepoint(uint8_t *place, unsigned length, uint64_t bytes);
void write_far_jump(uint8_t *place, void *destination);
bool describe_stub(Recorder *recorder, uintptr_t place, StubFrame *frame);
