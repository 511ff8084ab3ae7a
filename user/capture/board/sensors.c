#include "capture/board/sensors.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/system/proc.h"

#define BPU_FOLDERS "devices/system/bpu/bpu[0-9]*"
#define LABEL_SIZE 48
#define HZ_PER_MHZ 1000000
#define KHZ_PER_MHZ 1000
#define MILLIDEGREES 1000
#define VALUE_LIMIT (1LL << 50)
/* A failing sensor on X5 takes 20 ms or more, and may then give a value all the same. */
#define SLOW_READ_NS (15 * NS_PER_MS)

const char *sysfs_root(void)
{
    const char *root = getenv("BPUTRACED_SYSFS");

    return root && *root ? root : "/sys";
}

static glob_t sysfs_find(const char *pattern)
{
    char *path = format_text("%s/%s", sysfs_root(), pattern);
    glob_t found = {0};

    glob(path, 0, NULL, &found);
    free(path);
    return found;
}

void board_sensor_back_off(struct board_sensor *sensor, uint64_t now)
{
    sensor->retry_at = now + (NS_PER_S << sensor->bad_reads);
    sensor->bad_reads = MIN(sensor->bad_reads + 1, BOARD_SENSOR_MOST_BAD_READS);
}

/* Of a list of clock rates. It changes `text`. */
static bool parse_highest(char *text, int64_t *highest)
{
    int64_t rate;

    *highest = 0;
    for (const char *word; (word = strsep(&text, " "));) {
        if (parse_integer(word, 0, VALUE_LIMIT, &rate))
            *highest = MAX(*highest, rate);
    }
    return *highest > 0;
}

void board_sensor_read(struct board_sensor *sensor)
{
    char text[512];
    int64_t value;
    uint64_t began = monotonic_ns();
    ssize_t length = read_small_file(text, sizeof(text), "%s", sensor->path);
    uint64_t ended = monotonic_ns();

    sensor->is_fresh = length > 0 && (sensor->kind == SYSFS_HIGHEST_CLOCK
                                          ? parse_highest(text, &value)
                                          : parse_integer(text, -VALUE_LIMIT, VALUE_LIMIT, &value));
    sensor->error = sensor->is_fresh ? 0 : length < 0 ? -length : ENODATA;
    if (sensor->is_fresh)
        sensor->thousandths = value * 1000 / sensor->per_unit;
    if (sensor->error || ended - began > SLOW_READ_NS)
        board_sensor_back_off(sensor, ended);
    else
        sensor->bad_reads = 0;
}

static bool read_beside(char text[LABEL_SIZE], const char *path, const char *name)
{
    return read_small_file(text, LABEL_SIZE, "%.*s/%s", (int)(strrchr(path, '/') - path), path, name) > 0;
}

/* A container hides the device tree, so the name of the sensors' chip counts too. */
enum board_kind board_identify(void)
{
    char model[256], chip[LABEL_SIZE];

    if (read_small_file(model, sizeof(model), "%s/firmware/devicetree/base/model", sysfs_root()) > 0)
        return strcasestr(model, "X5")                              ? BOARD_X5
               : strcasestr(model, "X3") || strcasestr(model, "J3") ? BOARD_X3
               : strcasestr(model, "S100")                          ? BOARD_S100
                                                                    : BOARD_OTHER;
    read_small_file(chip, sizeof(chip), "%s/class/hwmon/hwmon0/name", sysfs_root());
    return strcmp(chip, "pvt_ts") == 0 ? BOARD_X3 : BOARD_OTHER;
}

/* The number that follows the last `word` in a path, as in bpu1 or policy4. */
static int number_after(const char *path, const char *word)
{
    const char *found = NULL;

    for (const char *next = path; (next = strstr(next, word)); next++)
        found = strspn(next + strlen(word), "0123456789") ? next + strlen(word) : found;
    return found ? (int)strtol(found, NULL, 10) : 0;
}

/* Each makes a sensor's name from its path, or returns NULL if it is not wanted. */

static char *name_load(const char *path)
{
    return format_text("BPU %d load, by the driver (%%)", number_after(path, "/bpu"));
}

static char *name_setting(const char *path)
{
    return format_text("%s of core %d", strrchr(path, '/') + 1, number_after(path, "/bpu"));
}

static char *name_bpu_clock(const char *path)
{
    return format_text("BPU %d clock (MHz)", number_after(path, "/bpu"));
}

static char *name_highest_bpu_clock(const char *path)
{
    return format_text("BPU %d highest clock (MHz)", number_after(path, "/bpu"));
}

static char *name_ddr_clock(const char *path)
{
    char *real = realpath(path, NULL);
    const char *device = real ? strstr(real, "/devices/") : NULL;

    /* Older kernels only number these, and the device's name is where the link leads. */
    device = device ? device : strstr(path, "/class/devfreq/");

    bool is_ddr = strcasestr(device, "ddr") || strcasestr(device, "dmc");
    free(real);
    return is_ddr ? copy_text("DDR clock (MHz)") : NULL;
}

static char *name_policy_clock(const char *path)
{
    return format_text("CPU %d clock (MHz)", number_after(path, "/policy"));
}

static char *name_highest_policy_clock(const char *path)
{
    return format_text("CPU %d highest clock (MHz)", number_after(path, "/policy"));
}

static char *name_first_cpu_clock(const char *path)
{
    return format_text("CPU %d clock (MHz)", number_after(path, "/cpu"));
}

static char *name_zone(const char *path)
{
    char type[LABEL_SIZE];

    if (read_beside(type, path, "type"))
        return format_text("%s temperature (C)", type);
    return format_text("zone %d temperature (C)", number_after(path, "/thermal_zone"));
}

