/* The native method of Shop.java. */
#include <fcntl.h>
#include <jni.h>
#include <unistd.h>

static __attribute__((noinline)) long squeeze(void)
{
	volatile long sum = 0;

	for (int i = 0; i < 20000; i++)
		sum += i;
	return sum;
}

static __attribute__((noinline)) long read_zeroes(void)
{
	static char zeroes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	long size = read(fd, zeroes, sizeof(zeroes));

	return size + close(fd);
}

JNIEXPORT jlong JNICALL Java_com_shop_Shop_pack(JNIEnv *env, jclass shop);

JNIEXPORT jlong JNICALL Java_com_shop_Shop_pack(JNIEnv *env, jclass shop)
{
	jmethodID called_back = (*env)->GetStaticMethodID(env, shop, "calledBack", "()J");

	return squeeze() + read_zeroes() + (*env)->CallStaticLongMethod(env, shop, called_back) + 1;
}
