/*
 * Runs 20 tasks on the library of nesting.c, and calls the library of smooth.c before each. With an argument,
 * it waits for SIGUSR1 before the first task, and again before it exits.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>

int hbDNNGetModelHandle(void **model, void *packed, const char *name);
int hbDNNInfer(void **task, void *outputs, const void *inputs, void *model, void *ctrl);
int hbDNNWaitTaskDone(void *task, int timeout_ms);
int hbDNNReleaseTask(void *task);
double smooth(double sum, double sample);
double sharpen(double sum);

static void await_signal(void)
{
    sigset_t signals;
    int number;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    puts("ready");
    fflush(stdout);
    sigwait(&signals, &number);
}

int main(int argc, char **argv)
{
    const uint64_t input[2] = {4};
    double sum = 0;
    void *model;

    (void)argv;
    if (argc > 1)
        await_signal();

    int status = hbDNNGetModelHandle(&model, NULL, "inner");
    for (int i = 1; i <= 20 && status == 0; i++) {
        void *task = NULL;

        sum = sharpen(smooth(sum, i));
        status = hbDNNInfer(&task, NULL, input, model, NULL) || hbDNNWaitTaskDone(task, 0) ||
                 hbDNNReleaseTask(task);
    }
    printf("sum %g\n", sum);
    if (argc > 1)
        await_signal();
    return status;
}
