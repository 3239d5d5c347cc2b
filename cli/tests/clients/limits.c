/* Goes to each limit that a device reports, and one step beyond. Each argument names a probe, which prints one line;
 * with none, all run. $DEVICE is the device's index in the first platform, or `all` for a context of all. It fits any
 * device, so a real GPU can be compared with its profile. */
#include "opencl.h"

typedef const size_t *sizes;
typedef struct { uint32_t type; size_t width, height, depth, layers, row, slice; uint32_t levels, samples; handle buffer; } image_desc;

int clGetDeviceInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetMemObjectInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetProgramInfo(handle, uint32_t, size_t, void *, size_t *);
int clGetProgramBuildInfo(handle, handle, uint32_t, size_t, void *, size_t *);
int clGetKernelWorkGroupInfo(handle, handle, uint32_t, size_t, void *, size_t *);
handle clCreateCommandQueue(handle, handle, uint64_t, int *);
handle clCreateBuffer(handle, uint64_t, size_t, void *, int *);
handle clCreateSubBuffer(handle, uint64_t, uint32_t, const void *, int *);
handle clCreateImage(handle, uint64_t, const uint32_t *, const image_desc *, void *, int *);
handle clCreateProgramWithSource(handle, uint32_t, const char **, sizes, int *);
handle clCreateProgramWithBinary(handle, uint32_t, const handle *, sizes, char **, int *, int *);
handle clCreateKernel(handle, const char *, int *);
handle clCloneKernel(handle, int *);
void *clSVMAlloc(handle, uint64_t, size_t, uint32_t);
void clSVMFree(handle, void *);
int clBuildProgram(handle, uint32_t, const handle *, const char *, void *, void *);
int clCompileProgram(handle, uint32_t, const handle *, const char *, uint32_t, const handle *, const char **, void *, void *);
int clSetKernelArg(handle, uint32_t, size_t, const void *);
int clEnqueueNDRangeKernel(handle, handle, uint32_t, sizes, sizes, sizes, uint32_t, const handle *, handle *);
int clEnqueueReadBuffer(handle, handle, uint32_t, size_t, size_t, void *, uint32_t, const handle *, handle *);
int clEnqueueWriteBuffer(handle, handle, uint32_t, size_t, size_t, const void *, uint32_t, const handle *, handle *);
int clRetainMemObject(handle), clReleaseMemObject(handle);

enum { MAX_GROUP = 0x1004, MAX_ITEMS = 0x1005, MAX_ALLOCATION = 0x1010, IMAGE_WIDTH = 0x1011, ALIGNMENT = 0x1019 };
enum { GLOBAL_MEMORY = 0x101F, CONSTANT_SIZE = 0x1020, CONSTANT_ARGS = 0x1021, LOCAL_MEMORY = 0x1023 };
enum { DEVICE_NAME = 0x102B, DRIVER_VERSION = 0x102D, NUMERIC_VERSION = 0x105E, MEM_PROPERTIES = 0x110A };
enum { PROGRAM_SOURCE = 0x1164, BINARY_SIZES = 0x1165, BINARIES = 0x1166, BUILD_OPTIONS = 0x1182, BUILD_LOG = 0x1183 };
enum { KERNEL_GROUP = 0x11B0, IMAGE_2D = 0x10F1, RGBA = 0x10B5, FLOAT = 0x10DE, REGION = 0x1220, MOST = 64 };

static handle platform, device, context, queue, data, program;
static int code;
static char text[4096];

static void say(int result) { printf(" %s", result ? describe(result) + 3 * !!error_name(result) : "ok"); }

static size_t limit(uint32_t query) {
  uint64_t value = 0;
  clGetDeviceInfo(device, query, sizeof value, &value, NULL);
  return value;
}

static handle buffer(size_t size) { return clCreateBuffer(context, 0, size, NULL, &code); }

/* The kernel `k`, whose first argument is `data`. NULL, with the error in `code`, if the build fails. */
static handle kernel(const char *source, const char *options) {
  program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  if ((code = clBuildProgram(program, 0, NULL, options, NULL, NULL))) return NULL;
  handle made = clCreateKernel(program, "k", &code);
  clSetKernelArg(made, 0, sizeof data, &data);
  return made;
}

