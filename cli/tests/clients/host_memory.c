/* Objects that are made with CL_MEM_USE_HOST_PTR. Each argument names a probe, which prints one line; with none, all
 * run. `unmapped` and `unmapped_image` look at the host's memory when they must not. The others keep the rules, so
 * every driver should print the same for them. */
#include "opencl.h"

#include <pthread.h>
#include <sched.h>

typedef const size_t *sizes;
typedef const handle *events;
typedef struct { uint32_t type; size_t width, height, depth, layers, row, slice; uint32_t levels, samples; handle buffer; } image_desc;

handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateSubBuffer(handle, uint64_t, uint32_t, const void *, int *);
handle clCreateImage(handle, uint64_t, const uint32_t *, const image_desc *, void *, int *);
handle clCreateUserEvent(handle, int *);
void *clSVMAlloc(handle, uint64_t, size_t, uint32_t);
int clGetMemObjectInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetImageInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetEventInfo(handle, uint32_t, size_t, void *, size_t *);
int clSetUserEventStatus(handle, int), clReleaseMemObject(handle), clReleaseEvent(handle);
int clSetEventCallback(handle, int, void (*)(handle, int, void *), void *);
int clEnqueueFillBuffer(handle, handle, const void *, size_t, size_t, size_t, uint32_t, events, handle *);
int clEnqueueReadBuffer(handle, handle, uint32_t, size_t, size_t, void *, uint32_t, events, handle *);
int clEnqueueCopyBuffer(handle, handle, handle, size_t, size_t, size_t, uint32_t, events, handle *);
int clEnqueueReadImage(handle, handle, uint32_t, sizes, sizes, size_t, size_t, void *, uint32_t, events, handle *);
int clEnqueueWriteImage(handle, handle, uint32_t, sizes, sizes, size_t, size_t, const void *, uint32_t, events, handle *);
void *clEnqueueMapBuffer(handle, handle, uint32_t, uint64_t, size_t, size_t, uint32_t, events, handle *, int *);
void *clEnqueueMapImage(handle, handle, uint32_t, uint64_t, sizes, sizes, size_t *, size_t *, uint32_t, events, handle *, int *);
int clEnqueueUnmapMemObject(handle, handle, void *, uint32_t, events, handle *);
int clEnqueueSVMMap(handle, uint32_t, uint64_t, void *, size_t, uint32_t, events, handle *);

enum { READ_WRITE = 1, USE_HOST = 8, COPY_HOST = 32, HOST_WRITE_ONLY = 128, HOST_READ_ONLY = 256, HOST_NO_ACCESS = 512 };
enum { READ = 1, WRITE = 2, INVALIDATE = 4, REGION = 0x1220, COMMAND_TYPE = 0x11D1 };
enum { MEM_FLAGS = 0x1101, HOST_PTR = 0x1103, MAP_COUNT = 0x1104, ASSOCIATED_OBJECT = 0x1107, ROW_PITCH = 0x1112, SLICE_PITCH = 0x1113 };
enum { IMAGE_2D = 0x10F1, IMAGE_3D = 0x10F2, IMAGE_2D_ARRAY = 0x10F3, IMAGE_1D = 0x10F4, IMAGE_1D_ARRAY = 0x10F5, IMAGE_1D_BUFFER = 0x10F6 };
enum { COUNT = 4096, PART = 1024, WORD = sizeof(int), BYTES = COUNT * WORD };

/* Four bytes a pixel. */
static const uint32_t FORMAT[] = {0x10B5, 0x10DA};
static const size_t PIXEL[] = {1, 1, 1};

static handle context, queue;
static int *host, code;

static void say(int result) { printf(" %s", result ? describe(result) + 3 * !!error_name(result) : "ok"); }

static uint64_t info(int (*query)(handle, uint32_t, size_t, void *, size_t *), handle object, uint32_t name) {
  uint64_t value = 0;
  query(object, name, sizeof value, &value, NULL);
  return value;
}

static handle buffer(uint64_t flags) { return clCreateBuffer(context, READ_WRITE | USE_HOST | flags, BYTES, host, &code); }

static handle part_of(handle whole, uint64_t flags) {
  return clCreateSubBuffer(whole, flags, REGION, (size_t[]){PART * WORD, PART * WORD}, &code);
}

static void fill(handle memory, int value) { clEnqueueFillBuffer(queue, memory, &value, WORD, 0, BYTES, 0, NULL, NULL); }

static int *map(handle memory, uint64_t flags, size_t first) {
  return clEnqueueMapBuffer(queue, memory, 1, flags, first * WORD, 4 * WORD, 0, NULL, NULL, &code);
}

