/* Takes an HSA queue down the less usual paths of the virtual GPU.
 * usage: vkfd_edges signals|fork|events|own-table|stray-signal|agent-dispatch */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hsa/hsa_ext_amd.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) do { if (call) { printf("FAIL %s\n", #call); exit(1); } } while (0)
#define GET_VERSION _IOR('K', 1, uint32_t[2])
#define SMI_EVENTS _IOWR('K', 0x1f, uint32_t[2])

static hsa_status_t last_agent(hsa_agent_t agent, void *out) {
    *(hsa_agent_t *)out = agent;
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t exit_on_fault(const hsa_amd_event_t *event, void *unused) {
    (void)unused;
    CHECK(event->event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT);
    printf("fault at %#lx\n", event->memory_fault.virtual_address);
    fflush(stdout);
    _exit(0);
}

static void submit_and_await_fault(hsa_queue_t *queue, hsa_barrier_and_packet_t packet) {
    CHECK(hsa_amd_register_system_event_handler(exit_on_fault, NULL));
    hsa_queue_add_write_index_relaxed(queue, 1);
    *(hsa_barrier_and_packet_t *)queue->base_address = packet;
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    for (;;) pause();
}

/* Prints the signal mask of this thread and of each queue's, once that has served a packet. */
static void show_masks(hsa_queue_t *queue) {
    hsa_signal_t done;
    sigset_t mine;
    CHECK(hsa_signal_create(1, 0, NULL, &done));
    hsa_queue_add_write_index_relaxed(queue, 1);
    *(hsa_barrier_and_packet_t *)queue->base_address =
        (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_BARRIER_AND, .completion_signal = done};
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    CHECK(hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED));
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &mine));
    printf("caller blocks SIGINT: %d\n", sigismember(&mine, SIGINT));
    fflush(stdout);
    CHECK(system("grep -l vkfd-queue /proc/$PPID/task/*/status | xargs grep -h SigBlk | uniq"));
}

static void use_after_fork(void) {
    uint32_t version[2] = {0};
    int status, inherited = open("/dev/kfd", O_RDWR);
    if (fork() == 0) {
        int refused = ioctl(inherited, GET_VERSION, version) == -1 && errno == EBADF;
        CHECK(ioctl(open("/dev/kfd", O_RDWR), GET_VERSION, version));
        printf("inherited refused %d, reopened %u.%u\n", refused, version[0], version[1]);
        fflush(stdout);
        _exit(0);
    }
    CHECK(wait(&status) < 0 || status || ioctl(inherited, GET_VERSION, version) || close(inherited));
}

static void inject_events(void) {
    int (*inject)(unsigned, unsigned, const char *, size_t) = dlsym(RTLD_DEFAULT, "vkfd_inject_event");
    uint32_t second_gpu[2] = {1001, 0};
    uint64_t only_event_7 = 1 << 6;
    char text[16] = "";
    CHECK(ioctl(open("/dev/kfd", O_RDWR), SMI_EVENTS, second_gpu));
    int fd = (int)second_gpu[1];
    CHECK(inject(1, 7, "early", 5) != 0 || write(fd, &only_event_7, 8) != 8);
    CHECK(inject(0, 7, "gpu", 3) != 0 || inject(1, 8, "event", 5) != 0);
    CHECK(inject(2, 7, "", 0) != -1 || inject(1, 0, "", 0) != -1 || inject(1, 7, NULL, 1) != -1 || errno != EINVAL);
    CHECK(inject(1, 7, "one ", 4) != 1 || inject(1, 7, "line\n", 5) != 1);
    CHECK(read(fd, text, 15) < 0 || read(fd, text, 15) != -1 || errno != EAGAIN);
    CHECK(close(fd) || inject(1, 7, "late", 4) != 0);
    fputs(text, stdout);
}

/* In this thread's own table, the number of the device is that of an ordinary file. */
static void *reuse_number(void *number) {
    int fd = *(int *)number;
    uint32_t version[2];
    char busy[8] = "";
    CHECK(unshare(CLONE_FILES) || dup2(memfd_create("plain", 0), fd) != fd || pwrite(fd, "plain", 6, 4096) != 6);
    const char *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 4096);
    CHECK(page == MAP_FAILED || ioctl(fd, GET_VERSION, version) != -1 || errno != ENOTTY);
    int sensor = open("/sys/class/drm/card0/device/gpu_busy_percent", O_RDONLY | O_NOFOLLOW);
    CHECK(read(sensor, busy, 7) < 0 || close(sensor));
    printf("%s, busy %s", page, busy);
    return NULL;
}

static void use_own_table(void) {
    uint32_t version[2];
    pthread_t thread;
    int fd = open("/dev/kfd", O_RDWR);
    CHECK(pthread_create(&thread, NULL, reuse_number, &fd) || pthread_join(thread, NULL));
    CHECK(ioctl(fd, GET_VERSION, version) || close(fd));
}

int main(int argc, char **argv) {
    hsa_agent_t gpu = {0};
    hsa_queue_t *queue;
    CHECK(argc != 2 || hsa_init() || hsa_iterate_agents(last_agent, &gpu));
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
    if (!strcmp(argv[1], "signals")) show_masks(queue);
    if (!strcmp(argv[1], "fork")) use_after_fork();
    if (!strcmp(argv[1], "events")) inject_events();
    if (!strcmp(argv[1], "own-table")) use_own_table();
    if (!strcmp(argv[1], "stray-signal"))
        submit_and_await_fault(queue, (hsa_barrier_and_packet_t){HSA_PACKET_TYPE_BARRIER_AND, .dep_signal = {{0x5000}}});
    if (!strcmp(argv[1], "agent-dispatch"))
        submit_and_await_fault(queue, (hsa_barrier_and_packet_t){.header = HSA_PACKET_TYPE_AGENT_DISPATCH});
    return hsa_queue_destroy(queue) || hsa_shut_down();
}
