/* The graphics kernel's adapters. Adapters\N holds the values of adapter N's key.
 * The structures are declared from Microsoft's reference pages, apart from the loader's declarations. */
#include "stand_in.h"

typedef struct { UINT handle; LUID luid; ULONG sources; BOOL precise_regions; } AdapterInfo;
typedef struct { ULONG count; AdapterInfo *adapters; } EnumAdapters2;
typedef struct { UINT handle; int type; void *data; UINT size; } QueryAdapterInfo;
typedef struct {
    int query_type;
    struct { UINT translate_path : 1, mutable_value : 1, reserved : 30; } flags;
    WCHAR value_name[MAX_PATH];
    ULONG value_type, physical_adapter, output_size;
    int status;
    union { UINT64 qword; BYTE bytes[1]; } output;
} QueryRegistryInfo;

enum { QUERY_REGISTRY = 48, ADAPTER_KEY = 1, FIRST_HANDLE = 0x4000, MOST_ADAPTERS = 16 };
enum { REGISTRY_SUCCESS, REGISTRY_OVERFLOW, REGISTRY_FAIL };
#define BUFFER_TOO_SMALL ((LONG)0xC0000023)

static int open_adapters;
COMPLAIN_AT_EXIT_UNLESS_ZERO(open_adapters)

EXPORT LONG WINAPI D3DKMTEnumAdapters2(EnumAdapters2 *request) {
    /* The first estimate is too low, as when an adapter arrives between two calls. */
    static BOOL has_been_asked;
    UINT count = adapter_count();
    if (!request->adapters) {
        request->count = has_been_asked ? MOST_ADAPTERS : 1;
        has_been_asked = TRUE;
        return 0;
    }
    if (request->count < count) return BUFFER_TOO_SMALL;
    for (UINT i = 0; i < count; i++) request->adapters[i] = (AdapterInfo){FIRST_HANDLE + i, adapter_luid(i), 1, FALSE};
    request->count = count;
    open_adapters += count;
    return 0;
}

EXPORT LONG WINAPI D3DKMTCloseAdapter(const UINT *handle) {
    open_adapters -= *handle - FIRST_HANDLE < adapter_count();
    return 0;
}

EXPORT LONG WINAPI D3DKMTQueryAdapterInfo(const QueryAdapterInfo *request) {
    QueryRegistryInfo *query = request->data;
    if (request->type != QUERY_REGISTRY || request->size < sizeof *query) return STATUS_INVALID_PARAMETER;
    query->status = REGISTRY_FAIL;
    if (query->query_type != ADAPTER_KEY || !query->flags.translate_path || query->flags.mutable_value ||
        query->flags.reserved || query->physical_adapter)
        return STATUS_INVALID_PARAMETER;

    static BYTE value[1 << 16];
    DWORD type, size = sizeof value;
    const wchar_t *key = adapter_key(request->handle - FIRST_HANDLE);
    if (RegGetValueW(HKEY_LOCAL_MACHINE, key, query->value_name, RRF_RT_ANY, &type, value, &size) ||
        type != query->value_type)
        return STATUS_INVALID_PARAMETER;
    query->output_size = size;
    query->status = size > request->size - offsetof(QueryRegistryInfo, output) ? REGISTRY_OVERFLOW : REGISTRY_SUCCESS;
    if (query->status == REGISTRY_SUCCESS) memcpy((BYTE *)query + offsetof(QueryRegistryInfo, output), value, size);
    return 0;
}
