/* Linked into a C program, this brings in the stand-ins, as a Rust program's imports do. */
#include <windows.h>

__attribute__((constructor)) static void load_stand_ins(void) {
    if (!LoadLibraryA("bcryptprimitives.dll")) ExitProcess(97);
}
