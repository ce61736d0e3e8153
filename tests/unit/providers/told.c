#include "tests/unit/providers/told.h"

static struct event_text whole(const char *text)
{
	return (struct event_text){ 0, (uint32_t) strlen(text) };
}

static void tell(struct host *host, int64_t ms, struct event event, const char *text)
{
	event.time = AT(ms);
	event.cpu = ID_UNKNOWN;
	script_event(host, event, text);
}

void tell_cgroup(struct host *host, int64_t ms, uint64_t id, const char *path, uint64_t quota_ms)
{
	tell(host, ms,
	     (struct event){
		     .kind = EVENT_CGROUP,
		     .cgroup = { whole(path), id, quota_ms * 1000, quota_ms ? 100000 : 0 } },
	     path);
}

void tell_throttling(struct host *host, int64_t ms, uint64_t id, int64_t total_ms)
{
	tell(host, ms,
	     (struct event){ .kind = EVENT_THROTTLING,
			     .throttling = { id, (uint64_t) MS(total_ms) } },
	     NULL);
}

void tell_process(struct host *host, int64_t ms, int32_t pid, const char *executable,
		  uint64_t cgroup)
{
	tell(host, ms,
	     (struct event){ .kind = EVENT_PROCESS, .process = { whole(executable), cgroup, pid } },
	     executable);
}

void tell_guest(struct host *host, int64_t ms, int32_t pid, const char *name, uint64_t uuid)
{
	tell(host, ms,
	     (struct event){ .kind = EVENT_GUEST, .guest = { whole(name), 0, uuid, pid } }, name);
}

void tell_thread(struct host *host, int64_t ms, int32_t tid, int32_t pid, uint64_t cgroup,
		 int32_t vcpu)
{
	tell(host, ms,
	     (struct event){ .kind = EVENT_THREAD_FACTS,
			     .task = { .tid = tid,
				       .pid = pid,
				       .vcpu_index = vcpu,
				       .cgroup = cgroup,
				       .is_vcpu = vcpu != ID_UNKNOWN } },
	     NULL);
}
