/* A program with a tool inside, which injects the kernel driver's events on the virtual GPU and
 * prints the records that come of them. */
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define KIND(name) ROCPROFILER_BUFFER_TRACING_KFD_##name
#define RECORD(name) const rocprofiler_buffer_tracing_kfd_##name##_record_t *r = payload; EXPECT(r->size == sizeof *r)

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static rocprofiler_buffer_tracing_kind_t only_kind;
static rocprofiler_tracing_operation_t *only_operation;
static rocprofiler_client_finalize_t quit;
static rocprofiler_client_id_t *client;
static int is_counting;
static atomic_ulong counted;

#define PRINT_MIGRATION()                                                                                    \
    printf(" pid %u %#lx..%#lx %lu->%lu prefetch %lu preferred %lu error %d\n", r->pid, r->start_address.handle, \
           r->end_address.handle, r->src_agent.handle, r->dst_agent.handle, r->prefetch_agent.handle,        \
           r->preferred_agent.handle, r->error_code)

static void print_record(rocprofiler_buffer_tracing_kind_t kind, const void *payload) {
    /* Every record starts like this one. */
    const rocprofiler_buffer_tracing_kfd_queue_record_t *head = payload;
    const char *name = NULL;
    EXPECT(head->kind == kind);
    OK(rocprofiler_query_buffer_tracing_kind_operation_name(kind, head->operation, &name, NULL));
    printf("%s %lu", strstr(name, "KFD_") + 4, head->start_timestamp);
    if (kind >= KIND(PAGE_MIGRATE)) printf("..%lu", head->end_timestamp);
    if (kind == KIND(EVENT_PAGE_MIGRATE)) {
        RECORD(event_page_migrate);
        PRINT_MIGRATION();
    } else if (kind == KIND(PAGE_MIGRATE)) {
        RECORD(page_migrate);
        PRINT_MIGRATION();
    } else if (kind == KIND(EVENT_PAGE_FAULT)) {
        RECORD(event_page_fault);
        printf(" pid %u agent %lu %#lx\n", r->pid, r->agent_id.handle, r->address.handle);
    } else if (kind == KIND(PAGE_FAULT)) {
        RECORD(page_fault);
        printf(" pid %u agent %lu %#lx\n", r->pid, r->agent_id.handle, r->address.handle);
    } else if (kind == KIND(EVENT_QUEUE)) {
        RECORD(event_queue);
        printf(" pid %u agent %lu\n", r->pid, r->agent_id.handle);
    } else if (kind == KIND(QUEUE)) {
        RECORD(queue);
        printf(" pid %u agent %lu\n", r->pid, r->agent_id.handle);
    } else if (kind == KIND(EVENT_UNMAP_FROM_GPU)) {
        RECORD(event_unmap_from_gpu);
        printf(" pid %u agent %lu %#lx..%#lx\n", r->pid, r->agent_id.handle, r->start_address.handle, r->end_address.handle);
    } else {
        RECORD(event_dropped_events);
        printf(" pid %u count %u\n", r->pid, r->count);
    }
}

static void on_buffer(rocprofiler_context_id_t from, rocprofiler_buffer_id_t id, rocprofiler_record_header_t **headers,
                      size_t count, void *data, uint64_t dropped) {
    (void)from, (void)id, (void)data;
    EXPECT(!dropped);
    for (size_t i = 0; i < count; i++) {
        const rocprofiler_buffer_tracing_kfd_event_dropped_events_record_t *record = headers[i]->payload;
        EXPECT(headers[i]->category == ROCPROFILER_BUFFER_CATEGORY_TRACING);
        if (is_counting) EXPECT(record->timestamp == counted++);
        else print_record(headers[i]->kind, record);
    }
}

static int initialize(rocprofiler_client_finalize_t finalize, void *data) {
    (void)data;
    quit = finalize;
    OK(rocprofiler_create_context(&context));
    OK(rocprofiler_create_buffer(context, 1 << 16, 1 << 15, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_buffer, NULL, &buffer));
    for (int kind = KIND(EVENT_PAGE_MIGRATE); kind <= KIND(QUEUE); kind++) {
        if (only_kind && kind != (int)only_kind) continue;
        rocprofiler_status_t status =
            rocprofiler_configure_buffer_tracing_service(context, kind, only_operation, !!only_operation, buffer);
        if (status) puts(rocprofiler_get_status_name(status));
    }
    return rocprofiler_start_context(context);
}

