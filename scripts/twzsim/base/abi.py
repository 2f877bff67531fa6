"""The kernel's ABI, for the host. `./run-tests --derive-abi` writes this file."""

# fmt: off
import ctypes as c
from enum import IntEnum


class Layout(c.Structure):
    __slots__ = ()  # so that a misspelt field is an error


# boot.h
BOOT_ADDRESS = 0x600000
DEVICES = 0xfec00000
DEVICES_END = 0x100000000
BOOT_MAGIC = 0x31544f4f425a5754
APIC_DIVIDER = 16
FILE_TRUSTED = 1
FILE_SYSTEM = 2
FILES_BY_SYSCALL = 4
FILES_UNPROTECTED = 8

# checkpoint.h
CHECKPOINT_WAIT = 1
CHECKPOINT_NOW = 2
CHECKPOINT_LISTENER = 4
CHECKPOINT_RESTORE = 8
MESSAGE_LIMIT = 0x800
SETTINGS_FILE = "checkpoint"

# checkpoint_store.h
RING_LIMIT = 0x40000
ENDED = 256
SAVED_ARENA = 0x100000000
SAVED_EXPENDABLE = 1
SAVED_LISTENER = 2
SAVED_ASLEEP = 4
SAVED_KEEPS_FRAME = 8
SAVED_CYCLES = 16
SAVED_IDENTITY = 32

# directory.h
NAME_LIMIT = 255
KIND_OBJECT = 0
KIND_DIRECTORY = 1
DIRECTORY_BUCKETS = 1008

# fault.h
VECTOR_DIVIDE = 0
VECTOR_DEBUG = 1
VECTOR_BREAKPOINT = 3
VECTOR_INVALID_OPCODE = 6
VECTOR_STACK = 12
VECTOR_GENERAL_PROTECTION = 13
VECTOR_PAGE_FAULT = 14
VECTOR_X87 = 16
VECTOR_SSE = 19
VECTOR_SIGNAL = 256
PF_PRESENT = 1
PF_WRITE = 2
PF_USER = 4
PF_FETCH = 16

# floating_point.h
FP_INVALID = 1
FP_DENORMAL = 2
FP_DIVIDE_BY_ZERO = 4
FP_OVERFLOW = 8
FP_UNDERFLOW = 16
FP_INEXACT = 32
FP_EXCEPTIONS = 63

# fot.h
FOT_TAKEN = 512
FOT_FREE = 1024
FOT_NAMED = 0x800
FOT_FRESH = 0x1000
FOT_VERSION = 0x10000

# limits.h
MAX_CORES = 32

# map.h
REGIONS = 0x10000
REGION_LEVELS = 8
REGION_SHARED = 8
REGION_FILE = 16
REGION_IN_NVM = 32
PART_SIZE = 0x3cfff000
META_OFFSET = 0x3d000000

# object.h
PAGE_SIZE = 0x1000
NULL_PAGE_SIZE = 0x1000
READ = 1
WRITE = 2
EXEC = 4
RW = 3
RIGHTS = 7
PERSISTENT = 0
VIEW_OBJECT = 8
VOLATILE = 16
PRIVATE = 32
CONTEXT = 64
THREAD = 128
CHOSEN_ID = 256
HIDDEN = 512
DELETED = 1024
RESUMABLE = 0x800
CHECKPOINTED = 0x1000
OBJECT_DATA_SIZE = 0x3cfff000
OBJECT_META_SIZE = 256

# pfs_format.h
PFS_MAGIC = 0xa1a5346505a5754
PFS_VERSION = 2
PFS_OLDEST_VERSION = 1
PFS_BLOCK = 0x1000
PFS_VALID = 1
PFS_DIRTY = 2
PFS_FLAGS = 3
PFS_UNWRITTEN = 1
PFS_HEIGHT_SHIFT = 1
PFS_MAX_HEIGHT = 3
PFS_FANOUT_BITS = 9
PFS_FANOUT = 512
PFS_SHORT_NAME_SIZE = 64
PFS_LONG_NAME_SIZE = 320
PFS_SHORT_NAME_MAX = 40
PFS_TAG_SHIFT = 40
PFS_MOVING = 1
PFS_LINE_SLOTS = 6
PFS_FIRST_LINES = 63
PFS_FURTHER_LINES = 15
PFS_MAX_DEPTH = 8

