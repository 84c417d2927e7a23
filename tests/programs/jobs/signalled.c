/* Names each signal as it comes, and exits with 7 on SIGTERM. With an argument, it handles SIGTSTP too. */
#define _GNU_SOURCE
#include "../check.h"

#include <signal.h>

int main(int argc, char **argv) {
    sigset_t awaited;
    (void)argv;
    sigfillset(&awaited);
    if (argc == 1) sigdelset(&awaited, SIGTSTP);
    OK(sigprocmask(SIG_SETMASK, &awaited, NULL));
    dprintf(1, "ready %d\n", getpid());
    for (;;) {
        int signal = sigwaitinfo(&awaited, NULL);
        if (signal > 0) dprintf(1, "%s\n", signal >= SIGRTMIN ? "RT" : sigabbrev_np(signal));
        if (signal == SIGTERM) return 7;
    }
}