static void finalize(void *data) {
    (void)data;
    puts("finalize");
}

static rocprofiler_tool_configure_result_t *configure(uint32_t version, const char *text, uint32_t priority,
                                                      rocprofiler_client_id_t *id) {
    static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, 0};
    (void)version, (void)text, (void)priority;
    client = id;
    return &result;
}

static void join(void) {
    OK(rocprofiler_force_configure(configure));
}

static int try_inject(unsigned gpu, unsigned event, const char *text, size_t bytes) {
    return ((int (*)(unsigned, unsigned, const char *, size_t))dlsym(RTLD_DEFAULT, "vkfd_inject_event"))(gpu, event, text, bytes);
}

static void inject(unsigned gpu, const char *line) {
    EXPECT(try_inject(gpu, strtoul(line, NULL, 16), line, strlen(line)) == 1);
}

static void flush(void) {
    OK(rocprofiler_flush_buffer(buffer));
    puts("flushed");
}

/* Injects the file "events", a few bytes at a time. The runtime is up, so the host's thread reads too. */
static void from_file(void) {
    char text[8];
    FILE *file = fopen("events", "r");
    EXPECT(file);
    join();
    OK(hsa_init());
    for (size_t bytes; (bytes = fread(text, 1, sizeof text, file));) {
        while (try_inject(0, 5, text, bytes) != 1) usleep(100);
    }
    fclose(file);
    flush();
}

static void filtered(void) {
    static rocprofiler_tracing_operation_t operation = ROCPROFILER_KFD_QUEUE_EVICT_TTM;
    only_kind = KIND(QUEUE), only_operation = &operation;
    from_file();
}

/* With no runtime there is no thread, so only a flush or a finalizer can have read these. */
static void at_the_end(void) {
    join();
    inject(1, "e 1 -7 1\n");
    flush();
    inject(0, "e 2 -7 1\n");
}

static void stopping(void) {
    at_the_end();
    OK(rocprofiler_stop_context(context));
    inject(0, "e 3 -7 1\n");
}

static void quitting(void) {
    at_the_end();
    quit(*client);
    puts("quit");
}

/* Far more than the descriptor holds, with no flush until the end. */
static void flood(void) {
    is_counting = 1;
    join();
    OK(hsa_init());
    for (int time = 0; time < 20000; time++) {
        char line[32];
        snprintf(line, sizeof line, "e %d -7 1\n", time);
        while (try_inject(1, 14, line, strlen(line)) != 1) usleep(100);
    }
    flush();
    printf("counted %lu\n", counted);
}

static void thread_rules(void) {
    join();
    OK(hsa_init());
    OK(system("until grep -q roctap-driver /proc/$PPID/task/*/status; do sleep 0.01; done; "
              "grep -h SigBlk $(grep -l roctap-driver /proc/$PPID/task/*/status); "
              "echo sockets after exec $(ls -l /proc/$$/fd | grep -c socket)"));
    OK(hsa_shut_down());
    pthread_exit(NULL);
}

static void forked(void) {
    int status = 1;
    join();
    inject(0, "e 1 -7 1\n");
    if (fork() == 0) {
        flush();
        OK(hsa_init());
        inject(0, "e 2 -8 1\n");
        exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    flush();
}

/* Puts a socket of the program's own, with a line waiting, in the place of each of the host's. */
static void closed(void) {
    int ends[2], replaced = 0;
    char text[16] = "";
    join();
    OK(hsa_init());
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
    for (int fd = 3; fd < 64; fd++) replaced += fcntl(fd, F_GETSIG) > 0 && dup2(ends[0], fd) == fd;
    EXPECT(replaced == 2 && write(ends[1], "e 1 -7 1\n", 9) == 9);
    flush();
    EXPECT(read(ends[0], text, sizeof text) == 9);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"file", from_file}, {"filtered", filtered}, {"end", at_the_end}, {"quit", quitting},
                 {"stop", stopping}, {"flood", flood}, {"thread", thread_rules},
                 {"fork", forked}, {"closed", closed}, {"join", join});
}