# store.h
STORE_MAGIC = 0xa1a4d564e5a5754
STORE_VERSION = 1
JOURNAL_WRITES = 511
JOURNAL_MULTIPLIER = 0x9e3779b97f4a7c15
TOP_ORDER = 6
SLAB_ITEMS = 64
BLOCK_FREE = 256
BLOCK_DATA = 512
BLOCK_SLAB = 1024
BLOCK_CHUNK = 0x800
NODE_BITS = 6
NODE_LEVELS = 3
SERIAL_SHIFT = 12
SERIAL_COUNTER_BITS = 28
PROMISE_MAGIC = 0x6573696d6f727074

# syscall.h
GATE_VECTOR = 128
HOST_WRITE_LIMIT = 0x1000
EPOCH = 0x5e0be100

# twix.h
MOVABLE_BASE = 0x400000
INTERPRETER_BASE = 0x38000000
CLIENT_MAJOR = 240
FILE_SIZE_LIMIT = 0x8000000000
RECORD_LIMIT = 1024
LAST_RECORD = 0xffff
ATTRIBUTES_WHOLE = 1
ATTRIBUTES_SPARSE = 2
ARCHIVE_FILE = "root"
ARCHIVE_HEAP_IN_NVM = 1
ARCHIVE_CONSOLE_INPUT = 2
ARCHIVE_VARIABLES = 512
SPECIAL_NVM = 1
SPECIAL_PROC = 2
SPECIAL_SYS = 3
SPECIAL_PFS = 4

# isa.h
OPCODE_FOTLEA = 178
OPCODE_GROUP = 180
GROUP_JMPP = 0
GROUP_PRET = 1
GROUP_FOTGEN = 2
GROUP_FOTFILL = 3
MSR_CONTROL = 0x54570000
MSR_PSTACK = 0x54570001
MSR_DEPTH = 0x54570002
MSR_FOT_FLUSH = 0x54570003
MSR_FOT_BUCKETS = 0x54570004
MSR_FOT_SLOTS = 0x54570005
MSR_TSC_ADJUST = 59
CONTROL_PROTECTED = 1
CONTROL_FOT = 2
PTE_EP = 1024
GP_BAD_OFFSET = 0x8001
GP_NOT_EP = 0x8002
GP_NOP_ENTRY = 0x8003
GP_NOT_IN_CALL = 0x8004
GP_WRONG_RING = 0x8005
CALL_FRAME_SIZE = 16
PTR_INDEX_SHIFT = 40
SLOT_SHIFT = 30
TABLE_ENTRY_SIZE = 32
FOT_ENTRIES = 0x100000
FOT_RIGHTS = 7
FOT_VALID = 256
FOT_FORWARD_SHIFT = 32
VIEW_SLOTS = 0x8000
VIEW_BUCKETS = 0x8000
WALK_LINKS = 8
SLOT_SIZE = 0x40000000
PTR_OFFSET_MASK = 0xffffffffff
PTR_EXCESS_MASK = 0xffc0000000

# m5ops.h
M5_BEGIN = 0x7400
M5_END = 0x7401
M5_APPEND = 0x7402
M5_READ = 0x7403
M5_EXCHANGE = 0x7404
M5_DEADLINE = 0x7405
M5_STOP = 0x7406
WORK_PROGRAM = 1
WORK_REGION = 2
WORK_SETUP_DONE = 3
WORK_INPUT = 5
STREAM_CONSOLE = 0
STREAM_RECORDS = 1
STREAM_NOTES = 2
STREAM_KERNEL_LOG = 3
STREAM_CHECKPOINTS = 4
GP_M5_EXIT = 0x8100
GP_M5_FAIL = 0x8101


class SavedKind(IntEnum):
    CONTEXT = 0
    THREAD = 1
    CONNECTION = 2
    NOTIFICATION = 3
    OBJECT = 4
    VIEW = 5


class Outcome(IntEnum):
    COMMITTED = 0
    POSTPONED = 1
    NO_ROOM = 2
    RESTORED = 3


class Cause(IntEnum):
    NONE = 0
    NULL_PAGE = 1
    EMPTY_SLOT = 2
    NO_OBJECT = 3
    DENIED = 4
    UNMAPPED = 5
    NO_MEMORY = 6
    PAST_END = 7


class Area(IntEnum):
    ROOTS = 0
    DESCRIPTORS = 1
    JOURNAL = 2
    CHECKPOINTS = 3
    FRAMES = 4
    FILES = 5


class Slab(IntEnum):
    RECORDS = 0
    NODES = 1


class Ring(IntEnum):
    CONSOLE = 0
    CLIENT = 1


