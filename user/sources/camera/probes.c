/* No function here has over 8 integer arguments, which is as many as the agent's hooks pass on. */
#include <linux/videodev2.h>

#include "sources/camera/camera.h"
#include "sources/camera/events.h"

enum role {
    ROLE_X3_MEDIA = 1 << 0,
    ROLE_VPF = 1 << 1,
    ROLE_CODEC = 1 << 2,
    ROLE_NANO2D = 1 << 3,
    ROLE_DISPLAY = 1 << 4,
    ROLE_DRM = 1 << 5,
    ROLE_CV_WORLD = 1 << 6,
    ROLE_CV_IMGPROC = 1 << 7,
    ROLE_CV_IMGCODECS = 1 << 8,
    ROLE_CV_HIGHGUI = 1 << 9,
    ROLE_CV_VIDEOIO = 1 << 10,
    ROLE_CV_DNN = 1 << 11,
    ROLE_LIBV4L2 = 1 << 12,
    ROLE_V4L2_CALLER = 1 << 13,
};

/* clang-format off */
#define RETURNS_STATUS      .after = {.value = {RESULT}}
#define GETS(device, out, size) \
    .before = {.value = {ADDRESS, device, INT_ARG(2)}, .save = {ARG(out)}}, \
    .after = {.value = {RESULT}, BYTES(size, SAVED(1))}
#define DEQUEUES \
    .before = {.value = {NOTHING, INT_ARG(1), INT_ARG(2)}, .save = {ARG(3), INT_ARG(2)}}, \
    .after = {.value = {RESULT, NOTHING, SAVED(2)}, BYTES(V4L2_BUFFER_SIZE, SAVED(1))}, .request = VIDIOC_DQBUF
#define VENDOR(role, name, type, ...) {role, name, AROUND_API_CALL, type, __VA_ARGS__}
#define OPENCV(role, name, type) \
    {ROLE_CV_WORLD | (role), "_ZN2cv" name "E*", AROUND_FUNCTION, type, .before = {.value = {ADDRESS}}}

/* Common libraries go by their names, since a marker costs a search of every file's symbols. */
static const struct library_row libraries[] = {
    {ROLE_X3_MEDIA, "libhbmedia", "HB_VPS_GetChnFrame", .is_optional = true},
    {ROLE_VPF, "libvpf", "hbn_vnode_getframe", .is_optional = true},
    {ROLE_CODEC, "libmultimedia", "hb_mm_mc_queue_input_buffer", .is_optional = true},
    {ROLE_NANO2D, "libNano2D.so", .is_common = true},
    {ROLE_DISPLAY, NULL, "hb_disp_set_video_bufaddr", .is_optional = true, .is_common = true},
    {ROLE_DRM, "libdrm.so", .is_common = true},
    {ROLE_CV_WORLD, "libopencv_world", .is_common = true},
    {ROLE_CV_IMGPROC, "libopencv_imgproc", .is_common = true},
    {ROLE_CV_IMGCODECS, "libopencv_imgcodecs", .is_common = true},
    {ROLE_CV_HIGHGUI, "libopencv_highgui", .is_common = true},
    {ROLE_CV_VIDEOIO, "libopencv_videoio", .is_common = true},
    {ROLE_CV_DNN, "libopencv_dnn.", .is_common = true},
    {ROLE_LIBV4L2, "libv4l2.so", .is_common = true},
    {ROLE_V4L2_CALLER, .is_common = true},
};

