#include "analysis/profile/collector.h"

#include "analysis/profile/archive.h"
#include "analysis/profile/folded.h"

static void take_stack(void *context, const struct stack_sample *sample)
{
    struct collector *collector = context;

    profile_add(&collector->whole, sample->stack, collector->whole.off_cpu ? sample->weight_ns : 1, 1);
    if (collector->sieve)
        sieve_add_sample(collector->sieve, sample);
}

static void describe(struct profile *profile, const struct collector *collector)
{
    const struct sampling *sampling = &collector->source.sampling;

    profile->off_cpu = !sampling->period_ns;
    profile->period_ns = sampling->period_ns;
    profile->wall_clock_ns = sampling->wall_clock_ns;
    profile->duration_ns = collector->totals.duration_ns;
}

static void describe_all(struct collector *collector)
{
    describe(&collector->whole, collector);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        describe(&collector->phases[phase], collector);
}

static void begin(struct collector *collector)
{
    describe_all(collector);
    collector->builder = builder_new(&collector->source, take_stack, collector);
    if (collector->source.sampling.has_phases)
        collector->sieve = sieve_new(collector->phases);
    if (collector->archive)
        archive_begin(collector->archive, &collector->source);
}

static void end(struct collector *collector)
{
    collector->totals = *builder_totals(collector->builder);
    sieve_free(collector->sieve);
    collector->sieve = NULL;
    describe_all(collector);
    if (collector->archive)
        archive_end(collector->archive, &collector->source);
}

void collector_take(void *context, const struct profile_record *record,
                    const struct thread_snapshot *snapshot)
{
    struct collector *collector = context;
    size_t stack_size = 0;

    if (!collector->builder)
        begin(collector);
    if (record->kind != RECORD_PHASE)
        stack_size = builder_take(collector->builder, record, snapshot);
    else if (collector->sieve)
        sieve_add_phase(collector->sieve, record);
    if (collector->archive)
        archive_add(collector->archive, record, snapshot, stack_size);
    if (record->kind == RECORD_END)
        end(collector);
}

bool collector_load(struct collector *collector, const char *path, bool off_cpu)
{
    if (is_archive(path))
        return archive_read(path, &collector->source, collector_take, collector);
    collector->whole.off_cpu = off_cpu;
    return folded_read(&collector->whole, path);
}

void collector_clear(struct collector *collector)
{
    sieve_free(collector->sieve);
    builder_free(collector->builder);
    profile_clear(&collector->whole);
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++)
        profile_clear(&collector->phases[phase]);
    profile_source_clear(&collector->source);
    *collector = (struct collector){0};
}
