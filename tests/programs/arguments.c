/* Has the host describe the arguments of records: its own, and some that are built by hand. */
#include "check.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { PAGE = 4096 };

/* Two pages at a known address, between two that cannot be read. */
#define FIRST ((char *)0x10000000)
#define GUARD (FIRST + 2 * PAGE)

static int print(rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation, uint32_t number,
                 const void *address, int32_t indirection, const char *type, const char *name, const char *text,
                 int32_t dereferences, void *stop) {
    (void)kind, (void)operation, (void)address, (void)type;
    printf("%s%s", number ? "; " : "", name);
    if (indirection) printf("(%d/%d)", dereferences, indirection);
    printf(strlen(text) < 200 ? " %s" : " %.3s...", text);
    if (strlen(text) >= 200) printf("%zu", strlen(text));
    return stop != NULL;
}

static int print_buffered(rocprofiler_buffer_tracing_kind_t kind, rocprofiler_tracing_operation_t operation,
                          uint32_t number, const void *address, int32_t indirection, const char *type,
                          const char *name, const char *text, void *record) {
    const rocprofiler_buffer_tracing_hip_api_ext_record_t *whole = record;
    EXPECT(kind == whole->kind && operation == whole->operation);
    printf("%s%s %s at %td (%d) %s", number ? "; " : "", type, name, (const char *)address - (const char *)&whole->args,
           indirection, text);
    return 0;
}

static int iterate(int kind, int operation, void *payload, int depth, void *stop) {
    rocprofiler_callback_tracing_record_t record = {.kind = kind, .operation = operation, .payload = payload};
    errno = EDOM;
    int status = rocprofiler_iterate_callback_tracing_kind_operation_args(record, print, depth, stop);
    EXPECT(errno == EDOM);
    return status;
}

#define SHOW(family, table, name, depth, ...)                                                              \
    do {                                                                                                   \
        rocprofiler_callback_tracing_##family##_api_data_t data = {sizeof data, {.name = {__VA_ARGS__}}, {0}}; \
        OK(iterate(ROCPROFILER_CALLBACK_TRACING_##table##_API, ROCPROFILER_##table##_API_ID_##name, &data, \
                   depth, NULL));                                                                          \
        puts("");                                                                                          \
    } while (0)
#define HIP(...) SHOW(hip, HIP_RUNTIME, __VA_ARGS__)

static void *place(void *address, const void *bytes, size_t size) { return memcpy(address, bytes, size); }
#define PLACE(offset, ...) place(FIRST + (offset), &(__VA_ARGS__), sizeof(__VA_ARGS__))

static void values(void) {
    HIP(hipMemcpyAsync, 1, (void *)0x1000, NULL, 4096, 2, (void *)0xabc0);
    HIP(hipMemcpy, 1, NULL, NULL, -1, 77);
    HIP(hipLaunchKernel, 2, (void *)0x2000, {310, 20, 1}, {64, 2, 1}, (void **)FIRST, 0, NULL);
    HIP(hipSetDevice, 1, -1);
    HIP(hipDeviceGetAttribute, 1, PLACE(0, (int){-64}), 87, 0);
    HIP(hipTexRefSetMipmapLevelBias, 1, NULL, 0.25f);
    HIP(hipMalloc3D, 1, PLACE(0, (roctap_abi_hipPitchedPtr){(void *)0x40, 3, 2, 1}), {4, 5, 6});
    HIP(hipIpcOpenEventHandle, 1, NULL, {"a\"\n\xff"});
    SHOW(hsa, HSA_CORE, hsa_agent_get_info, 1, {12}, 17, NULL);
    SHOW(hsa, HSA_CORE, hsa_signal_store_relaxed, 1, {34}, -5);
    SHOW(hsa, HSA_CORE, hsa_system_extension_supported, 1, 1, 2, 3, PLACE(0, (bool){true}));
    SHOW(hsa, HSA_AMD_EXT, hsa_amd_ipc_memory_create, 1, NULL, 8, PLACE(0, (int[8]){1, 2, 3}));
    SHOW(rccl, RCCL, ncclAllReduce, 1, (void *)0x10, (void *)0x20, 1024, 7, 2, (void *)0x30, NULL);
    SHOW(marker, MARKER_CORE_RANGE, roctxMarkA, 0, "mark");
    SHOW(marker, MARKER_CORE_RANGE, roctxThreadRangeA, 0, "pushed");
    SHOW(marker, MARKER_CORE_RANGE, roctxProcessRangeA, 0, "started");
    SHOW(marker, MARKER_CORE_RANGE, roctxGetThreadId, 1, PLACE(0, (uint64_t){99}));
}