static int unmap(handle memory, void *mapped) { return clEnqueueUnmapMemObject(queue, memory, mapped, 0, NULL, NULL); }

/* By way of a copy, which the host may always read. */
static int on_device(handle memory, size_t index) {
  int value = -1;
  handle copy = clCreateBuffer(context, READ_WRITE, WORD, NULL, NULL);
  clEnqueueCopyBuffer(queue, memory, copy, index * WORD, 0, WORD, 0, NULL, NULL);
  clEnqueueReadBuffer(queue, copy, 1, 0, WORD, &value, 0, NULL, NULL);
  return value;
}

static void unmapped(void) {
  handle memory = buffer(0);
  fill(memory, 7), clFinish(queue);
  printf(" %d", host[1]);
  host[2] = 9;
  printf(" %d", on_device(memory, 2));
}

static void mapped(void) {
  handle memory = buffer(0);
  printf(" %d", on_device(memory, 5));
  fill(memory, 7);
  int *at = map(memory, READ | WRITE, 8);
  printf(" %td %d", at - host, host[9]);
  host[9] = 3;
  say(unmap(memory, at));
  printf(" %d %d", on_device(memory, 9), on_device(memory, 12));
  at = map(memory, INVALIDATE, 0);
  memset(at, 0, 4 * WORD), unmap(memory, at);
  printf(" %d", on_device(memory, 3));
}

static void queries(void) {
  handle memory = buffer(0), mapping, unmapping;
  printf(" %d %d", (int)info(clGetMemObjectInfo, memory, MEM_FLAGS), info(clGetMemObjectInfo, memory, HOST_PTR) == (uintptr_t)host);
  for (uint64_t flags = READ; flags <= WRITE; flags++) {
    void *at = clEnqueueMapBuffer(queue, memory, 1, flags, 0, WORD, 0, NULL, &mapping, NULL);
    printf(" %d", (int)info(clGetMemObjectInfo, memory, MAP_COUNT));
    clEnqueueUnmapMemObject(queue, memory, at, 0, NULL, &unmapping), clFinish(queue);
    printf(" %d", (int)info(clGetMemObjectInfo, memory, MAP_COUNT));
    printf(" %X %X", (int)info(clGetEventInfo, mapping, COMMAND_TYPE), (int)info(clGetEventInfo, unmapping, COMMAND_TYPE));
  }
}

/* Every command is queued before the first one can run. */
static void queued(void) {
  handle memory = buffer(0), gate = clCreateUserEvent(context, NULL), mapping;
  int value = 7;
  clEnqueueFillBuffer(queue, memory, &value, WORD, 0, BYTES, 1, &gate, NULL);
  unmap(memory, clEnqueueMapBuffer(queue, memory, 0, WRITE, 0, BYTES, 0, NULL, NULL, NULL));
  int *at = clEnqueueMapBuffer(queue, memory, 0, READ, 0, BYTES, 0, NULL, &mapping, NULL);
  clSetUserEventStatus(gate, 0), clWaitForEvents(1, &mapping);
  printf(" %d", at[COUNT - 1]);
  unmap(memory, at);
  printf(" %d", on_device(memory, 1));
}

static void sub_buffer(void) {
  handle whole = buffer(0), part = part_of(whole, 0);
  printf(" %d", info(clGetMemObjectInfo, part, HOST_PTR) == (uintptr_t)(host + PART));
  printf(" %d", (int)info(clGetMemObjectInfo, part, MEM_FLAGS) & (USE_HOST | COPY_HOST));
  fill(whole, 7);
  int *at = map(part, READ | WRITE, 4);
  printf(" %td %d", at - host, host[PART + 4]);
  at[1] = 3, unmap(part, at);
  printf(" %d", on_device(whole, PART + 5));
}

/* A sub-buffer keeps its buffer alive. */
static void released_parent(void) {
  handle whole = buffer(0), part = part_of(whole, 0);
  fill(whole, 7), clReleaseMemObject(whole);
  whole = (handle)(uintptr_t)info(clGetMemObjectInfo, part, ASSOCIATED_OBJECT);
  int *at = map(whole, READ, 4);
  printf(" %td %d", at - host, host[4]);
  say(unmap(whole, at));
}

/* The driver may give a later buffer the same handle. */
static void reused_handle(void) {
  int has_a_pointer = 0;
  for (int round = 0; round < 20; round++) {
    clReleaseMemObject(buffer(0));
    handle plain = clCreateBuffer(context, READ_WRITE, BYTES, NULL, NULL);
    has_a_pointer |= info(clGetMemObjectInfo, plain, HOST_PTR) != 0;
    clReleaseMemObject(plain);
  }
  printf(" %d", has_a_pointer);
}

