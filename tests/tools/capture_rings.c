/*
 * capture_rings SECONDS: loads the recorder's probes, so run it only in the lab. It then prints a
 * dump of the threads and each CPU's rings, each as a 64-bit length and that many bytes.
 */
#include "live/recorder/probes.h"
#include "src/util/cli.h"

#include <stdio.h>

static bool print_part(const void *data, uint64_t size)
{
	return fwrite(&size, sizeof(size), 1, stdout) == 1 && fwrite(data, 1, size, stdout) == size;
}

static bool print_rings(const struct probes *probes)
{
	for (size_t i = 0; i < probes->cpu_count * RINGS_PER_CPU; i++) {
		const struct ring *ring = &probes->cpus[i / RINGS_PER_CPU].rings[i % RINGS_PER_CPU];

		if (!ring->head || *probes->cpus[i / RINGS_PER_CPU].lost ||
		    !print_part(ring->data, __atomic_load_n(ring->head, __ATOMIC_ACQUIRE)))
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	g_autoptr(GString) log = g_string_new(NULL);
	struct failure failure;

	if (argc != 2)
		return STATUS_USAGE;

	struct probes *probes = probes_open(TOPIC_INTERRUPTS, log, &failure);
	g_autoptr(GBytes) dump = probes ? probes_dump(probes, &failure) : NULL;

	if (dump)
		g_usleep((gulong) (g_ascii_strtod(argv[1], NULL) * G_USEC_PER_SEC));

	const bool printed =
		dump &&
		((print_part(g_bytes_get_data(dump, NULL), g_bytes_get_size(dump)) &&
		  print_rings(probes)) ||
		 failure_set(&failure, "cannot print whole rings; take fewer seconds, on x86-64"));

	probes_unref(probes);
	return printed ? STATUS_OK : cli_fail(STATUS_FAILED, &failure);
}
