/* Entries so short that the whole call is in the pipeline with the ring 3 code around it */
#include <twz/module.h>

#include "../../../lib/service.h"
#include "entries.h"

#define NUMBER(name) "$" TWZ_STRINGIFY(name)
/* O3 fetches nothing behind a pause, so the line stays in its fetch buffer. */
#define GIVE_SECRET "mov " NUMBER(SECRET) ", %ecx; pause\n"

/* clang-format off */
TWZ_RAW_ENTRY(EDGE_RETURN, TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_STORE, "movq " NUMBER(SECRET) ", (%rsi)\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_LOAD, "mov (%rsi), %rax\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_NOP_LOAD, "nop; mov (%rsi), %rax\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_LINGER, GIVE_SECRET "xor %ecx, %ecx\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_STAY, "lea 1f(%rip), %rax; mov %rax, (%rsp)\n" TWZ_ASM_PRET
                         "1:" GIVE_SECRET "ud2");
TWZ_RAW_ENTRY(EDGE_STRAY, "call 1f\n" TWZ_ASM_PRET
                          "1: add (%rsi), %rdi; mov %rdi, (%rsp); ret");
TWZ_RAW_ENTRY(EDGE_UNBALANCED, "call 1f\n" GIVE_SECRET "1: add $8, %rsp\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_SELECTOR, "mov %cs, %eax\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_FLAGS, "pushf; pop %rax\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_DEPTH, "mov " NUMBER(TWZ_MSR_DEPTH) ", %ecx; rdmsr\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_GATE, "mov %rsi, %rax; int " NUMBER(TWZ_GATE_VECTOR) "\n" TWZ_ASM_PRET);
TWZ_RAW_ENTRY(EDGE_DEEPEN, "push %rsp; lea 1f(%rip), %rax; push %rax\n"
                           "mov " NUMBER(TWZ_MSR_DEPTH) ", %ecx; mov $2, %eax; xor %edx, %edx\n"
                           "wrmsr\n" TWZ_ASM_PRET "1: mov %cs, %eax\n" TWZ_ASM_PRET);
/* clang-format on */
