#pragma once

#include <pinmem/grp_mpi.h>

#include "tests/grp/ranks.h"

// The options, with the nodes that this run was given.
pinmem_grp_options WithNodes(pinmem_grp_options options = {});
