#include "providers/model/kvm.h"

#include "providers/comm.h"

#include <glib.h>
#include <stdio.h>

#define REASON_BITS 12
#define REASON_MASK ((1U << REASON_BITS) - 1)
#define CODE(isa, reason) (1U << 14 | (uint32_t) (isa) << REASON_BITS | (reason))
#define INTEL(reason) CODE(KVM_ISA_INTEL, reason)
#define AMD(reason) CODE(KVM_ISA_AMD, reason)
#define ARM64(reason) CODE(KVM_ISA_ARM64, reason)

static const struct {
	uint16_t code;
	const char *name;
} exit_names[] = {
	{ INTEL(0), "exception_nmi" },
	{ INTEL(1), "external_interrupt" },
	{ INTEL(2), "triple_fault" },
	{ INTEL(7), "interrupt_window" },
	{ INTEL(8), "nmi_window" },
	{ INTEL(10), "cpuid" },
	{ INTEL(12), "hlt" },
	{ INTEL(18), "vmcall" },
	{ INTEL(28), "cr_access" },
	{ INTEL(29), "dr_access" },
	{ INTEL(30), "io" },
	{ INTEL(31), "msr_read" },
	{ INTEL(32), "msr_write" },
	{ INTEL(40), "pause" },
	{ INTEL(43), "tpr_threshold" },
	{ INTEL(44), "apic_access" },
	{ INTEL(45), "eoi_induced" },
	{ INTEL(48), "ept_violation" },
	{ INTEL(49), "ept_misconfig" },
	{ INTEL(52), "preemption_timer" },
	{ INTEL(55), "xsetbv" },
	{ INTEL(56), "apic_write" },
	{ AMD(0x60), "interrupt" },
	{ AMD(0x61), "nmi" },
	{ AMD(0x64), "vintr" },
	{ AMD(0x65), "cr0_write" },
	{ AMD(0x72), "cpuid" },
	{ AMD(0x77), "pause" },
	{ AMD(0x78), "hlt" },
	{ AMD(0x7b), "io" },
	{ AMD(0x7c), "msr" },
	{ AMD(0x7f), "shutdown" },
	{ AMD(0x81), "vmmcall" },
	{ AMD(0x8d), "xsetbv" },
	{ AMD(0xa6), "idle_hlt" },
	{ AMD(0x400), "npf" },
	{ AMD(0x401), "avic_ipi" },
	{ AMD(0x402), "avic_access" },
	{ ARM64(0x00), "irq_or_other" },
	{ ARM64(0x01), "wfx" },
	{ ARM64(0x07), "fp_asimd" },
	{ ARM64(0x16), "hvc" },
	{ ARM64(0x17), "smc" },
	{ ARM64(0x18), "sysreg" },
	{ ARM64(0x20), "instruction_abort" },
	{ ARM64(0x24), "data_abort" },
	{ CODE(KVM_ISA_UNKNOWN, REASON_MASK), "unknown" },
};

uint16_t kvm_exit_code(uint32_t isa, uint32_t reason)
{
	/* Intel keeps flags in the upper half. */
	if (isa == KVM_ISA_INTEL)
		reason &= 0xffff;
	return (uint16_t) CODE(isa <= KVM_ISA_ARM64 ? isa : KVM_ISA_UNKNOWN,
			       MIN(reason, REASON_MASK));
}

bool kvm_exit_is_halt(uint16_t code)
{
	return code == INTEL(12) || code == AMD(0x78) || code == AMD(0xa6) || code == ARM64(0x01);
}

struct kvm_exit_name kvm_exit_name(uint16_t code)
{
	struct kvm_exit_name name;

	snprintf(name.text, sizeof(name.text), "0x%x", code & REASON_MASK);
	for (size_t i = 0; i < G_N_ELEMENTS(exit_names); i++)
		if (exit_names[i].code == code)
			g_strlcpy(name.text, exit_names[i].name, sizeof(name.text));
	return name;
}

/* The number of up to `most` digits that makes up the name between those two, or ID_UNKNOWN. */
static int32_t number_between(const struct comm *comm, const char *before, size_t most,
			      const char *after)
{
	const struct comm_string name = comm_string(comm);

	if (strncmp(name.text, before, strlen(before)) != 0)
		return ID_UNKNOWN;

	const char *digits = name.text + strlen(before);
	const size_t length = strspn(digits, "0123456789");

	if (length < 1 || length > most || strcmp(digits + length, after) != 0)
		return ID_UNKNOWN;
	return (int32_t) g_ascii_strtoll(digits, NULL, 10);
}

int32_t kvm_vcpu_index(const struct comm *comm)
{
	static const struct {
		const char *before, *after;
	} forms[] = {
		{ "CPU ", "/KVM" },    /* QEMU */
		{ "fc_vcpu ", "" },    /* Firecracker */
		{ "vcpu", "" },	       /* Cloud Hypervisor */
		{ "crosvm_vcpu", "" }, /* crosvm */
		{ "kvm-vcpu-", "" },   /* kvmtool */
		{ "db_vcpu", "" },     /* Dragonball */
	};
	int32_t index = ID_UNKNOWN;

	for (size_t i = 0; i < G_N_ELEMENTS(forms) && index == ID_UNKNOWN; i++)
		index = number_between(comm, forms[i].before, 4, forms[i].after);
	return index;
}

int32_t kvm_worker_owner(const struct comm *comm, int32_t creator)
{
	const int32_t vhost = number_between(comm, "vhost-", 7, "");
	const int32_t ring = number_between(comm, "iou-wrk-", 7, "");

	if (g_str_has_prefix(comm_string(comm).text, "kvm-nx-lpage"))
		return creator;
	return MAX(vhost, ring);
}