static int launch(handle k, uint32_t dimensions, sizes global, sizes local) {
  if (!k) return code;
  int result = clEnqueueNDRangeKernel(queue, k, dimensions, NULL, global, local, 0, NULL, NULL);
  return result ? result : clFinish(queue);
}

static int launch_1d(handle k, size_t global, size_t local) { return launch(k, 1, &global, local ? &local : NULL); }

static int first_value(void) {
  int value = -1;
  clEnqueueReadBuffer(queue, data, 1, 0, sizeof value, &value, 0, NULL, NULL);
  return value;
}

static const char *build_info(uint32_t query) {
  static char answer[1 << 16];
  return clGetProgramBuildInfo(program, device, query, sizeof answer, answer, NULL) ? "" : answer;
}

#define PLAIN "kernel void k(global int *a) { a[0] = get_local_size(0); }"

static void identity(void) {
  uint32_t platforms = 0, gpus = 0, all = 0;
  clGetPlatformIDs(0, NULL, &platforms);
  clGetDeviceIDs(platform, TYPE_GPU, 0, NULL, &gpus);
  clGetDeviceIDs(platform, TYPE_ALL, 0, NULL, &all);
  clGetDeviceInfo(device, DEVICE_NAME, sizeof text, text, NULL);
  printf(" %s, %u of %u devices a GPU, %u platform,", text, gpus, all, platforms);
  clCreateContextFromType((intptr_t[]){CONTEXT_PLATFORM, (intptr_t)platform, 0}, TYPE_GPU, NULL, NULL, &code), say(code);
  clCreateContextFromType((intptr_t[]){CONTEXT_PLATFORM, (intptr_t)platform, 0}, TYPE_CPU, NULL, NULL, &code), say(code);
}

static void allocation(void) {
  clReleaseMemObject(buffer(limit(MAX_ALLOCATION))), say(code);
  handle beyond = buffer(limit(MAX_ALLOCATION) + 1);
  say(code), clReleaseMemObject(beyond);
}

/* A driver may refuse a buffer only at its first use. */
static handle used_buffer(size_t size) {
  handle made = buffer(size);
  if (made && (code = clEnqueueWriteBuffer(queue, made, 1, 0, 1, "", 0, NULL, NULL))) return clReleaseMemObject(made), NULL;
  return made;
}

/* An eighth of the memory fits seven times beside `data`. A sub-buffer or a reference keeps a buffer's memory. */
static void total_memory(void) {
  size_t eighth = limit(GLOBAL_MEMORY) / 8, count = 0;
  handle held[12];
  while (count < 12 && (held[count] = used_buffer(eighth))) count++;
  printf(" %zu", count), say(code);
  handle part = clCreateSubBuffer(held[0], 0, REGION, (size_t[]){0, 64}, NULL);
  clRetainMemObject(part), clReleaseMemObject(held[0]), clReleaseMemObject(part);
  clReleaseMemObject(used_buffer(eighth)), say(code);
  clReleaseMemObject(part);
  clReleaseMemObject(used_buffer(eighth)), say(code);
  while (--count) clReleaseMemObject(held[count]);
}

static void sub_buffer(void) {
  clCreateSubBuffer(data, 0, REGION, (size_t[]){limit(ALIGNMENT) / 8, 4}, &code), say(code);
  clCreateSubBuffer(data, 0, REGION, (size_t[]){limit(ALIGNMENT) / 16, 4}, &code), say(code);
}

static void group_size(void) {
  size_t most = limit(MAX_GROUP), kernels = 0;
  handle k = kernel(PLAIN, NULL);
  clGetKernelWorkGroupInfo(k, NULL, KERNEL_GROUP, sizeof kernels, &kernels, NULL);
  printf(" %s", kernels == most ? "same" : kernels < most ? "less" : "more");
  say(launch_1d(k, most, most));
  say(launch(k, 2, (size_t[]){most, 2}, (size_t[]){most, 2}));
  say(launch_1d(k, 7, 2));
}

static void item_size(void) {
  size_t most[3];
  clGetDeviceInfo(device, MAX_ITEMS, sizeof most, most, NULL);
  handle k = kernel(PLAIN, NULL);
  for (size_t depth = most[2]; depth <= most[2] + 1; depth++) say(launch(k, 3, (size_t[]){1, 1, depth}, (size_t[]){1, 1, depth}));
}

