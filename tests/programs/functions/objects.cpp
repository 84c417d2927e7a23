// C++ names, and exceptions. gcc calls the exit hooks as it unwinds, and clang does not.
#include "traced.h"

LEAF(leaf)
LEAF_WITH_BIG_FRAME(recover)

namespace shapes {
template <typename T> struct Box {
    T side;
    explicit Box(T side) : side(side) {}
    ~Box() { leaf(); }
    T area() const { return side * side; }
};

int scale(int value) { return 2 * value; }
double scale(double value) { return 2 * value; }
} // namespace shapes

static void names() {
    shapes::Box<int> box(3);
    printf("%d %g\n", shapes::scale(box.area()) + shapes::scale(1), shapes::scale(1.5));
}

struct Guard {
    APART ~Guard() { leaf(); }
};

static volatile bool fails = true;

static INLINED void check() {
    if (fails) throw 1;
}

APART static void thrower() { check(); }

APART static void guarded() {
    Guard guard;
    thrower();
}

APART static void rethrower() {
    try {
        guarded();
    } catch (int) {
        leaf();
        throw;
    }
}

APART static void catcher() {
    for (int i = 0; i < 3; i++) {
        try {
            rethrower();
        } catch (int) {
            recover();
        }
    }
}

static void throwing() {
    catcher();
    leaf();
}

// No hook runs between one throw and the next call, nor between the last throw and the return.
APART static void swallower() {
    for (int i = 0; i < 1000; i++) {
        try {
            thrower();
        } catch (int) {
        }
    }
}

APART static void inlined_swallower() {
    for (volatile int i = 0; i < 1000; i = i + 1) {
        try {
            check();
        } catch (int) {
        }
    }
}

static void swallowing() {
    swallower();
    inlined_swallower();
    recover();
}

APART static void recurse(int depth) {
    if (depth == 4) check();
    if (depth != 2) {
        if (depth < 4) recurse(depth + 1);
        return;
    }
    try {
        recurse(depth + 1);
    } catch (int) {
    }
}

static void throwing_in_recursion() {
    recurse(1);
    leaf();
}

APART static void fails_plainly() {
    if (fails) throw 1;
}

APART static void fails_too() {
    if (fails) throw 2;
}

// One call site leads to both.
APART static void attempt() {
    static void (*volatile all[])() = {fails_plainly, fails_too};
    for (volatile int i = 0; i < 2; i = i + 1) {
        try {
            all[i]();
        } catch (int) {
        }
    }
}

APART void many(long a, long b, long c, long d, long e, long f, long g, long h) {
    __asm__ volatile("" : : "r"(a + b + c + d + e + f + g + h));
}

APART static int compare(const void *, const void *) { return 0; }

#define SWALLOW(call) \
    try {             \
        call;         \
    } catch (int) {   \
    }

// Each of these comes further down the stack than the function that threw was.
static void after_catching() {
    int pair[2] = {0, 0};
    attempt();
    SWALLOW(fails_plainly())
    many(fails, fails, fails, fails, fails, fails, fails, fails);
    SWALLOW(fails_plainly())
    qsort(pair, 2, sizeof *pair, compare);
    SWALLOW(fails_plainly())
    PUSH("recovering");
    POP("recovering");
}

UNTRACED int main(int argc, char **argv) {
    RUN_SCENARIO(argc, argv, CASE(names), CASE(throwing), CASE(swallowing),
                 CASE(throwing_in_recursion), CASE(after_catching));
}
