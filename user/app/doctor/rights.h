/* What this user may do here. */
#pragma once

#include "app/doctor/sheet.h"

void examine_rights(struct sheet *sheet);
