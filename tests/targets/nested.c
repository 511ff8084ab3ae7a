/* Runs five tasks on the library of nesting.c. Each of them runs two more. */
#include <stddef.h>
#include <stdint.h>

int hbDNNGetModelHandle(void **model, void *packed, const char *name);
int hbDNNRoiInfer(void **task, void *outputs, const void *inputs, void *regions, int count, void *model,
                  void *ctrl);
int hbDNNWaitTaskDone(void *task, int timeout_ms);
int hbDNNReleaseTask(void *task);

int main(void)
{
    const uint64_t input[2] = {4};
    void *model;
    int status = hbDNNGetModelHandle(&model, NULL, "outer");

    for (int i = 0; i < 5 && status == 0; i++) {
        void *task = NULL;

        status = hbDNNRoiInfer(&task, NULL, input, NULL, 0, model, NULL) || hbDNNWaitTaskDone(task, 0) ||
                 hbDNNReleaseTask(task);
    }
    return status;
}
