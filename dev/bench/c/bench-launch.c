/* Launches one small kernel on a real driver, in turns through the loader with a layer and through the driver's own
 * table, and prints the ratio of the two times. The arguments are how many launches share one clFinish, and one of:
 *
 *   emulated  The layer is the emulation layer.
 *   bare      The layer is the tracer with device time.
 *   by-hand   The same, and on the driver's table each launch gets an event, whose start and end are read.
 *
 * One process takes both times, because a driver's threads make each process a little faster or slower. */
#include "opencl.h"

#include <time.h>

typedef int set_fn(handle, uint32_t, size_t, const void *);
typedef int launch_fn(handle, handle, uint32_t, const size_t *, const size_t *, const size_t *, uint32_t, const handle *,
                      handle *);
typedef int finish_fn(handle);
typedef int info_fn(handle, uint32_t, size_t, void *, size_t *);
typedef handle queue_fn(handle, handle, uint64_t, int *);

set_fn clSetKernelArg;
queue_fn clCreateCommandQueue;
launch_fn clEnqueueNDRangeKernel;
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateProgramWithSource(handle, uint32_t, const char **, const size_t *, int *);
handle clCreateKernel(handle, const char *, int *);
int clBuildProgram(handle, uint32_t, const handle *, const char *, void *, void *);

enum { SLOT_CREATE_QUEUE = 9, SLOT_QUEUE_INFO = 12, SLOT_SET_ARGUMENT = 38, SLOT_RELEASE_EVENT = 44, SLOT_TIME = 45 };
enum { SLOT_LAUNCH = 59, QUEUE_PROPERTIES = 0x1093, PROFILING = 2, START = 0x1282, END = 0x1283 };
enum { PAIRS = 301, LAUNCHES = 200 };

typedef struct { set_fn *set; launch_fn *launch; finish_fn *finish; handle queue; int reads_events; } route;

static handle kernel, buffer;
static void **table;

static void require(int condition, const char *otherwise) {
  if (condition) return;
  fprintf(stderr, "%s\n", otherwise);
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static int launch(route by, size_t local, handle *event) {
  return by.set(kernel, 0, sizeof buffer, &buffer) | by.launch(by.queue, kernel, 1, NULL, &local, &local, 0, NULL, event);
}

static int read_and_release(handle event) {
  uint64_t time;
  info_fn *ask = table[SLOT_TIME];
  int codes = ask(event, START, sizeof time, &time, NULL) | ask(event, END, sizeof time, &time, NULL);
  return codes | ((finish_fn *)table[SLOT_RELEASE_EVENT])(event);
}

static double time_launches(route by, int per_finish) {
  handle events[LAUNCHES];
  int codes = 0;
  double began = now();
  for (int done = 0; done < LAUNCHES; done += per_finish) {
    for (int i = 0; i < per_finish; i++) codes |= launch(by, 64, by.reads_events ? events + i : NULL);
    codes |= by.finish(by.queue);
    for (int i = 0; by.reads_events && !codes && i < per_finish; i++) codes |= read_and_release(events[i]);
  }
  require(!codes, "a launch failed");
  return now() - began;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
  Dl_info loader;
  const char *expected = getenv("BENCH_LOADER"), *source = "kernel void k(global int *a) { a[get_global_id(0)]++; }";
  require(expected && dladdr(clFlush, &loader) && !strcmp(loader.dli_fname, expected), "the wrong loader answered");
  require(count == 3 && atoi(words[1]) > 0 && LAUNCHES % atoi(words[1]) == 0, "bad arguments");
  handle platform, device;
  require(!clGetPlatformIDs(1, &platform, NULL) && (device = device_of(platform)), "no device");
  handle context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  handle program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  require(!clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "the build failed");
  handle queue = clCreateCommandQueue(context, device, 0, NULL);
  kernel = clCreateKernel(program, "k", NULL);
  buffer = clCreateBuffer(context, 0, 4096, NULL, NULL);

  table = *(void ***)queue;
  route routes[2] = {{clSetKernelArg, clEnqueueNDRangeKernel, clFinish, queue},
                     {table[SLOT_SET_ARGUMENT], table[SLOT_LAUNCH], table[SLOT_FINISH], queue}};
  if (!strcmp(words[2], "emulated")) {
    require(launch(routes[0], 512, NULL) && !launch(routes[1], 512, NULL), "the profile's limit is not kept on one route alone");
  } else {
    uint64_t flags = 0;
    ((info_fn *)table[SLOT_QUEUE_INFO])(queue, QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
    require(flags == PROFILING, "the tracer has not turned profiling on");
    routes[1].reads_events = !strcmp(words[2], "by-hand");
    routes[1].queue = ((queue_fn *)table[SLOT_CREATE_QUEUE])(context, device, routes[1].reads_events ? PROFILING : 0, NULL);
  }
  double ratios[PAIRS], direct[PAIRS], times[2];
  for (int pair = 0; pair < PAIRS; pair++) {
    for (int turn = pair; turn < pair + 2; turn++) times[turn % 2] = time_launches(routes[turn % 2], atoi(words[1]));
    ratios[pair] = times[0] / times[1];
    direct[pair] = times[1] / LAUNCHES;
  }
  qsort(ratios, PAIRS, sizeof *ratios, ascending);
  qsort(direct, PAIRS, sizeof *direct, ascending);
  fprintf(stderr, "a launch on the driver's table: %.0f ns\n", direct[PAIRS / 2]);
  printf("%f\n", ratios[PAIRS / 2]);
  return 0;
}
