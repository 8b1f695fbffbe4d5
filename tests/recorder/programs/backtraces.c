/* Takes backtraces from a timer's signal, and counts those that don't lead back to `main`. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#define FUNCTION __attribute__((noinline))

static volatile int total, taken, cut_short;
static void *volatile caller_of_work;

FUNCTION int leaf(int x) { return total += x; }
FUNCTION int tiny(int x) { return x + total; }
FUNCTION int framed(int x) {
  volatile char frame[300];
  frame[x & 255] = 1;
  return leaf(x) + frame[x & 255];
}
FUNCTION int pushing(int x) { return framed(x) + tiny(x) + x; }

static void on_alarm(int signal) {
  void *frames[32];
  int count = backtrace(frames, 32), found = 0;
  while (count--) found |= frames[count] == caller_of_work;
  if (caller_of_work) cut_short += !found, taken++;
}

FUNCTION void work(void) {
  caller_of_work = __builtin_return_address(0);
  for (int i = 0; taken < 1000; i++) pushing(i & 1);
  caller_of_work = 0;
}

int main(void) {
  on_alarm(0); /* The first backtrace loads the unwinder, which a handler must not do. */
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
  work();
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  printf("%d short\n", cut_short);
}