static void pointers(void) {
    PLACE(0, (char *){FIRST + 8});
    PLACE(8, (uint64_t[]){7, 0, 0, 0, 0});
    for (int depth = -1; depth <= 3; depth++) SHOW(hsa, HSA_AMD_EXT, hsa_amd_signal_value_pointer, depth, {1}, (void *)FIRST);
    HIP(hipMalloc, 9, (void **)FIRST, 1);
    HIP(hipStreamCreate, 9, (void *)FIRST);
    PLACE(0, (char *){GUARD});
    SHOW(hsa, HSA_AMD_EXT, hsa_amd_signal_value_pointer, 9, {1}, (void *)FIRST);
    HIP(hipGetDevice, 9, (int *)(GUARD - 2));
    HIP(hipGetDevice, 9, (int *)-1);

#define MARK(message) SHOW(marker, MARKER_CORE, roctxMarkA, 0, message)
    MARK(NULL);
    MARK(GUARD);
    MARK((char *)-1);
    memset(FIRST, 'x', 2 * PAGE);
    MARK(FIRST);
    MARK(place(GUARD - 4, "end", 4));
    for (int length = 511; length <= 513; length++) MARK(GUARD - 1 - length);
    MARK(FIRST);
    HIP(hipDeviceGetName, 1, place(FIRST, "gfx90a", 7), 7, 0);
    HIP(hipDeviceGetName, 1, place(FIRST, "\x01\xfe", 3), 7, 0);
}

static void sandboxed(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}));
    int free_descriptor = dup(1);
    OK(close(free_descriptor));
    pointers();
    EXPECT(dup(1) == free_descriptor);
}

static void longest(void) {
    enum { LIMIT = 1 << 20 };
    char *text = mmap((void *)0x20000000, LIMIT + 2, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!text || text == MAP_FAILED) abort();
    memset(text, 'y', LIMIT + 1);
    MARK(text + 1);
    MARK(text);
}

static void buffered(void) {
    rocprofiler_buffer_tracing_hip_api_ext_record_t record = {
        .size = sizeof record,
        .kind = ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API_EXT,
        .operation = HIP_ID(hipModuleGetFunction),
        .args.hipModuleGetFunction = {(void *)(FIRST + PAGE), (void *)0x50, place(FIRST, "saxpy", 6)},
    };
    rocprofiler_record_header_t header = {.category = ROCPROFILER_BUFFER_CATEGORY_TRACING, .payload = &record};
#define BUFFERED() (header.kind = record.kind, rocprofiler_iterate_buffer_tracing_record_args(header, print_buffered, &record))
    OK(BUFFERED());
    puts("");
    place(FIRST, "\x90\x02", 3);
    OK(BUFFERED());
    puts("");
    OK(munmap(FIRST, PAGE));
    OK(BUFFERED());
    puts("");
    record.kind = ROCPROFILER_BUFFER_TRACING_HIP_COMPILER_API_EXT;
    record.operation = ROCPROFILER_HIP_COMPILER_API_ID___hipUnregisterFatBinary;
    OK(BUFFERED());
    puts("");

#define GIVES(call, status) EXPECT((int)(call) == ROCPROFILER_STATUS_ERROR_##status)
    GIVES(rocprofiler_iterate_buffer_tracing_record_args(header, NULL, NULL), INVALID_ARGUMENT);
    record.operation = ROCPROFILER_HIP_COMPILER_API_ID_LAST;
    GIVES(BUFFERED(), OPERATION_NOT_FOUND);
    record.size = sizeof(rocprofiler_buffer_tracing_hip_api_record_t);
    GIVES(BUFFERED(), INCOMPATIBLE_ABI);
    header.payload = NULL;
    GIVES(BUFFERED(), INVALID_ARGUMENT);
    record.kind = ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API;
    OK(BUFFERED());
    record.kind = ROCPROFILER_BUFFER_TRACING_LAST;
    GIVES(BUFFERED(), INVALID_ARGUMENT);
    record.kind = ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API_EXT;
    header = (rocprofiler_record_header_t){.category = ROCPROFILER_BUFFER_CATEGORY_COUNTERS, .payload = &record};
    GIVES(BUFFERED(), INVALID_ARGUMENT);
}

