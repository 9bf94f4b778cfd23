// Calls each probed function a known number of times, in a thread and in a child too.
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace shop
{
__attribute__((noipa)) int price(int count)
{
	return 3 * count;
}

__attribute__((noipa)) int price(int count, char)
{
	return 5 * count;
}
} // namespace shop

int main()
{
	for (int i = 1; i <= 3; i++)
		shop::price(i);
	std::thread([] { shop::price(10, 'a'); }).join();
	pid_t child = fork();
	if (child == 0)
		_exit(shop::price(0, 'b'));
	return child < 0 || waitpid(child, nullptr, 0) < 0;
}
