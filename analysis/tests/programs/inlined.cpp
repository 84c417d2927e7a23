// The label `probe` is in a method, a lambda and a template, all inlined into one function.
#define INLINE __attribute__((always_inline))

namespace grid {
template <typename T> INLINE inline void touch(T) { __asm__ volatile("nop\nprobe: nop"); }

namespace {
struct Cell {
    INLINE static void update(int steps) {
        auto once = [steps]() INLINE { touch(steps); };
        once();
    }
};
} // namespace

__attribute__((noinline)) void step(int steps) { Cell::update(steps); }
} // namespace grid

int main(int count, char **) { grid::step(count); }
