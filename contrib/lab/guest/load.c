/* `load NAME WORK SECONDS` prints the time, then does one of the works below under that name. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BURST_PACKETS 16
#define DISCARD_PORT 9
#define DISK_BLOCK 4096
#define FLUSHER_CPU 2

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void spin(void)
{
	for (;;)
		continue;
}

static void bounce_a_byte(void)
{
	int there[2], back[2];
	char byte = 0;

	if (pipe(there) || pipe(back))
		return;
	if (fork() == 0) {
		close(there[1]);
		while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
			continue;
		_exit(EXIT_SUCCESS);
	}
	while (write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1)
		continue;
}

static void fork_children(void)
{
	for (;;) {
		if (fork() == 0)
			_exit(EXIT_SUCCESS);
		wait(NULL);
	}
}

/* To a closed port on the emulated host's own loopback. */
static void send_datagrams(useconds_t pause_us)
{
	const struct sockaddr_in to = { .sin_family = AF_INET,
					.sin_port = htons(DISCARD_PORT),
					.sin_addr = { htonl(INADDR_LOOPBACK) } };
	const int out = socket(AF_INET, SOCK_DGRAM, 0);

	if (out < 0)
		return;
	for (;;) {
		for (int i = 0; i < BURST_PACKETS; i++)
			sendto(out, "x", 1, 0, (const struct sockaddr *) &to, sizeof(to));
		if (pause_us)
			usleep(pause_us);
	}
}

static void send_flood(void)
{
	send_datagrams(0);
}

static void send_bursts(void)
{
	send_datagrams(1000);
}

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* Holds the lock for 50 ms of work, twice a second, at the lowest priority. */
static void *flush(void *unused)
{
	cpu_set_t cpus;

	(void) unused;
	CPU_ZERO(&cpus);
	CPU_SET(FLUSHER_CPU, &cpus);
	prctl(PR_SET_NAME, "flusher");
	if (sched_setaffinity(0, sizeof(cpus), &cpus) || setpriority(PRIO_PROCESS, 0, 19))
		_exit(EXIT_FAILURE);
	for (;;) {
		pthread_mutex_lock(&lock);
		for (const double end = cpu_seconds() + 0.05; cpu_seconds() < end;)
			for (volatile int i = 0; i < 20000; i++)
				continue;
		pthread_mutex_unlock(&lock);
		usleep(500000);
	}
}

static void contend_with_flusher(void)
{
	pthread_t flusher;

	if (pthread_create(&flusher, NULL, flush, NULL))
		return;
	for (;;) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
		usleep(20000);
	}
}

static void read_disk(void)
{
	static _Alignas(DISK_BLOCK) char block[DISK_BLOCK];
	const int disk = open("/dev/vda", O_RDONLY | O_DIRECT);

	while (disk >= 0 && pread(disk, block, sizeof(block), 0) > 0)
		continue;
}

/* Each runs until the time is up, and returns only if it fails. */
static const struct work {
	const char *name;
	void (*run)(void);
	int real_time_priority;
} works[] = {
	{ "spin", spin, 0 },
	{ "seize", spin, 50 },
	{ "pingpong", bounce_a_byte, 0 },
	{ "fork", fork_children, 0 },
	{ "flood", send_flood, 0 },
	{ "bursts", send_bursts, 0 },
	{ "contend", contend_with_flusher, 0 },
	{ "read", read_disk, 0 },
};

static const struct work *find_work(const char *name)
{
	for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
		if (!strcmp(works[i].name, name))
			return &works[i];
	return NULL;
}

static void finish(int number)
{
	(void) number;
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	const struct work *work = argc == 4 ? find_work(argv[2]) : NULL;

	if (!work) {
		fputs("usage: load NAME WORK SECONDS\n", stderr);
		return 2;
	}

	const long us = (long) (strtod(argv[3], NULL) * 1e6);
	const struct itimerval duration = { .it_value = { us / 1000000, us % 1000000 } };
	const struct sched_param priority = { .sched_priority = work->real_time_priority };
	struct timeval now;

	prctl(PR_SET_NAME, argv[1]);
	signal(SIGALRM, finish);
	setitimer(ITIMER_REAL, &duration, NULL);
	if (priority.sched_priority && sched_setscheduler(0, SCHED_FIFO, &priority))
		return EXIT_FAILURE;
	gettimeofday(&now, NULL);
	dprintf(STDOUT_FILENO, "%ld.%06ld %s\n", now.tv_sec, now.tv_usec, argv[1]);
	work->run();
	perror(work->name);
	return EXIT_FAILURE;
}
