/* All of pinmem's portable C interface. Includes no vendor header. */
#ifndef PINMEM_PINMEM_H
#define PINMEM_PINMEM_H

#include "alloc.h"
#include "grp.h"
#include "pin.h"
#include "pool.h"
#include "registry.h"
#include "report.h"
#include "status.h"
#include "typed.h"

#endif