class RootKind(IntEnum):
    OBJECT = 0
    PROTECTION = 1
    PAGE = 2


class MapAction(IntEnum):
    DISCARD = 0
    PROTECT = 1
    MOVE = 2
    COPY = 4


class PfsKind(IntEnum):
    INODE = 0
    SHORT_NAME = 1
    LONG_NAME = 2
    DIRECTORY = 3
    HASH_BLOCK = 4


class Syscall(IntEnum):
    FIRST = 4096
    NULL = 4096
    EXIT = 4097
    CONSOLE_WRITE = 4098
    TICKS = 4099
    OBJECT_CREATE = 4100
    INVALIDATE_VIEW = 4101
    FOT_SHOOTDOWN = 4102
    SET_FAULT_ENTRY = 4103
    RESUME = 4104
    DIE = 4105
    LOAD_PROTECTED = 4106
    INFO = 4107
    HOST_WRITE = 4108
    BOOT_FILE = 4109
    OBJECT_DELETE = 4110
    OBJECT_INFO = 4111
    OBJECT_TIE = 4112
    OBJECT_UNTIE = 4113
    OBJECT_MOVE = 4114
    OBJECT_COPY = 4115
    OBJECT_PROTECT = 4116
    BECOME = 4117
    VIEW_RESUMABLE = 4118
    CONTEXT_GRANT = 4119
    CONTEXT_ATTACH = 4120
    CONTEXT_DETACH = 4121
    CONTEXT_SWITCH = 4122
    THREAD_SPAWN = 4123
    THREAD_EXIT = 4124
    THREAD_SELF = 4125
    THREAD_SIGNAL = 4126
    THREAD_SYNC = 4127
    THREAD_YIELD = 4128
    SET_BASES = 4129
    SET_LINUX_ENTRY = 4130
    SET_CREDENTIALS = 4131
    LOAD_FILES = 4132
    WINDOW = 4133
    CHECKPOINT = 4134
    CHECKPOINT_HOLD = 4135
    CLIENT_SEND = 4136
    CLIENT_RECEIVE = 4137
    ORIGIN = 4138
    MAP = 4139
    OBJECT_SURVEY = 4140
    SET_IDENTITY = 4141
    THREAD_CYCLES = 4142
    THREAD_BIND = 4143
    OBJECT_PROMISE = 4144
    OBJECT_STORED = 4145
    END = 4146


class Survey(IntEnum):
    PAGE = 1
    HOLE = 2


class HostFile(IntEnum):
    RECORDS = 0
    NOTES = 1


class Error(IntEnum):
    EPERM = 1
    ENOENT = 2
    ESRCH = 3
    EINTR = 4
    ENOEXEC = 8
    EAGAIN = 11
    ENOMEM = 12
    EACCES = 13
    EFAULT = 14
    EBUSY = 16
    EEXIST = 17
    ENODEV = 19
    ENOTDIR = 20
    EINVAL = 22
    ENOSPC = 28
    EPIPE = 32
    ENAMETOOLONG = 36
    ENOSYS = 38
    ELOOP = 40
    ETIMEDOUT = 110


class BootFile(Layout):
    __slots__ = ()
    _fields_ = (
        ("name", c.c_char * 40),
        ("offset", c.c_uint64),
        ("size", c.c_uint64),
        ("flags", c.c_uint64),
    )


class Boot(Layout):
    __slots__ = ()
    _fields_ = (
        ("magic", c.c_uint64),
        ("size", c.c_uint64),
        ("dram_size", c.c_uint64),
        ("nvm_base", c.c_uint64),
        ("nvm_size", c.c_uint64),
        ("timer_period", c.c_uint64),
        ("seed", c.c_uint32),
        ("perturbation", c.c_uint32),
        ("cores", c.c_uint64),
        ("clock_hz", c.c_uint64),
        ("argument_count", c.c_uint64),
        ("arguments_size", c.c_uint64),
        ("file_count", c.c_uint64),
        ("files", BootFile * 0),
    )


class CheckpointInfo(Layout):
    __slots__ = ()
    _fields_ = (
        ("version", c.c_uint64),
        ("restored", c.c_uint64),
    )


class CheckpointSettings(Layout):
    __slots__ = ()
    _fields_ = (
        ("period", c.c_uint64),
        ("ticks", c.c_uint64),
        ("program", c.c_uint64),
        ("adr", c.c_uint64),
        ("synchrony", c.c_uint64),
        ("hot_pages", c.c_uint64),
        ("hot_faults", c.c_uint64),
        ("cold_after", c.c_uint64),
        ("has_client", c.c_uint64),
        ("same_run", c.c_uint64),
    )


