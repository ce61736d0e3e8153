/*
 * Where the probes write. Each CPU has two rings. A probe that runs with interrupts off is alone on
 * its CPU, and writes to plain memory. Any other can be interrupted by a second probe, and so takes
 * the CPU's BPF ring buffer, which has a lock and costs twice as much. Nothing wakes the reader.
 */
#pragma once

#include "live/recorder/bpf/kernel.h"
#include "live/recorder/record.h"

const volatile struct probe_settings settings;

/* The loader sizes both, and makes the ring buffers. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(uint32_t));
} cpu_buffers SEC(".maps");

/* Only a pattern, of a size that suits any page. */
struct ring_buffer {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
	__array(values, struct ring_buffer);
} ring_buffers SEC(".maps");

enum interrupts {
	INTERRUPTS_ON,
	INTERRUPTS_OFF,
};

struct writer {
	struct cpu_buffer *buffer; /* NULL on a CPU that was plugged in later */
	bool plain;
};

static __always_inline struct writer writer_open(enum interrupts interrupts)
{
	const uint32_t cpu = bpf_get_smp_processor_id();

	return (struct writer){ bpf_map_lookup_elem(&cpu_buffers, &cpu),
				interrupts == INTERRUPTS_OFF && STORES_ARE_ORDERED };
}

static __always_inline struct record_head *reserve_plain(struct cpu_buffer *buffer, uint64_t size)
{
	const uint64_t head = buffer->head, mask = settings.ring_mask;

	if (head + size - *(volatile uint64_t *) &buffer->tail > mask)
		return NULL;
	return (struct record_head *) &buffer->data[head & mask];
}

static __always_inline struct record_head *reserve_locked(uint64_t size)
{
	const uint32_t cpu = bpf_get_smp_processor_id();
	void *ring = bpf_map_lookup_elem(&ring_buffers, &cpu);

	return ring ? bpf_ringbuf_reserve(ring, size, 0) : NULL;
}

/* A record with its time and kind, for writer_commit(). NULL if it has been counted as lost. */
static __always_inline void *writer_reserve(struct writer writer, enum record_kind kind,
					    uint64_t size)
{
	if (SELDOM(!writer.buffer))
		return NULL;

	struct record_head *record =
		writer.plain ? reserve_plain(writer.buffer, size) : reserve_locked(size);

	if (SELDOM(!record)) {
		__sync_fetch_and_add(&writer.buffer->lost, 1);
		return NULL;
	}
	record->time = bpf_ktime_get_ns();
	record->kind = (uint8_t) kind;
	return record;
}

static __always_inline void writer_commit(struct writer writer, void *record, uint64_t size)
{
	if (!writer.plain) {
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
		return;
	}
	barrier();
	*(volatile uint64_t *) &writer.buffer->head += size;
}
