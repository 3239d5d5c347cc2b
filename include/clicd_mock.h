/* The controls of clicd's mock driver, for tests that run on it. docs/emulation.md describes the mock.
 *
 * Get each from clGetExtensionFunctionAddressForPlatform. A real driver gives NULL, which also tells a test
 * where it is running. The controls act on one copy of the mock, with all its platforms, from any thread.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef CLICD_MOCK_H
#define CLICD_MOCK_H

#include <stdint.h>

#ifdef _WIN32
#define CLICD_MOCK_CALL __stdcall
#else
#define CLICD_MOCK_CALL
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* "clMockFailCall": the nth call of `function` from now (1 is the next) does nothing and fails with `error`.
 * It replaces an earlier request for the same function. Gives CL_INVALID_VALUE for an unknown name, an nth of 0
 * or an error of CL_SUCCESS. */
typedef int32_t(CLICD_MOCK_CALL *clMockFailCall_fn)(const char *function, uint32_t nth, int32_t error);

/* "clMockCallCount": how often `function` has been called, failures included. UINT64_MAX for an unknown name. */
typedef uint64_t(CLICD_MOCK_CALL *clMockCallCount_fn)(const char *function);

/* "clMockLiveObjects": how many objects the program has made and not yet released. */
typedef uint64_t(CLICD_MOCK_CALL *clMockLiveObjects_fn)(void);

/* For tests of loaders. "clMockPatchSlot": copies one slot of the live dispatch table over another. */
typedef void(CLICD_MOCK_CALL *clMockPatchSlot_fn)(uint32_t slot, uint32_t source_slot);

/* For tests of loaders. Any name that starts with "clMockMark": gives the profile's `echo` number. */
typedef int32_t(CLICD_MOCK_CALL *clMockMark_fn)(void);

#ifdef __cplusplus
}
#endif

#endif
