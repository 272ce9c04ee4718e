// Containers, templates, allocation and exceptions, on two threads.
#include <algorithm>
#include <ctime>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace shop {

template <typename Price> struct Book {
    std::vector<Price> prices;
    std::map<std::string, Price> by_name;

    __attribute__((noinline)) void rank() {
        std::sort(prices.begin(), prices.end()); // line: sort
        asm volatile("");
    }

    __attribute__((noinline)) void fill(unsigned seed) {
        for (int i = 0; i < 20000; i++)
            prices.push_back(seed = seed * 1664525 + 1013904223);
        for (int i = 0; i < 1000; i++)
            by_name["an order with a long name " + std::to_string(prices[i])] = i;
    }
};

static void trade() {
    for (unsigned round = 0; std::clock() < CLOCKS_PER_SEC; round++) {
        Book<long> book;
        book.fill(round);
        book.rank();
        try {
            throw std::runtime_error("closed");
        } catch (const std::exception &) {
        }
    }
}

} // namespace shop

int main() {
    std::thread other(shop::trade);
    shop::trade();
    other.join();
}