static void required_size(void) {
  handle k = kernel("__attribute__((reqd_work_group_size(4, 1, 1))) " PLAIN, NULL);
  say(launch_1d(k, 8, 4)), say(launch_1d(k, 8, 2)), say(launch_1d(k, 8, 0));
}

static void empty_range(void) { say(launch_1d(kernel(PLAIN, NULL), 0, 0)); }

static void open_size(void) {
  say(launch_1d(kernel(PLAIN, NULL), 3 << 14, 0));
  printf(" %s", first_value() >= 1 && (size_t)first_value() <= limit(MAX_GROUP) ? "fits" : "does not fit");
}

static void local_argument(void) {
  handle k = kernel("kernel void k(global int *a, local int *b) { b[a[1]] = 1; barrier(1); a[0] = b[a[2]]; }", NULL);
  for (size_t quarters = 3; quarters <= 5; quarters += 2)
    say((code = clSetKernelArg(k, 1, limit(LOCAL_MEMORY) / 4 * quarters, NULL)) ? code : launch_1d(k, 1, 1));
}

static void local_variable(void) {
  for (size_t quarters = 3; quarters <= 5; quarters += 2) {
    snprintf(text, sizeof text, "-DN=%zu", limit(LOCAL_MEMORY) / 16 * quarters);
    say(launch_1d(kernel("kernel void k(global int *a) { local int b[N]; b[a[1]] = 1; barrier(1); a[0] = b[a[2]]; }", text), 1, 1));
  }
}

static void constant_size(void) {
  handle k = kernel("kernel void k(global int *a, constant int *b) { a[0] = b[0]; }", NULL);
  for (size_t extra = 0; extra <= 4; extra += 4) {
    handle table = buffer(limit(CONSTANT_SIZE) + extra);
    say((code = clSetKernelArg(k, 1, sizeof table, &table)) ? code : launch_1d(k, 1, 1));
    clReleaseMemObject(table);
  }
}

static void constant_count(void) {
  handle table = buffer(64);
  for (size_t count = limit(CONSTANT_ARGS); count <= limit(CONSTANT_ARGS) + 1 && count < MOST; count++) {
    char *end = text + sprintf(text, "kernel void k(global int *a");
    for (size_t index = 0; index < count; index++) end += sprintf(end, ", constant int *b%zu", index);
    strcpy(end, ") { a[0] = b0[0]; }");
    handle k = kernel(text, NULL);
    for (size_t index = 0; k && index < count; index++) clSetKernelArg(k, 1 + index, sizeof table, &table);
    say(launch_1d(k, 1, 1));
  }
  clReleaseMemObject(table);
}

static void argument_size(void) {
  handle k = kernel("kernel void k(global int *a, int b) { a[0] = b; }", NULL);
  say(clSetKernelArg(k, 1, 4, &(int){1})), say(clSetKernelArg(k, 1, 8, &(int64_t){1}));
}

static void image_size(void) {
  size_t most = limit(IMAGE_WIDTH) ? limit(IMAGE_WIDTH) : 16;
  for (size_t width = most; width <= most + 1; width++) {
    image_desc wanted = {.type = IMAGE_2D, .width = width, .height = 1};
    handle image = clCreateImage(context, 0, (uint32_t[]){RGBA, FLOAT}, &wanted, NULL, &code);
    say(code), clReleaseMemObject(image);
  }
}

/* Each image is a sixteenth of the memory. */
static void image_memory(void) {
  image_desc wanted = {.type = IMAGE_2D, .width = 1024, .height = limit(GLOBAL_MEMORY) / 16 / 16 / 1024};
  handle held[20];
  size_t count = 0;
  while (count < 20 && (held[count] = clCreateImage(context, 0, (uint32_t[]){RGBA, FLOAT}, &wanted, NULL, &code))) count++;
  printf(" %zu", count), say(code);
  while (count) clReleaseMemObject(held[--count]);
}

static void shared_memory(void) {
  for (int round = 0; round < 2; round++) {
    void *held[12];
    size_t count = 0;
    while (count < 12 && (held[count] = clSVMAlloc(context, 0, limit(GLOBAL_MEMORY) / 8, 0))) count++;
    printf(" %zu", count);
    while (count) clSVMFree(context, held[--count]);
  }
}

