/* Code and a process's own state are the object in slot 3, which fork copies. Variables marked
 * SHARED lie in slot 4, whose object every process maps. */
ENTRY(twix_start)
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD FLAGS(6); }
SECTIONS
{
    .text 0xc0001000 : { KEEP(*(.twix.entry)) *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got) } :text
    .eh_frame : { KEEP(*(.eh_frame)) } :text /* only entry.S has one, for gdb */
    . = ALIGN(4096);
    .data : { *(.data .data.*) } :data
    .bss : { *(.bss COMMON) *(.bss.tables) } :data
    twix_thread_areas = ALIGN(0x10000); /* THREAD_AREA_SIZE */
    .shared 0x100001000 (NOLOAD) : { *(.bss.shared) . = ALIGN(64); twix_heap = .; } :NONE
    /DISCARD/ : { *(.comment .note.*) }
}