static void refused(void) {
    rocprofiler_callback_tracing_hip_api_data_t data = {.size = sizeof data};
    const int hip = ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API;
    GIVES(iterate(ROCPROFILER_CALLBACK_TRACING_NONE, 0, &data, 1, NULL), INVALID_ARGUMENT);
    GIVES(iterate(ROCPROFILER_CALLBACK_TRACING_LAST, 0, &data, 1, NULL), INVALID_ARGUMENT);
    GIVES(iterate(-1, 0, &data, 1, NULL), INVALID_ARGUMENT);
    OK(iterate(ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, 1, &data, 1, NULL));
    GIVES(iterate(hip, -1, &data, 1, NULL), OPERATION_NOT_FOUND);
    GIVES(iterate(hip, HIP_ID(LAST), &data, 1, NULL), OPERATION_NOT_FOUND);
    GIVES(iterate(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API, 4, &data, 1, NULL), OPERATION_NOT_FOUND);
    GIVES(iterate(hip, HIP_ID(hipMalloc), NULL, 1, NULL), INVALID_ARGUMENT);
    rocprofiler_callback_tracing_record_t record = {.kind = hip, .payload = &data};
    GIVES(rocprofiler_iterate_callback_tracing_kind_operation_args(record, NULL, 1, NULL), INVALID_ARGUMENT);
    OK(iterate(hip, HIP_ID(hipDeviceSynchronize), &data, 1, NULL));
    OK(iterate(hip, HIP_ID(hipMalloc), &data, 1, "stop"));
    puts("");
}

static rocprofiler_buffer_id_t buffer;

static void on_range(rocprofiler_callback_tracing_record_t range, rocprofiler_user_data_t *user, void *data) {
    (void)user, (void)data;
    OK(rocprofiler_iterate_callback_tracing_kind_operation_args(range, print, 1, NULL));
    puts("");
}

static void on_records(rocprofiler_context_id_t context, rocprofiler_buffer_id_t id,
                       rocprofiler_record_header_t **headers, size_t count, void *data, uint64_t dropped) {
    (void)context, (void)id, (void)data, (void)dropped;
    for (size_t index = 0; index < count; index++) {
        OK(rocprofiler_iterate_buffer_tracing_record_args(*headers[index], print_buffered, headers[index]->payload));
        puts("");
    }
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    rocprofiler_context_id_t context = {0};
    (void)finalize, (void)data;
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_create_buffer(context, PAGE, PAGE, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, NULL, &buffer));
    OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API_EXT, NULL, 0,
                                                    buffer));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_RANGE_API,
                                                      NULL, 0, on_range, NULL));
    return rocprofiler_start_context(context);
}

static TOOL(configure, initialize, NULL)

static int hip_runtime(void **pointer, size_t size) { return !pointer || !size; }
static int push(const char *message) { return !message; }
static int pop(void) { return 0; }

static void traced(void) {
    static hip_table hip;
    static roctxCoreApiTable_t core = {.size = sizeof core, .roctxRangePushA_fn = push, .roctxRangePop_fn = pop};
    static roctxControlApiTable_t control = {.size = sizeof control};
    static roctxNameApiTable_t naming = {.size = sizeof naming};
    OK(rocprofiler_force_configure(configure));
    OK(register_hip_table(&hip, hip_runtime));
    OK(rocprofiler_set_api_table("roctx", 0, 0, (void *[]){&core, &control, &naming}, 3));
    OK(core.roctxRangePushA_fn(place(FIRST, "step", 5)));
    OK(munmap(FIRST, PAGE));
    OK(hip.slots[HIP_ID(hipMalloc)]((void **)GUARD, 300));
    OK(core.roctxRangePop_fn());
    OK(rocprofiler_flush_buffer(buffer));
}

int main(int argc, char **argv) {
    static char *pages;
    pages = mmap(FIRST - PAGE, 4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages == FIRST - PAGE);
    OK(mprotect(FIRST, 2 * PAGE, PROT_READ | PROT_WRITE));
    RUN_SCENARIO(argc, argv, {"values", values}, {"pointers", pointers}, {"sandboxed", sandboxed},
                 {"longest", longest}, {"buffered", buffered}, {"refused", refused}, {"traced", traced});
    return 0;
}