static void failed_unmap(void) {
  handle memory = buffer(0);
  int *at = map(memory, WRITE, 0);
  at[1] = 3;
  say(clEnqueueUnmapMemObject(queue, memory, at, 1, NULL, NULL));
  say(unmap(memory, at));
  printf(" %d", on_device(memory, 1));
}

static void note_type(handle event, int status, void *type) { *(_Atomic int *)type = info(clGetEventInfo, event, COMMAND_TYPE); }

/* A callback gets its event although the program has released it. */
static void released_event(void) {
  static _Atomic int type;
  handle memory = buffer(0), gate = clCreateUserEvent(context, NULL), mapping;
  void *at = clEnqueueMapBuffer(queue, memory, 0, READ, 0, WORD, 1, &gate, &mapping, NULL);
  clSetEventCallback(mapping, 0, note_type, &type), clReleaseEvent(mapping);
  clSetUserEventStatus(gate, 0), unmap(memory, at), clFinish(queue);
  while (!type) sched_yield();
  printf(" %X", type);
}

static void *map_often(void *memory) {
  static _Atomic size_t threads;
  size_t size = ++threads * WORD;
  for (int round = 0; round < 500; round++)
    unmap(memory, clEnqueueMapBuffer(queue, memory, 1, READ, 0, size, 0, NULL, NULL, NULL));
  return NULL;
}

/* Each thread maps the same address, with a size of its own. */
static void threads(void) {
  handle memory = buffer(0);
  pthread_t all[4];
  for (int index = 0; index < 4; index++) pthread_create(&all[index], NULL, map_often, memory);
  for (int index = 0; index < 4; index++) pthread_join(all[index], NULL);
  clFinish(queue);
  printf(" %d", (int)info(clGetMemObjectInfo, memory, MAP_COUNT));
}

static void write_only(void) {
  handle whole = buffer(HOST_WRITE_ONLY), objects[] = {whole, part_of(whole, 0), part_of(buffer(0), HOST_WRITE_ONLY)};
  for (int index = 0; index < 3; index++) {
    handle memory = objects[index];
    int *at = map(memory, WRITE, 4 * index), value;
    at[0] = 3, unmap(memory, at);
    printf(" %d %d", on_device(memory, 4 * index), !!(info(clGetMemObjectInfo, memory, MEM_FLAGS) & HOST_WRITE_ONLY));
    say(clEnqueueReadBuffer(queue, memory, 1, 0, WORD, &value, 0, NULL, NULL));
  }
}

static void errors(void) {
  map(buffer(0), READ, COUNT - 1), say(code);
  map(buffer(HOST_READ_ONLY), WRITE, 0), say(code);
  map(buffer(HOST_WRITE_ONLY), READ, 0), say(code);
  map(buffer(HOST_NO_ACCESS), READ, 0), say(code);
  part_of(buffer(HOST_WRITE_ONLY), HOST_READ_ONLY), say(code);
  say(unmap(buffer(0), host));
  buffer(COPY_HOST), say(code);
}

/* A buffer over shared virtual memory is that memory. */
static void shared_memory(void) {
  int *shared = clSVMAlloc(context, READ_WRITE, BYTES, 0);
  if (!shared) return say(-59);
  fill(clCreateBuffer(context, READ_WRITE | USE_HOST, BYTES, shared, NULL), 7);
  clEnqueueSVMMap(queue, 1, READ, shared, BYTES, 0, NULL, NULL);
  printf(" %d", shared[1]);
}

/* Passes a pixel to the host and another one back. It prints the mapping's place and pitches, in pixels, and both values. */
static void exchange(image_desc description, sizes origin, sizes region) {
  uint64_t flags = description.buffer ? 0 : READ_WRITE | USE_HOST;
  handle image = clCreateImage(context, flags, FORMAT, &description, flags ? host : NULL, &code);
  if (!image) return say(code);
  size_t row = 0, slice = 0, last[3];
  for (int axis = 0; axis < 3; axis++) last[axis] = origin[axis] + region[axis] - 1;
  int value = 7;
  clEnqueueWriteImage(queue, image, 1, last, PIXEL, 0, 0, &value, 0, NULL, NULL);
  int *at = clEnqueueMapImage(queue, image, 1, READ | WRITE, origin, region, &row, &slice, 0, NULL, NULL, &code);
  if (!at) return say(code);
  size_t step = description.type == IMAGE_1D_ARRAY ? slice : row;
  printf(" %td %zu %zu", at - host, row / WORD, slice / WORD);
  printf(" %d", at[region[0] - 1 + (region[1] - 1) * step / WORD + (region[2] - 1) * slice / WORD]);
  at[0] = 3, unmap(image, at);
  clEnqueueReadImage(queue, image, 1, origin, PIXEL, 0, 0, &value, 0, NULL, NULL);
  printf(" %d", value);
}