/* From the vendor's manuals. X3's driver gives the mean of its sensors. */
static const char *part_measured(enum board_kind board, int channel)
{
    static const char *const parts[][6] = {
        [BOARD_X3] = {NULL, "SoC"},
        [BOARD_X5] = {NULL, "DDR", "BPU", "CPU"},
        [BOARD_S100] = {NULL, "CPU", "CPU", "MCU", "MCU", "BPU"},
    };

    return (size_t)channel < COUNT_OF(parts[0]) ? parts[board][channel] : NULL;
}

/* The SoC's sensors are a chip named pvt, and hwmon0 unless another chip's driver starts first. */
static char *name_monitor(const char *path)
{
    int monitor = number_after(path, "/hwmon"), channel = number_after(path, "/temp");
    char label[LABEL_SIZE], chip[LABEL_SIZE];
    bool is_of_soc = read_beside(chip, path, "name") ? strstr(chip, "pvt") != NULL : monitor == 0;

    /* A thermal zone, such as pvt_bpu_pvtc1_t1, can also show as a chip. We read it as a zone. */
    if (strcasestr(chip, "bpu") || strstr(chip, "_pvtc") || (monitor != 0 && !is_of_soc))
        return NULL;
    if (read_small_file(label, sizeof(label), "%.*s_label", (int)(strrchr(path, '_') - path), path) > 0)
        return format_text("%s temperature (C)", label);

    enum board_kind board = board_identify();
    const char *part = is_of_soc ? part_measured(board, channel) : NULL;
    if (part)
        return format_text("%s temperature, hwmon%d temp%d (C)", part, monitor, channel);
    return format_text("hwmon%d temp%d%s (C)", monitor, channel,
                       channel == 2 && board == BOARD_OTHER ? ", the BPU on X5" : "");
}

struct sensor_files {
    const char *pattern;
    char *(*name)(const char *path);
    int64_t per_unit;
    enum board_sensor_kind kind;
};

/* Returns whether the path is known. A file that came back, as after a reload of its driver, is read again.
 */
static bool retry_if_known(struct board_sensors *sensors, const char *path)
{
    for (struct board_sensor *sensor = sensors->items; sensor < sensors->items + sensors->count; sensor++) {
        if (strcmp(sensor->path, path) != 0)
            continue;
        if (sensor->error == ENOENT)
            sensor->retry_at = 0;
        return true;
    }
    return false;
}

static void add(struct board_sensors *sensors, const struct sensor_files *files, const char *path,
                const char *name)
{
    struct board_sensor *sensor = sensors->items, *end = sensor + sensors->count;
    bool is_bpu_temperature = text_ends_with(name, "(C)") && strcasestr(name, "bpu") != NULL;

    while (sensor < end && strcmp(sensor->name, name) != 0)
        sensor++;
    /* A known name moves to a new path only when its file is gone. */
    if (strlen(path) >= sizeof(sensor->path) ||
        (sensor < end ? sensor->error != ENOENT : sensors->count == BOARD_SENSOR_LIMIT))
        return;
    *sensor = (struct board_sensor){.kind = is_bpu_temperature ? SYSFS_BPU_TEMPERATURE : files->kind,
                                    .core = number_after(path, "/bpu/bpu"),
                                    .per_unit = files->per_unit};
    snprintf(sensor->path, sizeof(sensor->path), "%s", path);
    snprintf(sensor->name, sizeof(sensor->name), "%s", name);
    sensors->count += sensor == end;
}

void board_sensors_find(struct board_sensors *sensors)
{
    static const struct sensor_files known[] = {
        {BPU_FOLDERS "/ratio", name_load, 1, SYSFS_BPU_LOAD},
        {BPU_FOLDERS "/power_enable", name_setting, 1, SYSFS_BPU_POWER},
        {BPU_FOLDERS "/limit", name_setting, 1, SYSFS_QUEUE_SETTING},
        {BPU_FOLDERS "/hw_prio_en", name_setting, 1, SYSFS_QUEUE_SETTING},
        {BPU_FOLDERS "/devfreq/*/cur_freq", name_bpu_clock, HZ_PER_MHZ, SYSFS_PLAIN},
        /* The list comes first, since cooling lowers max_freq too. */
        {BPU_FOLDERS "/devfreq/*/available_frequencies", name_highest_bpu_clock, HZ_PER_MHZ,
         SYSFS_HIGHEST_CLOCK},
        {BPU_FOLDERS "/devfreq/*/max_freq", name_highest_bpu_clock, HZ_PER_MHZ, SYSFS_HIGHEST_CLOCK},
        {"class/devfreq/*/cur_freq", name_ddr_clock, HZ_PER_MHZ, SYSFS_PLAIN},
        {"class/thermal/thermal_zone*/temp", name_zone, MILLIDEGREES, SYSFS_PLAIN},
        {"class/hwmon/hwmon*/temp*_input", name_monitor, MILLIDEGREES, SYSFS_PLAIN},
        {"devices/system/cpu/cpufreq/policy[0-7]/scaling_cur_freq", name_policy_clock, KHZ_PER_MHZ,
         SYSFS_PLAIN},
        {"devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", name_first_cpu_clock, KHZ_PER_MHZ, SYSFS_PLAIN},
        {"devices/system/cpu/cpufreq/policy[0-7]/cpuinfo_max_freq", name_highest_policy_clock, KHZ_PER_MHZ,
         SYSFS_HIGHEST_CLOCK},
    };

    for (const struct sensor_files *files = known; files < known + COUNT_OF(known); files++) {
        glob_t found = sysfs_find(files->pattern);

        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i];
            char *name = retry_if_known(sensors, path) ? NULL : files->name(path);

            if (name)
                add(sensors, files, path, name);
            free(name);
        }
        globfree(&found);
    }
}
