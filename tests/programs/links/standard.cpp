// The same through the C++ library, some of whose calls are made inside libstdc++.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "named.h"

static std::mutex mutex;
static std::condition_variable condition;
static volatile int id;

int main() {
    name_thread("main"), NAME_OBJECT(mutex), NAME_OBJECT(condition);
    mutex.lock();
    std::thread worker([] {
        id = name_thread("worker");
        std::unique_lock<std::mutex> lock(mutex);
        condition.wait(lock);
    });
    AWAIT_SLEEP(id, mutex);
    mutex.unlock();
    AWAIT_SLEEP(id, condition);
    condition.notify_one();
    worker.join();
}
