// What the frozen tool hears. See ../README.md.
#include <stddef.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) do { if (call) abort(); } while (0)
#define QUIET __attribute__((no_instrument_function))

struct dim3 {
    unsigned x, y, z;
};

extern "C" {
int hipMalloc(void **, size_t), hipMemcpy(void *, const void *, size_t, int kind), hipDeviceSynchronize();
int hipLaunchKernel(const void *, dim3 grid, dim3 block, void **arguments, size_t shared, struct ihipStream_t *);
__attribute__((weak)) int roctxRangePushA(const char *), roctxRangePop();
__attribute__((weak)) void roctap_region_push(const char *), roctap_region_pop(const char *);
__attribute__((weak)) bool roctap_region_set(const char *, const char *);

__attribute__((global)) void timed_frozen(unsigned) {}
}

enum { HOST_TO_DEVICE = 1 };

static char data[4 << 20];

__attribute__((noinline)) static void annotate() {
    roctap_region_push("phase");
    CHECK(!roctap_region_set("frozen.label", "new"));
    roctap_region_pop("phase");
}

QUIET static void time_out() {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    const timespec past = {1, 0};
    roctxRangePushA("waiting");
    pthread_mutex_lock(&mutex);
    CHECK(!pthread_cond_timedwait(&never, &mutex, &past));
    roctxRangePop();
}

QUIET static void end_a_child() {
    if (fork() == 0) execl("/dev/null/absent", "absent", nullptr), _exit(0);
    wait(nullptr);
}

QUIET static void use_the_gpu() {
    void *device;
    unsigned microseconds = 250;
    void *arguments[] = {&microseconds};
    CHECK(hipMalloc(&device, sizeof data));
    CHECK(hipMemcpy(device, data, sizeof data, HOST_TO_DEVICE));
    CHECK(hipLaunchKernel((const void *)timed_frozen, {3, 2, 1}, {64, 1, 1}, arguments, 0, nullptr));
    CHECK(hipDeviceSynchronize());
}

QUIET static void use_mpi() {
    MPI_Status status;
    CHECK(MPI_Init(nullptr, nullptr));
    CHECK(MPI_Sendrecv(data, 3, MPI_INT, 0, 7, data + 64, 5, MPI_INT, 0, 7, MPI_COMM_WORLD, &status));
    CHECK(MPI_Finalize());
}

int main() {
    annotate();
    time_out();
    end_a_child();
    use_the_gpu();
    use_mpi();
}
