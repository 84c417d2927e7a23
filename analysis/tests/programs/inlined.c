// The label `probe` is in code that is inlined twice over. Tests rely on the line numbers.
static inline __attribute__((always_inline)) void inner(void) {
    __asm__ volatile("nop\nprobe: nop");
}

static inline __attribute__((always_inline)) void middle(void) { inner(); }

static __attribute__((noinline)) void outer(void) {
    middle();
    __asm__ volatile("nop");
}

int main(void) {
    outer();
    return 0;
}