static void image_1d(void) { exchange((image_desc){IMAGE_1D, 8}, (size_t[]){1, 0, 0}, (size_t[]){2, 1, 1}); }
static void image_2d(void) { exchange((image_desc){IMAGE_2D, 8, 4, .row = 16 * WORD}, (size_t[]){1, 1, 0}, (size_t[]){2, 2, 1}); }
static void image_3d(void) {
  exchange((image_desc){IMAGE_3D, 8, 4, 4, .row = 16 * WORD, .slice = 128 * WORD}, (size_t[]){1, 1, 1}, (size_t[]){2, 2, 2});
}
static void array_1d(void) { exchange((image_desc){IMAGE_1D_ARRAY, 8, .layers = 4}, (size_t[]){1, 1, 0}, (size_t[]){2, 2, 1}); }
static void array_2d(void) { exchange((image_desc){IMAGE_2D_ARRAY, 8, 4, .layers = 4}, (size_t[]){1, 1, 1}, (size_t[]){2, 2, 2}); }
static void image_of_buffer(void) {
  exchange((image_desc){IMAGE_1D_BUFFER, 8, .buffer = buffer(0)}, (size_t[]){1, 0, 0}, (size_t[]){2, 1, 1});
}

/* A map for reading leaves the host's layers where they were. */
static void padded_layers(void) {
  image_desc description = {IMAGE_1D_ARRAY, 8, .layers = 4, .row = 16 * WORD, .slice = 32 * WORD};
  handle image = clCreateImage(context, READ_WRITE | USE_HOST, FORMAT, &description, host, NULL);
  size_t row, slice;
  unmap(image, clEnqueueMapImage(queue, image, 1, READ, (size_t[]){0, 0, 0}, (size_t[]){8, 4, 1}, &row, &slice, 0, NULL, NULL, &code));
  say(code), printf(" %d %d", host[32], host[64]);
}

static void unmapped_image(void) {
  image_desc description = {IMAGE_2D, 8, 4, .row = 16 * WORD};
  handle image = clCreateImage(context, READ_WRITE | USE_HOST, FORMAT, &description, host, NULL);
  int value = 7;
  clEnqueueReadImage(queue, image, 1, (size_t[]){1, 1, 0}, PIXEL, 0, 0, &value, 0, NULL, NULL);
  printf(" %d", value);
  clEnqueueWriteImage(queue, image, 1, (size_t[]){1, 0, 0}, PIXEL, 0, 0, &value, 0, NULL, NULL), clFinish(queue);
  printf(" %d %d", host[1], (int)info(clGetImageInfo, image, ROW_PITCH) / WORD);
}

#define PROBE(name) {#name, name}
static const struct { const char *name; void (*run)(void); } PROBES[] = {
    PROBE(unmapped), PROBE(mapped),   PROBE(queries),  PROBE(queued),   PROBE(sub_buffer), PROBE(write_only),
    PROBE(errors),   PROBE(image_1d), PROBE(image_2d), PROBE(image_3d), PROBE(array_1d),   PROBE(array_2d),
    PROBE(image_of_buffer), PROBE(unmapped_image), PROBE(shared_memory), PROBE(released_parent), PROBE(reused_handle),
    PROBE(failed_unmap), PROBE(released_event), PROBE(threads), PROBE(padded_layers),
};

static void run(const char *wanted) {
  for (size_t index = 0; index < sizeof PROBES / sizeof *PROBES; index++) {
    if (wanted && strcmp(wanted, PROBES[index].name)) continue;
    host = aligned_alloc(4096, BYTES);
    for (int word = 0; word < COUNT; word++) host[word] = word;
    printf("%s:", PROBES[index].name);
    PROBES[index].run();
    clFinish(queue), puts(""), fflush(stdout);
  }
}

int main(int count, char **words) {
  handle platform = NULL;
  prove_loader();
  clGetPlatformIDs(1, &platform, NULL);
  handle device = device_of(platform);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  if (!(queue = clCreateCommandQueue(context, device, 0, &code))) return show(code), 0;
  if (count == 1) run(NULL);
  for (int index = 1; index < count; index++) run(words[index]);
  return 0;
}
