/* A guest that needs no kernel and no extension, so that stock gem5 runs it too. Each of its ROUNDS
 * hashes keys into a table that outgrows the TLB and the L1, sorts them, and searches for them. */

#define PAGE_SIZE 4096UL
#define TABLE_ENTRIES 512
#define LEAF_TABLES 4 /* the program lies in the low 8 MiB */
#define PRESENT_AND_WRITABLE 3
#define SLOTS (1U << 16)
#define KEYS 64

void run(void);

static _Alignas(PAGE_SIZE) uint64_t tables[3 + LEAF_TABLES][TABLE_ENTRIES];
static uint64_t slots[SLOTS];
static uint64_t keys[KEYS];

__asm__(".globl _start\n_start: mov $0x100000, %esp; call run");

/* The loader's pages are large, and would never miss in the TLB. */
static void use_small_pages(void)
{
    tables[0][0] = (uint64_t)tables[1] | PRESENT_AND_WRITABLE;
    tables[1][0] = (uint64_t)tables[2] | PRESENT_AND_WRITABLE;
    for (uint64_t table = 0; table < LEAF_TABLES; table++) {
        tables[2][table] = (uint64_t)tables[3 + table] | PRESENT_AND_WRITABLE;
        for (uint64_t i = 0; i < TABLE_ENTRIES; i++)
            tables[3 + table][i] = (table * TABLE_ENTRIES + i) * PAGE_SIZE | PRESENT_AND_WRITABLE;
    }
    __asm__ volatile("mov %0, %%cr3" : : "r"(tables) : "memory");
}

static void sort(void)
{
    for (unsigned next = 1; next < KEYS; next++) {
        uint64_t key = keys[next];
        unsigned place = next;
        for (; place > 0 && keys[place - 1] > key; place--)
            keys[place] = keys[place - 1];
        keys[place] = key;
    }
}

static __attribute__((noinline)) unsigned rank(uint64_t key)
{
    unsigned low = 0;
    for (unsigned high = KEYS; low < high;) {
        unsigned middle = (low + high) / 2;
        if (keys[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void run(void)
{
    use_small_pages();
    uint64_t state = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < KEYS; i++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            keys[i] = slots[(state >> 40) % SLOTS] ^= state;
        }
        sort();
        for (unsigned i = 0; i < KEYS; i++)
            state += rank(slots[(state >> 20) % SLOTS] + keys[i]);
    }
    /* gem5's own m5_write_file and m5_exit, as it also runs without the plug-in */
    __asm__ volatile(".byte 0x0f, 0x04, 0x4f, 0; xor %%edi, %%edi; .byte 0x0f, 0x04, 0x21, 0"
                     :
                     : "D"(&state), "S"(sizeof state), "d"(0), "c"("answer")
                     : "rax", "memory");
}
