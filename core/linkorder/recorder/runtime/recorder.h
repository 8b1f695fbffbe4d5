/* The part of the recorder that lives in the recorded process.

   Each function gets a tracepoint: one of its first instructions is replaced by a jump to a stub. The
   stub logs the function, puts the instruction back and resumes there. No signal is involved and
   no instruction is moved, so a tracepoint may be armed again whatever the other threads are doing.

     attach.c     finds the binary of interest in the process
     tracepoints.c     installs and arms the tracepoints, through x86_64.c or aarch64.c
     windows.c    logs the hits, and pauses to stay within the budget */
#pragma once

#include "system.h"

/* The log is a file that all recorded processes map: Header, functions, code ranges, Events.
   log.py has the same layout. */
typedef struct {
  uint64_t device, inode, file_size, modified, page_size;
  uint64_t text_address, text_size, function_count, range_count;
  uint64_t window_functions, burst_windows;
  int64_t hit_cost;         /* The most nanoseconds that a hit is taken to cost. */
  int64_t time_per_cost;    /* A nanosecond of cost is paid off by this many of running. */
  int64_t credit;           /* Processes pause when paid_until is this far ahead. */
  uint64_t event_capacity, events_per_halving;
  int64_t paid_until;       /* When the costs so far will be paid off. */
  int64_t spare;            /* Nanoseconds left for installing tracepoints before then. */
  uint64_t event_count, process_count;
  uint64_t unwatched;       /* Functions with no room for a tracepoint, in the latest process. */
  uint64_t error;           /* The errno of a process that couldn't be recorded. */
  uint64_t finished;
  char binary[4096];
} Header;

typedef struct {
  uint32_t offset, size;
} Range;

typedef struct {
  uint32_t process; /* From 1. Written last, so 0 marks an event that a kill cut short. */
  uint32_t what;    /* A function's index, with flags, or a mark. */
  uint32_t value;   /* For a function: its return address, as an offset into the text. */
} Event;

#define FIRST_CALL 0x40000000u
#define IN_PAUSE 0x20000000u
#define MARK_PROCESS 0x80000000u /* The value is the process that began this run. */
#define MARK_BURST 0x80000001u   /* A window opens after a pause of `value` microseconds. */
#define MARK_WINDOW 0x80000002u  /* A window closes after `value` nanoseconds; the next opens. */
#define MARK_PAUSE 0x80000003u   /* The same, but none opens. */
#define OUTSIDE_TEXT 0xffffffffu

typedef struct {
  uint64_t original, jump; /* The `length` bytes at the tracepoint, in each state. */
  uint32_t offset;         /* Into the text. */
  uint32_t next;           /* In the list of tracepoints that were hit: an index plus 1, or 0. */
  uint16_t frame;          /* The bytes that the function has pushed when it gets here. */
  uint8_t length;          /* 0 where the function has no tracepoint. */
  uint8_t armed, called;
} Tracepoint;

extern Header *header;
extern uint8_t *text;
extern Tracepoint *tracepoints;

static inline Range *functions(void) { return (Range *)(header + 1); }
static inline Range *code_ranges(void) { return functions() + header->function_count; }

/* windows.c */
void start_recording(void);
void stop_recording(void);
void on_hit(uint32_t index, uintptr_t return_address);

/* tracepoints.c */
bool install_tracepoints(void);
void release_tracepoints(void);
bool claim_tracepoint(uint32_t index);
void list_tracepoint(uint32_t index);
void rearm_listed_tracepoints(void);
void provoke_hit(bool (*still_wanted)(void));
uint8_t *stub_memory(uintptr_t place, size_t size);
uint8_t *stub_area(size_t size, size_t reach);

/* x86_64.c or aarch64.c */
void plan_tracepoints(void);
void write_tracepoint(const Tracepoint *tracepoint, uint64_t bytes);
long spawn(long flags, void *stack_top, void (*body)(void));

/* attach.c */
extern uintptr_t main_stack;
uintptr_t attach_to_copy(uintptr_t stack);
