/* Does one awkward thing, named by its argument, and calls `witness` in the middle of it. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))

static volatile int total;
static char *self;
static sigjmp_buf escape;
static sem_t done;

FUNCTION void witness(void) { total += 1; }
FUNCTION void ping(void) { total += 2; }
FUNCTION void pong(void) { total += 3; }
FUNCTION void pang(void) { total += 4; }

/* Long enough for a tight budget to force pauses. */
FUNCTION void churn(void) {
  for (int i = 0; i < 3000; i++) ping(), pong(), pang();
}

static void report_child(void) {
  int status;
  while (waitpid(-1, &status, __WALL) > 0) printf("child %d\n", status);
  printf("no more children: %d\n", errno == ECHILD);
}

static void blocked(void) {
  unsigned long all = ~0ul, found = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
  witness(), churn();
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, NULL, &found, sizeof found);
  printf("%lx\n", found);
}

static void on_signal(int signal) {
  witness(), churn();
  siglongjmp(escape, signal);
}

static void handlers(void) {
  struct sigaction action = {.sa_handler = on_signal}, old;
  sigfillset(&action.sa_mask);
  sigaction(SIGTRAP, &action, &old);
  sigaction(SIGSEGV, &action, NULL);
  churn();
  if (!sigsetjmp(escape, 1)) raise(SIGTRAP);
  if (!sigsetjmp(escape, 1)) total = *(volatile int *)(long)(total & 8);
  printf("default before: %d\n", old.sa_handler == SIG_DFL);
}

static void coroutine(void) { witness(), churn(); }

static void small_stack(void) {
  enum { GUARD = 1 << 16, SIZE = 1024 };
  char *memory = mmap(0, 2 * GUARD, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, GUARD, PROT_NONE);
  ucontext_t outer, inner;
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = memory + GUARD, .ss_size = SIZE};
  inner.uc_link = &outer;
  makecontext(&inner, coroutine, 0);
  swapcontext(&outer, &inner);
}

static void on_timer(union sigval unused) { witness(), sem_post(&done); }

/* glibc runs the callback with every signal blocked. */
static void timer_thread(void) {
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
  sem_init(&done, 0, 0);
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL);
  sem_wait(&done);
}

static void forks(void) {
  churn();
  if (fork() == 0) witness(), churn(), _exit(total % 100);
  report_child();
}

static void vforks(void) {
  if (vfork() == 0) witness(), churn(), _exit(5);
  churn(), report_child();
}

static void spawns(void) {
  churn();
  posix_spawn(NULL, self, NULL, NULL, (char *[]){self, "quits", NULL}, environ);
  report_child();
}

static void execs(void) { churn(), execl(self, self, "quits", NULL); }
static void quits(void) { witness(), report_child(), fflush(stdout), _exit(7); }
static void killed(void) { churn(), witness(), raise(SIGKILL); }

static int lock_own_file(void) {
  int file = open(self, O_RDONLY | O_CLOEXEC);
  printf("lock: %d\n", flock(file, LOCK_EX | LOCK_NB));
  return file;
}

/* A mapping holds the lock for as long as any process shares this one's memory. */
static void holds_lock(void) {
  mmap(0, 4096, PROT_READ, MAP_SHARED, lock_own_file(), 0);
  witness(), churn(), fflush(stdout);
  execl(self, self, "lock_own_file", NULL);
}

static void locks_memory(void) {
  long pages, resident;
  printf("locked: %d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
  witness(), churn();
  if (fscanf(fopen("/proc/self/statm", "r"), "%ld %ld", &pages, &resident) != 2) abort();
  printf("fits the usual limit of 8 MiB: %d\n", pages * getpagesize() < 8 << 20);
}

static int entries(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

/* The recorder adds no thread, child or file, and holds no pipe open. */
static void looks_around(void) {
  int ends[2];
  char byte;
  if (pipe(ends)) abort();
  errno = 77;
  witness(), churn();
  printf("errno %d\n", errno);
  close(ends[1]);
  printf("end of file: %d\n", read(ends[0], &byte, 1) == 0);
  printf("%d threads, %d files\n", entries("/proc/self/task"), entries("/proc/self/fd"));
  printf("heap grows: %d\n", sbrk(64 << 20) != (void *)-1);
  report_child();
}

int main(int count, char **arguments) {
  static char path[4096];
  self = readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : NULL;
#define CASE(name) if (!strcmp(arguments[1], #name)) name();
  CASE(blocked) CASE(handlers) CASE(small_stack) CASE(timer_thread) CASE(forks) CASE(vforks)
  CASE(spawns) CASE(execs) CASE(quits) CASE(killed) CASE(looks_around) CASE(holds_lock)
  CASE(lock_own_file) CASE(locks_memory)
  printf("total %d\n", total);
}
