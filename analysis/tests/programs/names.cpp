// Functions of every shape that gcc prints otherwise than a demangler does. It is never run.

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace ns {
struct Plain {
    int value = 1;
    int kept() { return value++; }
    int get() const { return value; }
    int operator[](int i) const { return value + i; }
    bool operator<(const Plain &other) const { return value < other.value; }
    int operator,(int i) const { return value - i; }
    explicit operator unsigned long() const { return value; }
};

template <class A, class B = char> struct Pair {
    A a;
    template <class C> explicit Pair(C c) : a(c) {}
    template <class C> C convert() const { return a; }
    template <class C> bool operator<<(C c) const { return a < c; }
};

inline namespace v1 {
template <class T> T twice(T t) { return t + t; }
}  // namespace v1
}  // namespace ns

namespace {
int unnamed(int i) { return i; }
}  // namespace

std::string tagged() { return "text"; }

int main(int count, char **) {
    struct Local {
        static int run(int i) { return i; }
    };
    ns::Plain plain;
    const ns::Pair<unsigned long> pair(1L);
    std::vector<ns::Plain> list;
    list.push_back(plain);
    std::sort(list.begin(), list.end());
    std::map<std::string, int> map;
    map[tagged()] = [count](auto i) { return i + count; }(2);
    return plain.kept() + plain.get() + plain[1] + (plain, 2) + static_cast<unsigned long>(plain) +
           pair.convert<int>() + (pair << 2U) + ns::twice(1L) + unnamed(1) + Local::run(1) +
           map.size();
}
