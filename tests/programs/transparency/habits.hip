// A HIP program with habits that upset a profiler. Its first argument chooses one.
#include "check.h"
#include "hip_min.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

__global__ void timed_work(unsigned) {}

static void use_gpu(const char *when) {
    void *memory;
    OK(hipMalloc(&memory, 4096));
    timed_work<<<1, 64>>>(100);
    OK(hipDeviceSynchronize() || hipFree(memory));
    puts(when);
}

// Enough to fill several chunks of the recording.
static void make_calls() {
    for (int i = 0, count; i < 20000; i++) OK(hipGetDeviceCount(&count));
}

static void *on_thread(void *) {
    make_calls();
    return nullptr;
}

static void make_calls_on_two_threads() {
    pthread_t thread;
    OK(pthread_create(&thread, nullptr, on_thread, nullptr));
    make_calls();
    OK(pthread_join(thread, nullptr));
}

static void plain() {
    for (int i = 0; i < 5; i++) use_gpu("used");
}

// As a daemon does, before the runtime has descriptors of its own. The file takes every number.
static void descriptors() {
    enum { MOST = 900 };
    struct stat file;
    for (int number = 2; number < MOST; number++) close(number);
    EXPECT(open("own", O_RDWR | O_CREAT | O_TRUNC, 0600) == 2);
    for (int number = 3; number < MOST; number++) EXPECT(dup2(2, number) == number);
    make_calls_on_two_threads();
    use_gpu("used");
    for (int number = 3; number < MOST; number++) EXPECT(!fstat(number, &file) && S_ISREG(file.st_mode) && !file.st_size);
}

static void surroundings() {
    OK(mkdir("gone", 0700) || chdir("gone") || rmdir("../gone"));
    // The virtual GPU reads its variables as the runtime starts.
    OK(hipInit(0) || clearenv());
    make_calls_on_two_threads();
    use_gpu("used");
    printf("%s\n", environ && *environ ? *environ : "no variables");
}

// HIP cannot launch a kernel before it is registered, or once the thread's own storage is gone.
static void use_memory(const char *when) {
    void *memory;
    OK(hipMalloc(&memory, 4096) || hipFree(memory));
    puts(when);
}

// A static's constructor has no arguments to read.
static struct Lasting {
    bool is_wanted = getenv("USE_GPU_OUTSIDE_MAIN");
    Lasting() {
        if (is_wanted) use_memory("static constructor");
    }
    ~Lasting() {
        if (is_wanted) use_memory("static destructor");
    }
} lasting;

static void *use_thread_local(void *) {
    static thread_local struct User {
        User() { use_gpu("thread-local constructor"); }
        ~User() { use_gpu("thread-local destructor"); }
    } user;
    return nullptr;
}

static void lifetimes() {
    auto body = [](void *) {
        static pthread_key_t key;
        OK(pthread_key_create(&key, [](void *) { use_memory("key destructor"); }) || pthread_setspecific(key, &key));
        return use_thread_local(nullptr);
    };
    pthread_t thread;
    OK(pthread_create(&thread, nullptr, body, nullptr) || pthread_join(thread, nullptr));
    use_thread_local(nullptr);
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, {"plain", plain}, {"descriptors", descriptors}, {"surroundings", surroundings},
                 {"lifetimes", lifetimes});
    return 3;
}
