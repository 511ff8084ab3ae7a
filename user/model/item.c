#include "model/item.h"

#include <assert.h>

const char *const category_names[] = {
    [CATEGORY_PROBE] = "probe", [CATEGORY_STAGE] = "stage", [CATEGORY_FRAME] = "frame",
    [CATEGORY_MARK] = "mark",   [CATEGORY_ROS] = "ros",     [CATEGORY_INCIDENT] = "incident",
};

static void tee_take(struct sink *sink, const struct item *item)
{
    struct tee *tee = CONTAINER_OF(sink, struct tee, sink);

    for (size_t i = 0; i < tee->count; i++)
        tee->branches[i]->take(tee->branches[i], item);
}

void tee_init(struct tee *tee)
{
    *tee = (struct tee){.sink.take = tee_take};
}

void tee_add(struct tee *tee, struct sink *branch)
{
    assert(tee->count < COUNT_OF(tee->branches));
    tee->branches[tee->count++] = branch;
}
