/* DXGI's list of adapters. An adapter's value `Preference` is its place in it; one without is not listed. */
#include "stand_in.h"

#include <initguid.h>

#include <dxgi.h>

static int references;
COMPLAIN_AT_EXIT_UNLESS_ZERO(references)

typedef struct { IDXGIAdapter object; UINT index; } Adapter;

static ULONG WINAPI release_adapter(IDXGIAdapter *adapter) {
    free(adapter);
    return --references;
}

static HRESULT WINAPI describe(IDXGIAdapter *adapter, DXGI_ADAPTER_DESC *description) {
    memset(description, 0x55, sizeof *description);
    description->AdapterLuid = adapter_luid(((Adapter *)adapter)->index);
    return S_OK;
}

static HRESULT WINAPI enumerate(IDXGIFactory1 *factory, UINT place, IDXGIAdapter **result) {
    static IDXGIAdapterVtbl methods = {.Release = release_adapter, .GetDesc = describe};
    (void)factory;
    for (UINT index = 0; index < adapter_count(); index++) {
        if (number(adapter_key(index), L"Preference", MAXDWORD) != place) continue;
        Adapter *adapter = malloc(sizeof *adapter);
        *adapter = (Adapter){{&methods}, index};
        *result = &adapter->object;
        references++;
        return S_OK;
    }
    return DXGI_ERROR_NOT_FOUND;
}

static ULONG WINAPI release_factory(IDXGIFactory1 *factory) {
    (void)factory;
    return --references;
}

EXPORT HRESULT WINAPI CreateDXGIFactory1(REFIID kind, void **result) {
    static IDXGIFactory1Vtbl methods = {.Release = release_factory, .EnumAdapters = enumerate};
    static IDXGIFactory1 factory = {&methods};
    if (!IsEqualGUID(kind, &IID_IDXGIFactory1)) return E_NOINTERFACE;
    if (number(STAND_IN, L"DxgiRefuses", 0)) return DXGI_ERROR_INVALID_CALL;
    *result = &factory;
    references++;
    return S_OK;
}
