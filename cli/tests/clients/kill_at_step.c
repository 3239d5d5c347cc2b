/* Preloaded, it kills the process just before its change to the file system number $KILL_AT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

/* <signal.h> would declare the functions below with their real types. */
int raise(int);
enum { SIGKILL = 9 };

/* None of these functions takes more than five words. */
#define STEP(name)                                                           \
  long name(long a, long b, long c, long d, long e) {                        \
    static long (*real)(long, long, long, long, long);                       \
    if (++steps == atoi(getenv("KILL_AT"))) raise(SIGKILL);                  \
    if (!real) real = dlsym(RTLD_NEXT, #name);                               \
    return real(a, b, c, d, e);                                              \
  }

static int steps;

STEP(mkdir) STEP(rmdir) STEP(rename) STEP(linkat) STEP(symlink) STEP(unlink) STEP(chmod) STEP(fsync)
