/* The extension's numbers, for C, C++ and assembly. docs/isa.md is the manual. */
#ifndef TWZ_ISA_H
#define TWZ_ISA_H

/* Both opcodes follow 0F. They are the register forms of LSS and LFS, which x86-64 leaves
 * undefined. */
#define TWZ_OPCODE_FOTLEA 0xb2
#define TWZ_OPCODE_GROUP 0xb4
/* ModRM.reg within the group */
#define TWZ_GROUP_JMPP 0
#define TWZ_GROUP_PRET 1
#define TWZ_GROUP_FOTGEN 2
#define TWZ_GROUP_FOTFILL 3

#define TWZ_MSR_CONTROL 0x54570000
#define TWZ_MSR_PSTACK 0x54570001
#define TWZ_MSR_DEPTH 0x54570002
#define TWZ_MSR_FOT_FLUSH 0x54570003
#define TWZ_MSR_FOT_BUCKETS 0x54570004
#define TWZ_MSR_FOT_SLOTS 0x54570005
/* x86's own IA32_TSC_ADJUST, which the engines only let be written */
#define TWZ_MSR_TSC_ADJUST 0x3b

#define TWZ_CONTROL_PROTECTED 1 /* ep, jmpp and pret */
#define TWZ_CONTROL_FOT 2       /* fotlea, fotgen and fotfill */

#define TWZ_PTE_EP 0x400

/* #GP error codes, one for each refusal */
#define TWZ_GP_BAD_OFFSET 0x8001
#define TWZ_GP_NOT_EP 0x8002
#define TWZ_GP_NOP_ENTRY 0x8003
#define TWZ_GP_NOT_IN_CALL 0x8004
#define TWZ_GP_WRONG_RING 0x8005

/* jmpp pushes the return address (lower) and the caller's RSP (upper). */
#define TWZ_CALL_FRAME_SIZE 16

/* An invariant pointer is a 24-bit FOT index over a 40-bit offset. An object fills one slot. */
#define TWZ_PTR_INDEX_SHIFT 40
#define TWZ_SLOT_SHIFT 30

/* What the FOT walker reads. An FOT entry is an ID and a state; a slot's entry is an ID, 32 bits of
 * rights and 32 for the next slot in its bucket. */
#define TWZ_TABLE_ENTRY_SIZE 32
#define TWZ_FOT_ENTRIES (1U << 20)
#define TWZ_FOT_RIGHTS 7U
#define TWZ_FOT_VALID 0x100U
#define TWZ_FOT_FORWARD_SHIFT 32 /* above it: the entry that holds this one's ID, or 0 */
#define TWZ_VIEW_SLOTS 32768U
#define TWZ_VIEW_BUCKETS 32768U
#define TWZ_BUCKET_OF(low, high) ((((low) ^ (high)) * 0x9e3779b97f4a7c15 >> 32) % TWZ_VIEW_BUCKETS)
#define TWZ_WALK_LINKS 8 /* the slots that one walk looks at */

#ifndef __ASSEMBLER__
#define TWZ_SLOT_SIZE (1UL << TWZ_SLOT_SHIFT)
#define TWZ_PTR_OFFSET_MASK ((1UL << TWZ_PTR_INDEX_SHIFT) - 1)
/* Offset bits that point past the end of any object */
#define TWZ_PTR_EXCESS_MASK (TWZ_PTR_OFFSET_MASK & ~(TWZ_SLOT_SIZE - 1))
#endif

#endif
