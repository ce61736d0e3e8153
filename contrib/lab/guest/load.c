/* `load NAME spin|seize|pingpong|fork SECONDS` prints the time, then works under that name. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static void finish(int number)
{
	(void) number;
	_exit(EXIT_SUCCESS);
}

static int bounce_a_byte(void)
{
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) || pipe(back))
		return EXIT_FAILURE;
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		return EXIT_SUCCESS;
	}
	while (write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1)
		continue;
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	const char *work = argv[2];
	const long us = (long) (strtod(argv[3], NULL) * 1e6);
	const struct itimerval duration = { .it_value = { us / 1000000, us % 1000000 } };
	struct timeval now;

	prctl(PR_SET_NAME, argv[1]);
	signal(SIGALRM, finish);
	setitimer(ITIMER_REAL, &duration, NULL);
	if (!strcmp(work, "seize") &&
	    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 50 }))
		return EXIT_FAILURE;
	gettimeofday(&now, NULL);
	dprintf(STDOUT_FILENO, "%ld.%06ld %s\n", now.tv_sec, now.tv_usec, argv[1]);
	if (!strcmp(work, "pingpong"))
		return bounce_a_byte();
	while (!strcmp(work, "fork")) {
		if (fork() == 0)
			_exit(EXIT_SUCCESS);
		wait(NULL);
	}
	for (;;)
		continue;
}
