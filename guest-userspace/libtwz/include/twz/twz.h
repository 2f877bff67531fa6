/* All of libtwz, for programs. */
#ifndef TWZ_TWZ_H
#define TWZ_TWZ_H

#include <twz/alloc.h>
#include <twz/bstream.h>
#include <twz/checkpoint.h>
#include <twz/context.h>
#include <twz/event.h>
#include <twz/fault.h>
#include <twz/fot.h>
#include <twz/log.h>
#include <twz/name.h>
#include <twz/object.h>
#include <twz/persist.h>
#include <twz/pointer.h>
#include <twz/print.h>
#include <twz/protected.h>
#include <twz/region.h>
#include <twz/string.h>
#include <twz/sync.h>
#include <twz/system.h>
#include <twz/thread.h>
#include <twz/tx.h>
#include <twz/view.h>

#endif
