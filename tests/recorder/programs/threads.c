/* Eight threads race through many functions of varied shapes, while signals interrupt them. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#ifndef THREADS
#define THREADS 8
#endif

typedef unsigned long number;

#define DEFINE(n)                                                                   \
  static number tiny##n(number x) { return x + n; }                                 \
  static number loop##n(number x) {                                                 \
    volatile number red_zone[4];                                                    \
    for (int i = 0; i < 4; i++) red_zone[i] = x * (n + i);                          \
    return red_zone[x & 3];                                                         \
  }                                                                                 \
  __attribute__((noinline)) static double real##n(double a, double b) { return a * n + b; } \
  static number deep##n(number x) { return x & 1 ? x ^ n : x + (number)real##n(x & 255, 3) + 1; }
#define LIST(n) tiny##n, loop##n, deep##n,
#define TEN(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7) f(n##8) f(n##9)
#define ALL(f) TEN(f, 1) TEN(f, 2) TEN(f, 3) TEN(f, 4) TEN(f, 5) TEN(f, 6)

ALL(DEFINE)
static number (*volatile table[])(number) = {ALL(LIST)};
enum { COUNT = sizeof table / sizeof *table };
static long rounds;

static void on_alarm(int signal) {
  for (int i = 0; i < COUNT; i += signal) table[i](i);
}

static void *work(void *seed) {
  number sum = (number)seed;
  for (long i = 0; i < rounds * COUNT; i++) sum = sum * 31 + table[(sum >> 8) % COUNT](sum) + i;
  return (void *)sum;
}

int main(int count, char **arguments) {
  rounds = count > 1 ? atol(arguments[1]) : 1000;
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
  pthread_t threads[THREADS];
  for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
  for (int i = 0; i < THREADS; i++) {
    void *sum;
    pthread_join(threads[i], &sum);
    printf("%lx\n", (number)sum);
  }
}
