// Names its work through Kokkos, and launches a kernel from inside each of Kokkos's.
#include <Kokkos_Core.hpp>
#include <Kokkos_Profiling_ProfileSection.hpp>
#include <cstdio>

extern "C" void launch();
extern "C" int finish();

namespace profiling = Kokkos::Profiling;

static void solve() {
    Kokkos::View<int *> from(Kokkos::ViewAllocateWithoutInitializing("from"), 1);
    Kokkos::View<int *> to(Kokkos::ViewAllocateWithoutInitializing("to"), 1);
    int sum = 0;
    profiling::pushRegion("solve");
    for (int step = 0; step < 3; step++) {
        profiling::ProfilingSection section("step");
        section.start();
        Kokkos::parallel_for("axpy", 1, [=](int at) { from(at) = 7, launch(); });
        section.stop();
    }
    Kokkos::parallel_reduce("dot", 1, [=](int at, int &total) { total += from(at), launch(); }, sum);
    Kokkos::parallel_scan("prefix", 1, [=](int, int &, bool is_final) { is_final ? launch() : (void)0; });
    Kokkos::deep_copy(to, from);
    // Kokkos reports its own fences only from 3.5 on.
    uint64_t fence;
    Kokkos::Tools::beginFence("settle", 0, &fence);
    finish();
    Kokkos::Tools::endFence(fence);
    profiling::markEvent("solved");
    profiling::popRegion();
    printf("sum %d, copied %d\n", sum, to(0));
}

// A pop too many, nesting past the limit, and sections that overlap.
static void misuse() {
    profiling::popRegion();
    profiling::pushRegion("outer");
    for (int depth = 0; depth < 100; depth++) profiling::pushRegion("deep");
    for (int depth = 0; depth < 100; depth++) profiling::popRegion();
    {
        profiling::ProfilingSection first("first"), second("second");
        first.stop(), first.start(), first.start(), second.start(), first.stop();
    }
    profiling::stopSection(1234);
    profiling::popRegion();
    profiling::pushRegion("after");
    profiling::popRegion();
}

// Shows each global fence. It comes before the library's own, whose calls reach it too.
void Kokkos::fence() { puts("fence"); }

int main(int argc, char **argv) {
    Kokkos::ScopeGuard kokkos(argc, argv);
    argc > 1 && argv[1] == std::string("misuse") ? misuse() : solve();
}
