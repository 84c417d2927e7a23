/* Starts and shuts down the HSA runtime twice, using it and its shared cooperative queue each time. */
#define main smoke
#include "hsa_smoke.c"
#undef main

static int use_runtime(void) {
    hsa_queue_t *queue;
    CHECK(hsa_init());
    CHECK(smoke());
    for (int i = 0; i < 2; i++) {
        CHECK(hsa_queue_create(gpu, 4096, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, 0, 0, &queue));
        CHECK(hsa_queue_destroy(queue));
    }
    return hsa_shut_down();
}

int main(void) { return use_runtime() || use_runtime(); }
