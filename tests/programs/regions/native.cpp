// Uses roctap/regions.h. Each scenario prints the answers that it gets.
#include <roctap/regions.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

void print(const char *what, bool answer) { dprintf(1, "%s %d\n", what, answer); }

void repeat(const char *name, int count) {
    for (int call = 0; call < count; call++) roctap::region region(name);
}

void basics() {
    errno = EDOM;
    roctap::region outer("outer");
    roctap_region_push_n("inner and more", 5);
    roctap_region_pop(std::string("inner").c_str());
    roctap_region_register(1, "inner");
    roctap_region_push_id(1);
    roctap_region_pop_n("inner", 80);
    print("errno kept", errno == EDOM);
    try {
        roctap::region thrown("thrown");
        throw std::runtime_error("on purpose");
    } catch (const std::runtime_error &) {
        roctap::region caught("caught");
    }
}

void nulls() {
    const uint64_t ids[] = {1, 2};
    const char *const names[] = {nullptr, "two"};
    roctap_region_push(nullptr), roctap_region_pop(nullptr);
    roctap_region_push_n(nullptr, 3), roctap_region_pop_n(nullptr, 3);
    roctap_region_register(1, nullptr);
    roctap_region_register_many(2, nullptr, names), roctap_region_register_many(2, ids, nullptr);
    roctap_region_register_many(2, ids, names);
    roctap_region_push_id(1), roctap_region_push_id(2), roctap_region_pop_id(2), roctap_region_pop_id(1);
    roctap_region_reset_throttle(nullptr);
    print("any", roctap_region_is_throttled(nullptr) || roctap_region_set(nullptr, "1") ||
                     roctap_region_set("a", nullptr));
}

void lifetime() {
    roctap_region_finalize();
    print("at first", roctap_region_is_initialized());
    repeat("implicit", 1);
    print("after a push", roctap_region_is_initialized());
    roctap_region_init(), roctap_region_init(), roctap_region_finalize();
    print("one left", roctap_region_is_initialized());
    repeat("counted", 1);
    roctap_region_finalize();
    repeat("ignored", 1);
    roctap_region_finalize();
    print("none left", roctap_region_is_initialized());
    roctap_region_init();
    repeat("again", 1);
}

void questions() {
    repeat("b", 1);
    print("throttled", roctap_region_is_throttled("b"));
    print("set", roctap_region_set("a", "1"));
}

void throttling() {
    print("count", roctap_region_set("tracer.throttle_count", "100"));
    print("mean", roctap_region_set("tracer.throttle_ns", "1000000000"));
    print("bad value", roctap_region_set("tracer.throttle_count", "many"));
    print("bad key", roctap_region_set("tracer.absent", "1"));
    repeat("hot", 99);
    print("after 99", roctap_region_is_throttled("hot"));
    repeat("hot", 901);
    print("after 1000", roctap_region_is_throttled("hot"));
    std::thread([] { print("elsewhere", roctap_region_is_throttled("hot")); }).join();
    print("unknown", roctap_region_is_throttled("unknown"));
    roctap_region_reset_throttle("hot");
    repeat("hot", 50);
    print("reset", roctap_region_is_throttled("hot"));
}

// Far more ids than there is room for names, from threads that race to register the same ones.
void many_ids() {
    const uint64_t count = 200000;
    auto register_all = [] {
        for (uint64_t id = 0; id < count; id++) roctap_region_register(id << 12, std::to_string(id).c_str());
    };
    std::thread one(register_all), other(register_all);
    one.join(), other.join();
    for (uint64_t id : {uint64_t(0), count - 1}) roctap_region_push_id(id << 12), roctap_region_pop_id(id << 12);
}

void many_names() {
    for (int name = 0; name < 65536 + 10; name++) repeat(std::to_string(name).c_str(), 1);
    repeat("0", 1);
}

void in_handler() {
    std::signal(SIGUSR1, [](int) { repeat("handler", 1); });
    roctap::region outer("outer");
    for (int count = 0; count < 3; count++) std::raise(SIGUSR1);
}

} // namespace

int main(int, char **argv) {
    const std::map<std::string, void (*)()> scenarios = {
        {"basics", basics},         {"nulls", nulls},       {"lifetime", lifetime},     {"questions", questions},
        {"throttling", throttling}, {"many_ids", many_ids}, {"many_names", many_names}, {"in_handler", in_handler},
    };
    scenarios.at(argv[1])();
}
