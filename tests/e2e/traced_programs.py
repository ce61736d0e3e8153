"""Builds programs whose lttng-ust events have every type of field.

Each event class has fields that a reader must skip, and then `addr` and `name`. So any class can
serve as a user's call event, and gives the right values only if the rest was skipped exactly.
"""
import time

from harness import Process

INTEGERS = [f'{sign}int{bits}_t' for bits in (8, 16, 32, 64) for sign in ('', 'u')]
FIELDS = [
    *(f'ctf_integer({kind}, @, -i)' for kind in INTEGERS),
    'ctf_integer_network(uint32_t, @, i)',
    'ctf_float(float, @, i / 3.0f)',
    'ctf_float(double, @, i / 7.0)',
    'ctf_string(@, text + i % 9)',
    'ctf_string(@, "")',
    'ctf_array(uint8_t, @, text, 3)',
    'ctf_array(uint64_t, @, numbers, 2)',
    'ctf_array_text(char, @, text, 9)',
    'ctf_sequence(uint64_t, @, numbers, uint8_t, i % 4)',
    'ctf_sequence(char, @, text, uint64_t, i % 8)',
    'ctf_sequence_text(char, @, text, uint16_t, i % 10)',
    'ctf_enum(PROVIDER, colour, int, @, i % 5 - 1)',
    'ctf_enum(PROVIDER, colour, uint8_t, @, i % 3)',
]
NAME_FIELDS = ['ctf_string(name, name)', 'ctf_sequence_text(char, name, name, size_t, strlen(name))',
               'ctf_array_text(char, name, name, 24)']
NAMES = ['first', '', 'a_rather_longer_name', 'é', '']

HEADER = '''
#undef TRACEPOINT_PROVIDER
#define TRACEPOINT_PROVIDER PROVIDER
#undef TRACEPOINT_INCLUDE
#define TRACEPOINT_INCLUDE "PROVIDER.h"
#if !defined(EVENTS_H) || defined(TRACEPOINT_HEADER_MULTI_READ)
#define EVENTS_H
#include <lttng/tracepoint.h>
TRACEPOINT_ENUM(PROVIDER, colour,
    TP_ENUM_VALUES(ctf_enum_value("red", 0) ctf_enum_range("not red", 1, 2)))
TRACEPOINT_EVENT(PROVIDER, bare, TP_ARGS(), TP_FIELDS())
%s
#endif
#include <lttng/tracepoint-event.h>
'''

SOURCE = '''
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static const char text[16] = "abcdefgh";
static const uint64_t numbers[4] = { 1, -1, 3, 4 };
static const char names[][24] = { %s };
#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "PROVIDER.h"
int main(int argc, char **argv)
{
    for (int i = 0; i < atoi(argv[1]); i++) {
        const char *name = names[i %% (sizeof(names) / sizeof(*names))];
        %s
        tracepoint(PROVIDER, bare);
        if (argc > 2)
            usleep(i %% 8 * atoi(argv[2]));
    }
}
'''

# A thousand times too fast, so that the 32 bits of time in an event's header wrap every 4.3 ms.
CLOCK = '''
#include <lttng/ust-clock.h>
#include <string.h>
#include <time.h>
static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return ((time.tv_sec - %d) * 1000000000ull + time.tv_nsec) * 1000;
}
static uint64_t frequency(void) { return 1000000000; }
static const char *name(void) { return "fast"; }
static int uuid(char *text) { return !strcpy(text, "5a5a6770-0000-4000-8000-000000000000"); }
void lttng_ust_clock_plugin_init(void)
{
    lttng_ust_trace_clock_set_read64_cb(now);
    lttng_ust_trace_clock_set_freq_cb(frequency);
    lttng_ust_trace_clock_set_name_cb(name);
    lttng_ust_trace_clock_set_description_cb(name);
    lttng_ust_trace_clock_set_uuid_cb(uuid);
    lttng_ust_enable_trace_clock_override();
}
'''


def address(round_number):
    """The `addr` of every event in one round."""
    return 0xffff000000000000 + round_number


def event_class(number):
    skipped = [FIELDS[(number + 5 * k) % len(FIELDS)].replace('@', f'f{k}') for k in range(1 + number % 4)]
    fields = [*skipped, f'ctf_integer_hex(uint64_t, addr, {address(0)}u + i)', NAME_FIELDS[number % 3]]
    return (f'TRACEPOINT_EVENT(PROVIDER, e{number}, TP_ARGS(int, i, const char *, name),'
            f' TP_FIELDS({" ".join(fields)}))')


def compile_c(directory, name, source, *flags):
    (directory / f'{name}.c').write_text(source)
    Process('cc', '-w', '-I', directory, directory / f'{name}.c', '-o', directory / name, *flags,
            '-llttng-ust', '-llttng-ust-common', '-ldl').finish()
    (directory / name).chmod(0o755)
    return directory / name


def build_program(directory, provider, classes):
    """`PROGRAM ROUNDS [PAUSE_US]` emits PROVIDER:e0, e1... and PROVIDER:bare in each round."""
    header = HEADER % '\n'.join(map(event_class, range(classes)))
    source = SOURCE % (', '.join(f'"{name}"' for name in NAMES),
                       '\n'.join(f'tracepoint(PROVIDER, e{n}, i, name);' for n in range(classes)))
    (directory / f'{provider}.h').write_text(header.replace(' PROVIDER', f' {provider}')
                                             .replace('(PROVIDER', f'({provider}')
                                             .replace('"PROVIDER', f'"{provider}'))
    return compile_c(directory, provider, source.replace('PROVIDER', provider))


def build_fast_clock(directory):
    """For LTTNG_UST_CLOCK_PLUGIN."""
    return compile_c(directory, 'clock', CLOCK % time.monotonic(), '-shared', '-fPIC')
