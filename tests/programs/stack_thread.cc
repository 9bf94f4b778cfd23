// Spins in a std::thread: libstdc++'s start of the thread, work, calls_spin, spin.
#include <thread>

extern "C" __attribute__((noipa)) void spin()
{
	for (int i = 0; i < 100000000; i++)
		asm volatile("");
}

extern "C" __attribute__((noipa)) void calls_spin()
{
	spin();
	asm volatile("");
}

extern "C" __attribute__((noipa)) void work()
{
	calls_spin();
	asm volatile("");
}

int main()
{
	std::thread(work).join();
}
