/* A libdnn whose calls make further calls of their own kind. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* GCC would make a function call itself directly, and the agent sees only calls through the PLT. */
#if __has_attribute(noipa)
#define EXPORTED __attribute__((noipa))
#else
#define EXPORTED
#endif

struct model {
    const char *name;
    struct model *helper; /* runs as a task of its own inside this model's submit */
    uint64_t input[2];
};

static struct model models[] = {
    {"outer", models + 1, {1}}, {"middle", models + 2, {2}}, {"inner", NULL, {3}}};
static bool tasks[sizeof(models) / sizeof(*models)];

EXPORTED int hbDNNGetModelHandle(struct model **handle, void *packed, const char *name)
{
    struct model *model = models, *helper;

    while (model && strcmp(model->name, name) != 0)
        model = model->helper;
    *handle = model;
    return !model || (model->helper && hbDNNGetModelHandle(&helper, packed, model->helper->name));
}

EXPORTED int hbDNNWaitTaskDone(bool *task)
{
    return !*task;
}

EXPORTED int hbDNNReleaseTask(bool *task)
{
    return *task = false;
}

EXPORTED int hbDNNInfer(bool **task, void *outputs, const void *inputs, struct model *model, void *ctrl)
{
    bool *helping = NULL;

    (void)inputs;
    if (model->helper && (hbDNNInfer(&helping, outputs, model->helper->input, model->helper, ctrl) ||
                          hbDNNWaitTaskDone(helping) || hbDNNReleaseTask(helping)))
        return -1;
    *task = &tasks[model - models];
    **task = true;
    return 0;
}

/* Only a wrapper: the two calls start one task. */
EXPORTED int hbDNNRoiInfer(bool **task, void *outputs, const void *inputs, void *regions, int count,
                           struct model *model, void *ctrl)
{
    (void)regions, (void)count;
    return hbDNNInfer(task, outputs, inputs, model, ctrl);
}
