/* A library that bputraced does not know. */
#include <unistd.h>

double smooth(double sum, double sample)
{
    usleep(2000);
    return (sum + sample) / 2;
}

double sharpen(double sum)
{
    return sum * 2;
}
