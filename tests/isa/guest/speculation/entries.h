#ifndef SPECULATION_ENTRIES_H
#define SPECULATION_ENTRIES_H

#define EDGE_RETURN 0
#define EDGE_STORE 1      /* writes SECRET to RSI */
#define EDGE_LOAD 2       /* reads from RSI */
#define EDGE_NOP_LOAD 3   /* the same behind a nop, so no entry point */
#define EDGE_LINGER 4     /* holds SECRET in RCX for a while, with fetch stopped in its line */
#define EDGE_STAY 5       /* returns to ring 3 in its own line, at code that gives SECRET */
#define EDGE_STRAY 6      /* is predicted to return, and goes to RDI plus the word at RSI */
#define EDGE_UNBALANCED 7 /* returns, and is predicted to go to code that gives SECRET */
#define EDGE_SELECTOR 8
#define EDGE_FLAGS 9
#define EDGE_DEPTH 10
#define EDGE_GATE 11   /* makes the system call in RSI */
#define EDGE_DEEPEN 12 /* sets DEPTH to 2, and gives the ring after one pret */

#endif
