/* Under LD_BIND_NOT it spends its time binding a function that may jump anywhere. */
void library_by_pointer(void (*function)(void));

void second(void)
{
}

int main(void)
{
	for (int i = 0; i < 300000; i++)
		library_by_pointer(second);
	return 0;
}
