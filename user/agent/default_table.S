/* What app/print_agent_table.c printed. */
    .section .rodata
    .balign 8
    .globl default_table
    .hidden default_table
default_table:
    .incbin "agent_table.bin"
