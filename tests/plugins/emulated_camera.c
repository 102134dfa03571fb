/* A V4L2 webcam in user space. Preloaded, it answers OpenCV's real V4L2 back end for the file $CAMERA_FILE.
 * It has YUYV and GREY at 320x240 and 640x480, 15 and 30 fps, and exposures up to 200, which set its brightness.
 * The file holds its four buffers, and it is unplugged while the file is missing. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_BYTES = 640 * 480 * 2 };
static struct v4l2_pix_format format = {640, 480, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE, 1280, BUFFER_BYTES};
static unsigned rate = 30, queued;
static int exposure = 100, exposure_mode = V4L2_EXPOSURE_APERTURE_PRIORITY;

static int fail(int code) { return errno = code, -1; }

int stat(const char *path, struct stat *info) {
    int result = fstatat(AT_FDCWD, path, info, 0);
    if (result == 0 && strcmp(path, getenv("CAMERA_FILE")) == 0) info->st_mode = S_IFCHR | 0666;
    return result;
}
int __xstat(int version, const char *path, struct stat *info) { return stat(path, info); }

static void choose_format(struct v4l2_pix_format *asked) {
    int grey = asked->pixelformat == V4L2_PIX_FMT_GREY;
    format.pixelformat = grey ? V4L2_PIX_FMT_GREY : V4L2_PIX_FMT_YUYV;
    format.width = asked->width < 480 ? 320 : 640;
    format.height = format.width * 3 / 4;
    format.bytesperline = format.width * (grey ? 1 : 2);
    format.sizeimage = format.bytesperline * format.height;
    *asked = format;
}

static int capture(int file, struct v4l2_buffer *buffer) {
    static unsigned char pixels[BUFFER_BYTES];
    struct timespec now;
    if (!queued) return fail(EINVAL);
    clock_gettime(CLOCK_MONOTONIC, &now);
    usleep(1000000 / rate);
    buffer->index = __builtin_ctz(queued);
    queued &= queued - 1;
    buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    buffer->bytesused = format.sizeimage;
    buffer->length = BUFFER_BYTES;
    memset(pixels, exposure, format.sizeimage);
    return pwrite(file, pixels, format.sizeimage, buffer->index * BUFFER_BYTES) < 0 ? -1 : 0;
}

static int control(unsigned request, struct v4l2_control *control) {
    if (control->id != V4L2_CID_EXPOSURE_AUTO && control->id != V4L2_CID_EXPOSURE_ABSOLUTE) return fail(EINVAL);
    int *value = control->id == V4L2_CID_EXPOSURE_AUTO ? &exposure_mode : &exposure;
    if (request == VIDIOC_S_CTRL) {
        if (value == &exposure && exposure_mode != V4L2_EXPOSURE_MANUAL) return fail(EACCES);
        *value = control->value > 200 ? 200 : control->value;
    }
    control->value = *value;
    return 0;
}

int ioctl(int file, unsigned long wide_request, void *argument) {
    unsigned request = wide_request;
    struct v4l2_buffer *buffer = argument;
    struct v4l2_fract *period = &((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
    if (_IOC_TYPE(request) != 'V')
        return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(file, wide_request, argument);
    if (access(getenv("CAMERA_FILE"), F_OK)) return fail(ENODEV);
    switch (request) {
    case VIDIOC_QUERYCAP: ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING; return 0;
    case VIDIOC_S_FMT: choose_format(&((struct v4l2_format *)argument)->fmt.pix); return 0;
    case VIDIOC_G_FMT: ((struct v4l2_format *)argument)->fmt.pix = format; return 0;
    case VIDIOC_S_PARM: rate = period->denominator < 23 * period->numerator ? 15 : 30; /* fall through */
    case VIDIOC_G_PARM: *period = (struct v4l2_fract){1, rate}; return 0;
    case VIDIOC_QUERYBUF: buffer->length = BUFFER_BYTES, buffer->m.offset = buffer->index * BUFFER_BYTES; return 0;
    case VIDIOC_QBUF: queued |= 1u << buffer->index; return 0;
    case VIDIOC_DQBUF: return capture(file, buffer);
    case VIDIOC_G_CTRL: case VIDIOC_S_CTRL: return control(request, argument);
    case VIDIOC_REQBUFS: case VIDIOC_STREAMOFF: queued = 0; return 0;
    case VIDIOC_STREAMON: case VIDIOC_QUERYCTRL: return 0;
    default: return fail(EINVAL);
    }
}
