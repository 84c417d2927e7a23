// Hundreds of the standard library's templates, with exceptions that it throws from among them.
#include "traced.h"
#include <map>
#include <stdexcept>
#include <string>

LEAF(recover)

using Table = std::map<std::string, int>;

extern "C" APART int lookup(const Table &table, int key) { return table.at(std::to_string(key)); }

int main() {
    Table table;
    for (int key = 0; key < 50; key += 2) table[std::to_string(key)] = key;
    for (int key = 0; key < 50; key++) {
        try {
            EXPECT(lookup(table, key) == key);
        } catch (const std::out_of_range &) {
            recover();
        }
    }
}
