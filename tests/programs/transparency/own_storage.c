/* Takes the register of thread-local storage for itself, as a dynamic Go program without cgo does. */
#include <asm/prctl.h>
#include <stdio.h>
#include <sys/syscall.h>

static void control(long request, void *argument) {
    long result = SYS_arch_prctl;
    __asm__ volatile("syscall" : "+a"(result) : "D"(request), "S"(argument) : "rcx", "r11", "memory");
}

int main(void) {
    static long storage[8];
    void *glibcs = NULL;
    control(ARCH_GET_FS, &glibcs);
    control(ARCH_SET_FS, storage + 1);
    for (long i = 0; i < 200000000; i++) __asm__ volatile("");
    control(ARCH_SET_FS, glibcs);
    puts("survived");
    return 0;
}
