/* The program that is measured. It fails unless $BENCH_LOADER answers, and answers rightly.
 *
 * count                                   asks for the number of platforms
 * device                                  lists the platforms, and fetches the first one's first device
 * list WANTED                             lists the platforms, which must be that many (0: at least one)
 * memory WANTED                           the same, then prints the kB of anonymous memory
 * calls PLATFORM FUNCTION TIMES           calls the function that often, inside counted_calls
 * time PLATFORM FUNCTION THREADS          prints the nanoseconds that a call takes
 */
#include "opencl.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>

int clEnqueueNDRangeKernel(handle, handle, uint32_t, const size_t *, const size_t *, const size_t *, uint32_t,
                           const handle *, handle *);
int clGetHostTimer(handle, uint64_t *);

enum { MOST_PLATFORMS = 1024, MOST_THREADS = 8, BATCHES = 21, BATCH = 200000 };

static handle platforms[MOST_PLATFORMS], object;
static int (*repeat)(long times);
static pthread_barrier_t start_line;

static void require(int condition, const char *otherwise) {
  if (condition) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

/* Each loop starts a cache line, so that its place in the program favours no function. */
#define LOOP(name, call)                                      \
  __attribute__((aligned(64))) static int name(long times) { \
    int codes = 0;                                            \
    for (handle it = object; times--;) codes |= call;         \
    return codes;                                             \
  }
LOOP(repeat_flush, clFlush(it))
LOOP(repeat_kernel, clEnqueueNDRangeKernel(it, it, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL))
LOOP(repeat_timer, clGetHostTimer(it, &(uint64_t){0}))

__attribute__((noinline)) void counted_calls(long times) { require(!repeat(times), "a call failed"); }

/* The tracer makes this file at its first call. */
static int is_traced(void) {
  char file[4096];
  const char *folder = getenv("CLICD_TRACE_IN_FLIGHT");
  return folder && snprintf(file, sizeof file, "%s/%d.calls.0", folder, (int)getpid()) && !access(file, F_OK);
}

static uint32_t list(uint32_t wanted) {
  uint32_t count = 0;
  require(!clGetPlatformIDs(0, NULL, &count) && count && count <= MOST_PLATFORMS, "no platforms");
  require(!clGetPlatformIDs(count, platforms, NULL), "no list of platforms");
  require(!wanted || count == wanted, "platforms are missing");
  return count;
}

/* The drivers take their device for any kind of handle. The first calls do the lazy work, and are not measured. */
static void prepare(const char *platform, const char *function) {
  for (uint32_t index = list(0); index--;) {
    char name[100] = "";
    clGetPlatformInfo(platforms[index], PLATFORM_NAME, sizeof name, name, NULL);
    if (!strcmp(name, platform)) object = device_of(platforms[index]);
  }
  require(object != NULL, "the driver gave no device");
  require(!getenv("OPENCL_LAYERS") || is_traced() || clFinish(object) == 1, "the layer was not loaded");
  if (!strcmp(function, "clFlush")) repeat = repeat_flush;
  if (!strcmp(function, "clEnqueueNDRangeKernel")) repeat = repeat_kernel;
  if (!strcmp(function, "clGetHostTimer")) repeat = repeat_timer;
  require(repeat && !repeat(10), "the call did not reach the driver");
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void *time_batches(void *median) {
  double batches[BATCHES];
  pthread_barrier_wait(&start_line);
  for (int index = 0; index < BATCHES; index++) {
    double began = now();
    counted_calls(BATCH);
    batches[index] = (now() - began) / BATCH;
  }
  qsort(batches, BATCHES, sizeof *batches, ascending);
  *(double *)median = batches[BATCHES / 2];
  return NULL;
}

static void print_slowest_thread(int count) {
  pthread_t threads[MOST_THREADS];
  double medians[MOST_THREADS];
  require(count > 0 && count <= MOST_THREADS && !pthread_barrier_init(&start_line, NULL, count), "bad thread count");
  for (int index = 0; index < count; index++)
    require(!pthread_create(&threads[index], NULL, time_batches, &medians[index]), "no thread");
  for (int index = 0; index < count; index++) pthread_join(threads[index], NULL);
  qsort(medians, count, sizeof *medians, ascending);
  printf("%f\n", medians[count - 1]);
}

static void print_anonymous_memory(void) {
  char line[200];
  FILE *totals = fopen("/proc/self/smaps_rollup", "r");
  require(totals != NULL, "no /proc/self/smaps_rollup");
  for (long kibibytes; fgets(line, sizeof line, totals);)
    if (sscanf(line, "Anonymous: %ld", &kibibytes) == 1) printf("%f\n", kibibytes * 1.024);
}

int main(int count, char **words) {
  Dl_info loader;
  const char *expected = getenv("BENCH_LOADER");
  require(expected && dladdr(clFlush, &loader) && !strcmp(loader.dli_fname, expected), "the wrong loader answered");
  if (count == 2 && !strcmp(words[1], "count")) {
    uint32_t found = 0;
    require(!clGetPlatformIDs(0, NULL, &found) && found, "no platforms");
  } else if (count == 2 && !strcmp(words[1], "device")) {
    list(0);
    require(device_of(platforms[0]) != NULL, "no device");
  } else if (count == 3) {
    list(atoi(words[2]));
    if (!strcmp(words[1], "memory")) print_anonymous_memory();
  } else {
    require(count == 5, "bad arguments");
    prepare(words[2], words[3]);
    if (!strcmp(words[1], "time")) print_slowest_thread(atoi(words[4]));
    else counted_calls(atol(words[4]));
  }
  return 0;
}
