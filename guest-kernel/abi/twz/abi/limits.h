/* Limits that the host shares. Assembly can include this too. */
#ifndef TWZ_ABI_LIMITS_H
#define TWZ_ABI_LIMITS_H

#define TWZ_MAX_CORES 32

#endif
