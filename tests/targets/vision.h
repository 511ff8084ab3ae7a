// Functions with the names that OpenCV exports, and with its kinds of arguments and results.
#pragma once

namespace cv
{
struct Mat {
    double values[12];
};

struct Size {
    int width, height;
};

struct VideoCapture {
    int fd;
    bool read(Mat &image);
};

// It calls cvtColor, and throws if `size` is empty.
void resize(const Mat &from, Mat &to, Size size, double x_scale, double y_scale, int interpolation);
void cvtColor(const Mat &from, Mat &to, int code, int channels);
void warpAffine(const Mat &from, Mat &to, const Mat &matrix, Size size, int flags, int border,
                const Mat &fill);
Mat imdecode(const Mat &bytes, int flags);
void imshow(const char *window, const Mat &image);

namespace dnn::dnn4_v1
{
float NMSBoxes(const Mat &boxes, float score, float overlap, float eta, int limit);
}
} // namespace cv

// Gets a frame without VideoCapture, and returns its buffer's number.
int dequeue_frame(int fd);
