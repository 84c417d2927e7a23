/* ROCTx and a stand-in RCCL, called often enough to be throttled. It links the host. */
#include "traced.h"
#include <rocprofiler-sdk-roctx/roctx.h>

#pragma weak roctxMarkA
#pragma weak roctxRangePushA
#pragma weak roctxRangePop
#pragma weak roctxRangeStartA
#pragma weak roctxRangeStop
#pragma weak roctxNameOsThread

LEAF(leaf)

static struct {
    size_t size;
    int (*volatile slots[ROCPROFILER_RCCL_API_ID_LAST])(void);
} rccl = {sizeof rccl, {0}};

static int group_start(void) { return 0; }

static void collecting(void) {
    void *tables[] = {&rccl};
    rccl.slots[ROCPROFILER_RCCL_API_ID_ncclGroupStart] = group_start;
    OK(rocprofiler_set_api_table("rccl", 0, 0, tables, 1));
    for (int i = 0; i < 1000; i++) OK(rccl.slots[ROCPROFILER_RCCL_API_ID_ncclGroupStart]());
}

static void *stop(void *id) {
    roctxRangeStop(*(roctx_range_id_t *)id);
    return NULL;
}

static void marking(void) {
    roctxNameOsThread("marker");
    roctx_range_id_t handed = roctxRangeStartA("handed");
    for (int i = 0; i < 1000; i++) {
        roctxRangePushA("pushed");
        roctxMarkA("mark");
        roctxRangeStop(roctxRangeStartA("started"));
        roctxRangePop();
    }
    on_a_thread(stop, &handed);
}

static void flooding(void) {
    for (int i = 0; i < 300000; i++) leaf();
}

UNTRACED int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(collecting), CASE(marking), CASE(flooding));
}
