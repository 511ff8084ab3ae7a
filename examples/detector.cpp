// The program of docs/tutorial.md. It is slow on purpose: the tutorial finds out why, and fixes it.
// For each camera frame it corrects the lens distortion, runs a model on the BPU, and reads the result.
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "simulator.h"

constexpr int WIDTH = 640;
constexpr int HEIGHT = 480;
constexpr int PIXELS = WIDTH * HEIGHT;
constexpr int FRAMES = 100;

using Image = std::vector<uint8_t>;
using LensMap = std::vector<int>; // for each pixel of the corrected image, where it is in the camera's image

void check(int32_t error, const char *what)
{
    if (error) {
        fprintf(stderr, "detector: %s failed with error %d\n", what, error);
        exit(1);
    }
}

void read_camera(Image &image, int frame)
{
    for (int pixel = 0; pixel < PIXELS; pixel++)
        image[pixel] = static_cast<uint8_t>(pixel + frame);
}

LensMap build_lens_map()
{
    constexpr double FOCAL_LENGTH = 500, K1 = 0.11, K2 = 0.02;
    constexpr double CENTER_X = WIDTH / 2.0, CENTER_Y = HEIGHT / 2.0;
    LensMap map(PIXELS);
    for (int row = 0; row < HEIGHT; row++) {
        for (int column = 0; column < WIDTH; column++) {
            const double x = column - CENTER_X, y = row - CENTER_Y;
            const double radius2 = (x * x + y * y) / (FOCAL_LENGTH * FOCAL_LENGTH);
            // The inverse of the distortion has no formula, so we approach it step by step.
            double scale = 1;
            for (int step = 0; step < 20; step++) {
                const double r2 = radius2 * scale * scale;
                scale = 1 / (1 + K1 * r2 + K2 * r2 * r2);
            }
            map[row * WIDTH + column] =
                static_cast<int>(CENTER_Y + y * scale) * WIDTH + static_cast<int>(CENTER_X + x * scale);
        }
    }
    return map;
}

void undistort(const Image &camera, Image &corrected)
{
    const LensMap map = build_lens_map();
    for (int pixel = 0; pixel < PIXELS; pixel++)
        corrected[pixel] = camera[map[pixel]];
}

uint64_t detect(void *model, const Image &image)
{
    uint64_t summary = simulator::summarize(image), result = 0;
    const hbDNNTensor input = simulator::tensor_of(summary);
    hbDNNTensor output = simulator::tensor_of(result), *outputs = &output;
    hbDNNInferCtrlParam control{};
    void *task = nullptr;

    simulator::plan_next_task();
    check(hbDNNInfer(&task, &outputs, &input, model, &control), "hbDNNInfer");
    check(hbDNNWaitTaskDone(task, 0), "hbDNNWaitTaskDone");
    check(hbDNNReleaseTask(task), "hbDNNReleaseTask");
    return result;
}

int main()
{
    const char *path = simulator::start();
    void *models = nullptr, *model = nullptr;
    check(hbDNNInitializeFromFiles(&models, &path, 1), "hbDNNInitializeFromFiles");
    check(hbDNNGetModelHandle(&model, models, "yolov8n"), "hbDNNGetModelHandle");

    Image camera(PIXELS), corrected(PIXELS);
    uint64_t checksum = 0;
    const auto start = std::chrono::steady_clock::now();
    for (int frame = 0; frame < FRAMES; frame++) {
        read_camera(camera, frame);
        undistort(camera, corrected);
        checksum += detect(model, corrected);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;

    printf("detector: %.1f frames/s, checksum %016" PRIx64 "\n", FRAMES / elapsed.count(), checksum);
    check(hbDNNRelease(models), "hbDNNRelease");
}