static const struct probe_row rows[] = {
    /* X3. Its HB_VENC_* and HB_VDEC_* end in the codec's calls below. */
    VENDOR(ROLE_X3_MEDIA, "HB_VPS_GetChnFrame", EVENT_VPS_GET, "camera frames are not seen",
           GETS(INT_ARG(1), 3, X3_FRAME_SIZE)),
    VENDOR(ROLE_X3_MEDIA, "HB_VPS_GetChnFrame_Cond", EVENT_VPS_GET, GETS(INT_ARG(1), 3, X3_FRAME_SIZE)),
    VENDOR(ROLE_X3_MEDIA, "HB_VIN_GetChnFrame", EVENT_VIN_GET, GETS(INT_ARG(1), 3, X3_FRAME_SIZE)),
    VENDOR(ROLE_X3_MEDIA, "HB_VPS_SendFrame", EVENT_VPS_SEND,
           .before = {.value = {ADDRESS, INT_ARG(1)}, BYTES(X3_FRAME_SIZE, ARG(2))}, RETURNS_STATUS),
    VENDOR(ROLE_X3_MEDIA, "HB_VOT_SendFrame", EVENT_DISPLAY,
           .before = {.value = {ADDRESS, NOTHING, NOTHING, AT(3, 0)}}, RETURNS_STATUS),

    /* X5 and S100. A group of frames starts like its first frame. */
    VENDOR(ROLE_VPF, "hbn_vnode_getframe", EVENT_NODE_GET, "camera frames are not seen",
           GETS(ARG(1), 4, NODE_FRAME_SIZE)),
    VENDOR(ROLE_VPF, "hbn_vnode_getframe_group", EVENT_NODE_GET, GETS(ARG(1), 4, NODE_FRAME_SIZE)),
    VENDOR(ROLE_VPF, "hbn_vnode_getframe_cond", EVENT_NODE_GET, GETS(ARG(1), 5, NODE_FRAME_SIZE)),
    VENDOR(ROLE_VPF, "hbn_vnode_getframe_group_cond", EVENT_NODE_GET, GETS(ARG(1), 5, NODE_FRAME_SIZE)),
    VENDOR(ROLE_VPF, "hbn_vnode_sendframe", EVENT_NODE_SEND,
           .before = {.value = {ADDRESS, ARG(1)}, BYTES(NODE_FRAME_SIZE, ARG(3))}, RETURNS_STATUS),
    VENDOR(ROLE_VPF, "hbn_vnode_sendframe_async", EVENT_NODE_SEND,
           .before = {.value = {ADDRESS, ARG(1)}, BYTES(NODE_FRAME_SIZE, ARG(3))}, RETURNS_STATUS),
    VENDOR(ROLE_NANO2D, "n2d_blit", EVENT_BLIT, .before = {.value = {ADDRESS}}, RETURNS_STATUS),
    VENDOR(ROLE_NANO2D, "n2d_commit", EVENT_BLIT, .before = {.value = {ADDRESS}}, RETURNS_STATUS),
    VENDOR(ROLE_DISPLAY, "hb_disp_set_video_bufaddr", EVENT_DISPLAY,
           .before = {.value = {ADDRESS, NOTHING, NOTHING, ARG(2)}}, RETURNS_STATUS),
    VENDOR(ROLE_DRM, "drmModeAtomicCommit", EVENT_DISPLAY, .before = {.value = {ADDRESS}}, RETURNS_STATUS),
    VENDOR(ROLE_DRM, "drmModePageFlip", EVENT_DISPLAY, .before = {.value = {ADDRESS}}, RETURNS_STATUS),

    /* All boards. */
    VENDOR(ROLE_CODEC, "hb_mm_mc_queue_input_buffer", EVENT_CODEC_PUT, "encoding and decoding are not shown",
           {.value = {ADDRESS, ARG(1), AT(1, 4)}, BYTES(CODEC_BUFFER_SIZE, ARG(2))}, RETURNS_STATUS),
    VENDOR(ROLE_CODEC, "hb_mm_mc_dequeue_output_buffer", EVENT_CODEC_GET, NULL,
           {.value = {ADDRESS, ARG(1), AT(1, 4)}, .save = {ARG(2)}},
           .after = {.value = {RESULT}, BYTES(CODEC_BUFFER_SIZE, SAVED(1))}),

    /* libv4l2 makes the system call itself. */
    {ROLE_V4L2_CALLER, "ioctl", AROUND_CALLS_TO, EVENT_V4L2_GET, DEQUEUES},
    {ROLE_LIBV4L2, "v4l2_ioctl", AROUND_API_CALL, EVENT_V4L2_GET, DEQUEUES},

    {ROLE_CV_WORLD | ROLE_CV_VIDEOIO, "_ZN2cv12VideoCapture4readE*", AROUND_FUNCTION, EVENT_OPENCV_READ,
     .before = {.value = {ADDRESS, ARG(1)}}, RETURNS_STATUS},
    OPENCV(ROLE_CV_VIDEOIO, "11VideoWriter5write", EVENT_OPENCV_ENCODE),
    OPENCV(ROLE_CV_IMGCODECS, "8imencode", EVENT_OPENCV_ENCODE),
    OPENCV(ROLE_CV_IMGCODECS, "8imdecode", EVENT_OPENCV_WORK),
    OPENCV(ROLE_CV_IMGPROC, "6resize", EVENT_OPENCV_WORK),
    OPENCV(ROLE_CV_IMGPROC, "8cvtColor", EVENT_OPENCV_WORK),
    OPENCV(ROLE_CV_IMGPROC, "10warpAffine", EVENT_OPENCV_WORK),
    OPENCV(ROLE_CV_DNN, "3dnn*8NMSBoxes", EVENT_OPENCV_WORK),
    OPENCV(ROLE_CV_HIGHGUI, "6imshow", EVENT_OPENCV_SHOW),
};
/* clang-format on */

const struct probe_set camera_probes = {libraries, COUNT_OF(libraries), rows, COUNT_OF(rows),
                                        .folders = "/usr/lib/hbmedia:/usr/hobot/lib"};
