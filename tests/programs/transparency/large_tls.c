/* A tool whose buffer callback needs stack, in a program whose thread-local storage is as large as a thread's stack. */
#include "one_tool.h"

__thread char storage[8 << 20];
static rocprofiler_buffer_id_t buffer;

static void use_stack(uint32_t kind, const void *record) {
    volatile char frame[1 << 20];
    for (size_t at = sizeof frame; at; at -= 1024) frame[at - 1] = (char)kind;
    (void)record;
}

static void subscribe(void) {
    buffer = new_buffer(4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS);
    buffer_kind(buffer, BUFFERED(HIP_RUNTIME_API));
}

int main(void) {
    on_buffered = use_stack;
    start(subscribe);
    make_calls(3);
    OK(rocprofiler_flush_buffer(buffer));
    printf("%ld records\n", (long)records);
    return storage[0];
}