static void out_of_order(void) { clCreateCommandQueue(context, device, 1, &code), say(code); }

static void language(void) {
  kernel(PLAIN, "-cl-std=CL1.2"), say(code);
  kernel(PLAIN, "-cl-std=CL2.0"), say(code);
  kernel(PLAIN, "-cl-std=CL3.0"), say(code);
}

static void needing(const char *extension, const char *type) {
  snprintf(text, sizeof text, "#pragma OPENCL EXTENSION %s : enable\nkernel void k(global int *a) { %s x = a[1]; a[0] = x * x; }", extension, type);
  kernel(text, NULL), say(code);
  if (code) printf(" %s", strstr(build_info(BUILD_LOG), type) ? "logged" : "not logged");
}

static void fp64(void) { needing("cl_khr_fp64", "double"); }
static void fp16(void) { needing("cl_khr_fp16", "half"); }

/* Storing halves needs no extension, and a literal has the widest type that there is. */
static void number_types(void) {
  say(launch_1d(kernel("kernel void k(global half *a) { vstore_half(1.0f, 2, a); *(global int *)a = sizeof(1.0); }", NULL), 1, 1));
  printf(" %d", first_value());
}

/* What programs do where there is no fp64, or when they see NVIDIA's name. */
static void fallbacks(void) {
  kernel("#ifndef cl_khr_fp64\n#define double float\n#endif\nkernel void k(global double *a) { a[0] = 1; }", "-Werror"), say(code);
  kernel("kernel void k(global float *a) { a[0] = M_PI; }", "-D M_PI=3.14f"), say(code);
  const char *name = "h.h", *empty = "\n", *source = "#ifndef M_PI\n#define M_PI 3\n#endif\n#include \"h.h\"\nconstant float x = M_PI;";
  handle header = clCreateProgramWithSource(context, 1, &empty, NULL, NULL);
  say(clCompileProgram(clCreateProgramWithSource(context, 1, &source, NULL, NULL), 0, NULL, NULL, 1, &header, &name, NULL, NULL));
  kernel(PLAIN, "-cl-nv-verbose -cl-nv-maxrregcount=32"), say(code);
}

static void image_kernel(void) {
  kernel("kernel void k(global int *a, write_only image2d_t b) { write_imagef(b, (int2)0, (float4)0); }", NULL), say(code);
}

static void command_buffer(void) {
  handle (*create)(uint32_t, handle *, void *, int *) = clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandBufferKHR");
  int (*record)(handle, handle, void *, handle, uint32_t, sizes, sizes, sizes, uint32_t, void *, void *, void *) =
      clGetExtensionFunctionAddressForPlatform(platform, "clCommandNDRangeKernelKHR");
  if (!create || !record) return say(-59);
  handle commands = create(1, &queue, NULL, &code), k = kernel(PLAIN, NULL);
  for (size_t size = limit(MAX_GROUP); size <= 2 * limit(MAX_GROUP); size *= 2)
    say(record(commands, NULL, NULL, k, 1, NULL, &size, &size, 0, NULL, NULL, NULL));
}

static void macros(void) {
  const char *names[] = {"__OPENCL_VERSION__", "__OPENCL_C_VERSION__", "__IMAGE_SUPPORT__", "cl_khr_fp64", "cl_khr_int64_base_atomics"};
  for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
    snprintf(text, sizeof text, "kernel void k(global int *a) {\n#ifdef %s\na[0] = %s;\n#else\na[0] = 0;\n#endif\n}", names[index], names[index]);
    printf(" %d", launch_1d(kernel(text, NULL), 1, 1) ? -1 : first_value());
  }
}

static void newer(void) {
  clCreateCommandQueueWithProperties(context, device, NULL, &code), say(code);
  say(clGetDeviceInfo(device, NUMERIC_VERSION, sizeof text, text, NULL));
  say(clGetMemObjectInfo(data, MEM_PROPERTIES, sizeof text, text, NULL));
}

static void cloned_kernel(void) {
  handle k = kernel("kernel void k(global int *a, local int *b) { b[0] = 1; a[0] = b[0]; }", NULL);
  clSetKernelArg(k, 1, limit(LOCAL_MEMORY) + 4, NULL);
  say(launch_1d(clCloneKernel(k, &code), 1, 1));
}

