/* Copies its input, and puts before each line the time at which it arrived. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

int main(void)
{
	struct timeval now;
	char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		gettimeofday(&now, NULL);
		printf("%ld.%06ld %s", now.tv_sec, now.tv_usec, line);
		fflush(stdout);
	}
	free(line);
	return EXIT_SUCCESS;
}
