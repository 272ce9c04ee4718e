// A CPU-bound program whose time goes to deeply inlined library code. Usage: inlined SECONDS
// It runs for that much CPU time, so that every profiler takes about the same number of samples.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <numeric>
#include <random>
#include <regex>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

struct Request {
    std::string method, path;
    int status;
};

std::vector<std::string> make_log(std::mt19937 &random, size_t count) {
    static const char *const methods[] = {"GET", "PUT", "POST", "DELETE"};
    std::vector<std::string> lines;
    std::generate_n(std::back_inserter(lines), count, [&] {
        return std::string(methods[random() % 4]) + " /shelf/" + std::to_string(random() % 50) + "/item/" +
               std::to_string(random() % 1000) + " " + std::to_string(200 + random() % 4 * 100);
    });
    return lines;
}

std::vector<Request> parse(const std::vector<std::string> &lines, const std::regex &pattern) {
    std::vector<Request> requests;
    std::smatch match;
    for (const auto &line : lines)
        if (std::regex_match(line, match, pattern))
            requests.push_back({match[1], match[2], std::stoi(match[3])});
    return requests;
}

size_t rank(std::vector<Request> requests) {
    std::sort(requests.begin(), requests.end(), [](const Request &a, const Request &b) {
        return std::tie(a.status, a.path, a.method) < std::tie(b.status, b.path, b.method);
    });
    std::map<std::string, std::vector<int>> statuses;
    std::unordered_map<std::string, size_t> methods;
    for (const auto &request : requests) {
        statuses[request.path].push_back(request.status);
        methods[request.method]++;
    }
    std::vector<std::pair<int, std::string>> totals;
    totals.reserve(statuses.size());
    for (const auto &[path, list] : statuses)
        totals.emplace_back(std::accumulate(list.begin(), list.end(), 0), path);
    std::stable_sort(totals.begin(), totals.end(), std::greater<>());
    return totals.size() + methods.size();
}

} // namespace

int main(int argc, char **argv) {
    const double seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 1;
    const std::regex pattern(R"(([A-Z]+) ((?:/\w+)+) (\d{3}))");
    std::mt19937 random(1);
    size_t checksum = 0;
    while (static_cast<double>(std::clock()) < seconds * CLOCKS_PER_SEC)
        checksum += rank(parse(make_log(random, 5000), pattern));
    std::printf("%zu\n", checksum);
}