static void own_source(void) {
  const char *source = "\xef\xbb\xbf#pragma OPENCL EXTENSION cl_khr_fp16 : disable\nkernel void k(global int *a) { a[0] = __LINE__; }";
  say(launch_1d(kernel(source, "-DA=1"), 1, 1));
  clGetProgramInfo(program, PROGRAM_SOURCE, sizeof text, text, NULL);
  printf(" %s %s line %d", strcmp(text, source) ? "changed" : "same", build_info(BUILD_OPTIONS), first_value());
}

/* As programs do: binaries are kept in files that are named after the device and its driver's version. */
static void cache(void) {
  static char binary[1 << 22];
  char *start = binary, *end = text;
  size_t size;
  clGetDeviceInfo(device, DEVICE_NAME, 200, end, &size), end += size - 1;
  if (!getenv("NAME_ALONE")) clGetDeviceInfo(device, DRIVER_VERSION, 200, end, NULL);
  for (end = text; (end = strchr(end, '/'));) *end = '_';
  FILE *file = fopen(text, "rb");
  if (file) {
    size = fread(binary, 1, sizeof binary, file);
    program = clCreateProgramWithBinary(context, 1, &device, &size, &start, NULL, &code);
    if (!code) code = clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    if (!code) clCreateKernel(program, "k", &code);
  } else {
    kernel("kernel void NAME(global int *a) {}", "-DNAME=k");
    clGetProgramInfo(program, BINARY_SIZES, sizeof size, &size, NULL);
    if (size > sizeof binary || clGetProgramInfo(program, BINARIES, sizeof start, &start, NULL)) exit(2);
    FILE *kept = fopen(text, "wb");
    fwrite(binary, 1, size, kept), fclose(kept);
  }
  printf(" %s", file ? "loaded" : "compiled"), say(code);
}

static void allocate(void) { buffer(64), say(code); }

/* For a simulator alone, so it runs only by name. */
static void overrun(void) { say(launch_1d(kernel("/* A comment */\nkernel void k(global int *a) {\n  a[1024] = 1;\n}", ""), 1, 0)); }

#define PROBE(name) {#name, name}
static const struct { const char *name; void (*run)(void); } PROBES[] = {
    PROBE(identity),       PROBE(allocation),     PROBE(total_memory),  PROBE(sub_buffer),     PROBE(group_size),
    PROBE(item_size),      PROBE(required_size),  PROBE(empty_range),   PROBE(open_size),      PROBE(local_argument),
    PROBE(local_variable), PROBE(constant_size),  PROBE(constant_count), PROBE(argument_size), PROBE(image_size),
    PROBE(image_memory),   PROBE(shared_memory),  PROBE(out_of_order),  PROBE(language),       PROBE(fp64),
    PROBE(fp16),           PROBE(number_types),   PROBE(macros),        PROBE(newer),          PROBE(cloned_kernel),
    PROBE(own_source),     PROBE(cache),          PROBE(allocate),      PROBE(fallbacks),      PROBE(image_kernel),
    PROBE(command_buffer), PROBE(overrun),
};

static void run(const char *wanted) {
  for (size_t index = 0; index < sizeof PROBES / sizeof *PROBES; index++) {
    if (wanted ? strcmp(wanted, PROBES[index].name) : PROBES[index].run == overrun) continue;
    printf("%s:", PROBES[index].name);
    PROBES[index].run();
    puts(""), fflush(stdout);
  }
}

int main(int count, char **words) {
  static int zeros[1024];
  prove_loader();
  if ((code = clGetPlatformIDs(1, &platform, NULL))) return show(code), 0;
  handle devices[MOST] = {0};
  uint32_t found = 0;
  clGetDeviceIDs(platform, TYPE_ALL, MOST, devices, &found);
  if (!(device = devices[getenv("DEVICE") ? atoi(getenv("DEVICE")) % MOST : 0])) return puts("no device"), 0;
  int takes_all = getenv("DEVICE") && !strcmp(getenv("DEVICE"), "all");
  context = clCreateContext(NULL, takes_all ? found : 1, takes_all ? devices : &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
  data = clCreateBuffer(context, 1 << 5, sizeof zeros, zeros, NULL);
  if (count == 1) run(NULL);
  for (int index = 1; index < count; index++) run(words[index]);
  return 0;
}
