/* A layer that gives the mock what the tracer's tests need: a device clock that the tests can predict, command buffers,
 * and builds that end later. Variables turn on its oddities. */
#define IMPLEMENTS_OPENCL
#include "opencl.h"

#include <signal.h>

enum { DEVICE_INFO = 3, BUILD_INFO = 33, PROFILING_INFO = 45, READ = 48, LAUNCH = 59, MARKER = 105, LOOKUP = 107 };
#define BELOW(slot, ...) ((int (*)(__VA_ARGS__))below[slot])

static void *const *below;
static void *table[SLOTS];
static struct { handle event; uint64_t start, end; } commands[1 << 16];
static unsigned count;

/* The clock has nothing to do with the host's. With OVERLAP it stands still, so that all commands run at once. */
static int timed(int code, handle *event, uint64_t nanoseconds) {
  static uint64_t now = 5000000000000000;
  if (!code && event) {
    commands[count].event = *event;
    commands[count].start = now;
    commands[count++].end = now + nanoseconds;
  }
  if (!getenv("OVERLAP")) now += nanoseconds;
  return code;
}

static int launch(handle queue, handle kernel, uint32_t dimensions, void *offset, size_t *global, void *local, uint32_t waits,
                  void *list, handle *event) {
  int code = BELOW(LAUNCH, handle, handle, uint32_t, void *, void *, void *, uint32_t, void *, void *)(
      queue, kernel, dimensions, offset, global, local, waits, list, event);
  return timed(code, event, global ? 1000 * *global : 0);
}

/* 2 GB/s */
static int read_buffer(handle queue, handle buffer, uint32_t blocks, size_t offset, size_t size, void *to, uint32_t waits,
                       void *list, handle *event) {
  int code = BELOW(READ, handle, handle, uint32_t, size_t, size_t, void *, uint32_t, void *, void *)(
      queue, buffer, blocks, offset, size, to, waits, list, event);
  return timed(code, event, size / 2);
}

static int profiling_info(handle event, uint32_t query, size_t capacity, void *value, size_t *size) {
  int code = BELOW(PROFILING_INFO, handle, uint32_t, size_t, void *, size_t *)(event, query, capacity, value, size);
  if (getenv("ALWAYS_GIVES_TIMES")) return answer(&(uint64_t){1}, 8, capacity, value, size);
  if (getenv("ZEROS")) return answer(&(uint64_t){0}, 8, capacity, value, size);
  for (unsigned i = count; !code && i--;)
    if (commands[i].event == event)
      return answer(query == 0x1283 ? &commands[i].end : &commands[i].start, 8, capacity, value, size);
  return code;
}

static int finish(handle queue) {
  if (!getenv("INTERRUPT")) return BELOW(SLOT_FINISH, handle)(queue);
  signal(SIGINT, SIG_DFL); /* a shell ignores it for tests that run in the background */
  return raise(SIGINT);
}

static int build_info(handle program, handle device, uint32_t query, size_t capacity, void *value, size_t *size) {
  static int asked;
  if (query == 0x1181 && getenv("BUILDS_LATER") && !asked++) return answer(&(int){-3}, 4, capacity, value, size);
  return BELOW(BUILD_INFO, handle, handle, uint32_t, size_t, void *, size_t *)(program, device, query, capacity, value, size);
}

/* The patch number of cl_khr_command_buffer 0.9, or -1 if the device does not say. */
static int revision(void) { return getenv("REVISION") ? atoi(getenv("REVISION")) : -1; }

static int device_info(handle device, uint32_t query, size_t capacity, void *value, size_t *size) {
  struct { uint32_t version; char name[64]; } list[] = {{1 << 22, "cl_khr_command_buffer_other"},
                                                        {9 << 12 | revision(), "cl_khr_command_buffer"}};
  if (query == 0x1060 && revision() >= 0) return answer(list, sizeof list, capacity, value, size);
  return BELOW(DEVICE_INFO, handle, uint32_t, size_t, void *, size_t *)(device, query, capacity, value, size);
}

static struct { handle queue; int is_final; } recorded;

static handle create(uint32_t queues, handle *list, void *properties, int *code) { return recorded.queue = *list, &recorded; }
static int finalize(handle buffer) { return recorded.is_final = 1, 0; }
static int release(handle buffer) { return 0; }

/* The sync point shows that every argument arrived in its place. */
static int old_copy(handle buffer, handle queue, handle from, handle to, size_t from_offset, size_t to_offset, size_t size,
                    uint32_t waits, void *list, uint32_t *point, void *command) {
  if (from != to || waits || list || command) return -30;
  return *point = to_offset + size, 0;
}

static int new_copy(handle buffer, handle queue, void *properties, handle from, handle to, size_t from_offset,
                    size_t to_offset, size_t size, uint32_t waits, void *list, uint32_t *point, void *command) {
  return old_copy(buffer, queue, from, to, from_offset, to_offset, size, waits, list, point, command);
}

static int enqueue(uint32_t queues, handle *list, handle buffer, uint32_t waits, void *events, handle *event) {
  if (!recorded.is_final) return -1138;
  return timed(BELOW(MARKER, handle, uint32_t, void *, void *)(recorded.queue, waits, events, event), event, 7000);
}

static void *look_up(handle platform, const char *name) {
  if (!strcmp(name, "clCreateCommandBufferKHR")) return create;
  if (!strcmp(name, "clFinalizeCommandBufferKHR")) return finalize;
  if (!strcmp(name, "clReleaseCommandBufferKHR")) return release;
  if (!strcmp(name, "clEnqueueCommandBufferKHR")) return enqueue;
  if (!strcmp(name, "clCommandCopyBufferKHR")) return revision() >= 0 && revision() < 5 ? (void *)old_copy : (void *)new_copy;
  return NULL;
}

EXPORT int clGetLayerInfo(uint32_t query, size_t capacity, void *value, size_t *size) {
  return query == 0x4240 ? answer(&(uint32_t){100}, 4, capacity, value, size) : -30;
}

EXPORT int clInitLayer(uint32_t length, void *const *target, uint32_t *length_ret, void ***table_ret) {
  below = target;
  table[DEVICE_INFO] = device_info;
  table[BUILD_INFO] = build_info;
  table[PROFILING_INFO] = profiling_info;
  table[SLOT_FINISH] = finish;
  table[READ] = read_buffer;
  table[LAUNCH] = launch;
  table[LOOKUP] = look_up;
  *length_ret = SLOTS;
  *table_ret = table;
  return 0;
}
