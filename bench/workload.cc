// A multi-threaded C++ program of the usual kind: containers, strings, regular expressions, virtual
// calls, allocation and some deep recursion.
//
//	workload THREADS seconds N	each thread runs for N seconds of CPU time
//	workload THREADS rounds N	each thread does N rounds
//	workload turns			one thread does the rounds that standard input asks for
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <queue>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace
{

using Random = std::mt19937;

std::string make_word(Random &random)
{
	std::string word(3 + random() % 20, ' ');

	std::generate(word.begin(), word.end(),
		      [&] { return static_cast<char>('a' + random() % 8); });
	return word;
}

[[gnu::noinline]] size_t count_words(Random &random)
{
	std::map<std::string, int> ordered;
	std::unordered_map<std::string, std::vector<int>> index;

	for (int i = 0; i < 2000; i++) {
		std::string word = make_word(random);

		ordered[word]++;
		index[word.substr(0, 3)].push_back(i);
	}
	return ordered.size() + index.size();
}

[[gnu::noinline]] size_t sort_records(Random &random)
{
	std::vector<std::pair<std::string, double>> records(1500);

	for (auto &record : records)
		record = {make_word(random), std::sin(random())};
	std::sort(records.begin(), records.end());
	std::stable_sort(records.begin(), records.end(),
			 [](const auto &a, const auto &b) { return a.second < b.second; });
	return records.front().first.size();
}

[[gnu::noinline]] size_t match_log_lines(Random &random)
{
	const std::regex pattern(R"((\w+)=(\d+\.\d+) \[([a-h]+)\])");
	size_t matches = 0;

	for (int i = 0; i < 150; i++) {
		std::ostringstream line;

		line << make_word(random) << '=' << static_cast<double>(random() % 10000) / 7
		     << " [" << make_word(random) << ']';
		matches += std::regex_search(line.str(), pattern);
	}
	return matches;
}

struct Expression {
	virtual ~Expression() = default;
	[[nodiscard]] virtual double value() const = 0;
};

struct Constant : Expression {
	double number;

	explicit Constant(double number) : number(number)
	{
	}
	[[nodiscard]] double value() const override
	{
		return std::sqrt(number);
	}
};

template <class Operator> struct Binary : Expression {
	std::unique_ptr<Expression> left, right;

	[[nodiscard]] double value() const override
	{
		return Operator()(left->value(), right->value());
	}
};

std::unique_ptr<Expression> grow(Random &random, int depth);

template <class Operator> std::unique_ptr<Expression> grow_binary(Random &random, int depth)
{
	auto node = std::make_unique<Binary<Operator>>();

	node->left = grow(random, depth - 1);
	node->right = grow(random, depth - 1);
	return node;
}

std::unique_ptr<Expression> grow(Random &random, int depth)
{
	if (!depth)
		return std::make_unique<Constant>(random() % 100);
	return depth % 2 ? grow_binary<std::plus<>>(random, depth)
			 : grow_binary<std::minus<>>(random, depth);
}

[[gnu::noinline]] size_t evaluate_trees(Random &random)
{
	return grow(random, 11)->value() > 0;
}

[[gnu::noinline]] size_t find_paths(Random &random)
{
	constexpr int nodes = 1500;
	std::vector<std::vector<std::pair<int, int>>> edges(nodes);
	std::vector<int> distance(nodes, 1 << 30);
	std::priority_queue<std::pair<int, int>, std::vector<std::pair<int, int>>, std::greater<>>
		open;

	for (int i = 0; i < nodes * 5; i++)
		edges[random() % nodes].emplace_back(random() % nodes, random() % 100);
	for (open.emplace(0, 0); !open.empty();) {
		auto [so_far, node] = open.top();

		open.pop();
		if (so_far >= distance[node])
			continue;
		distance[node] = so_far;
		for (auto [next, length] : edges[node])
			open.emplace(so_far + length, next);
	}
	return std::accumulate(distance.begin(), distance.end(), size_t{0});
}

// A parser's recursion, with a buffer in each frame: its stacks are deeper than 8 KB.
[[gnu::noinline]] size_t descend(Random &random, int depth)
{
	char token[512];

	std::snprintf(token, sizeof(token), "%d:%s", depth, make_word(random).c_str());
	return (depth ? descend(random, depth - 1) : find_paths(random)) + std::strlen(token);
}

double seconds(clockid_t clock)
{
	timespec now{};

	clock_gettime(clock, &now);
	return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

void work(unsigned seed, bool by_time, double amount, size_t &result)
{
	const std::function<size_t(Random &)> jobs[] = {
		count_words,    sort_records, match_log_lines,
		evaluate_trees, find_paths,   [](Random &random) { return descend(random, 24); },
	};
	Random random(seed);

	for (int round = 0; (by_time ? seconds(CLOCK_THREAD_CPUTIME_ID) : round) < amount; round++)
		for (const auto &job : jobs)
			result += job(random);
}

// Answers each line "SEED ROUNDS" with the CPU time and the time that those rounds took.
void take_turns()
{
	size_t result = 0;

	for (unsigned seed = 0, rounds = 0; std::cin >> seed >> rounds;) {
		double cpu = seconds(CLOCK_THREAD_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);

		work(seed, false, rounds, result);
		wall = seconds(CLOCK_MONOTONIC) - wall;
		cpu = seconds(CLOCK_THREAD_CPUTIME_ID) - cpu;
		std::cout << cpu << ' ' << wall << '\n' << std::flush;
	}
}

} // namespace

int main(int argc, char **argv)
{
	if (argc == 2 && !std::strcmp(argv[1], "turns")) {
		std::thread(take_turns).join();
		return 0;
	}
	if (argc != 4) {
		std::fputs("usage: workload THREADS seconds|rounds N, or workload turns\n", stderr);
		return 2;
	}
	std::vector<size_t> results(std::strtoul(argv[1], nullptr, 10));
	std::vector<std::thread> threads;

	threads.reserve(results.size());
	for (size_t &result : results)
		threads.emplace_back(work, threads.size(), argv[2][0] == 's',
				     std::strtod(argv[3], nullptr), std::ref(result));
	for (std::thread &thread : threads)
		thread.join();
	return std::accumulate(results.begin(), results.end(), size_t{0}) == 0;
}
