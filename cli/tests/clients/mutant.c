/* Another driver with faults added to its table. $MUTANT_OF names the driver, which is ICD 1, and $MUTATIONS lists the
 * faults, with commas between them:
 *   stub F          F succeeds and does nothing      copy F G       F's slot holds G
 *   swap F G        each slot holds the other        exit abort|hang|status, in an exit handler
 *   null F N        F reads through argument N, counted from 0, without a test for NULL
 *   EFFECT F        F, or `load`, also does EFFECT: crash, hang, rounding, flush-to-zero, mask, unmask, locale, folder
 *   missing F Q     F fails for the query Q          short F Q      the answer to Q lacks 4 bytes
 *   any-type        clGetDeviceIDs ignores the type  lookup plain|platform anything|other|nothing
 * Only one function can be wrapped, but any number can be stubs, copies or swapped. */
#define IMPLEMENTS_OPENCL
#include "opencl.h"

#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

/* Every argument of OpenCL's fits a word, and no function has more than 14. */
typedef uintptr_t word;
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, word n
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
typedef word (*function)(PARAMETERS);

static void *(*find)(const char *);
static function *table, real[SLOTS], wrapped;
static char kind[20], plain_lookup[20], platform_lookup[20];
static word number;

static int is(const char *text, const char *wanted) { return !strcmp(text, wanted); }

static int slot_of(const char *name) {
  for (int slot = 0; slot < SLOTS; slot++)
    if (is(SLOT_NAMES[slot], name)) return slot;
  fprintf(stderr, "mutant: no function %s\n", name);
  exit(99);
}

static void hang(void) { for (;;) pause(); }
static void change_status(void) { _exit(0); }
static word stub(void) { return 0; }

static void have_effect(const char *effect) {
  sigset_t set;
  sigemptyset(&set);
  if (is(effect, "crash")) abort();
  if (is(effect, "hang")) hang();
  if (is(effect, "rounding")) fesetround(FE_TOWARDZERO);
#ifdef __x86_64__
  if (is(effect, "flush-to-zero")) __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8000);
#endif
  if (is(effect, "unmask")) pthread_sigmask(SIG_SETMASK, &set, NULL);
  if (is(effect, "mask")) sigaddset(&set, SIGINT), pthread_sigmask(SIG_BLOCK, &set, NULL);
  if (is(effect, "locale")) setlocale(LC_NUMERIC, "C");
  if (is(effect, "folder") && chdir("/usr")) abort();
}

static word wrapper(PARAMETERS) {
  word arguments[] = {ARGUMENTS};
  int query = (uint32_t)b == number ? 1 : (uint32_t)c == number ? 2 : 0;
  have_effect(kind);
  if (is(kind, "null") && !arguments[number]) raise(SIGSEGV);
  if (is(kind, "any-type")) b = TYPE_ALL;
  if (is(kind, "missing") && query) return -30;
  word result = wrapped(ARGUMENTS);
  if (is(kind, "short") && query && arguments[query + 3]) *(size_t *)arguments[query + 3] -= 4;
  return result;
}

static void *mutated_answer(const char *mutation, const char *name, void *answer) {
  if (is(mutation, "anything")) return answer ? answer : (void *)stub;
  if (is(mutation, "other")) return answer && is(name, "clGetPlatformInfo") == (mutation == plain_lookup) ? (void *)stub : answer;
  return is(mutation, "nothing") ? NULL : answer;
}

static void *for_platform(handle platform, const char *name) {
  void *(*own)(handle, const char *) = (void *)real[slot_of("clGetExtensionFunctionAddressForPlatform")];
  return mutated_answer(platform_lookup, name, own(platform, name));
}

EXPORT void *clGetExtensionFunctionAddress(const char *name) { return mutated_answer(plain_lookup, name, find(name)); }

static void mutate(const char *mutation) {
  char verb[20] = "", first[60] = "clGetDeviceIDs", second[60] = "";
  sscanf(mutation, "%19s %59s %59s", verb, first, second);
  if (is(verb, "exit")) {
    atexit(is(first, "abort") ? abort : is(first, "hang") ? hang : change_status);
  } else if (is(verb, "lookup")) {
    sscanf(second, "%19s", is(first, "plain") ? plain_lookup : platform_lookup);
    table[slot_of("clGetExtensionFunctionAddressForPlatform")] = (function)for_platform;
  } else if (is(first, "load")) {
    have_effect(verb);
  } else if (is(verb, "stub")) {
    table[slot_of(first)] = (function)stub;
  } else if (is(verb, "copy") || is(verb, "swap")) {
    table[slot_of(first)] = real[slot_of(second)];
    if (is(verb, "swap")) table[slot_of(second)] = real[slot_of(first)];
  } else {
    strcpy(kind, verb);
    number = strtoul(second, NULL, 0);
    wrapped = real[slot_of(first)];
    table[slot_of(first)] = wrapper;
  }
}

__attribute__((constructor)) static void start(void) {
  function **platform;
  word page = sysconf(_SC_PAGESIZE);
  find = dlsym(dlopen(getenv("MUTANT_OF"), RTLD_NOW), "clGetExtensionFunctionAddress");
  ((int (*)(uint32_t, void *, void *))find("clIcdGetPlatformIDsKHR"))(1, &platform, NULL);
  table = *platform;
  /* The last slot is newer than some drivers' tables. */
  memcpy(real, table, (SLOTS - 1) * sizeof *table);
  word first_page = (word)table / page * page;
  mprotect((void *)first_page, (word)(table + SLOTS - 1) - first_page, PROT_READ | PROT_WRITE);
  char *rest = strdup(getenv("MUTATIONS"));
  for (char *mutation; (mutation = strsep(&rest, ","));)
    if (*mutation) mutate(mutation);
}
