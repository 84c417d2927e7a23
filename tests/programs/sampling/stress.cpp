// Work that a sampler must not hang, break or leak in. Each scenario prints what the process holds
// after a warm-up and at the end.
#include "sampled.h"
#include <atomic>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

static const char *part;

static long count_lines(const char *path, const char *prefix) {
    std::ifstream file(path);
    long count = 0;
    for (std::string line; std::getline(file, line);) count += line.rfind(prefix, 0) == 0;
    return count;
}

static void say_holdings(const std::string &when) {
    // The sampler's own thread may have descriptors that the program's threads do not.
    long everyones = 0;
    DIR *tasks = opendir("/proc/self/task");
    EXPECT(tasks);
    while (const dirent *task = readdir(tasks)) {
        if (task->d_name[0] == '.') continue;
        DIR *table = opendir(("/proc/self/task/" + std::string(task->d_name) + "/fd").c_str());
        while (table && readdir(table)) everyones++;
        if (table) closedir(table);
    }
    closedir(tasks);
    say((when + "_descriptors").c_str(), count_entries("/proc/self/fd"));
    say((when + "_descriptors_of_all").c_str(), everyones);
    say((when + "_mappings").c_str(), count_lines("/proc/self/maps", ""));
    say((when + "_timers").c_str(), count_lines("/proc/self/timers", "ID:"));
}

template <class Work> static void between_holdings(int warm_up, int rounds, Work work) {
    for (int i = 0; i < warm_up; i++) work();
    sleep_ms(200);
    say_holdings("early");
    for (int i = 0; i < rounds; i++) work();
    sleep_ms(200);
    say_holdings("late");
}

extern "C" {

APART static void *short_thread(void *leaves_early) {
    COUNT_TO(100000);
    if (leaves_early) pthread_exit(nullptr);
    return nullptr;
}

static void ten_thousand_threads() {
    between_holdings(50, 1250, [] {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++) threads[i] = start(short_thread, i % 4 ? nullptr : threads);
        for (pthread_t thread : threads) join(thread);
    });
}

APART static void allocating() {
    std::vector<std::string> texts;
    for (int i = 0; i < 1000; i++) texts.emplace_back(i * 37 % 3000, 'x');
}

APART static void throw_from(int depth) {
    const std::string destroyed(100, 'x');
    if (!depth) throw std::runtime_error(destroyed);
    if (depth > 0) throw_from(depth - 1);
}

APART static void throwing() {
    int caught = 0;
    for (int i = 0; i < 20; i++) try {
        throw_from(5);
    } catch (const std::runtime_error &) {
        caught++;
    }
    EXPECT(caught == 20);
}

APART static void loading() {
    void *library = dlopen(part, RTLD_NOW);
    EXPECT(library);
    reinterpret_cast<void (*)(unsigned long)>(dlsym(library, "run_part"))(100000);
    OK(dlclose(library));
}

// The child uses only what libc promises to a child of a threaded parent, and malloc.
APART static void forking() {
    pid_t child = fork();
    if (!child) allocating(), _exit(0);
    reap(child);
}

static std::atomic<bool> stop;

static void *churning(void *) {
    while (!stop) allocating(), throwing(), loading();
    return nullptr;
}

static void churn() {
    between_holdings(1, 5, [] {
        stop = false;
        pthread_t other = start(churning, nullptr);
        for (int i = 0; i < 200; i++) {
            allocating(), throwing(), loading();
            if (i % 10 == 0) forking();
        }
        stop = true;
        join(other);
    });
}

} // extern "C"

int main(int argc, char **argv) {
    part = argv[argc - 1];
    RUN_SCENARIO(argc, argv, CASE(ten_thousand_threads), CASE(churn));
}