class Tally(Layout):
    __slots__ = ()
    _fields_ = (
        ("count", c.c_uint64),
        ("cycles", c.c_uint64),
    )


class CheckpointReport(Layout):
    __slots__ = ()
    _fields_ = (
        ("outcome", c.c_uint64),
        ("version", c.c_uint64),
        ("began", c.c_uint64),
        ("stopped", c.c_uint64),
        ("tree_saved", c.c_uint64),
        ("pages_saved", c.c_uint64),
        ("ended", c.c_uint64),
        ("others", c.c_uint64),
        ("faults", c.c_uint64),
        ("hot", c.c_uint64),
        ("hot_dirty", c.c_uint64),
        ("warmed", c.c_uint64),
        ("cooled", c.c_uint64),
        ("pages", c.c_uint64),
        ("frames", c.c_uint64),
        ("saved", Tally * 2 * 6),
    )


class Registers(Layout):
    __slots__ = ()
    _fields_ = (
        ("rax", c.c_uint64),
        ("rcx", c.c_uint64),
        ("rdx", c.c_uint64),
        ("rbx", c.c_uint64),
        ("rbp", c.c_uint64),
        ("rsi", c.c_uint64),
        ("rdi", c.c_uint64),
        ("r8", c.c_uint64),
        ("r9", c.c_uint64),
        ("r10", c.c_uint64),
        ("r11", c.c_uint64),
        ("r12", c.c_uint64),
        ("r13", c.c_uint64),
        ("r14", c.c_uint64),
        ("r15", c.c_uint64),
        ("rip", c.c_uint64),
        ("rflags", c.c_uint64),
        ("rsp", c.c_uint64),
    )


class Fault(Layout):
    __slots__ = ()
    _fields_ = (
        ("registers", Registers),
        ("vector", c.c_uint64),
        ("code", c.c_uint64),
        ("address", c.c_uint64),
        ("cause", c.c_uint64),
        ("pc", c.c_uint64),
        ("depth", c.c_uint64),
    )


class Id(Layout):
    __slots__ = ()
    _fields_ = (
        ("low", c.c_uint64),
        ("high", c.c_uint64),
    )


class ObjectInfo(Layout):
    __slots__ = ()
    _fields_ = (
        ("id", Id),
        ("flags", c.c_uint32),
        ("rights", c.c_uint32),
        ("pages", c.c_uint64),
    )


class Range(Layout):
    __slots__ = ()
    _fields_ = (
        ("id", Id),
        ("offset", c.c_uint64),
        ("size", c.c_uint64),
    )


class SuperblockAreas(Layout):
    __slots__ = ()
    _fields_ = (
        ("offset", c.c_uint64),
        ("size", c.c_uint64),
    )


class Superblock(Layout):
    __slots__ = ()
    _fields_ = (
        ("magic", c.c_uint64),
        ("version", c.c_uint64),
        ("size", c.c_uint64),
        ("features", c.c_uint64),
        ("areas", SuperblockAreas * 14),
        ("checksum", c.c_uint64),
        ("identity", c.c_uint64),
        ("seconds", c.c_uint64),
        ("reserved", c.c_uint64 * 5),
        ("boot_count", c.c_uint64),
    )


class JournalWrite(Layout):
    __slots__ = ()
    _fields_ = (
        ("offset", c.c_uint64),
        ("value", c.c_uint64),
    )


class Journal(Layout):
    __slots__ = ()
    _fields_ = (
        ("count", c.c_uint64),
        ("checksum", c.c_uint64),
        ("writes", JournalWrite * 511),
    )


class Links(Layout):
    __slots__ = ()
    _fields_ = (
        ("next", c.c_uint64),
        ("previous", c.c_uint64),
    )


class Roots(Layout):
    __slots__ = ()
    _fields_ = (
        ("frontier", c.c_uint64),
        ("free", c.c_uint64 * 7),
        ("partial", c.c_uint64 * 2),
        ("objects", c.c_uint64),
        ("ties", c.c_uint64),
    )


class Descriptor(Layout):
    __slots__ = ()
    _fields_ = (
        ("links", Links),
        ("state", c.c_uint64),
        ("use", c.c_uint64),
    )


class ObjectRecord(Layout):
    __slots__ = ()
    _fields_ = (
        ("links", Links),
        ("id", Id),
        ("owner", Id),
        ("state", c.c_uint64),
        ("root", c.c_uint64),
    )


