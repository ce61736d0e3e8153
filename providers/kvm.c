#include "providers/kvm.h"

#include "providers/comm.h"

#include <glib.h>
#include <stdio.h>

#define REASON_BITS 12
#define REASON_MASK ((1U << REASON_BITS) - 1)
#define CODE(isa, reason) (1U << 14 | (isa) << REASON_BITS | (reason))
#define INTEL(reason) CODE(1U, reason)
#define AMD(reason) CODE(2U, reason)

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
};

uint16_t kvm_exit_code(uint32_t isa, uint32_t reason)
{
	/* Intel keeps flags in the upper half. */
	if (isa == 1)
		reason &= 0xffff;
	return (uint16_t) CODE(isa <= 2 ? isa : 0, MIN(reason, REASON_MASK));
}

bool kvm_exit_is_halt(uint16_t code)
{
	return code == INTEL(12) || code == AMD(0x78) || code == AMD(0xa6);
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

int32_t kvm_vcpu_index(const struct comm *comm)
{
	static const struct {
		const char *before, *after;
	} forms[] = { { "CPU ", "/KVM" }, { "fc_vcpu ", "" }, { "vcpu", "" } };
	const struct comm_string name = comm_string(comm);

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		if (strncmp(name.text, forms[i].before, strlen(forms[i].before)) != 0)
			continue;

		const char *digits = name.text + strlen(forms[i].before);
		const size_t length = strspn(digits, "0123456789");

		if (length >= 1 && length <= 4 && !strcmp(digits + length, forms[i].after))
			return (int32_t) g_ascii_strtoll(digits, NULL, 10);
	}
	return ID_UNKNOWN;
}
