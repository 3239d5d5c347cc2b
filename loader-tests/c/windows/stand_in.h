/* Stand-ins for the parts of Windows that Wine lacks. Each answers from a key under HKLM\SOFTWARE\StandIn. */
#pragma once

#include <stdio.h>
#include <wchar.h>
#include <windows.h>

#define EXPORT __declspec(dllexport)
#define STAND_IN L"SOFTWARE\\StandIn"

/* A number of a key under HKLM, or `otherwise`. */
static inline DWORD number(const wchar_t *key, const wchar_t *name, DWORD otherwise) {
    DWORD value = 0, size = sizeof value;
    return RegGetValueW(HKEY_LOCAL_MACHINE, key, name, RRF_RT_REG_DWORD, NULL, &value, &size) ? otherwise : value;
}

static inline BOOL exists(const wchar_t *key) {
    HKEY open;
    return !RegOpenKeyExW(HKEY_LOCAL_MACHINE, key, 0, KEY_READ, &open) && !RegCloseKey(open);
}

/* The key of the adapter at a place in the graphics kernel's list. The text lasts until the next call. */
static inline const wchar_t *adapter_key(UINT index) {
    static wchar_t key[MAX_PATH];
    swprintf(key, MAX_PATH, STAND_IN L"\\Adapters\\%u", index);
    return key;
}

static inline UINT adapter_count(void) {
    UINT count = 0;
    while (exists(adapter_key(count))) count++;
    return count;
}

/* Adapters differ only in one half of the number or the other, so a comparison of one half is not enough. */
static inline LUID adapter_luid(UINT index) {
    return (LUID){.LowPart = 70 + index / 2, .HighPart = -(LONG)(index % 2)};
}

/* A stand-in that counts what it has handed out complains at exit, and tests expect silence. */
#define COMPLAIN_AT_EXIT_UNLESS_ZERO(count)                                  \
    BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved) {    \
        (void)module, (void)reserved;                                        \
        if (reason == DLL_PROCESS_DETACH && count != 0) {                    \
            fprintf(stderr, "stand-in: " #count " is %d at exit\n", count);  \
            fflush(stderr);                                                  \
        }                                                                    \
        return TRUE;                                                         \
    }
