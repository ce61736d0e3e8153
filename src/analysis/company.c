#include "src/analysis/company.h"

#include "src/util/log.h"

/* A witness reads on until it has used half of its memory, and is this far ahead. */
#define LEAD_NS (5 * NS_PER_S)

struct witness {
	struct company *company;
	const struct recording *recording;
	bool has_guests; /* by the first look at it */
	bool is_member;	 /* of the pairing */

	struct host *host; /* NULL while it is closed */
	struct view view;
	struct member member;
	struct source *reader; /* NULL then, and once it has been read */
	bool paused;
};

struct company {
	struct analysis *analysis;
	GPtrArray *witnesses;
	const struct session *session; /* NULL until the first is played */
	const struct witness *own;     /* that of its recording, or NULL */
	size_t memory;		       /* for each */
};

static bool is_full(const struct witness *witness)
{
	return witness->host->model.history.bytes > witness->company->memory / 2;
}

/* The time of its own that the session has come to. Until they are linked, clocks are trusted. */
static int64_t time_needed(const struct witness *witness)
{
	const struct member *played = &witness->company->session->member;
	int64_t shift = 0;

	for (guint i = 0; i < played->guests->len + played->hosts->len; i++) {
		const struct link *link = i < played->guests->len
						  ? played->guests->pdata[i]
						  : played->hosts->pdata[i - played->guests->len];

		if (link->guest == &witness->member)
			shift = -link->alignment.frontier.offsets.low;
		else if (link->host == &witness->member)
			shift = link->alignment.frontier.offsets.high;
	}
	return member_model(played)->now + shift;
}

static bool is_behind(const struct witness *witness)
{
	if (!witness->reader)
		return false;
	if (!witness->company->session)
		return !is_full(witness) && !member_is_hypervisor(&witness->member);
	return witness->is_member &&
	       (!is_full(witness) || witness->host->model.now - LEAD_NS < time_needed(witness));
}

static bool keep_up(struct witness *witness)
{
	const bool behind = is_behind(witness);

	if (behind == witness->paused)
		source_pause(witness->reader, witness->paused = !behind);
	return behind;
}

static void on_described(void *context, const struct trace_info *trace)
{
	struct witness *witness = context;

	session_describe_host(witness->host, &witness->member, trace);
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct witness *witness = context;

	host_apply(witness->host, batch);
	keep_up(witness);
}

/* What is wrong with a recording is told when it is analysed itself. */
static void on_noted(void *context, bool warning, const char *message)
{
	(void) context, (void) warning, (void) message;
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct witness *witness = context;

	(void) end, (void) failure;
	source_close(g_steal_pointer(&witness->reader));
}

static void ignore(void *context)
{
	(void) context;
}

static void open_witness(struct witness *witness)
{
	const struct recording *recording = witness->recording;
	const struct analysis *analysis = witness->company->analysis;
	const struct history_limits limits = { TIME_LIMIT, witness->company->memory,
					       .floor = NS_PER_S };
	const struct source_sink sink = { ignore,   on_described, on_delivered,	     ignore,
					  on_noted, on_ended,	  .context = witness };

	witness->host = host_new(&limits, NULL, NULL);
	witness->view = (struct view){ recording->host, recording->session, witness->host,
				       .names = &analysis->names };
	joining_prepare(&witness->member, &witness->view);
	witness->reader = reader_open_recording(analysis->runtime->loop, recording,
						&analysis->settings->reader, &sink);
	witness->paused = false;
}

static void enrol(struct witness *witness, bool is_member)
{
	struct pairing *pairing = witness->company->analysis->joining.pairing;

	if (is_member && !witness->host)
		open_witness(witness);
	if (is_member != witness->is_member)
		(is_member ? pairing_add : pairing_remove)(pairing, &witness->member);
	witness->is_member = is_member;
}

static void close_witness(struct witness *witness)
{
	enrol(witness, false);
	source_close(g_steal_pointer(&witness->reader));
	g_clear_pointer(&witness->host, host_free);
}

static void free_witness(gpointer witness)
{
	close_witness(witness);
	g_free(witness);
}

/* A hypervisor shows its vCPUs at once, and is not read further unless a guest needs it. */
static void add_witness(struct company *company, const struct recording *recording)
{
	const struct runtime *runtime = company->analysis->runtime;
	struct witness *witness = g_new(struct witness, 1);

	*witness = (struct witness){ company, .recording = recording };
	g_ptr_array_add(company->witnesses, witness);
	open_witness(witness);
	while (keep_up(witness) && !runtime->stopping)
		ev_run(runtime->loop, EVRUN_ONCE);
	witness->has_guests = member_is_hypervisor(&witness->member);
	if (witness->has_guests)
		close_witness(witness);
}

struct company *company_new(struct analysis *analysis, const GPtrArray *recordings)
{
	const struct analysis_settings *settings = analysis->settings;
	const guint count =
		recordings->len > 1 && !settings->no_join ? MIN(recordings->len, WITNESS_LIMIT) : 0;
	const double memory =
		MIN(settings->history_memory, settings->total_history_memory / MAX(count, 1));
	struct company *company = g_new(struct company, 1);

	*company = (struct company){ analysis, g_ptr_array_new_with_free_func(free_witness),
				     .memory = (size_t) MIN(memory, (double) (SIZE_MAX / 2)) };
	if (count && recordings->len > count)
		log_warning("only the first %u of the %u recordings can be joined as guests and "
			    "hosts; name fewer folders, or give --no-join",
			    count, recordings->len);
	for (guint i = 0; i < count; i++)
		add_witness(company, recordings->pdata[i]);
	return company;
}

void company_free(struct company *company)
{
	g_ptr_array_unref(company->witnesses);
	g_free(company);
}

bool company_is_empty(const struct company *company)
{
	return !company->witnesses->len;
}

void company_accompany(struct company *company, const struct session *session,
		       const struct recording *recording)
{
	company->session = session;
	company->own = NULL;
	for (guint i = 0; i < company->witnesses->len; i++) {
		struct witness *witness = company->witnesses->pdata[i];

		if (witness->recording == recording)
			company->own = witness;
		/* What has lost its beginning is read again. */
		if (witness->host && witness->host->model.history.cut_to)
			close_witness(witness);
	}
}

bool company_is_behind(struct company *company)
{
	const bool plays_host = company->own && (company->own->has_guests ||
						 member_is_hypervisor(&company->session->member));
	bool behind = false;

	for (guint i = 0; i < company->witnesses->len; i++) {
		struct witness *witness = company->witnesses->pdata[i];

		enrol(witness,
		      company->own && witness != company->own && witness->has_guests != plays_host);
		behind |= keep_up(witness);
	}
	return behind;
}