class TieRecord(Layout):
    __slots__ = ()
    _fields_ = (
        ("links", Links),
        ("object", c.c_uint64),
        ("holder", c.c_uint64),
        ("reserved", c.c_uint64 * 4),
    )


class Promise(Layout):
    __slots__ = ()
    _fields_ = (
        ("magic", c.c_uint64),
        ("end", c.c_uint64),
    )


class CheckpointGlobals(Layout):
    __slots__ = ()
    _fields_ = (
        ("program", c.c_uint64),
        ("ended", c.c_uint64),
        ("time", c.c_uint64),
        ("threads_spawned", c.c_uint64),
        ("modules", c.c_uint64),
        ("written", c.c_uint64 * 2),
        ("boot_time", c.c_uint64),
    )


class CheckpointHeader(Layout):
    __slots__ = ()
    _fields_ = (
        ("version", c.c_uint64),
        ("root_frames", c.c_uint64),
        ("sent", c.c_uint64 * 2),
        ("reserved", c.c_uint64 * 4),
        ("chunks", c.c_uint64),
        ("more_reserved", c.c_uint64 * 7),
        ("globals", CheckpointGlobals * 2),
        ("module_names", c.c_char * 40 * 16),
    )


class Backup(Layout):
    __slots__ = ()
    _fields_ = (
        ("frame", c.c_uint64),
        ("version", c.c_uint64),
    )


class Root(Layout):
    __slots__ = ()
    _fields_ = (
        ("life", c.c_uint64),
        ("serial", c.c_uint64),
        ("place", c.c_uint64),
        ("scratch", c.c_uint64),
        ("backups", Backup * 2),
    )


class SavedObject(Layout):
    __slots__ = ()
    _fields_ = (
        ("id", Id),
        ("owner", Id),
        ("flags", c.c_uint64),
        ("has_thread", c.c_uint64),
    )


class SavedThread(Layout):
    __slots__ = ()
    _fields_ = (
        ("floating_point", c.c_char * 512),
        ("registers", Registers),
        ("fs", c.c_uint64),
        ("gs", c.c_uint64),
        ("fault_entry", c.c_uint64),
        ("fault_stack", c.c_uint64),
        ("fault_stack_size", c.c_uint64),
        ("linux_entry", c.c_uint64),
        ("signals", c.c_uint64),
        ("seat", c.c_uint64),
        ("flags", c.c_uint64),
        ("deadline", c.c_uint64),
        ("view", c.c_uint64),
        ("context", c.c_uint64),
        ("attached", c.c_uint64),
        ("waits", c.c_uint64),
        ("user", c.c_uint32),
        ("group", c.c_uint32),
    )


class Name(Layout):
    __slots__ = ()
    _fields_ = (
        ("id", Id),
        ("kind", c.c_uint32),
        ("text", c.c_char * 256),
        ("gap_276", c.c_uint8 * 4),
    )


class DirectoryEntry(Layout):
    __slots__ = ()
    _fields_ = (
        ("next", c.c_uint32),
        ("next_free", c.c_uint32),
        ("length", c.c_uint32),
        ("gap_12", c.c_uint8 * 4),
        ("name", Name),
        ("gap_296", c.c_uint8 * 24),
    )


class Mutex(Layout):
    __slots__ = ()
    _fields_ = (
        ("word", c.c_uint32),
    )


class Directory(Layout):
    __slots__ = ()
    _fields_ = (
        ("lock", Mutex),
        ("frees", c.c_uint32),
        ("used", c.c_uint32),
        ("free_list", c.c_uint32),
        ("gap_16", c.c_uint8 * 48),
        ("buckets", c.c_uint32 * 1008),
        ("entries", DirectoryEntry * 0),
    )


class FotEntry(Layout):
    __slots__ = ()
    _fields_ = (
        ("id", Id),
        ("state", c.c_uint64),
        ("next_free", c.c_uint64),
    )


class Piece(Layout):
    __slots__ = ()
    _fields_ = (
        ("thread", c.c_uint64),
        ("size", c.c_uint64),
    )


class Request(Layout):
    __slots__ = ()
    _fields_ = (
        ("strings_size", c.c_uint64),
        ("executable_size", c.c_uint64),
        ("has_input", c.c_uint64),
        ("variable_count", c.c_uint64),
    )


class Region(Layout):
    __slots__ = ()
    _fields_ = (
        ("start", c.c_uint64),
        ("end", c.c_uint64),
        ("origin", c.c_uint64),
        ("source", Id),
        ("flags", c.c_uint32),
        ("library", c.c_uint32),
        ("next", c.c_uint16 * 8),
    )


