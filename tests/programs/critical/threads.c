/* CPU-only programs in which the main thread waits, in a range "wait", for the thread that runs
 * `decisive`. Another runs `decoy`, and holds nobody up. Each prints "FUNCTION THREAD_ID".
 *
 * The order is made by handshakes that leave no link: `decisive` starts only once the kernel says
 * that the others are blocked. So no load on the machine can change the path. */
#include "sampling/sampled.h"
#include <rocprofiler-sdk-roctx/roctx.h>

#pragma weak roctxRangePushA
#pragma weak roctxRangePop

#define UNTRACED __attribute__((no_instrument_function))
#define WAIT(call) (roctxRangePushA("wait"), (void)(call), roctxRangePop())

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static _Atomic int decoy_thread, is_held, is_ready;

APART static void decisive(void) {
    say("decisive", gettid());
    FOR_MS(40) COUNT_TO(1000000);
}

APART static void decoy(void) {
    say("decoy", gettid());
    FOR_MS(10) COUNT_TO(1000000);
    decoy_thread = gettid();
}

/* The address on which a thread is blocked, or 0, or -1 if it has ended. */
UNTRACED static long futex_of(int thread) {
    char text[64] = "";
    long number = 0;
    unsigned long address = 0;
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", thread);
    int file = open(text, O_RDONLY);
    if (file < 0) return -1;
    memset(text, 0, sizeof text);
    int is_known = read(file, text, sizeof text - 1) > 0 && sscanf(text, "%ld %lx", &number, &address) == 2;
    close(file);
    return is_known && number == SYS_futex ? (long)address : 0;
}

UNTRACED static void await_blocked(int thread, const void *object, size_t bytes) {
    while ((unsigned long)(futex_of(thread) - (long)object) >= bytes) usleep(200);
}

UNTRACED static void await_set(const _Atomic int *flag) {
    while (!*flag) usleep(200);
}

static void *run_decoy(void *unused) { return decoy(), unused; }

UNTRACED static void beside_decoy(void *(*other)(void *), void *(*decoy_body)(void *), void (*wait)(void)) {
    pthread_t threads[] = {start(other, NULL), start(decoy_body, NULL)};
    wait();
    join(threads[0]), join(threads[1]);
}

/* The decoy has had the mutex too, but earlier. */
static void *hold_briefly(void *unused) {
    OK(pthread_mutex_lock(&mutex));
    decoy();
    await_set(&is_ready);
    OK(pthread_mutex_unlock(&mutex));
    return unused;
}

static void *hold(void *unused) {
    await_set(&decoy_thread);
    is_ready = 1;
    OK(pthread_mutex_lock(&mutex));
    is_held = 1;
    await_blocked(getpid(), &mutex, sizeof mutex);
    decisive();
    OK(pthread_mutex_unlock(&mutex));
    return unused;
}

static void take_mutex(void) {
    await_set(&is_held);
    WAIT(OK(pthread_mutex_lock(&mutex)));
    OK(pthread_mutex_unlock(&mutex));
}

static void contended(void) { beside_decoy(hold, hold_briefly, take_mutex); }

static int (*notify)(pthread_cond_t *);

static void *make_ready(void *unused) {
    await_set(&decoy_thread);
    await_blocked(getpid(), &condition, sizeof condition);
    decisive();
    OK(pthread_mutex_lock(&mutex));
    is_ready = 1;
    OK(pthread_mutex_unlock(&mutex) || notify(&condition));
    return unused;
}

/* A signal with no waiter wakes nobody, then or later. */
static void *signal_in_vain(void *unused) {
    OK(pthread_cond_signal(&condition));
    is_held = 1;
    return run_decoy(unused);
}

static void wait_until_ready(void) {
    await_set(&is_held);
    OK(pthread_mutex_lock(&mutex));
    roctxRangePushA("wait");
    while (!is_ready) OK(pthread_cond_wait(&condition, &mutex));
    roctxRangePop();
    OK(pthread_mutex_unlock(&mutex));
}

static void signalled(void) { notify = pthread_cond_signal, beside_decoy(make_ready, signal_in_vain, wait_until_ready); }

static void broadcast(void) { notify = pthread_cond_broadcast, beside_decoy(make_ready, signal_in_vain, wait_until_ready); }

static void *arrive_early(void *unused) {
    decoy();
    pthread_barrier_wait(&barrier);
    return unused;
}

static void *arrive_last(void *unused) {
    await_set(&decoy_thread);
    await_blocked(decoy_thread, &barrier, sizeof barrier);
    await_blocked(getpid(), &barrier, sizeof barrier);
    decisive();
    pthread_barrier_wait(&barrier);
    return unused;
}

static void arrive(void) { WAIT(pthread_barrier_wait(&barrier)); }

static void meeting(void) {
    OK(pthread_barrier_init(&barrier, NULL, 3));
    beside_decoy(arrive_last, arrive_early, arrive);
}

/* A join sleeps on a word of the thread's descriptor, whose address is its pthread_t. */
static void *end_last(void *unused) {
    await_set(&decoy_thread);
    while (futex_of(decoy_thread) != -1) usleep(200);
    await_blocked(getpid(), (const void *)pthread_self(), 4096);
    decisive();
    return unused;
}

static void joined_last(void) {
    pthread_t slow = start(end_last, NULL), quick = start(run_decoy, NULL);
    WAIT((join(quick), join(slow)));
}

/* The join that comes last finds its thread gone. */
static void joined_first(void) {
    pthread_t slow = start(end_last, NULL), quick = start(run_decoy, NULL);
    WAIT((join(slow), join(quick)));
}

int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(contended), CASE(signalled), CASE(broadcast), CASE(meeting), CASE(joined_last),
                 CASE(joined_first));
}
