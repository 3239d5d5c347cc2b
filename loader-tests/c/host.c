/* A plug-in host. Its arguments are steps on numbered loaders: `open0=PATH`, `flush0`, `close0`, `loaded=PATH`,
 * and `loop=ROUNDS`, which opens, uses and closes libOpenCL.so.1 and says whether anything leaked. */
#define IMPLEMENTS_OPENCL
#include "opencl.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

static void *open_loader(const char *path, int must_be_ours) {
  void *loader = dlopen(path, RTLD_NOW);
  if (!loader) fprintf(stderr, "%s\n", dlerror()), exit(97);
  if (must_be_ours && !((void *(*)(const char *))dlsym(loader, "clGetExtensionFunctionAddress"))("clGetLoaderReportCLICD"))
    fprintf(stderr, "the wrong loader answered\n"), exit(99);
  return loader;
}

static int flush(void *loader) {
  handle platform = NULL, device = NULL;
  ((int (*)(uint32_t, handle *, uint32_t *))dlsym(loader, "clGetPlatformIDs"))(1, &platform, NULL);
  ((int (*)(handle, uint64_t, uint32_t, handle *, uint32_t *))dlsym(loader, "clGetDeviceIDs"))(platform, TYPE_ALL, 1, &device, NULL);
  return ((int (*)(handle))dlsym(loader, "clFlush"))(device);
}

static int open_descriptors(void) {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; descriptor++) count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

static size_t heap_in_use(void) {
#ifndef __GLIBC__
  abort(); /* musl has no such count */
#elif __GLIBC_MINOR__ >= 33
  return mallinfo2().uordblks;
#else
  return mallinfo().uordblks;
#endif
}

static void loop(int rounds) {
  int descriptors = open_descriptors(), result = 0;
  size_t heap = 0;
  for (int round = 0; round < rounds; round++) {
    if (round == rounds / 2) heap = heap_in_use();
    void *loader = open_loader("libOpenCL.so.1", 1);
    result = flush(loader);
    dlclose(loader);
  }
  /* The allocator's thread cache would count as in use, so the test turns it off. */
  printf("%s, %s\n", describe(result), heap_in_use() > heap + 16 * (size_t)rounds || open_descriptors() != descriptors ? "leaks" : "no leak");
}

int main(int argc, char **argv) {
  /* Built without -fPIC, this makes every library's pointer to dlclose point into the program. */
  int (*volatile address_taken)(void *) = dlclose;
  (void)address_taken;
  void *loaders[10];
  for (int i = 1; i < argc; i++) {
    const char *step = argv[i], *value = strchr(step, '=') ? strchr(step, '=') + 1 : "";
    void **loader = loaders + (strpbrk(step, "0123456789") ? *strpbrk(step, "0123456789") - '0' : 0);
    if (!strncmp(step, "open", 4)) *loader = open_loader(value, 1);
    if (!strncmp(step, "peer", 4)) *loader = open_loader(value, 0);
    if (!strncmp(step, "flush", 5)) show(flush(*loader));
    if (!strncmp(step, "close", 5)) dlclose(*loader);
    if (!strncmp(step, "loop", 4)) loop(atoi(value));
    if (!strncmp(step, "loaded", 6)) {
      void *library = dlopen(value, RTLD_LAZY | RTLD_NOLOAD);
      puts(library ? "loaded" : "gone");
      if (library) dlclose(library);
    }
    fflush(stdout);
  }
  return 0;
}
