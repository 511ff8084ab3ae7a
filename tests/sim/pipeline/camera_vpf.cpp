// X5 blocks in its get. S100's camera node waits for a descriptor, and then gets a group.
#include "../media/drm.h"
#include "../media/vpf.h"
#include "camera.h"

namespace sim::pipeline
{
const char CAMERA_SUFFIX[] = "";

static int64_t node_of(const Image &image)
{
    int64_t node = 0;
    check(hbn_vnode_open(image.is_scaled ? VPF_SCALER : VPF_CAMERA, image.camera, -1, &node),
          "hbn_vnode_open");
    return node;
}

static Image get(Image image)
{
    const int64_t node = node_of(image);
    if (video().kind == CameraKind::S100) {
        int32_t fd = -1;
        check(hbn_vnode_get_fd(node, 0, &fd), "hbn_vnode_get_fd");
        wait_until_readable(fd);
        check(hbn_vnode_getframe_group(node, 0, TIMEOUT_MS, image.native), "hbn_vnode_getframe_group");
    } else if (video().kind == CameraKind::X5 && !image.is_scaled) {
        check(hbn_vnode_getframe_cond(node, 0, TIMEOUT_MS, 0, image.native), "hbn_vnode_getframe_cond");
    } else {
        check(hbn_vnode_getframe(node, 0, TIMEOUT_MS, image.native), "hbn_vnode_getframe");
    }
    const GraphicBuffer &buffer = video().kind == CameraKind::X5In2024 ? image.as<VpfFrame2024>()->buffer
                                                                       : image.as<VpfFrame>()->buffer;
    image.address = buffer.address[0];
    image.physical = buffer.physical[0];
    image.size = buffer.size[0];
    return image;
}

Image camera_get(int camera)
{
    return get({camera, false});
}

Image camera_scale(Image &image)
{
    const Image scaled{image.camera, true};
    check(hbn_vnode_sendframe(node_of(scaled), 0, image.native), "hbn_vnode_sendframe");
    return get(scaled);
}

void camera_display(Image &image)
{
    check(drmModeAtomicCommit(0, &image, 0, nullptr), "drmModeAtomicCommit");
}

void camera_release(Image &image)
{
    if (video().kind == CameraKind::S100)
        check(hbn_vnode_releaseframe_group(node_of(image), 0, image.native), "hbn_vnode_releaseframe_group");
    else
        check(hbn_vnode_releaseframe(node_of(image), 0, image.native), "hbn_vnode_releaseframe");
}
} // namespace sim::pipeline
