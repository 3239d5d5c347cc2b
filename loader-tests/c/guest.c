/* Awkward hosts: threads, forks, unwinding, exit handlers. The one argument picks the case. */
#include "opencl.h"

#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int clSetEventCallback(handle, int, void (*)(void), void *);

static handle first_platform(void) {
  handle platform = NULL;
  clGetPlatformIDs(1, &platform, NULL);
  return platform;
}

static void *flush(void *unused) { return (void *)(intptr_t)clFlush(device_of(first_platform())); }

static void *flush_often(void *unused) {
  handle object = device_of(first_platform());
  int result = clFlush(object), code;
  for (int i = 0; i < 200; i++)
    if (clFlush(object) != result || !clCreateCommandQueueWithProperties(object, NULL, NULL, &code)) return NULL;
  return (void *)(intptr_t)result;
}

static pthread_t start(void *(*work)(void *), size_t stack) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack) pthread_attr_setstacksize(&attributes, stack);
  if (pthread_create(&thread, &attributes, work, NULL)) abort();
  return thread;
}

static intptr_t result_of(pthread_t thread) {
  void *result;
  pthread_join(thread, &result);
  return (intptr_t)result;
}

/* pthread_exit unwinds the stack as an exception does, and the clean-up shows that it came through. */
enum { LEFT = 7 };
void leave(void) { pthread_exit((void *)LEFT); }
static void note_unwinding(void *unused) { printf("unwound "); }
#ifdef __GLIBC__
#define GUARD int guard __attribute__((cleanup(note_unwinding))) = 0
#else /* musl does not unwind, and only runs the thread's clean-up handlers */
#define GUARD int guard = 0; struct __ptcb record; _pthread_cleanup_push(&record, note_unwinding, &guard)
#endif

static void *leave_from_event(void *unused) {
  GUARD;
  return (void *)(intptr_t)clSetEventCallback(device_of(first_platform()), guard, leave, NULL);
}

static void *leave_from_context(void *unused) {
  GUARD;
  return clCreateContextFromType(NULL, TYPE_ALL, (void *)leave, NULL, &guard);
}

static void *start_with_cancellation_pending(void *unused) {
  pthread_cancel(pthread_self());
  first_platform();
  pthread_testcancel();
  return NULL;
}

/* The driver or the layer leaves the thread, or blocks after making the file `starting`, in its first call only. */
static void *start_and_be_interrupted(void *unused) {
  GUARD;
  return (void *)(intptr_t)(guard + !first_platform());
}

static void flush_in_child(void) {
  /* The new thread may get the id of the parent's thread that was starting the loader. */
  if (!fork()) {
    printf("child: %s\n", describe(getenv("IN_THREAD") ? result_of(start(flush, 0)) : (intptr_t)flush(NULL)));
    _exit(fflush(stdout));
  }
  wait(NULL);
}

static int entries_of(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

/* A number that changes with the process's threads, descriptors, signal handling and environment. */
static uintptr_t traces(void) {
  uintptr_t sum = entries_of("/proc/self/task") * 1000 + entries_of("/proc/self/fd");
  sigset_t mask;
  struct sigaction action;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  for (int signal = 1; signal < 32; signal++)
    if (!sigaction(signal, NULL, &action)) sum = sum * 31 + (uintptr_t)action.sa_handler + sigismember(&mask, signal);
  for (char **variable = environ; *variable; variable++)
    for (char *c = *variable; *c; c++) sum = sum * 31 + *c;
  return sum;
}

static handle late_object;
static void flush_late(void) { show(clFlush(late_object)); }

/* As a careless JIT compiler, which frees its unwind tables at exit and leaves them registered. */
static void *unwind_tables;
static void free_unwind_tables(void) { munmap(unwind_tables, 4096); }
static void register_unwind_tables(void) {
  const unsigned char entry[] = {12, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0, 0, 0};
  unwind_tables = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ((void (*)(void *))dlsym(RTLD_DEFAULT, "__register_frame"))(memcpy(unwind_tables, entry, sizeof entry));
  atexit(free_unwind_tables);
}

static intptr_t early_result;
__attribute__((constructor)) static void before_main(void) {
  if (getenv("EARLY")) early_result = (intptr_t)flush(NULL);
}

int main(int argc, char **argv) {
#define IS(name) (!strcmp(argv[1], name))
  intptr_t result = 0;
  /* Other loaders hang in some cases. */
  if (getenv("EXPECTED_LOADER")) alarm(5);
  if (IS("early")) result = early_result;
  if (IS("small-stack")) result = result_of(start(flush, sysconf(_SC_THREAD_STACK_MIN) + (16 << 10)));
  if (IS("leave-event")) result = result_of(start(leave_from_event, 0));
  if (IS("leave-context")) result = result_of(start(leave_from_context, 0));
  if (IS("cancel-pending") || IS("cancel-blocked") || IS("leave-start")) {
    pthread_t thread = start(IS("cancel-pending") ? start_with_cancellation_pending : start_and_be_interrupted, 0);
    if (IS("cancel-blocked")) {
      while (access("starting", F_OK)) usleep(1000);
      pthread_cancel(thread);
    }
    result = result_of(thread);
    puts(result == (intptr_t)PTHREAD_CANCELED ? "cancelled" : result == LEFT ? "left" : "returned");
    result = (intptr_t)flush(NULL);
  }
  if (IS("fork")) result = (intptr_t)flush(NULL), fflush(stdout), flush_in_child();
  if (IS("fork-during-start")) {
    /* The driver makes the file when it is first asked for platforms, and then waits for the fork. */
    pthread_t starter = start(flush, 0);
    while (access("starting", F_OK)) usleep(1000);
    flush_in_child();
    unlink("starting");
    result = result_of(starter);
  }
  if (IS("threads")) {
    pthread_t threads[32];
    for (int i = 0; i < 32; i++) threads[i] = start(flush_often, 0);
    result = result_of(threads[0]);
    for (int i = 1; i < 32; i++)
      if (result_of(threads[i]) != result) puts("a thread disagrees");
  }
  if (IS("traces")) {
    uintptr_t before = traces();
    result = (intptr_t)flush(NULL);
    if (traces() != before || dlerror()) puts("the process has changed");
  }
  if (IS("broken-stderr")) {
    int ends[2];
    if (pipe(ends) || close(ends[0]) || dup2(ends[1], 2) < 0) abort();
    result = (intptr_t)flush(NULL);
  }
  if (IS("stale-unwind-tables")) result = (intptr_t)flush(NULL), register_unwind_tables();
  if (IS("count-then-plugin")) {
    uint32_t count;
    clGetPlatformIDs(0, NULL, &count);
    result = dlopen("libjoins.so", RTLD_NOW) ? (intptr_t)flush(NULL) : 0;
  }
  if (IS("at-exit")) atexit(flush_late), late_object = device_of(first_platform()), result = clFlush(late_object);
  if (IS("address-taken")) {
    /* Built without -fPIC, this makes every library's pointer to clFlush point into the program. */
    int (*volatile function)(handle) = clFlush;
    result = function(device_of(first_platform()));
  }
  result == LEFT ? (void)puts("left") : show(result);
  prove_loader();
  return 0;
}