class ViewEntry(Layout):
    __slots__ = ()
    _fields_ = (
        ("id", Id),
        ("rights", c.c_uint32),
        ("library", c.c_uint32 * 2),
        ("mapped", c.c_uint32),
    )


class Map(Layout):
    __slots__ = ()
    _fields_ = (
        ("library", c.c_uint64 * 16),
        ("regions", Region * 65536),
        ("arenas", ViewEntry * 131072),
    )


class MapRequest(Layout):
    __slots__ = ()
    _fields_ = (
        ("action", c.c_uint64),
        ("start", c.c_uint64),
        ("size", c.c_uint64),
        ("argument", c.c_uint64),
    )


class PfsSuperblock(Layout):
    __slots__ = ()
    _fields_ = (
        ("magic", c.c_uint64),
        ("version", c.c_uint64),
        ("root", c.c_uint64),
    )


class PfsInode(Layout):
    __slots__ = ()
    _fields_ = (
        ("state", c.c_uint32),
        ("lock", c.c_uint32),
        ("size", c.c_uint64),
        ("root", c.c_uint64),
        ("parent", c.c_uint64),
        ("modified", c.c_int64),
        ("gap_40", c.c_uint8 * 8),
        ("mode", c.c_uint16),
        ("links", c.c_uint16),
        ("opens", c.c_uint16),
        ("windows", c.c_uint16),
        ("accessed", c.c_int64),
    )


class PfsName(Layout):
    __slots__ = ()
    _fields_ = (
        ("state", c.c_uint32),
        ("length", c.c_uint8),
        ("type", c.c_uint8),
        ("unused", c.c_uint16),
        ("inode", c.c_uint64),
        ("links", c.c_uint32),
        ("padding", c.c_uint32),
        ("text", c.c_char * 0),
    )


class PfsLine(Layout):
    __slots__ = ()
    _fields_ = (
        ("busy", c.c_uint64),
        ("next", c.c_uint64),
        ("slots", c.c_uint64 * 6),
    )


class PfsHashBlockLog(Layout):
    __slots__ = ()
    _fields_ = (
        ("slot", c.c_uint64),
        ("name", c.c_uint64),
        ("target", c.c_uint64),
        ("dirty", c.c_uint64),
    )


class PfsHashBlock(Layout):
    __slots__ = ()
    _fields_ = (
        ("state", c.c_uint32),
        ("log_lock", c.c_uint32),
        ("unused", c.c_uint64),
        ("log", PfsHashBlockLog),
        ("padding", c.c_uint64 * 2),
        ("lines", PfsLine * 0),
    )


class Info(Layout):
    __slots__ = ()
    _fields_ = (
        ("cores", c.c_uint64),
        ("clock_hz", c.c_uint64),
        ("dram_pages", c.c_uint64),
        ("dram_pages_free", c.c_uint64),
        ("nvm_pages", c.c_uint64),
        ("nvm_pages_free", c.c_uint64),
        ("objects", c.c_uint64),
        ("threads", c.c_uint64),
    )


class Origin(Layout):
    __slots__ = ()
    _fields_ = (
        ("time", c.c_uint64),
        ("seed", c.c_uint64),
        ("stack_gap", c.c_uint64),
    )


class Attributes(Layout):
    __slots__ = ()
    _fields_ = (
        ("size", c.c_uint64),
        ("modified", c.c_int64),
        ("links", c.c_uint32),
        ("user", c.c_uint32),
        ("group", c.c_uint32),
        ("mode", c.c_uint32),
        ("accessed", c.c_int64),
        ("changed", c.c_int64),
        ("reserved", c.c_uint64),
        ("device", c.c_uint32),
        ("flags", c.c_uint32),
    )


class ArchiveEntry(Layout):
    __slots__ = ()
    _fields_ = (
        ("parent", c.c_uint32),
        ("name", c.c_uint32),
        ("mode", c.c_uint32),
        ("device", c.c_uint32),
        ("user", c.c_uint32),
        ("group", c.c_uint32),
        ("data", c.c_uint32),
        ("size", c.c_uint32),
        ("modified", c.c_int64),
    )


class Archive(Layout):
    __slots__ = ()
    _fields_ = (
        ("flags", c.c_uint32),
        ("program", c.c_uint32),
        ("entry_count", c.c_uint32),
        ("environment", c.c_uint32),
        ("entries", ArchiveEntry * 0),
    )
