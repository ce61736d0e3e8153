/* Files a made-up month of 100 hosts and 2,000 guests, as a watcher would, for the benchmark. */
#include "providers/event.h"
#include "src/journal/entry.h"
#include "src/journal/pruning.h"
#include "src/util/cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define HOSTS 100
#define GUESTS 20 /* on each host, as these two are */
#define CPUS 32
#define TASKS 8
#define ALERTS_AN_HOUR 50
#define RECORD_BYTES 1200
#define SIZE_LIMIT (INT64_C(1) << 30)

/* Under the size limit, older minutes would have been pruned, so their hours are filed whole. */
#define HOURS 720
#define HOURS_BY_THE_MINUTE 56
#define START_S INT64_C(1795608000)

static void add_row(struct entry *entry, enum total_kind kind, const char *stem, int number,
		    struct total total)
{
	g_autofree char *name = g_strdup_printf("%s%d", stem, number);
	const struct total_row row = { kind, kind == TOTAL_HOST ? "" : entry_text(entry, name), "",
				       total };

	g_array_append_val(entry->period.rows, row);
}

/* Load follows the day, and steal grows steeply with it. Host 7 also has a nightly backup. */
static struct entry *make_period(GRand *dice, int host, int64_t second, int64_t span)
{
	const double hour = (double) (second % DAY_S) / HOUR_S, length = (double) (span * NS_PER_S);
	const double load =
		(0.2 + 0.006 * (host * 37 % HOSTS)) * (1 - 0.25 * cos(hour * G_PI / 12));
	const double backup = host == 7 && hour >= 2 && hour < 4 ? 0.4 * length : 0;
	g_autofree char *name = g_strdup_printf("hv%02d", host);
	struct entry *entry = entry_new(ENTRY_PERIOD);
	struct total all = { 0 };

	entry->period =
		(struct period_entry){ entry_text(entry, name), "schedwatch", second * NS_PER_S,
				       (second + span) * NS_PER_S, entry->period.rows };
	for (int i = 0; i < GUESTS; i++) {
		const double stolen = length * pow(load, 6) * g_rand_double(dice) / (4 + i);
		const struct total guest = { (int64_t) (stolen + (i == 3 ? backup : 0)),
					     (int64_t) (length * load), 0 };

		add_row(entry, TOTAL_GUEST, "vm", host * GUESTS + i, guest);
		add_row(entry, TOTAL_GUEST_AS_CULPRIT, "vm", (host + 1) * GUESTS - 1 - i,
			(struct total){ .stolen = (int64_t) (stolen * 0.9) });
		all.stolen += guest.stolen;
	}
	for (int i = 0; i < TASKS; i++)
		add_row(entry, TOTAL_HOST_TASK, i ? "kworker/" : "backup-", i,
			(struct total){ .stolen = i ? all.stolen / 1000 : (int64_t) backup + 1 });
	for (int i = 0; i < CPUS; i++) {
		const struct total cpu = { all.stolen / CPUS,
					   (int64_t) (length * load * (1 - 0.02 * i)),
					   span * NS_PER_S };

		add_row(entry, TOTAL_CPU, "", i, cpu);
		all.busy += cpu.busy;
		all.seen += cpu.seen;
	}
	add_row(entry, TOTAL_HOST, "", 0, all);
	return entry;
}

static void file_alert(struct journal *journal, int guest, int64_t time)
{
	g_autofree char *id = g_strdup_printf("%" PRIx64, time);
	g_autofree char *host = g_strdup_printf("hv%02d", guest / GUESTS);
	g_autofree char *vm = g_strdup_printf("vm%d", guest);
	g_autofree char *record = g_strdup_printf("{\"summary\":\"%*s\"}", RECORD_BYTES, vm);
	const struct entry entry = {
		ENTRY_ALERT, .alert = { id, "vcpu_stall", "vcpu_stall", id, vm, host, vm, NULL,
					time, time, time + NS_PER_S, record, record, false, "" }
	};

	entry_write(journal, &entry);
}

static void file_hour(struct journal *journal, GRand *dice, int64_t hour)
{
	const int64_t start = START_S + hour * HOUR_S;
	const int64_t span = hour < HOURS - HOURS_BY_THE_MINUTE ? HOUR_S : MINUTE_S;

	for (int64_t second = start; second < start + HOUR_S; second += span) {
		for (int host = 0; host < HOSTS; host++) {
			struct entry *entry = make_period(dice, host, second, span);

			entry_write(journal, entry);
			entry_free(entry);
		}
	}
	for (int i = 0; i < ALERTS_AN_HOUR; i++)
		file_alert(journal, g_rand_int_range(dice, 0, HOSTS * GUESTS),
			   (start + i) * NS_PER_S);
	while (journal_prune(journal, (struct journal_limits){ 0, SIZE_LIMIT }, start * NS_PER_S))
		continue;
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fputs("Usage: make_journal DIR\n", stderr);
		return STATUS_USAGE;
	}

	g_autoptr(journal_handle) journal = journal_new(argv[1], true);
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	struct failure failure;

	for (int64_t hour = 0; hour < HOURS; hour++) {
		journal_begin(journal);
		file_hour(journal, dice, hour);
		if (!journal_end(journal, &failure))
			return cli_fail(STATUS_FAILED, &failure);
	}
	return STATUS_OK;
}
