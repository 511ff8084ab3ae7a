#include "lib/python/layout.h"

static const struct python_layout layouts[] = {
    {8, .runtime = {40, 1152}, .interpreter = {8, 0}, .thread = {24, 176, 0},
     .frame = {24, 32, 104, 116, 0, 360}, .code = {104, 112, 40, 120, 48}, .text = {48, 72}},
    {9, .runtime = {40, 352}, .interpreter = {8, 0}, .thread = {24, 176, 0},
     .frame = {24, 32, 104, 116, 0, 360}, .code = {104, 112, 40, 120, 48}, .text = {48, 72}},
    {10, .runtime = {40, 352}, .interpreter = {8, 0}, .thread = {24, 176, 0},
     .frame = {24, 32, 96, 108, 0, 352}, .code = {104, 112, 40, 120, 48}, .text = {48, 72}},
    {11, .runtime = {48, 360}, .interpreter = {16, 0}, .thread = {56, 152, 8},
     .frame = {48, 32, 56, 64, 69, 72}, .code = {112, 120, 72, 136, 184}, .text = {48, 72},
     .shared_keys = 872},
    {12, .runtime = {48, 0}, .interpreter = {72, 384}, .thread = {56, 136, 0},
     .frame = {8, 0, 56, 64, 70, 72}, .code = {112, 120, 68, 136, 192}, .text = {40, 56}, .shared_keys = 880},
};

const struct python_layout *python_layout_of(unsigned minor)
{
    return minor >= PYTHON_OLDEST && minor <= PYTHON_NEWEST ? &layouts[minor - PYTHON_OLDEST] : NULL;
}
