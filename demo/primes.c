/* A small program with something to find: its time goes to trial division and to sorting. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { LIMIT = 2000000, SHUFFLES = 12 };

static inline bool divides(unsigned divisor, unsigned number)
{
	return number % divisor == 0;
}

__attribute__((noinline)) static bool is_prime(unsigned number)
{
	for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
		if (divides(divisor, number))
			return false;
	return true;
}

__attribute__((noinline)) static size_t find_primes(unsigned *primes)
{
	size_t count = 0;

	for (unsigned number = 2; number < LIMIT; number++)
		if (is_prime(number))
			primes[count++] = number;
	return count;
}

static int ascending(const void *left, const void *right)
{
	unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

	return (a > b) - (a < b);
}

__attribute__((noinline)) static void shuffle_and_sort(unsigned *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t other = i * 2654435761U % count;
		unsigned number = numbers[i];

		numbers[i] = numbers[other];
		numbers[other] = number;
	}
	qsort(numbers, count, sizeof(*numbers), ascending);
}

int main(void)
{
	static unsigned primes[LIMIT / 2];
	size_t count = find_primes(primes);

	for (int i = 0; i < SHUFFLES; i++)
		shuffle_and_sort(primes, count);
	printf("%zu primes, the largest %u\n", count, primes[count - 1]);
	return 0;
}
