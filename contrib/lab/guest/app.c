/* A service to instrument: in each of two threads, queries take 20 ms, but one takes 1.5 s. */
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#define REQUESTS 200

__attribute__((noinline)) static void run_query(long ms)
{
	nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
}

__attribute__((noinline)) static void parse_request(void)
{
	for (volatile int i = 0; i < 200000; i++)
		continue;
}

__attribute__((noinline)) static void handle_request(bool slow)
{
	parse_request();
	run_query(slow ? 1500 : 20);
}

__attribute__((noinline)) static void *serve(void *slow_request)
{
	for (int i = 0; i < REQUESTS; i++)
		handle_request(i == *(const int *) slow_request);
	return NULL;
}

int main(void)
{
	int slow_requests[] = { 50, 120 };
	pthread_t other;

	if (pthread_create(&other, NULL, serve, &slow_requests[1]))
		return 1;
	serve(&slow_requests[0]);
	return pthread_join(other, NULL);
}
